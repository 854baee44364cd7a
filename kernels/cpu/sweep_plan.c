// Chooses how the CPU sweeps a chunk: its tiles, its line and its rows.
#include "kernels/cpu/gather.h"
#include "kernels/cpu/sweep.h"
#include "kernels/plan/arithmetic.h"

#include <stdlib.h>

enum {
    WIDE_ROW = 64,        // a row this wide wastes too little of its last vector to grow further
    MAX_FOLDED_ROW = 512, // leaves room for more than one output
    SHORT_NEAR_ROWS = 256,
    // A fold costs as much to merge as this much of it costs to transpose.
    FOLD_BYTES = 32,
    FOLD_ROWS_PER_WORD = 2, // of its state, on top of the bytes
};

// The first axes of a chunk, which lie in memory without a gap.
struct row {
    int axes;
    int64_t outputs;
    int64_t folds;
    int line_steps; // if above 1, the next axis is the line
};

// So many rows of `width` columns fill whole vectors.
static int steps_to_fill(int64_t width, int lanes)
{
    return lanes / (int)lesser(width & -width, lanes);
}

// Takes axes until the row is wide, or the next is reduced and makes a good line.
static struct row row_grow(const struct plan *chunk, int lanes)
{
    struct row row = {.outputs = 1, .folds = 1, .line_steps = 1};
    for (; row.axes < chunk->rank; row.axes++) {
        const struct plan_axis *axis = &chunk->axes[row.axes];
        int64_t width = row.outputs * row.folds;
        if (axis->stride != width * dtype_size(chunk->dtype))
            break;
        if (axis->reduced) {
            int steps = width < WIDE_ROW ? steps_to_fill(width, lanes) : 1;
            int64_t further = plan_length(chunk) / row.folds / axis->extent;
            if (width >= WIDE_ROW || axis->extent >= CPU_BATCH_ROWS * steps ||
                axis->extent * width > MAX_FOLDED_ROW || further < CPU_BATCH_ROWS) {
                row.line_steps = steps;
                break;
            }
        }
        *(axis->reduced ? &row.folds : &row.outputs) *= axis->extent;
    }
    return row;
}

static int sweep_plan_longest_line(const struct sweep_plan *plan)
{
    const int64_t *extents = plan->tiling.extents;
    int longest = -1;
    for (int i = 0; i < plan->chunk.rank; i++)
        if (plan->chunk.axes[i].reduced && !(plan->row_axes >> i & 1) &&
            (longest < 0 || extents[i] > extents[longest]))
            longest = i;
    return longest;
}

static void sweep_plan_cut(struct sweep_plan *plan, int64_t outputs)
{
    struct tiling_limits limits = {SWEEP_TILE_BYTES, SWEEP_TILE_GAP, outputs, outputs};
    tiling_cut(&plan->tiling, &plan->chunk, &limits);
}

// Fails if the row holds no whole vector, or a tile no whole row.
static bool sweep_plan_read_in_place(struct sweep_plan *plan, struct row row)
{
    const int lanes = plan->lanes;
    int64_t folds = row.folds * row.line_steps;
    if (row.outputs * folds < lanes)
        return false;
    int64_t strips = CPU_MAX_COLUMNS / round_up(row.outputs * folds, lanes);
    sweep_plan_cut(plan, strips > 0 ? strips * row.outputs : CPU_MAX_COLUMNS / folds);
    for (int i = 0; i < row.axes; i++)
        if (plan->chunk.axes[i].reduced && plan->tiling.extents[i] < plan->chunk.axes[i].extent)
            return false;
    plan->row_axes = (1U << row.axes) - 1;
    plan->line_steps = row.line_steps;
    plan->line = row.line_steps > 1 ? row.axes : sweep_plan_longest_line(plan);
    return true;
}

static void sweep_plan_gather(struct sweep_plan *plan)
{
    const struct plan *chunk = &plan->chunk;
    const int lanes = plan->lanes;
    sweep_plan_cut(plan, CPU_MAX_COLUMNS);
    plan->row_axes = 0;
    for (int i = 0; i < chunk->rank; i++)
        plan->row_axes |= (uint32_t)!chunk->axes[i].reduced << i;
    plan->line = sweep_plan_longest_line(plan);
    plan->line_steps = 1;

    bool transposes = !chunk->swapped && chunk->axes[0].reduced &&
                      chunk->axes[0].stride == dtype_size(chunk->dtype);
    int steps = steps_to_fill(plan->tiling.outputs, lanes);
    if (transposes && plan->tiling.outputs >= lanes)
        plan->line = 0;
    else if (plan->tiling.outputs < WIDE_ROW && plan->tiling.extents[plan->line] >= steps)
        plan->line_steps = steps;
}

