// What the host tells the indexed kernels.
//
// - masked: a reduction under a mask
// - grouped: a reduction by label
// - pairs:  a reduction of two inputs, for each pair of element sizes
// - count:  elements into tables, which a block keeps in shared memory where they fit
// - select: quantiles of short slices, by bisection in registers
// - totals: sums by label and weighted histograms, in fixed point in shared memory
// - top:    the top k of slices, and of earlier lists
// - sort:   the steps around the sort by label
// - rank, add, clear and stage: work on tables and on saved states
#pragma once

#include "kernels/cuda/indexer.h"
#include "kernels/cuda/params.h"
#include "kernels/devices/launch.h"

enum {
    COUNT_SHARED_WORDS = 12 << 10,      // 48 KiB, which any block may have
    SELECT_THREAD_BYTES = 128,          // of keys, which are a square of bits
    SORTED_LENGTH = 16,                 // of a slice that is sorted instead
    TOTALS_THREADS = 4 * BLOCK_THREADS, // which take four splits, and share one table
    TOTALS_ITEMS = 8,
    ANY_DTYPE_ITEMS = 4, // for each thread of a kernel that is not compiled for its dtype
    CLEAR_WORDS = 8,     // for each thread
    PARTITIONS = 256,
    PARTITION_ITEMS = 16,
    PARTITION_TILE = PARTITION_ITEMS * BLOCK_THREADS,
    PARTITION_BLOCKS = 3, // on one multiprocessor
    WEIGHTED_ITEMS = 16,  // of f32
    TOP_SCAN_BLOCKS = 3,  // on one multiprocessor
    TOP_MAX_SHARED_CAPACITY = 2048,
    CANDIDATE_BYTES = 24,
    ELEMENT_SIZES = 4, // 1, 2, 4 and 8 bytes
    USUAL_FLOATS = 3,  // f16, bf16 and f32, whose numbers follow each other
    PAIR_BLOCKS = 2,   // on one multiprocessor; more would spill registers
    PAIR_BATCH = 4,    // more pairs of f64 at once would not fit in registers
};

// The elements in a thread's fragment, and in each of its vectors: see indexer.h.
#define vector_width(size) ((size) < 4 ? 16 / (size) : 4)
#define items_per_thread(size) ((size) == 8 ? 8 : 16)
#define pair_items_per_thread(size, other_size) ((size) + (other_size) <= 4 ? 16 : 8)

#define gathered_items(accumulator, size) \
    ((accumulator) == ACCUMULATOR_sum ? items_per_thread(size) : 8)
#define totals_vector_width(size) ((size) < 4 ? TOTALS_ITEMS : 4)
#define top_items_per_thread(size, team) \
    ((team) == WARP_THREADS || (size) == 8 ? 8 : (size) == 4 ? 16 : 32)
#define top_vector_width(size, team) \
    ((team) == WARP_THREADS && (size) == 1 ? 8 : vector_width(size))

// Of a row of the totals kernels' table: see totals.cuh. It is odd, so that rows use all the banks.
#define totals_row_words(is_float, size) (!(is_float) ? 7 : (size) < 8 ? 13 : 69)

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
    enum dtype dtype;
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
    uint32_t length;    // of a slice
    uint32_t pitch;     // between slices in shared memory, in bytes
    uint32_t team_bits; // of the number of threads that search one slice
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

struct label_params {
    int size;
    bool is_signed;
    uint32_t most; // that an unsigned one counts as
    uint32_t groups;
    uint32_t *too_large;
};

struct partitioning {
    char *elements;
    uint16_t *rows;   // the low bits of each element's label
    uint32_t *bounds; // for each tile, where each partition begins and the last one ends
    uint32_t shift;   // the number of those bits
    struct divider count;
    uint32_t share_tiles; // that one block sums of a partition
};

struct sum_groups_params {
    struct indexer indexer;
    struct label_params labels;
    struct partitioning partitions;
    int64_t *slots;
    int64_t first_output;
    int slot_words;
    uint32_t copies; // of each row, a power of two, as in count_params
    bool omit_nan;
};

struct weigh_params {
    struct indexer indexer;
    struct binning binning;
    int64_t *totals;
    int64_t first_output;
    enum dtype dtype;
    enum dtype weight_dtype;
    uint32_t copies; // likewise; 0 to add straight to the totals
};

// One direction of top-k. A team of threads keeps the candidates of one output. A list is k
// entries, the best first.
struct top_params {
    struct indexer indexer; // for the merge kernel, only its outputs count
    struct top top;
    int direction;
    uint32_t capacity; // for a team's candidates, a power of two
    char *candidates;  // NULL if they fit shared memory
    int64_t first_output;
    int64_t first_index;

    // The scan kernel writes a list for each split of each output, if this is set, and the merge
    // kernel reads them.
    struct top_entry *lists;
    uint32_t splits;
    struct run_cut runs; // if it has starts, an output's splits are its pieces
    // The merge kernel reads these rows too, if they are set.
    int64_t *table;
    bool rows_by_place;
    const int64_t *other_rows;
    int64_t index_shift; // for those

    // Without these, it writes the table.
    void *elements;
    int64_t *indices;
};

struct sort_params {
    struct indexer positions; // all are kept, and their steps are those of keys or of indices
    enum dtype label_dtype;
    uint32_t groups;
    uint32_t key_count;
    uint32_t *keys;
    uint32_t *order;
    uint32_t *label_too_large;
    // These are filled in after the sort.
    uint32_t *starts;
    int64_t *offsets[ELEMENT_ROLES];
    int32_t *indices;
};

// Turns places in the sorted list into indices.
struct reindex_params {
    int64_t *words;
    uint32_t count;
    const int32_t *indices;
    int64_t first_index;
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
    const void *grouped[ACCUMULATOR_COUNT];
    const void *count[COUNT_KINDS][2]; // by whether it counts in shared memory
    const void *select;
    const void *sum_groups;
    const void *sum_partitions;
    const void *top_short;   // for a warp whose slice is one segment
    const void *top_scan[2]; // by whether a team is a block, rather than a warp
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
extern const void *const cuda_usual_weighted_moments_kernel; // of f32, of which all count
extern const void *const cuda_grouped_weighted_sum_kernel;
extern const void *const cuda_grouped_weighted_moments_kernel;
extern const void *const cuda_grouped_count_kernels[2]; // as count
extern const void *const cuda_partition_kernels[ELEMENT_SIZES];
extern const void *const cuda_rank_kernel;
extern const void *const cuda_narrow_rank_kernel;
extern const void *const cuda_weigh_kernels[2];      // by whether it has labels
extern const void *const cuda_top_gather_kernels[2]; // as top_scan
extern const void *const cuda_top_merge_kernels[2];
extern const void *const cuda_sort_keys_kernel;
extern const void *const cuda_sort_lists_kernel;
extern const void *const cuda_reindex_kernel;
extern const void *const cuda_add_kernel;
extern const void *const cuda_clear_kernel;
extern const void *const cuda_stage_kernel;
#ifdef __cplusplus
}
#endif

static inline const struct indexed_kernels *indexed_kernels_of(enum dtype dtype)
{
#define X(constant, ...)           \
    if (dtype == DTYPE_##constant) \
        return &indexed_kernels_##constant;
    DTYPE_LIST(X)
#undef X
    __builtin_unreachable();
}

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
