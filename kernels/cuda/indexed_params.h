// What the host tells the indexed kernels.
//
// - masked: a reduction under a mask
// - pairs:  a reduction of two inputs, for each pair of element sizes
// - count:  elements into tables, which a block keeps in shared memory where they fit
// - select: quantiles of short slices, by bisection in shared memory
// - rank, add and stage: work on tables and on saved states
#pragma once

#include "kernels/cuda/indexer.h"
#include "kernels/cuda/params.h"
#include "kernels/devices/launch.h"

enum {
    COUNT_SHARED_WORDS = 12 << 10, // 48 KiB, which any block may have
    SELECT_SHARED_BYTES = 44 << 10,
    ELEMENT_SIZES = 4, // 1, 2, 4 and 8 bytes
    USUAL_FLOATS = 3,  // f16, bf16 and f32, whose numbers follow each other
    PAIR_BATCH = 4,    // more pairs of f64 at once would not fit in registers
};

// The elements in a thread's fragment, and in each of its vectors: see indexer.h.
#define vector_width(size) ((size) < 4 ? 16 / (size) : 4)
#define items_per_thread(size) ((size) == 8 ? 8 : 16)
#define pair_items_per_thread(size, other_size) ((size) + (other_size) <= 4 ? 16 : 8)

struct operands_params {
    struct indexer indexer;
    struct sink sink;
    enum dtype dtype;
    enum dtype other_dtype;
};

enum count_kind {
    COUNT_EDGES,
    COUNT_LISTED,
    COUNT_FIRST_DIGIT,
    COUNT_LATER_DIGIT,
    COUNT_ROUNDED,
    COUNT_KINDS
};

struct count_params {
    struct indexer indexer;
    struct binning binning;
    const struct cursor *cursors;
    int64_t *table;
    int64_t first_output;
    // In shared memory an output has counters up to `spare`. Each has `copies`, a power of two, in
    // different banks, so that lanes do not collide even on constant data.
    uint32_t spare;
    uint32_t copies;
};

struct select_params {
    struct indexer indexer;
    struct quantiles quantiles;
    void *results[QUANTILES_MAX];
    int64_t first_output;
    uint32_t length; // of a slice
    uint32_t pitch;  // between slices in shared memory, in bytes
    uint32_t team;   // the threads that search one slice, a power of two
};

struct rank_params {
    struct indexer indexer; // only its outputs count
    struct binning binning;
    struct quantiles quantiles;
    void *results[QUANTILES_MAX];
    struct cursor *cursors;
    const int64_t *table;
    uint32_t *changed; // or NULL
    int64_t first_output;
    enum dtype dtype;
};

struct add_params {
    int64_t *words;
    const int64_t *saved;
    int64_t count;
};

// Lays one pass's saved states out as the merge kernel's partials, and merges their totals.
struct stage_params {
    int64_t *partials;
    const int64_t *saved;
    int64_t *slots;
    struct slot_map map;
    uint32_t outputs;
    int words;
    int slot_words;
    int index_word;
    int64_t index_shift;
};

struct indexed_kernels {
    const void *masked[ACCUMULATOR_COUNT];
    const void *count[COUNT_KINDS][2]; // by whether it counts in shared memory
    const void *select;
};

struct pair_kernels {
    const void *pairs[ELEMENT_SIZES][ELEMENT_SIZES];
    const void *merge;
};

#ifdef __cplusplus
extern "C" {
#endif
#define X(constant, ...) extern const struct indexed_kernels indexed_kernels_##constant;
DTYPE_LIST(X)
#undef X
#define X(name, words) extern const struct pair_kernels pair_kernels_##name;
PAIR_ACCUMULATOR_LIST(X)
#undef X
extern const void *const cuda_usual_difference_kernels[USUAL_FLOATS][USUAL_FLOATS];
extern const void *const cuda_rank_kernel;
extern const void *const cuda_add_kernel;
extern const void *const cuda_stage_kernel;
#ifdef __cplusplus
}
#endif

// NULL for an accumulator of one input.
static inline const struct pair_kernels *pair_kernels_of(enum accumulator accumulator)
{
#define X(name, words)                     \
    if (accumulator == ACCUMULATOR_##name) \
        return &pair_kernels_##name;
    PAIR_ACCUMULATOR_LIST(X)
#undef X
    return NULL;
}
