// An indexer is the one way in which the indexed kernels go through a chunk, whatever its shape.
// Plain C, with no CUDA.
//
// One reduced axis is the line, which is cut into segments. In a step, a thread takes a fragment of
// one segment's elements, in vectors. Where the input's line is contiguous and aligned, a vector is
// neighbours, which one load brings. Otherwise neighbouring threads take neighbouring elements.
//
// With labels the line is a piece of a run, and each element's offset comes from a list
// (gather.cuh).
#pragma once

#include "kernels/cuda/params.h"
#include "kernels/devices/launch.h"

struct indexer_axis {
    int64_t strides[ROLE_COUNT];
    int64_t step;
    struct divider extent;
};

struct indexer {
    const char *data[ROLE_COUNT]; // at the plan's first element, or NULL
    bool packed[ROLE_COUNT];      // each vector is one aligned run
    // In the input and the mask, every four threads' outputs are neighbours in aligned words.
    bool coalesced;
    struct indexer_axis line;
    int kept_rank;
    int rank;
    struct indexer_axis axes[PLAN_MAX_RANK]; // the kept ones, then the reduced ones but the line

    // Threads are numbered by `near` outputs, then lanes along the line and across steps, then the
    // block's other outputs.
    struct divider near;
    struct divider along;
    struct divider across;
    uint32_t block_outputs;
    uint32_t outputs;
    struct divider groups; // of outputs

    uint32_t lane_gap;       // in positions on the line: from one lane's first to the next lane's
    uint32_t inner_gap;      // and between the elements of a vector
    struct divider segments; // of a line
    uint32_t steps;          // for each output
    uint32_t split_steps;
    uint32_t splits;
    struct run_cut runs;
};

struct indexer_limits {
    int items; // for each thread, in one step
    int width; // of a vector
    int team;  // unless 0, each output has so many neighbouring threads, all along the line
    int64_t max_block_outputs;
    int64_t blocks;          // that would fill the card
    bool fills_waves;        // see splits_fill_waves, for which `blocks` are those of one
    int64_t min_split_bytes; // of input, for which another block is worth starting
    int64_t max_splits;      // unless a lane would then take more than max_lane_elements
    int64_t max_lane_elements;
};

// Lists the kept axes alone.
void indexer_init_outputs(struct indexer *indexer, const struct plan *plan);
// `plan` is a trimmed block of the launch's, with at least one output; or with `runs`, which may be
// NULL, a part that runs.h gave.
void indexer_init(struct indexer *indexer, const struct plan *plan, const struct run_cut *runs,
                  const struct launch *launch, const struct indexer_limits *limits);

static inline int64_t indexer_blocks(const struct indexer *indexer)
{
    return (int64_t)indexer->groups.divisor * indexer->splits;
}

// How often a block's table of so many units fits `room`, as a power of two, up to once for each of
// an output's lanes in a warp.
uint32_t table_copies(int64_t lanes, int64_t table, int64_t room);

// The splits of each of so many groups of outputs that best fill a few waves of `resident` blocks,
// for a kernel whose blocks are costly to begin and end.
int64_t splits_fill_waves(int64_t resident, int64_t groups);