static bool sweep_plan_folds_pay(const struct sweep_plan *plan, struct row row)
{
    const struct plan *chunk = &plan->chunk;
    int64_t words = reduction_words(plan->reduction);
    int64_t rows = FOLD_BYTES / dtype_size(chunk->dtype) + FOLD_ROWS_PER_WORD * words;
    // Narrow kept axes can only be gathered element by element, which takes twice as long.
    if (!chunk->axes[0].reduced && chunk->axes[0].extent < plan->lanes)
        rows /= 2;
    return plan_length(chunk) >= rows * row.folds * row.line_steps;
}

static void sweep_plan_lay_out(struct sweep_plan *plan)
{
    const struct plan *chunk = &plan->chunk;
    const struct plan_axis *nearest = &chunk->axes[0];
    if (!chunk->swapped && nearest->stride == dtype_size(chunk->dtype)) {
        struct row grown = row_grow(chunk, plan->lanes);
        struct row plain = {.axes = 1, .outputs = nearest->extent, .folds = 1, .line_steps = 1};
        if (sweep_plan_folds_pay(plan, grown) && sweep_plan_read_in_place(plan, grown))
            return;
        if (!nearest->reduced && sweep_plan_read_in_place(plan, plain))
            return;
    }
    sweep_plan_gather(plan);
}

// The most elements that one run takes from a tile.
static int64_t sweep_plan_run_length(const struct sweep_plan *plan)
{
    int64_t length = 1;
    for (int i = 0; i < plan->chunk.rank; i++)
        if (plan->chunk.axes[i].reduced && !(plan->row_axes >> i & 1))
            length *= divide_up(plan->tiling.extents[i], i == plan->line ? plan->line_steps : 1);
    return greater(length, 1);
}

static void sweep_plan_add_operands(struct sweep_plan *plan, const struct launch *launch)
{
    plan->other_dtype = launch->operands[ROLE_OTHER].dtype;
    for (enum role role = ROLE_INPUT + 1; role < ELEMENT_ROLES; role++) {
        const struct launch_operand *given = &launch->operands[role];
        if (!given->dtype)
            continue;
        const int size = dtype_size(given->dtype);
        plan->operands[role] = (struct sweep_operand){
            given->memory.data, gather_operand_end(given->memory.data, &plan->chunk, role, size),
            size};
        plan->has_operands = true;
    }
}

static bool sweep_plan_is_short(const struct sweep_plan *plan, const struct target *target)
{
    const int64_t length = plan_length(&plan->chunk);
    const bool near = llabs(plan->chunk.axes[plan->line].stride) <= CPU_CACHE_LINE;
    if (length == 0 || length > (near ? SHORT_NEAR_ROWS : CPU_BATCH_ROWS) ||
        plan->tiling.extents[plan->line] != length || plan->line_steps > 1 || plan->has_operands ||
        plan->reduction->pass_count > 1 || plan->index_list || !target->first || !target->last)
        return false;
    struct plan tile;
    tiling_tile(&tile, &plan->tiling, &plan->chunk, 0, 0);
    return outputs_are_consecutive(&tile);
}

void sweep_plan_init(struct sweep_plan *plan, const struct cpu_path *path,
                     const struct launch *launch)
{
    const struct reduction *reduction = launch->reduce.reduction;
    const struct plan *chunk = launch->plan;
    const struct memory *input = &launch->operands[ROLE_INPUT].memory;
    const struct cpu_class *class = cpu_path_class(path, reduction, chunk->dtype);
    *plan = (struct sweep_plan){
        .path = path,
        .accumulators = class->accumulators,
        .mergers = class->mergers,
        .finishers = cpu_path_class(path, reduction,
                                    finishing_dtype(&reduction->passes->options, chunk->dtype))
                         ->mergers,
        .lanes = class->accumulators->lanes,
        .reduction = reduction,
        .source = {input->data, input->descriptor, launch->row_list},
        .index_list = launch->index_list,
        .bytes = plan_outputs(chunk) * plan_length(chunk) * dtype_size(chunk->dtype),
    };
    plan_trim(&plan->chunk, chunk);
    sweep_plan_lay_out(plan);

    int64_t limit = LANE_MAX_BYTES / dtype_size(reduction->paired ? DTYPE_F64 : chunk->dtype);
    while (sweep_plan_run_length(plan) > limit)
        tiling_fill(&plan->tiling, &plan->chunk, plan->tiling.outputs, plan->tiling.length / 2);
    plan->max_levels = limit / sweep_plan_run_length(plan);
    if (plan->tiling.length > 0)
        sweep_plan_add_operands(plan, launch);
    if (sweep_plan_is_short(plan, launch->reduce.target))
        plan->short_results = launch->reduce.target->results;
}
