// What is compiled once for each instruction set: decoders, which turn elements into values, and
// accumulators over columns of values. All else on the CPU is plain C that calls these.
#pragma once

#include "kernels/ops/classes.h"
#include "kernels/reduction.h"

enum {
    CPU_MAX_LANES = 8,
    CPU_MAX_COLUMNS = 1024,
    CPU_BATCH_ROWS = 16,
};

// Rows of values, in which each column goes to a run of its own.
struct block {
    const void *values;
    int pitch; // in values; the columns are padded with zeros to whole vectors
    int columns;
    int rows;
    int loose_columns; // of one more row, which ends early
    // An element's index is index + column_indices[column] + row × row_index_step.
    const int32_t *column_indices;
    int32_t index;
    int32_t row_index_step;
};

// States side by side: word w of column c is words[w * pitch + c].
struct states {
    int64_t *words;
    int64_t pitch;
};

// Each of these works on whole vectors, so on up to CPU_MAX_LANES - 1 columns beyond the count.
struct cpu_accumulator {
    size_t run_bytes; // for each column
    void (*init)(void *runs, int columns);
    void (*step)(void *runs, const struct block *block, const struct reduction_options *options);
    void (*seal)(struct states states, const void *runs, int columns, int64_t first_index);
    void (*merge)(struct states states, struct states others, int columns);
    void (*finish)(int64_t *results, struct states states, int columns, enum op op, double ddof);
};

// `elements` are in this machine's byte order, at any alignment.
typedef void cpu_decoder(void *restrict values, const void *restrict elements, int count);

struct cpu_path {
    const char *name;
    int lanes;
    cpu_decoder *const *decoders;                          // by dtype
    const struct cpu_accumulator *accumulators[CLASS_END]; // by class, then by accumulator
};

#define CPU_SYMBOL(path, name) CPU_SYMBOL_JOINED(path, name)
#define CPU_SYMBOL_JOINED(path, name) cpu_##path##_##name
