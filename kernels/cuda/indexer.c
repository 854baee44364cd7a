#include "kernels/cuda/indexer.h"

#include "kernels/plan/arithmetic.h"

enum {
    SHORT_LINE = 8,    // a nearest axis below this leaves most of a fragment empty
    LINE_SEGMENTS = 4, // at least, where lanes allow, since the last is taken element by element
    FEW_WAVES = 4,
};

static struct indexer_axis axis_convert(const struct plan_axis *axis)
{
    struct indexer_axis converted = {.step = axis->step,
                                     .extent = divider_make((uint32_t)greater(axis->extent, 1))};
    memcpy(converted.strides, axis->strides, sizeof converted.strides);
    return converted;
}

void indexer_init_outputs(struct indexer *indexer, const struct plan *plan)
{
    *indexer = (struct indexer){.outputs = (uint32_t)plan_outputs(plan)};
    for (int i = 0; i < plan->rank; i++)
        if (!plan->axes[i].reduced)
            indexer->axes[indexer->kept_rank++] = axis_convert(&plan->axes[i]);
    indexer->rank = indexer->kept_rank;
}

// The nearest reduced axis that is not short, or else the longest.
static int line_choose(const struct plan *plan, int64_t short_line)
{
    int line = -1;
    for (int i = 0; i < plan->rank && (line < 0 || plan->axes[line].extent < short_line); i++)
        if (plan->axes[i].reduced && (line < 0 || plan->axes[i].extent > plan->axes[line].extent))
            line = i;
    return line;
}

static bool operand_is_packed(const struct indexer *indexer, enum role operand, int size,
                              int vector)
{
    if (!indexer->data[operand] || indexer->line.strides[operand] != size)
        return false;
    uint64_t places = (uintptr_t)indexer->data[operand];
    for (int i = 0; i < indexer->rank; i++)
        places |= (uint64_t)indexer->axes[i].strides[operand];
    return places % (uint64_t)lesser((int64_t)size * vector, UNIT_BYTES) == 0;
}

static bool operand_is_coalesced(const struct indexer *indexer, enum role operand, int size)
{
    if (!indexer->data[operand] || indexer->axes[0].strides[operand] != size)
        return false;
    uint64_t places = (uintptr_t)indexer->data[operand] | (uint64_t)indexer->line.strides[operand];
    for (int i = 1; i < indexer->rank; i++)
        places |= (uint64_t)indexer->axes[i].strides[operand];
    return places % sizeof(uint32_t) == 0;
}

// Whole warps must take the same steps, since they exchange what they load.
static bool indexer_is_coalesced(const struct indexer *indexer, int size)
{
    return indexer->near.divisor % WARP_THREADS == 0 && !indexer->packed[ROLE_INPUT] &&
           indexer->axes[0].extent.divisor % sizeof(uint32_t) == 0 &&
           operand_is_coalesced(indexer, ROLE_INPUT, size) &&
           operand_is_coalesced(indexer, ROLE_MASK, 1);
}

static int64_t power_of_two_within(int64_t number)
{
    return INT64_C(1) << (63 - __builtin_clzll((uint64_t)greater(number, 1)));
}

static void indexer_position(struct indexer *indexer, const struct plan *plan, int line,
                             const struct indexer_limits *limits)
{
    const int64_t most = lesser(limits->max_block_outputs, BLOCK_THREADS);
    int64_t near = 1;
    for (int i = 0; i < line && !limits->team; i++)
        near *= plan->axes[i].reduced ? 1 : plan->axes[i].extent;
    if (near > most)
        near = power_of_two_within(most);

    const int64_t fragments = divide_up(indexer->line.extent.divisor, limits->items);
    int64_t along = near > 1 ? fragments : power_of_two_within(fragments / LINE_SEGMENTS);
    along = limits->team ? limits->team : lesser(along, BLOCK_THREADS / near);
    const int64_t rest = BLOCK_THREADS / (near * along);
    const int64_t far =
        limits->team ? rest : lesser(lesser(rest, most / near), divide_up(indexer->outputs, near));

    indexer->near = divider_make((uint32_t)near);
    indexer->along = divider_make((uint32_t)along);
    indexer->across = divider_make((uint32_t)(rest / far));
    indexer->block_outputs = (uint32_t)(near * far);
    indexer->groups = divider_make((uint32_t)divide_up(indexer->outputs, near * far));
    indexer->segments = divider_make((uint32_t)divide_up(fragments, along));
    indexer->lane_gap = indexer->packed[ROLE_INPUT] ? (uint32_t)limits->width : 1;
    indexer->inner_gap = indexer->packed[ROLE_INPUT] ? 1 : (uint32_t)along;
}

