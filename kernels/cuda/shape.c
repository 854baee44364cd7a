#include "kernels/cuda/shape.h"

#include "kernels/plan/arithmetic.h"

#include <assert.h>

enum {
    MIN_STAGE_BYTES = 15 << 10,
    MAX_STAGE_BYTES = 37 << 10,
};

// Smaller stages cost less than fewer blocks do, since the warps hide each other's waiting.
void card_fit_tiles(struct card *card, int64_t shared_bytes, int64_t reserved_bytes)
{
    const int64_t fixed = reserved_bytes + TILES_STATIC_BYTES + STAGE_SPARE_BYTES;
    const int64_t each = (shared_bytes / TILE_BLOCKS - fixed) / TILE_MIN_STAGES / 1024 * 1024;
    card->stage_bytes = (int)clamp(each, MIN_STAGE_BYTES, MAX_STAGE_BYTES);
    card->tile_blocks = (int)clamp(
        shared_bytes / (fixed + (int64_t)TILE_MIN_STAGES * card->stage_bytes), 1, TILE_BLOCKS);
}

void plan_widen(struct plan *wide, const struct plan *plan, int width)
{
    *wide = *plan;
    wide->dtype = DTYPE_U32;
    wide->axes->extent = divide_up(plan->axes->extent, width);
    wide->axes->stride *= width;
    wide->axes->step *= width;
}

int64_t split_length(const struct task *task, int64_t units, int64_t groups, int64_t resident,
                     int64_t ideal, int64_t most)
{
    int64_t waves = greater(units * groups / (ideal * resident), 1);
    int64_t room = task->card->scratch_bytes / (plan_outputs(task->plan) * task->state_bytes);
    int64_t splits = clamp(waves * resident / groups, 1, greater(room, 1));
    return lesser(divide_up(units, splits), most);
}

void walk_begin(struct walk_builder *builder, struct walk *walk)
{
    *walk = (struct walk){.first_axis = builder->used, .end_axis = builder->used};
    builder->walk = walk;
    builder->last_extent = 1;
}

void walk_add(struct walk_builder *builder, int64_t extent, int64_t stride, int64_t step)
{
    struct walk *walk = builder->walk;
    if (extent == 1)
        return;
    if (builder->last_extent > 1) {
        assert(builder->used < WALK_POOL_AXES);
        builder->pool[builder->used++] = (struct walk_axis){
            walk->stride, walk->step, divider_make((uint32_t)builder->last_extent)};
        walk->end_axis++;
    }
    walk->stride = stride;
    walk->step = step;
    builder->last_extent = extent;
}
