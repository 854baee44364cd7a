// The stage of every operation that has an accumulator. Of the input alone it streams, and runs on
// the tuned kernels.
#include "kernels/engine/stage.h"
#include "kernels/ops/slot.h"

void accumulators_choose(struct reduction *reduction, const struct spec *spec)
{
    struct reduction_options options = {.omit_nan = spec->flags & SPEC_OMIT_NAN,
                                        .widened = spec->flags & SPEC_F64,
                                        .weighted = spec->flags & SPEC_WEIGHTED,
                                        .ddof = spec->ddof,
                                        .atol = spec->atol,
                                        .rtol = spec->rtol};
    for (size_t i = 0; i < spec->op_count; i++) {
        options.ops |= OP_BIT(spec->ops[i]);
        if (op_traits(spec->ops[i]) & OP_LIMIT)
            options.limit = limit_of(spec->parameters[i]);
    }
    reduction_init(reduction, &options);
}

void accumulators_list_code(struct code_list *list, const struct reduction *reduction,
                            enum dtype input)
{
    const enum dtype dtype = reduction->paired ? DTYPE_F64 : input;
    for (const struct pass *pass = reduction->passes;
         pass < reduction->passes + reduction->pass_count; pass++) {
        list->accumulators[dtype] |= 1U << pass->accumulator;
        list->accumulators[finishing_dtype(&pass->options, dtype)] |= 1U << pass->accumulator;
    }
}

int64_t slots_words(const struct pipeline *pipeline, int64_t outputs)
{
    struct slot_layout layout;
    slot_layout_init(&layout, &pipeline->accumulators.reduction, pipeline->plan.dtype);
    return pipeline_rows(pipeline, outputs) * layout.words;
}

static void accumulators_reserve(struct pipeline *pipeline)
{
    pipeline->accumulators.scratch_offset = -1;
    if (!pipeline->state && (pipeline->tiling.depth > 1 || pipeline->sums_groups))
        pipeline->accumulators.scratch_offset =
            scratch_reserve(pipeline, slots_words(pipeline, pipeline->tiling.outputs) * WORD_BYTES);
}

static bool reduce_launch(struct pipeline *pipeline, const struct plan *chunk,
                          struct target *target)
{
    target->may_overflow = target->last && pipeline->may_overflow;
    for (int i = 0; i < pipeline->result_count && target->last; i++)
        target->results[pipeline->results[i].op] = result_ref(pipeline, i);
    const bool scatters = pipeline->sums_groups && plan_length(chunk) > 0;
    return pipeline_launch(pipeline,
                           &(struct launch){.kind = scatters ? LAUNCH_SUM_GROUPS : LAUNCH_REDUCE,
                                            .plan = chunk,
                                            .reduce = {&pipeline->accumulators.reduction, target}});
}

// The chunk's groups gather in their slots, which a reduction of no elements finishes.
static bool groups_carry(struct pipeline *pipeline, const struct plan *chunk, struct target *target)
{
    struct plan numbered, rows;
    plan_number_outputs(&numbered, chunk);
    // All zeros is the sum of nothing.
    const bool clears = target->first && pipeline->sums_groups;
    struct target slots = {
        .states = target->states, .states_span_result = true, .first = target->first && !clears};
    target->first = false;
    return (!clears ||
            pipeline_clear(pipeline, slots.states, slots_words(pipeline, plan_outputs(chunk)))) &&
           reduce_launch(pipeline, &numbered, &slots) &&
           (!target->last || reduce_launch(pipeline, chunk_rows(&rows, pipeline, chunk), target));
}

// A state is opened, and finished, by a reduction of no elements.
static bool accumulators_chunk(struct pipeline *pipeline, const struct plan *chunk)
{
    struct target target = {.first = pipeline->at.level == 0, .last = chunk_is_last(pipeline)};
    if (pipeline->state) {
        target.states = state_ref(pipeline, 0);
        target.states_span_result = true;
        target.first = pipeline->action == STATE_OPEN;
        target.last = pipeline->action == STATE_FINISH;
    } else if (pipeline->accumulators.scratch_offset >= 0) {
        target.states = scratch_ref(pipeline, pipeline->accumulators.scratch_offset);
        if (pipeline->group_count)
            return groups_carry(pipeline, chunk, &target);
    }
    return reduce_launch(pipeline, chunk, &target);
}

// Only floats can be NaN or infinite, and `count` minds that only if it omits NaNs.
static bool shape_gives_results(const struct pipeline *pipeline)
{
    const struct reduction *reduction = &pipeline->accumulators.reduction;
    const struct pass *pass = reduction->passes;
    return !pipeline->state && !pipeline->tabulates && reduction->pass_count == 1 &&
           pass->accumulator == ACCUMULATOR_counts &&
           (dtype_kind(pipeline->plan.dtype) != KIND_FLOAT ||
            (pass->options.ops == OP_BIT(OP_COUNT) && !pass->options.omit_nan));
}

void accumulators_add(struct pipeline *pipeline)
{
    static const struct stage plain = {
        .streams = true, .reserve = accumulators_reserve, .chunk = accumulators_chunk};
    static const struct stage in_place = {.reserve = accumulators_reserve,
                                          .chunk = accumulators_chunk};
    bool alone = !pipeline->accumulators.reduction.paired;
    for (enum role role = ROLE_INPUT + 1; role < ROLE_COUNT; role++)
        alone &= !pipeline->operands[role].storage;
    if (alone && shape_gives_results(pipeline)) {
        pipeline->accumulators.reduction.passes->options.unread = plan_length(&pipeline->plan);
        plan_build_empty(&pipeline->plan, pipeline->plan.dtype, plan_outputs(&pipeline->plan));
    }
    pipeline->may_overflow =
        (!pipeline->state || pipeline->action == STATE_FINISH) &&
        reduction_may_overflow(&pipeline->accumulators.reduction, pipeline->plan.dtype,
                               pipeline->state ? INT64_MAX : plan_length(&pipeline->plan));
    if (pipeline->accumulators.reduction.pass_count > 0)
        pipeline_add_stage(pipeline, alone ? &plain : &in_place);
}
