// How labels shape a pipeline's chunks. A chunk is sorted in scratch memory, and then costs some
// work for each group of each output, however few elements that has.
#include "kernels/engine/stage.h"
#include "kernels/ops/slot.h"
#include "kernels/plan/arithmetic.h"
#include "kernels/plan/grouping.h"

enum {
    LEAST_ELEMENTS = 4 << 20,
    MOST_ELEMENTS = 32 << 20,
    ELEMENTS_PER_GROUP = 256,
    RUN_LENGTH = 64,             // that repays merging a group's state into its slot
    SHARED_OUTPUTS = 16,         // fill a cache line, where they are neighbours
    MOST_SLOT_BYTES = 256 << 20, // between chunks, unless one output needs more
    MOST_KEYS = 1 << 20,
    MOST_RESULTS = 16 << 20, // that one step gives
};

int64_t labels_chunk_elements(const struct pipeline *pipeline)
{
    return clamp(ELEMENTS_PER_GROUP * pipeline->group_count, LEAST_ELEMENTS, MOST_ELEMENTS);
}

void labels_limit(struct tiling_limits *limits, const struct pipeline *pipeline)
{
    const int64_t groups = pipeline->group_count;
    const int64_t most = plan_varies_labels(&pipeline->plan)
                             ? greater(MOST_KEYS / groups, 1)
                             : greater(MOST_RESULTS / groups, SHARED_OUTPUTS);
    limits->whole_outputs = limits->whole_outputs > 0 ? lesser(limits->whole_outputs, most) : most;
    struct slot_layout slot;
    slot_layout_init(&slot, &pipeline->accumulators.reduction, pipeline->plan.dtype);
    if (!pipeline->state && slot.words > 0)
        limits->outputs =
            clamp(MOST_SLOT_BYTES / WORD_BYTES / slot.words / groups, 1, limits->outputs);
    limits->outputs =
        lesser(limits->outputs,
               greater(labels_chunk_elements(pipeline) / (RUN_LENGTH * groups), SHARED_OUTPUTS));
}

// The first chunk is the largest.
void labels_reserve(struct pipeline *pipeline)
{
    enum dtype dtypes[ELEMENT_ROLES];
    for (enum role role = 0; role < ELEMENT_ROLES; role++)
        dtypes[role] =
            pipeline->operands[role].storage ? pipeline->operands[role].view.dtype : DTYPE_NONE;
    struct plan chunk;
    struct grouping grouping;
    tiling_tile(&chunk, &pipeline->tiling, &pipeline->plan, 0, 0);
    grouping_init(&grouping, &chunk, dtypes, pipeline->group_count);
    pipeline->sort_offset = scratch_reserve(pipeline, grouping.bytes);
}
