// A launch is one piece of work on a chunk, and all that a device is ever asked to compute.
//
// A copy, and a reduction of the input alone, take their input from any memory. All else reads only
// what the device reaches in place, aligned and in this machine's byte order, and has a plan of
// fewer than 2^31 elements, whose indices differ by less than 2^31. A plan may have no elements, or
// axes of extent 1.
//
// Clients can rewrite shared bytes at any time, and saved words may be anything. Neither may move
// a read or a write out of bounds.
#pragma once

#include "kernels/ops/quantile.h"
#include "kernels/ops/reduction.h"
#include "kernels/ops/top.h"
#include "kernels/plan/packing.h"

// A place in a device's memory. Only the device knows what its `buffer` is: on the CPU and in CUDA
// it is an address, but it need not be one. A NULL buffer is no place.
struct ref {
    void *buffer;
    int64_t offset; // in bytes
};

static inline struct ref ref_add(struct ref ref, int64_t bytes)
{
    return (struct ref){ref.buffer, ref.offset + bytes};
}

// For the devices whose buffers are addresses.
static inline void *ref_address(struct ref ref)
{
    return ref.buffer ? (char *)ref.buffer + ref.offset : NULL;
}

// Where an operand's bytes are. The plan's offsets count from its start.
struct memory {
    void *data;          // a host address, or a device's buffer if `resident`; NULL for a file
    int descriptor;      // of that file
    bool resident;       // in a discrete device's memory, which the host cannot reach
    bool pinned;         // in host memory that the device can reach by DMA
    bool settled;        // resident, and no unfinished step writes it
    struct device *peer; // whose memory it is, if the source of a copy is on another device
};

// Where a reduction's outcome goes. A chunk that holds whole reductions is both first and last, and
// needs no states.
struct target {
    // By operation: the whole result, in C order, aligned for its dtype. Written if `last`.
    struct ref results[OP_END];
    // A slot (slot.h) for each of the chunk's outputs, 8-byte aligned. Merged into unless `first`.
    // If `last`, they stay as they are only where the plan has no elements.
    struct ref states;
    // States are kept for the whole result, in its order, rather than for this chunk's outputs.
    bool states_span_result;
    bool first;
    bool last;
    bool may_overflow; // so the host must learn whether a result has
};

struct reduce_arguments {
    const struct reduction *reduction;
    const struct target *target;
};

struct table_arguments {
    const struct binning *binning;
    struct ref edges;    // of a binning that lists them
    struct ref counters; // a row for each output
    struct ref cursors;  // two for each quantile, for each output; none for a lone digit
    const struct quantiles *quantiles;
    const struct ref *results; // for each quantile the whole result, in C order
};

// For the devices whose buffers are addresses.
static inline struct binning table_binning(const struct table_arguments *table)
{
    struct binning binning = *table->binning;
    binning.edges = (const double *)ref_address(table->edges);
    return binning;
}

struct top_arguments {
    const struct top *top;
    struct ref table;          // a row for each output
    const struct ref *results; // by operation: the whole result, in C order
};

// A tensor that lies in one run, in the order of its indices, and has elements.
struct segment {
    struct ref data;
    int64_t length;
};

// Segments of one dtype, with fewer than 2^31 elements in all.
struct segment_arguments {
    const struct reduction *reduction;
    const struct target *target;
    enum dtype dtype;
    const struct segment *segments;
    int count;
    // They follow one another in one output, from `first_index` on. Otherwise each is an output.
    bool joined;
    int64_t first_index;
};

struct word_arguments {
    struct ref to;
    struct ref from;
    int64_t count;
    const struct reduction *reduction; // of a merge, and likewise:
    enum dtype dtype;
    int64_t index_shift;
    const struct top *top; // of a merge of its rows
};

enum launch_kind {
    // Runs a transfer (transfer.h) to `destination`. On a discrete device one side at least is
    // resident.
    LAUNCH_COPY,
    // Runs accumulators, with `reduce`.
    LAUNCH_REDUCE,
    // Runs them over many small tensors at once, with `segments` and no plan.
    LAUNCH_SEGMENTS,
    // Adds elements to their groups' slots with no sort, with `reduce`. Its one pass is the sum,
    // and its target is neither first nor last. It has `sort_scratch` only if it asked for some.
    LAUNCH_SUM_GROUPS,

    // These three have `table`.
    // Adds elements to the counters. An output's row, and its cursors, are at its place as the plan
    // numbers it. With weights, a counter is a total of f64 (proto/total.h).
    LAUNCH_COUNT,
    // Moves each output's cursors on by the digit that was counted, and after the last one stores
    // the quantiles. Rows and cursors are in the order of the plan's own kept axes, and results
    // where its steps say. It fails the step if a cursor's elements are not as many as the pass
    // before found.
    LAUNCH_RANK,
    // Finds the quantiles of whole slices, with no table. Without labels, a slice has at most
    // select_max_length elements.
    LAUNCH_SELECT,

    // These two have `top`, and find their rows as a count and a rank do.
    LAUNCH_TOP_ADD,   // without a table it takes whole slices, and stores their results
    LAUNCH_TOP_STORE, // leaves the table as it is

    // These four have `words`, and no plan.
    LAUNCH_TOP_MERGE, // so many rows, adding `index_shift` to their indices
    LAUNCH_MERGE,     // so many outputs' states, adding `index_shift` to their indices
    LAUNCH_ADD,       // so many counters
    LAUNCH_CLEAR,     // so many words
};

// For a device's own launches on sorted elements, whose indices are no longer evenly spaced. The
// plan's indices are places in an output's part of the list, which ascends.
struct index_list {
    const int64_t *indices;
    // Where the part of each output from `first_output` on begins; NULL if all begin at 0.
    const uint32_t *starts;
    int64_t first_output;
};

static inline int64_t index_look_up(const struct index_list *list, int64_t output, int64_t place)
{
    return list->indices[(list->starts ? list->starts[output - list->first_output] : 0) + place];
}

struct launch {
    enum launch_kind kind;
    const struct plan *plan;
    struct launch_operand {
        struct memory memory;
        enum dtype dtype; // DTYPE_NONE if there is no such operand
    } operands[ROLE_COUNT];
    // With labels, each of the plan's outputs stands for `group_count`, and a group's place is its
    // output's times that, plus its label. States then span the result. kernels/plan/grouping.h
    // describes the sort that this takes.
    int64_t group_count;
    struct ref sort_scratch;
    bool sorted;     // the launch before has left the same chunk's sort there
    bool lists_rows; // of the input, which the CPU's sort then leaves where they are
    const struct index_list *index_list; // or NULL
    const struct row_list *row_list;     // or NULL; in place of the input's memory
    union {
        struct memory destination;
        struct reduce_arguments reduce;
        struct segment_arguments segments;
        struct table_arguments table;
        struct top_arguments top;
        struct word_arguments words;
    };
};

// Whether a reduction has only its input, and so runs on the tuned kernels.
static inline bool launch_is_plain(const struct launch *launch)
{
    bool plain = !launch->reduce.reduction->paired;
    for (int role = ROLE_INPUT + 1; role < ROLE_COUNT; role++)
        plain = plain && !launch->operands[role].dtype;
    return plain;
}
