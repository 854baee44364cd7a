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
#include "kernels/plan/plan.h"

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
};

enum launch_kind {
    // Runs a transfer (transfer.h) to `destination`. On a discrete device one side at least is
    // resident.
    LAUNCH_COPY,
    // Runs accumulators, with `reduce`.
    LAUNCH_REDUCE,
    // Runs them over many small tensors at once, with `segments` and no plan.
    LAUNCH_SEGMENTS,

    // These three have `table`.
    // Adds elements to the counters. An output's row, and its cursors, are at its place as the plan
    // numbers it.
    LAUNCH_COUNT,
    // Moves each output's cursors on by the digit that was counted, and after the last one stores
    // the quantiles. Rows and cursors are in the order of the plan's own kept axes, and results
    // where its steps say. It fails the step if a cursor's elements are not as many as the pass
    // before found.
    LAUNCH_RANK,
    // Finds the quantiles of whole slices of at most select_max_length, with no table.
    LAUNCH_SELECT,

    // These three have `words`, and no plan.
    LAUNCH_MERGE, // so many outputs' states, adding `index_shift` to their indices
    LAUNCH_ADD,   // so many counters
    LAUNCH_CLEAR, // so many words
};

struct launch {
    enum launch_kind kind;
    const struct plan *plan;
    struct launch_operand {
        struct memory memory;
        enum dtype dtype; // DTYPE_NONE if there is no such operand
    } operands[ROLE_COUNT];
    union {
        struct memory destination;
        struct reduce_arguments reduce;
        struct segment_arguments segments;
        struct table_arguments table;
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
