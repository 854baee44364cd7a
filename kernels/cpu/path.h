// What is compiled once for each instruction set: accumulators that run down columns of elements,
// and the loops of counting and selection. All else on the CPU is plain C that calls these.
#pragma once

#include "kernels/ops/classes.h"
#include "kernels/ops/quantile.h"
#include "kernels/ops/reduction.h"
#include "kernels/ops/top.h"
#include "kernels/plan/plan.h"

enum {
    CPU_CACHE_LINE = 64,
    CPU_MAX_LANES = 16,
    CPU_MAX_COLUMNS = 1024,
    CPU_BATCH_ROWS = 16,
    // Rows that lie far apart are taken in bands. Memory serves fewer streams faster, and no more
    // rows than this fit one set of a cache.
    CPU_BAND_ROWS = 8,
    CPU_MAX_RUN_BYTES = 768, // for each column, over all accumulators, with room for more
};

// The rows and columns of an operand other than the input, which lie as a block's own do.
struct operand_rows {
    const char *elements; // NULL if there is no such tensor
    const int64_t *column_offsets;
    int64_t row_stride;
};

struct block_operands {
    struct operand_rows rows[ELEMENT_ROLES];
    enum dtype other_dtype;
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
    int32_t row_index_step;                // not negative
    const struct block_operands *operands; // or NULL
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
    // From a block that is the whole of its columns' runs to their results, each at its place. It
    // may decline, and be NULL.
    bool (*reduce)(void *results, const int16_t *places, const struct block *block, enum op op);
};

// It reads whole vectors, so up to CPU_MAX_LANES - 1 columns beyond the count, and merges those
// too.
struct cpu_merger {
    void (*merge)(struct states states, struct states others, int columns);
    // Results are `size` bytes each. Returns whether any cannot stand: see trouble_report.
    bool (*finish)(void *results, int size, struct states states, int columns,
                   struct wanted wanted);
};

// Both by accumulator.
struct cpu_class {
    const struct cpu_accumulator *accumulators;
    const struct cpu_merger *mergers;
};

enum {
    COUNT_MAX_ELEMENTS = 256, // in one call, so that their keys and slots stay in a cache
    COUNT_COPIES = 4,         // of a row, so that equal neighbours do not wait for one counter
};

struct part {
    uint64_t prefix;
    int number; // of the first cursor that has it
};

struct counting {
    const struct binning *binning;
    enum dtype dtype;
    bool floats;
    int part_count; // for a later digit
    struct part parts[2 * QUANTILES_MAX];
};

// Its elements are aligned neighbours.
struct cpu_key_kernels {
    // An element's slot is its word in a row, or row_words if it is not counted.
    void (*find)(uint32_t *slots, const void *elements, int count, const struct counting *counting);
    // Into COUNT_COPIES copies of a row, which with a pitch of 0 are all one.
    void (*count)(uint32_t *counters, int64_t copy_pitch, const uint32_t *slots, int count);
    // Fills the cursors that quantile_store takes.
    void (*select)(struct cursor *cursors, const void *elements, int count, enum dtype dtype,
                   const struct quantiles *quantiles);
    // Lists the elements that may be among the top k, of those whose top_key is at least `floor`.
    // Returns how many.
    int (*shortlist)(uint16_t *chosen, const void *elements, int count, const struct top *top,
                     bool least, uint64_t floor);
    // Takes `count` elements from `first` on, or with `positions` those that it lists from there.
    void (*widen)(double *reals, const void *elements, const uint16_t *positions, int first,
                  int count, enum dtype dtype);
};

// The first columns of a gather whose rows adjoin in memory. Returns how many it has done.
struct gather;
typedef int cpu_transpose(char *restrict rows, const struct gather *gather);

struct cpu_path {
    const char *name;
    struct cpu_class classes[CLASS_END];
    const struct cpu_key_kernels *narrow_key_kernels;
    const struct cpu_key_kernels *wide_key_kernels;
    cpu_transpose *transpose;
};

const struct cpu_class *cpu_path_class(const struct cpu_path *path,
                                       const struct reduction *reduction, enum dtype dtype);
const struct cpu_key_kernels *cpu_path_key_kernels(const struct cpu_path *path, enum dtype dtype);

// The address may lie beyond the buffer, which a prefetch allows and pointer arithmetic does not.
// It fills the second-level cache, since strided rows would evict each other from the first.
static inline __attribute__((always_inline)) void cpu_prefetch(const char *near, int64_t distance)
{
    __builtin_prefetch((const void *)((uintptr_t)near + (uintptr_t)distance), 0, 2);
}

#define CPU_SYMBOL(path, class, name) CPU_SYMBOL_JOINED(path, class, name)
#define CPU_SYMBOL_JOINED(path, class, name) cpu_##path##_##class##_##name

// `name` is "avx512", "avx2" or "portable", or NULL for the best that this processor has. Returns
// NULL for a path that is unknown or that the processor lacks.
const struct cpu_path *cpu_path_find(const char *name);
