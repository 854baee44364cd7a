// How labels shape a pipeline's chunks. A chunk is sorted in scratch memory, and then costs some
// work for each group of each output, however few elements that has. The CPU sorts the elements,
// unless they come in wide rows, and a GPU only their positions (kernels/plan/grouping.h), so its
// chunks can be larger.
#include "kernels/engine/stage.h"
#include "kernels/plan/arithmetic.h"
#include "kernels/plan/grouping.h"

enum {
    LEAST_POSITIONS = 4 << 20,
    MOST_POSITIONS = 32 << 20,
    POSITIONS_PER_GROUP = 256,
    RUN_LENGTH = 64,     // that repays merging a group's state into its slot
    SHARED_OUTPUTS = 16, // fill a cache line, where they are neighbours
    STRIP_BYTES = 512,   // of listed rows, which cost less to read apart than slots do to keep
    MOST_SLOT_BYTES = 256 << 20, // between chunks, unless one output needs more
    MOST_KEYS = 1 << 20,
    MOST_RESULTS = 16 << 20, // that one step gives
};

int64_t labels_chunk_positions(const struct pipeline *pipeline)
{
    return clamp(POSITIONS_PER_GROUP * pipeline->group_count, LEAST_POSITIONS, MOST_POSITIONS);
}

void labels_fit(struct pipeline *pipeline)
{
    const struct device *device = pipeline->device;
    const struct reduction *reduction = &pipeline->accumulators.reduction;
    if (pipeline->whole_slices && !device->selects_groups)
        quantiles_count_digits(pipeline);
    pipeline->lists_rows =
        !device->discrete && !pipeline->tabulates && plan_has_wide_rows(&pipeline->plan);
    pipeline->sums_groups = !pipeline->tabulates && reduction->pass_count == 1 &&
                            reduction->passes[0].accumulator == ACCUMULATOR_sum &&
                            device->class->sums_groups &&
                            device->class->sums_groups(&pipeline->sum_bytes, device,
                                                       &pipeline->plan, pipeline->group_count);
}

void labels_limit(struct tiling_limits *limits, const struct pipeline *pipeline)
{
    const int64_t groups = pipeline->group_count;
    int64_t most = plan_varies_labels(&pipeline->plan)
                       ? greater(MOST_KEYS / groups, 1)
                       : greater(MOST_RESULTS / groups, SHARED_OUTPUTS);
    const int64_t words = slots_words(pipeline, 1);
    if (!pipeline->state && words > 0) {
        const int64_t slots = greater(MOST_SLOT_BYTES / WORD_BYTES / words, 1);
        limits->outputs = lesser(limits->outputs, slots);
        most = pipeline->sums_groups ? lesser(most, slots) : most;
    }
    limits->whole_outputs = limits->whole_outputs > 0 ? lesser(limits->whole_outputs, most) : most;
    const int64_t elements =
        greater(limits->bytes / dtype_size(pipeline->plan.dtype), labels_chunk_positions(pipeline));
    limits->outputs =
        lesser(limits->outputs, greater(elements / (RUN_LENGTH * groups), SHARED_OUTPUTS));
    if (pipeline->lists_rows)
        limits->outputs = lesser(limits->outputs, STRIP_BYTES / dtype_size(pipeline->plan.dtype));
}

// The first chunk is the largest.
bool labels_narrow(struct tiling_limits *limits, const struct pipeline *pipeline)
{
    const struct tiling *tiling = &pipeline->tiling;
    if (pipeline->sums_groups ? pipeline->sum_bytes == 0
                              : (pipeline->whole_slices && tiling->outputs == 1))
        return false;
    struct plan chunk;
    struct grouping grouping;
    tiling_tile(&chunk, tiling, &pipeline->plan, 0, 0);
    grouping_divide(&grouping, &chunk, pipeline->group_count);
    const int64_t least = pipeline->whole_slices ? tiling->length : 1;
    const int64_t most = pipeline->sums_groups ? MOST_POSITIONS : labels_chunk_positions(pipeline);
    const int64_t excess = divide_up(grouping.position_count, greater(most, least));
    limits->bytes = greater(tiling->outputs * tiling->length / excess, least) *
                    dtype_size(pipeline->plan.dtype);
    return excess > 1;
}

void labels_reserve(struct pipeline *pipeline)
{
    struct plan chunk;
    struct launch launch = {
        .plan = &chunk, .group_count = pipeline->group_count, .lists_rows = pipeline->lists_rows};
    for (enum role role = 0; role < ELEMENT_ROLES; role++)
        if (pipeline->operands[role].storage)
            launch.operands[role].dtype = pipeline->operands[role].view.dtype;
    tiling_tile(&chunk, &pipeline->tiling, &pipeline->plan, 0, 0);
    pipeline->sort_offset = scratch_reserve(
        pipeline,
        pipeline->sums_groups
            ? pipeline->sum_bytes * round_up(plan_outputs(&chunk) * plan_length(&chunk), WORD_BYTES)
            : pipeline->device->class->sort_bytes(&launch));
}