static void indexer_split(struct indexer *indexer, const struct plan *plan,
                          const struct indexer_limits *limits)
{
    const int64_t line_length = indexer->line.extent.divisor;
    const int64_t across = indexer->across.divisor;
    const int64_t steps = plan_length(plan) / line_length * indexer->segments.divisor;
    const int64_t group_bytes =
        plan_length(plan) * indexer->block_outputs * dtype_size(plan->dtype);
    const int64_t worthwhile = lesser(group_bytes / limits->min_split_bytes, limits->max_splits);
    const int64_t groups = indexer->groups.divisor;
    const int64_t wanted =
        limits->fills_waves ? splits_fill_waves(limits->blocks, groups) : limits->blocks / groups;
    const int64_t splits = greater(lesser(wanted, worthwhile), 1);
    const int64_t taken = lesser(limits->items, line_length); // by a lane in one step
    const int64_t split_steps = across * clamp(divide_up(divide_up(steps, splits), across), 1,
                                               limits->max_lane_elements / taken);
    indexer->steps = (uint32_t)steps;
    indexer->split_steps = (uint32_t)lesser(split_steps, steps);
    indexer->splits = (uint32_t)greater(divide_up(steps, split_steps), 1);
}

void indexer_init(struct indexer *indexer, const struct plan *plan, const struct run_cut *runs,
                  const struct launch *launch, const struct indexer_limits *limits)
{
    indexer_init_outputs(indexer, plan);
    if (runs) {
        indexer->runs = *runs;
        indexer->outputs = runs->pieces * runs->shared.divisor;
    }
    const int line = line_choose(plan, greater(SHORT_LINE, (int64_t)limits->team * limits->items));
    indexer->line = axis_convert(&plan->axes[line]);
    for (int i = 0; i < plan->rank; i++)
        if (plan->axes[i].reduced && i != line)
            indexer->axes[indexer->rank++] = axis_convert(&plan->axes[i]);

    for (enum role role = 0; role < ROLE_COUNT; role++) {
        const struct launch_operand *operand = &launch->operands[role];
        if (operand->dtype)
            indexer->data[role] = (const char *)operand->memory.data + plan->offsets[role];
        indexer->packed[role] =
            (role == ROLE_INPUT || indexer->packed[ROLE_INPUT]) &&
            operand_is_packed(indexer, role, operand->dtype ? dtype_size(operand->dtype) : 1,
                              limits->width);
    }
    indexer_position(indexer, plan, line, limits);
    // A lone lane's vectors are neighbours too.
    const enum dtype other = launch->operands[ROLE_OTHER].dtype;
    if (other && indexer->along.divisor == 1 && !runs)
        indexer->packed[ROLE_OTHER] =
            operand_is_packed(indexer, ROLE_OTHER, dtype_size(other), limits->width);
    if (runs) { // a piece is one line, of a length that only the kernel knows
        indexer->splits = 1;
        return;
    }
    indexer_split(indexer, plan, limits);
    indexer->coalesced = indexer_is_coalesced(indexer, dtype_size(plan->dtype));
}

uint32_t table_copies(int64_t lanes, int64_t table, int64_t room)
{
    uint32_t copies = 1;
    while (copies < lesser(lanes, WARP_THREADS) && table * copies * 2 <= room)
        copies *= 2;
    return copies;
}

int64_t splits_fill_waves(int64_t resident, int64_t groups)
{
    int64_t best = 1, best_waves = divide_up(groups, resident);
    for (int64_t waves = 1; waves <= FEW_WAVES; waves++) {
        const int64_t splits = waves * resident / groups;
        if (splits * best_waves * 20 > best * waves * 21) { // by a twentieth
            best = splits;
            best_waves = waves;
        }
    }
    return best;
}
