// Spells a tiles shape out as the kernel's parameters.
#include "kernels/cuda/shape.h"
#include "kernels/plan/arithmetic.h"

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

// The walk over a tile's outputs or its lines. Returns how much of the pool is then in use.
static int tiles_within(struct tiles_params *params, int used, const struct tiles_shape *tiles,
                        const struct plan *plan, bool reduced)
{
    struct tile_walk *walk = reduced ? &params->line_walk : &params->output_walk;
    *walk = (struct tile_walk){.first_axis = used};
    int64_t within = 1;
    int64_t stride_span = 0;
    int64_t step_span = 0;
    for (int i = 0; i < plan->rank; i++) {
        int64_t extent = tiles->tiling.extents[i];
        if (plan->axes[i].reduced != reduced || i == tiles->line || extent == 1)
            continue;
        // These may wrap, but the kernel's sums of them do not.
        struct tile_walk_axis axis = {(uint32_t)divide_up(INT64_C(1) << 32, within),
                                      (int32_t)(tiles->stage_strides[i] - stride_span),
                                      (int32_t)(plan->axes[i].step - step_span)};
        if (within == 1) {
            walk->stride = axis.stride;
            walk->step = axis.step;
        } else {
            *(walk->second.reciprocal ? &params->tile_pool[used++] : &walk->second) = axis;
        }
        within *= extent;
        stride_span = extent * tiles->stage_strides[i];
        step_span = extent * plan->axes[i].step;
    }
    return walk->end_axis = used;
}

static void short_list(struct tiles_params *params, const struct tiles_shape *tiles,
                       const struct plan *plan)
{
    params->short_length = tiles->is_short ? (uint32_t)tiles->tiling.length : 0;
    for (uint32_t number = 0; number < params->short_length; number++) {
        int64_t offset = 0;
        int64_t index = 0;
        for (int64_t i = 0, rest = number; i < plan->rank; i++) {
            if (plan->axes[i].reduced) {
                offset += rest % plan->axes[i].extent * tiles->stage_strides[i];
                index += rest % plan->axes[i].extent * plan->axes[i].step;
                rest /= plan->axes[i].extent;
            }
        }
        uint32_t place = number;
        for (; place > 0 && params->short_positions[place - 1].index > index; place--)
            params->short_positions[place] = params->short_positions[place - 1];
        params->short_positions[place].offset = (int32_t)offset;
        params->short_positions[place].index = (int32_t)index;
    }
}

static int ceiling_log2(int64_t number)
{
    return number > 1 ? 64 - __builtin_clzll(number - 1) : 0;
}

// Few threads for each run spend little on finding runs; a warp's worth reads whole cache lines.
static uint32_t run_thread_bits(const struct tiles_shape *tiles)
{
    int unit_bits = ceiling_log2(divide_up(tiles->run_bytes, UNIT_BYTES));
    int64_t busy = ceiling_log2(WARP_THREADS) - ceiling_log2(tiles->runs);
    return (uint32_t)lesser(greater(busy, clamp(unit_bits - 2, 3, 5)), unit_bits);
}

// The walk over a tile's runs. Its nearest axis is the longest, which the copy engine takes at
// once.
static void runs_init(struct tiles_params *params, struct walk_builder *builder,
                      const struct tiles_shape *tiles, const struct plan *plan)
{
    const int64_t *extents = tiles->tiling.extents;
    const int64_t *stage_strides = tiles->stage_strides;
    int longest = -1;
    int64_t span = tiles->run_bytes;
    for (int i = tiles->run_rank; i < plan->rank; i++) {
        if (stage_strides[i] != 0 && (longest < 0 || extents[i] > extents[longest]))
            longest = i;
        span += (extents[i] - 1) * lesser(plan->axes[i].stride, INT32_MAX);
    }
    int64_t count = longest < 0 ? 1 : extents[longest];
    int64_t stride = longest < 0 ? tiles->run_bytes : plan->axes[longest].stride;
    int64_t stage_stride = longest < 0 ? 0 : stage_strides[longest];

    walk_begin(builder, &params->run_walk);
    walk_add(builder, count, stride, stage_stride);
    for (int i = tiles->run_rank; i < plan->rank; i++)
        if (stage_strides[i] != 0 && i != longest)
            walk_add(builder, extents[i], plan->axes[i].stride, stage_strides[i]);

    bool bulk =
        tiles->run_bytes >= BULK_RUN_BYTES && stride >= tiles->run_bytes && span < INT32_MAX;
    params->bulk_runs = bulk ? (uint32_t)count : 0;
    params->bulk_stride = (uint32_t)stride;
    params->bulk_stage_stride = (uint32_t)stage_stride;
    params->bulk_period_bits = ceiling_log2(UNIT_BYTES / lesser(stride & -stride, UNIT_BYTES));
}

// Comes after the edges.
static void words_init(struct tiles_params *params, const struct tiles_shape *tiles,
                       const struct plan *narrow)
{
    const int64_t words = divide_up(narrow->axes->extent, tiles->width);
    const int64_t row = tiles->tiling.extents[0];
    int64_t starts = narrow->offset;
    for (int i = 1; i < narrow->rank; i++)
        starts |= narrow->axes[i].stride;
    params->words_are_aligned = starts % 4 == 0;
    params->row_words = divider_make((uint32_t)row);
    params->last_word_outputs = (uint32_t)(narrow->axes->extent - (words - 1) * tiles->width);
    params->column_step = narrow->axes->step;
    // Where tiles cut that axis, only the last of each period has its end.
    if (row < words)
        params->group_edge.period = divider_make((uint32_t)divide_up(words, row));
    params->group_edge.whole[1] = (uint32_t)(row < words ? row : row - 1);
    params->group_edge.last[1] = (uint32_t)((words - 1) % row);
}

void tiles_params_init(struct tiles_params *params, const struct shape *shape,
                       const struct plan *narrow)
{
    const struct tiles_shape *tiles = &shape->tiles;
    struct plan wide;
    const struct plan *plan = narrow;
    if (tiles->width > 1) {
        plan_widen(&wide, narrow, tiles->width);
        plan = &wide;
    }
    params->group_blocks = divider_make((uint32_t)(shape->blocks / shape->splits));
    params->groups = (uint32_t)tiles->tiling.groups;
    params->taper = tiles->taper;
    params->depth = (uint32_t)tiles->tiling.depth;
    params->block_levels = (uint32_t)tiles->block_levels;
    params->stage_bytes = (uint32_t)tiles->stage_bytes;
    params->runs = (uint32_t)tiles->runs;
    params->run_bytes = (uint32_t)tiles->run_bytes;
    params->run_thread_bits = run_thread_bits(tiles);
    params->near = divider_make(tiles->near);
    params->along = divider_make(tiles->along);
    params->across = divider_make(tiles->across);
    params->line_stride = (int32_t)tiles->stage_strides[tiles->line];
    params->index_step = (int32_t)plan->axes[tiles->line].step;

    params->reading = tiles->reading;
    params->shuffle = tiles->shuffle;
    params->stages = (uint32_t)tiles->stages;

    tiles_within(params, tiles_within(params, 0, tiles, plan, false), tiles, plan, true);
    short_list(params, tiles, plan);

    struct walk_builder builder = {.pool = params->pool};
    walk_begin(&builder, &params->group_walk);
    tiles_between(&builder, &params->group_edge, tiles, plan, false);
    walk_begin(&builder, &params->level_walk);
    tiles_between(&builder, &params->level_edge, tiles, plan, true);

    runs_init(params, &builder, tiles, plan);
    if (tiles->width > 1)
        words_init(params, tiles, narrow);
}
