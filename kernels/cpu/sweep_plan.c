// Chooses how the CPU sweeps a chunk: its tiles, its line, its strips and its folds.
#include "kernels/cpu/sweep.h"

#include "kernels/arithmetic.h"

enum {
    MIN_STRIP = 6,       // a narrower strip wastes more of its vector than gathering costs
    WIDE_STRIP = 64,     // a strip this wide wastes too little to be worth folding
    MIN_FOLDED_ROWS = 8, // fewer rows do not pay for merging the folds
};

// So many folds of `width` columns fill whole vectors.
static int folds_to_fill(int64_t width)
{
    return CPU_MAX_LANES / (int)lesser(width & -width, CPU_MAX_LANES);
}

// Whether the axis continues `width` packed elements, and is long enough to be folded onto them.
static bool axis_folds(const struct plan *chunk, int axis, int64_t width)
{
    const struct plan_axis *line = &chunk->axes[axis];
    int folds = folds_to_fill(width);
    return line->reduced && line->stride == width * dtype_size(chunk->dtype) &&
           line->extent >= 2 * folds && plan_length(chunk) >= (int64_t)MIN_FOLDED_ROWS * folds;
}

static int longest_reduced_axis(const struct plan *chunk, const struct tiling *tiling)
{
    int longest = -1;
    for (int i = 0; i < chunk->rank; i++)
        if (chunk->axes[i].reduced &&
            (longest < 0 || tiling->extents[i] > tiling->extents[longest]))
            longest = i;
    return longest;
}

static void sweep_plan_cut(struct sweep_plan *plan, int64_t outputs)
{
    struct tiling_limits limits = {SWEEP_TILE_BYTES, SWEEP_TILE_GAP, outputs, outputs};
    tiling_cut(&plan->tiling, &plan->chunk, &limits);
}

static void sweep_plan_lay_out(struct sweep_plan *plan)
{
    const struct plan *chunk = &plan->chunk;
    const struct plan_axis *nearest = &chunk->axes[0];
    bool packed = !chunk->swapped && nearest->stride == dtype_size(chunk->dtype);
    int64_t width = nearest->reduced ? 1 : nearest->extent;
    plan->strip_axes = !nearest->reduced;
    plan->folds = 1;

    if (packed && width < WIDE_STRIP && axis_folds(chunk, plan->strip_axes, width)) {
        plan->line = plan->strip_axes;
        plan->folds = folds_to_fill(width);
        sweep_plan_cut(plan, CPU_MAX_COLUMNS / plan->folds);
        return;
    }
    if (packed && width >= MIN_STRIP) {
        int64_t strips = CPU_MAX_COLUMNS / round_up(width, CPU_MAX_LANES);
        sweep_plan_cut(plan, strips > 0 ? strips * width : CPU_MAX_COLUMNS);
        plan->line = longest_reduced_axis(chunk, &plan->tiling);
        return;
    }
    sweep_plan_cut(plan, CPU_MAX_COLUMNS);
    plan->gathered = true;
    plan->strip_axes = chunk->rank;
    plan->line = longest_reduced_axis(chunk, &plan->tiling);
    int folds = folds_to_fill(plan->tiling.outputs);
    if (plan->tiling.outputs < WIDE_STRIP && plan->tiling.extents[plan->line] >= folds)
        plan->folds = folds;
}

// The most elements that one run takes from a tile.
static int64_t sweep_plan_run_length(const struct sweep_plan *plan)
{
    int64_t line = greater(plan->tiling.extents[plan->line], 1);
    return greater(plan->tiling.length / line * divide_up(line, plan->folds), 1);
}

void sweep_plan_init(struct sweep_plan *plan, const struct cpu_path *path,
                     const struct reduction *reduction, const struct plan *chunk,
                     const struct source *source)
{
    int size = dtype_size(chunk->dtype);
    enum dtype_kind kind = dtype_kind(chunk->dtype);
    *plan = (struct sweep_plan){
        .path = path,
        .accumulators = path->accumulators[CLASS_OF(kind, size)],
        .reduction = reduction,
        .source = source,
    };
    plan_trim(&plan->chunk, chunk);
    sweep_plan_lay_out(plan);

    int64_t limit = LANE_MAX_BYTES / size;
    while (sweep_plan_run_length(plan) > limit)
        tiling_fill(&plan->tiling, &plan->chunk, plan->tiling.outputs, plan->tiling.length / 2);
    plan->max_levels = limit / sweep_plan_run_length(plan);
}
