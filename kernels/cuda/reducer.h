// What the launchers of the tuned kernels (reduce.c) and of the others share.
#pragma once

#include "kernels/cuda/reduce.h"
#include "kernels/cuda/shape.h"

enum {
    // A chunk within the limits has at most 2^17 lanes that LANE_MAX_BYTES forces apart, besides
    // those of its outputs.
    PART_OUTPUTS = 1 << 17,
    SCRATCH_BYTES = 64 << 20,
    REMEMBERED_SHAPES = 32,
    MIN_SPLIT_BYTES = 32 << 10, // of input, for which another block is worth starting
};

// Choosing tiles takes tens of microseconds, and programs repeat their shapes.
struct remembered_shape {
    struct plan plan;
    struct task task;
    struct shape shape;
};

enum {
    KEPT_STREAMS = 4,
    KEPT_SCRATCH_BYTES = 2 << 20
};

// To allocate for each launch costs microseconds, and keeps the next kernel from starting early. So
// a reducer with a pool keeps some scratch for a few streams, whose order then guards it.
struct kept_scratch {
    unsigned long long stream; // its id, which unlike its handle is never reused
    int64_t *data;
};

struct cuda_reducer {
    cudaStream_t stream;     // of the launch that is being queued
    struct cuda_flags flags; // likewise
    cudaMemPool_t pool;
    struct card card;
    bool overlaps_launches;
    int64_t *scratch; // an alarm follows its bytes
    int64_t scratch_bytes;
    bool scratch_is_kept;
    struct kept_scratch kept[KEPT_STREAMS];
    bool tiles_prepared[DTYPE_END][ACCUMULATOR_COUNT][TILES_KINDS];
    struct remembered_shape remembered[REMEMBERED_SHAPES];
    int next_remembered;
};

// One pass over a chunk, or over as many of its outputs as the scratch holds.
struct part {
    struct cuda_reducer *reducer;
    const struct pass *pass;
    const struct target *target;
    const struct launch *launch;
    uint32_t *flag; // of the last pass, until a launch has taken it
    struct plan plan;
    struct plan slots;          // the same, with the places of its states as its outputs
    struct slot_layout layout;  // unless the target is both first and last
    const struct slot_map *map; // the pass's
    const struct run_cut *runs; // NULL without labels
    bool reads;                 // it has elements
    bool repairs;               // the repair kernel follows
    uint64_t ticket;
};

// For a part that has its target.
void part_lay_out(struct part *part, const struct reduction *reduction, enum dtype dtype);
cudaError_t part_turn_to(struct part *part, const struct reduction *reduction, int pass);

// Makes the scratch at least so large. What it held is lost. It fails beyond SCRATCH_BYTES, which a
// chunk within cuda_chunk_limits never needs.
cudaError_t scratch_take(struct cuda_reducer *reducer, int64_t bytes);
void scratch_give_back(struct cuda_reducer *reducer);

cudaError_t reducer_launch(const struct cuda_reducer *reducer, const void *kernel, int64_t blocks,
                           unsigned threads, int64_t shared_bytes, void *params);

// The same for a kernel that may be given up to `most_bytes` of shared memory, beyond the usual.
cudaError_t reducer_launch_large(const struct cuda_reducer *reducer, const void *kernel,
                                 int64_t blocks, unsigned threads, int64_t shared_bytes,
                                 int most_bytes, void *params);
// With a thread for each of `count` items.
cudaError_t reducer_launch_each(const struct cuda_reducer *reducer, const void *kernel,
                                int64_t count, void *params);

// Calls `run` for each pass over a part that has its plan. The last gets `*flag`, as below.
cudaError_t passes_run(struct part *part, const struct reduction *reduction,
                       cudaError_t (*run)(struct part *), uint32_t **flag);
// Calls `run` for each pass over each part of at most `outputs` outputs. The last gets `*flag`,
// which becomes NULL if it takes it.
cudaError_t parts_run(struct part *part, const struct reduction *reduction,
                      const struct plan *chunk, int64_t outputs, cudaError_t (*run)(struct part *),
                      uint32_t **flag);

// A plain reduction, on the tuned kernels.
cudaError_t tuned_run(struct cuda_reducer *reducer, const struct launch *launch, uint32_t *flag);

// These run the other launches.
cudaError_t operands_run(struct cuda_reducer *reducer, const struct launch *launch);
cudaError_t sum_groups_run(struct cuda_reducer *reducer, const struct launch *launch);
cudaError_t table_run(struct cuda_reducer *reducer, const struct launch *launch);
cudaError_t top_run(struct cuda_reducer *reducer, const struct launch *launch);
cudaError_t segments_run(struct cuda_reducer *reducer, const struct segment_arguments *segments);

// Counts with weights. `running` is a struct running, and `runs` may be NULL.
struct running {
    struct cuda_reducer *reducer;
    const struct launch *launch;
};
cudaError_t weigh_run(void *context, const struct plan *plan, const struct run_cut *runs);

// Whether the kernel that reads a whole reduction may finish it too.
static inline bool target_is_direct(const struct target *target, const struct pass *pass)
{
    return target->first && target->last && !pass->options.widened;
}

const struct cuda_kernels *part_kernels(const struct part *part);
int part_state_bytes(const struct part *part);
void sink_init(struct sink *sink, const struct part *part, const struct plan *plan, bool partial);
// Merges so many partial states of each output, or with labels those of its pieces, from the
// scratch.
cudaError_t part_merge(const struct part *part, int64_t splits);
// The same where the outputs have unequal runs of `total` states: see merge_params.
cudaError_t part_merge_ragged(const struct part *part, const uint32_t *starts, int64_t total);

// ---- repair.c

// Comes before a pass's first kernel, and takes the scratch that its repair needs.
cudaError_t alarm_arm(struct part *part);
int64_t ledger_bytes(int64_t outputs, enum dtype dtype);
// `flag` is the pass's, whether or not a launch has taken it.
cudaError_t part_repair(struct part *part, uint32_t *flag);
// The scratch begins with room for the ledger.
cudaError_t part_repair_pieces(const struct part *part, const struct piece *pieces,
                               const uint32_t *starts, int64_t count);
