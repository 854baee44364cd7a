#include "kernels/cuda/stroll.h"

#include "kernels/cuda/launch.h"
#include "kernels/plan/arithmetic.h"

enum {
    SHORT_LINE = 8,    // a nearest axis below this leaves most of a handful empty
    LINE_SEGMENTS = 4, // at least, where lanes allow, since the last is taken element by element
};

static struct stroll_axis axis_convert(const struct plan_axis *axis)
{
    return (struct stroll_axis){
        {axis->stride, axis->beside[BESIDE_MASK], axis->beside[BESIDE_OTHER]},
        axis->step,
        divider_make((uint32_t)greater(axis->extent, 1))};
}

void stroll_init_outputs(struct stroll *stroll, const struct plan *plan)
{
    *stroll = (struct stroll){.outputs = (uint32_t)plan_outputs(plan)};
    for (int i = 0; i < plan->rank; i++)
        if (!plan->axes[i].reduced)
            stroll->axes[stroll->kept_rank++] = axis_convert(&plan->axes[i]);
    stroll->rank = stroll->kept_rank;
}

// The nearest reduced axis that is not short, or else the longest.
static int line_choose(const struct plan *plan)
{
    int line = -1;
    for (int i = 0; i < plan->rank && (line < 0 || plan->axes[line].extent < SHORT_LINE); i++)
        if (plan->axes[i].reduced && (line < 0 || plan->axes[i].extent > plan->axes[line].extent))
            line = i;
    return line;
}

static bool operand_is_packed(const struct stroll *stroll, enum operand operand, int size,
                              int bunch)
{
    if (!stroll->data[operand] || stroll->line.strides[operand] != size)
        return false;
    uint64_t places = (uintptr_t)stroll->data[operand];
    for (int i = 0; i < stroll->rank; i++)
        places |= (uint64_t)stroll->axes[i].strides[operand];
    return places % (uint64_t)lesser((int64_t)size * bunch, UNIT_BYTES) == 0;
}

static bool operand_is_abreast(const struct stroll *stroll, enum operand operand, int size)
{
    if (!stroll->data[operand] || stroll->axes[0].strides[operand] != size)
        return false;
    uint64_t places = (uintptr_t)stroll->data[operand] | (uint64_t)stroll->line.strides[operand];
    for (int i = 1; i < stroll->rank; i++)
        places |= (uint64_t)stroll->axes[i].strides[operand];
    return places % sizeof(uint32_t) == 0;
}

// Whole warps must take the same steps, since they exchange what they load.
static bool stroll_is_abreast(const struct stroll *stroll, int size)
{
    return stroll->near.divisor % WARP_THREADS == 0 && !stroll->packed[OPERAND_INPUT] &&
           stroll->axes[0].extent.divisor % sizeof(uint32_t) == 0 &&
           operand_is_abreast(stroll, OPERAND_INPUT, size) &&
           operand_is_abreast(stroll, OPERAND_MASK, 1);
}

static int64_t power_of_two_within(int64_t number)
{
    return INT64_C(1) << (63 - __builtin_clzll((uint64_t)greater(number, 1)));
}

static void stroll_seat(struct stroll *stroll, const struct plan *plan, int line,
                        const struct stroll_terms *terms)
{
    const int64_t most = lesser(terms->max_block_outputs, BLOCK_THREADS);
    int64_t near = 1;
    for (int i = 0; i < line; i++)
        near *= plan->axes[i].reduced ? 1 : plan->axes[i].extent;
    if (near > most)
        near = power_of_two_within(most);

    const int64_t handfuls = divide_up(stroll->line.extent.divisor, terms->handful);
    int64_t along = near > 1 ? handfuls : power_of_two_within(handfuls / LINE_SEGMENTS);
    along = lesser(along, BLOCK_THREADS / near);
    const int64_t rest = BLOCK_THREADS / (near * along);
    const int64_t far = lesser(lesser(rest, most / near), divide_up(stroll->outputs, near));

    stroll->near = divider_make((uint32_t)near);
    stroll->along = divider_make((uint32_t)along);
    stroll->across = divider_make((uint32_t)(rest / far));
    stroll->block_outputs = (uint32_t)(near * far);
    stroll->groups = divider_make((uint32_t)divide_up(stroll->outputs, near * far));
    stroll->segments = divider_make((uint32_t)divide_up(handfuls, along));
    stroll->lane_gap = stroll->packed[OPERAND_INPUT] ? (uint32_t)terms->bunch : 1;
    stroll->inner_gap = stroll->packed[OPERAND_INPUT] ? 1 : (uint32_t)along;
}

static void stroll_split(struct stroll *stroll, const struct plan *plan,
                         const struct stroll_terms *terms)
{
    const int64_t line_length = stroll->line.extent.divisor;
    const int64_t across = stroll->across.divisor;
    const int64_t steps = plan_length(plan) / line_length * stroll->segments.divisor;
    const int64_t group_bytes = plan_length(plan) * stroll->block_outputs * dtype_size(plan->dtype);
    const int64_t worthwhile = lesser(group_bytes / terms->min_split_bytes, terms->max_splits);
    const int64_t splits = greater(lesser(terms->blocks / stroll->groups.divisor, worthwhile), 1);
    const int64_t taken = lesser(terms->handful, line_length); // by a lane in one step
    const int64_t split_steps = across * clamp(divide_up(divide_up(steps, splits), across), 1,
                                               terms->max_lane_elements / taken);
    stroll->steps = (uint32_t)steps;
    stroll->split_steps = (uint32_t)lesser(split_steps, steps);
    stroll->splits = (uint32_t)greater(divide_up(steps, split_steps), 1);
}

void stroll_init(struct stroll *stroll, const struct plan *plan, const struct errand *errand,
                 const struct stroll_terms *terms)
{
    stroll_init_outputs(stroll, plan);
    const int line = line_choose(plan);
    stroll->line = axis_convert(&plan->axes[line]);
    for (int i = 0; i < plan->rank; i++)
        if (plan->axes[i].reduced && i != line)
            stroll->axes[stroll->rank++] = axis_convert(&plan->axes[i]);

    stroll->data[OPERAND_INPUT] = (const char *)errand->input + plan->offset;
    if (errand->mask)
        stroll->data[OPERAND_MASK] = (const char *)errand->mask + plan->beside[BESIDE_MASK];
    if (errand->other)
        stroll->data[OPERAND_OTHER] = (const char *)errand->other + plan->beside[BESIDE_OTHER];
    const int sizes[OPERAND_COUNT] = {dtype_size(plan->dtype), 1,
                                      errand->other ? dtype_size(errand->other_dtype) : 1};
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++)
        stroll->packed[operand] = (operand == OPERAND_INPUT || stroll->packed[OPERAND_INPUT]) &&
                                  operand_is_packed(stroll, operand, sizes[operand], terms->bunch);
    stroll_seat(stroll, plan, line, terms);
    stroll_split(stroll, plan, terms);
    stroll->abreast = stroll_is_abreast(stroll, sizes[OPERAND_INPUT]);
}
