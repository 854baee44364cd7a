// What is compiled once for each instruction set: accumulators that run down columns of elements.
// All else on the CPU is plain C that calls these.
#pragma once

#include "kernels/ops/classes.h"
#include "kernels/reduction.h"

enum {
    CPU_CACHE_LINE = 64,
    CPU_MAX_LANES = 16,
    CPU_MAX_COLUMNS = 1024,
    CPU_BATCH_ROWS = 16,
    CPU_MAX_RUN_BYTES = 448, // for each column, over all accumulators
};

// Rows of elements in this machine's byte order, at any alignment. Each column goes to a run of its
// own. Columns come in whole vectors, and those of one vector are neighbours in memory.
struct block {
    enum dtype dtype;
    const char *elements;
    int columns;
    int rows;
    const int64_t *column_offsets; // in bytes
    int64_t row_stride;
    int64_t prefetch_distance; // from an element to one that is needed later; 0 for none
    const int32_t *taken;      // of a single row: -1 or 0 for each column; NULL takes all
    // An element's index is index + column_indices[column] + row × row_index_step.
    const int32_t *column_indices;
    int32_t index;
    int32_t row_index_step; // not negative
};

// States side by side: word w of column c is words[w * pitch + c].
struct states {
    int64_t *words;
    int64_t pitch;
};

// Its columns come in whole vectors.
struct cpu_accumulator {
    int lanes;        // the same for all of one class
    size_t run_bytes; // for each column
    void (*init)(void *runs, int columns);
    void (*step)(void *runs, const struct block *block, const struct reduction_options *options);
    // A vector's states go to its first column's place, or with NULL `places` stay in their
    // columns.
    void (*seal)(struct states states, const int16_t *places, const void *runs, int columns,
                 int64_t first_index);
};

// It works on whole vectors, so on up to CPU_MAX_LANES - 1 columns beyond the count.
struct cpu_merger {
    void (*merge)(struct states states, struct states others, int columns);
    void (*finish)(int64_t *results, struct states states, int columns, struct wanted wanted);
};

// Both by accumulator.
struct cpu_class {
    const struct cpu_accumulator *accumulators;
    const struct cpu_merger *mergers;
};

struct cpu_path {
    const char *name;
    struct cpu_class classes[CLASS_END];
};

// The address may lie beyond the buffer, which a prefetch allows and pointer arithmetic does not.
// It fills the second-level cache, since strided rows would evict each other from the first.
static inline __attribute__((always_inline)) void cpu_prefetch(const char *near, int64_t distance)
{
    __builtin_prefetch((const void *)((uintptr_t)near + (uintptr_t)distance), 0, 2);
}

#define CPU_SYMBOL(path, class, name) CPU_SYMBOL_JOINED(path, class, name)
#define CPU_SYMBOL_JOINED(path, class, name) cpu_##path##_##class##_##name
