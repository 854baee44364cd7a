// Launches the repair kernel, which the host cannot know to be needed without waiting.
#include "kernels/ops/repair.h"
#include "kernels/cuda/reducer.h"
#include "kernels/plan/arithmetic.h"

#include <stdatomic.h>

enum {
    LEDGER_OUTPUTS = 4096, // more fill the card without being split
    LANE_ELEMENTS = 64,    // for which it pays to merge one more lane
    SPLIT_ELEMENTS = 64 << 10,
};

int64_t ledger_bytes(int64_t outputs, enum dtype dtype)
{
    return outputs * total_format_of(dtype).words * (int64_t)sizeof(int64_t);
}

cudaError_t alarm_arm(struct part *part)
{
    // Its high bits keep it apart from whatever fresh scratch memory holds.
    static _Atomic uint64_t tickets = UINT64_C(0xfff6a1a7) << 32;
    part->repairs = part->reads && pass_may_need_repair(part->pass, part->plan.dtype);
    part->ticket = part->repairs ? ++tickets : 1;
    const int64_t outputs = plan_outputs(&part->plan);
    return part->repairs
               ? scratch_take(part->reducer, ledger_bytes(outputs <= LEDGER_OUTPUTS ? outputs : 1,
                                                          part->plan.dtype))
               : cudaSuccess;
}

// More would keep the next kernel from moving in, and repair no sooner.
static int64_t card_blocks(const struct part *part)
{
    return part->reducer->card.multiprocessors;
}

static void params_init(struct repair_params *params, struct walk_builder *builder,
                        const struct part *part)
{
    const struct target *target = part->target;
    params->dtype = part->plan.dtype;
    sink_init(&params->sink, part, &part->plan, false);
    params->totals = NULL;
    if (!target->first || !target->last) {
        params->slot_words = part->layout.words;
        params->totals = (int64_t *)ref_address(target->states) +
                         part->slots.first_output * part->layout.words + part->map->total;
    }
    params->last = target->last;
    walk_begin(builder, &params->places);
    for (int i = 0; i < part->plan.rank; i++)
        if (!part->plan.axes[i].reduced)
            walk_add(builder, part->plan.axes[i].extent, part->slots.axes[i].step,
                     part->plan.axes[i].step);
}

static void sources_walk(struct walk *walk, struct walk_builder *builder, const struct plan *plan,
                         bool reduced)
{
    walk_begin(builder, walk);
    for (const struct plan_axis *axis = plan->axes; axis < plan->axes + plan->rank; axis++)
        if (axis->reduced == reduced)
            walk_add(builder, axis->extent, axis->stride, axis->strides[ROLE_MASK]);
}

// Neighbouring threads take neighbouring elements, as far as the nearest axis allows.
static void items_cut(struct repair_params *params, const struct part *part)
{
    const int64_t outputs = plan_outputs(&part->plan), length = plan_length(&part->plan);
    const int64_t fewest_outputs =
        part->plan.axes[0].reduced ? 1 : lesser(part->plan.axes[0].extent, WARP_THREADS);
    const int64_t enough = greater(card_blocks(part) * BLOCK_THREADS / outputs,
                                   part->plan.axes[0].reduced ? WARP_THREADS : 1);
    const int64_t lanes =
        clamp(lesser(length / LANE_ELEMENTS, enough), 1, BLOCK_THREADS / fewest_outputs);
    params->lane_bits = 63 - (uint32_t)leading_zeros((uint64_t)lanes);
    params->lanes_adjoin = part->plan.axes[0].reduced;

    const int64_t block_outputs = BLOCK_THREADS >> params->lane_bits;
    const int64_t groups = divide_up(outputs, block_outputs);
    const int64_t splits = outputs > LEDGER_OUTPUTS
                               ? 1
                               : clamp(length * block_outputs / SPLIT_ELEMENTS, 1,
                                       greater(card_blocks(part) / groups, 1));
    params->length = (uint32_t)length;
    params->splits = (uint32_t)splits;
    params->groups = divider_make((uint32_t)groups);
    params->items = (uint32_t)(groups * splits);
    params->ledger = splits > 1 ? part->reducer->scratch : NULL;
}

static cudaError_t repair_launch(const struct part *part, struct repair_params *params)
{
    return reducer_launch(part->reducer, cuda_repair_kernel,
                          lesser(params->items, card_blocks(part)), BLOCK_THREADS, 0, params);
}

cudaError_t part_repair(struct part *part, uint32_t *flag)
{
    const struct launch_operand *operands = part->launch->operands;
    struct repair_params params;
    struct walk_builder builder = {.pool = params.pool};
    params_init(&params, &builder, part);
    params.data = (const char *)operands[ROLE_INPUT].memory.data + part->plan.offset;
    params.mask = operands[ROLE_MASK].dtype ? (const char *)operands[ROLE_MASK].memory.data +
                                                  part->plan.offsets[ROLE_MASK]
                                            : NULL;
    params.pieces = NULL;
    params.runs = part->runs ? *part->runs : (struct run_cut){0};
    params.flag = flag;
    params.flag_is_shared = !part->flag;
    part->flag = NULL;
    sources_walk(&params.outputs, &builder, &part->plan, false);
    sources_walk(&params.elements, &builder, &part->plan, true);
    items_cut(&params, part);
    return repair_launch(part, &params);
}

cudaError_t part_repair_pieces(const struct part *part, const struct piece *pieces,
                               const uint32_t *starts, int64_t count)
{
    struct repair_params params = {.items = (uint32_t)count,
                                   .lane_bits = __builtin_ctz(BLOCK_THREADS),
                                   .lanes_adjoin = true,
                                   .pieces = pieces,
                                   .starts = starts,
                                   .ledger = part->reducer->scratch,
                                   .elements.stride = dtype_size(part->plan.dtype)};
    params_init(&params, &(struct walk_builder){.pool = params.pool}, part);
    return repair_launch(part, &params);
}
