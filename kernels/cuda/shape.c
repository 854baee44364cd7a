#include "kernels/cuda/shape.h"

#include "kernels/plan/arithmetic.h"

#include <assert.h>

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
