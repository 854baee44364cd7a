// Spells a tiles shape out as the kernel's parameters.
#include "kernels/arithmetic.h"
#include "kernels/cuda/shape.h"

// The walk from tile to tile along the kept or the reduced axes, and the tiles at its edge. The one
// axis that tiles take in part is the nearest of the walk.
static void tiles_between(struct walk_builder *builder, struct tile_edge *edge,
                          const struct tiles_shape *tiles, const struct plan *plan, bool reduced)
{
    *edge = (struct tile_edge){divider_make(1), {1, 1}, {1, 1}};
    for (int i = 0; i < plan->rank; i++) {
        const struct plan_axis *axis = &plan->axes[i];
        if (axis->reduced != reduced)
            continue;
        int64_t extent = tiles->tiling.extents[i];
        int64_t count = divide_up(axis->extent, extent);
        int64_t last = axis->extent - (count - 1) * extent;
        walk_add(builder, count, extent * axis->stride, extent * axis->step);
        if (last < extent)
            edge->period = divider_make((uint32_t)count);
        int which = reduced && i != tiles->line;
        edge->whole[which] *= (uint32_t)extent;
        edge->last[which] *= (uint32_t)last;
    }
}

static void tiles_within(struct walk_builder *builder, const struct tiles_shape *tiles,
                         const struct plan *plan, bool reduced)
{
    for (int i = 0; i < plan->rank; i++)
        if (plan->axes[i].reduced == reduced && i != tiles->line)
            walk_add(builder, tiles->tiling.extents[i], tiles->stage_strides[i],
                     plan->axes[i].step);
}

static int ceiling_log2(int64_t number)
{
    return number > 1 ? 64 - __builtin_clzll(number - 1) : 0;
}

// Few threads for each run spend little on finding runs; a warp's worth reads whole cache lines.
static uint32_t run_thread_bits(const struct tiles_shape *tiles)
{
    int unit_bits = ceiling_log2(divide_up(tiles->run_bytes, UNIT_BYTES));
    int64_t busy = ceiling_log2(BLOCK_THREADS) - ceiling_log2(tiles->runs);
    return (uint32_t)lesser(greater(busy, clamp(unit_bits - 2, 3, 5)), unit_bits);
}

void tiles_launch_init(struct tiles_launch *launch, const struct shape *shape,
                       const struct plan *plan)
{
    const struct tiles_shape *tiles = &shape->tiles;
    launch->group_blocks = divider_make((uint32_t)(shape->blocks / shape->splits));
    launch->groups = (uint32_t)tiles->tiling.groups;
    launch->block_groups = (uint32_t)tiles->block_groups;
    launch->depth = (uint32_t)tiles->tiling.depth;
    launch->block_levels = (uint32_t)tiles->block_levels;
    launch->stage_bytes = (uint32_t)tiles->stage_bytes;
    launch->runs = (uint32_t)tiles->runs;
    launch->run_bytes = (uint32_t)tiles->run_bytes;
    launch->run_thread_bits = run_thread_bits(tiles);
    launch->near = divider_make(tiles->near);
    launch->along = divider_make(tiles->along);
    launch->across = divider_make(tiles->across);
    launch->line_stride = (int32_t)tiles->stage_strides[tiles->line];
    launch->index_step = (int32_t)plan->axes[tiles->line].step;

    struct walk_builder builder = {.pool = launch->pool};
    walk_begin(&builder, &launch->group_walk);
    tiles_between(&builder, &launch->group_edge, tiles, plan, false);
    walk_begin(&builder, &launch->level_walk);
    tiles_between(&builder, &launch->level_edge, tiles, plan, true);
    walk_begin(&builder, &launch->output_walk);
    tiles_within(&builder, tiles, plan, false);
    walk_begin(&builder, &launch->line_walk);
    tiles_within(&builder, tiles, plan, true);
    walk_begin(&builder, &launch->run_walk);
    for (int i = tiles->run_rank; i < plan->rank; i++)
        if (plan->axes[i].stride != 0)
            walk_add(&builder, tiles->tiling.extents[i], plan->axes[i].stride,
                     tiles->stage_strides[i]);
}
