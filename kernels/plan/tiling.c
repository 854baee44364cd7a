#include "kernels/plan/tiling.h"

#include "kernels/plan/arithmetic.h"
#include "kernels/plan/packing.h"

#include <stdlib.h>

static void tiling_count(struct tiling *tiling, const struct plan *plan)
{
    tiling->groups = tiling->depth = tiling->outputs = tiling->length = 1;
    for (int i = 0; i < plan->rank; i++) {
        const struct plan_axis *axis = &plan->axes[i];
        int64_t extent = tiling->extents[i];
        int64_t tiles = extent > 0 ? divide_up(axis->extent, extent) : axis->reduced;
        *(axis->reduced ? &tiling->depth : &tiling->groups) *= tiles;
        *(axis->reduced ? &tiling->length : &tiling->outputs) *= extent;
    }
}

// Takes as much of an axis as `room` allows, and leaves in `room` how often that still fits.
static int64_t axis_take(const struct plan_axis *axis, int64_t *room)
{
    int64_t extent = clamp(*room, lesser(axis->extent, 1), axis->extent);
    *room /= greater(extent, 1);
    return extent;
}

void tiling_fill(struct tiling *tiling, const struct plan *plan, int64_t outputs, int64_t length)
{
    for (int i = 0; i < plan->rank; i++)
        tiling->extents[i] = axis_take(&plan->axes[i], plan->axes[i].reduced ? &length : &outputs);
    tiling_count(tiling, plan);
}

void tiling_balance(struct tiling *tiling, const struct plan *plan)
{
    for (int i = 0; i < plan->rank; i++) {
        int64_t whole = plan->axes[i].extent;
        if (tiling->extents[i] < whole)
            tiling->extents[i] = divide_up(whole, divide_up(whole, tiling->extents[i]));
    }
    tiling_count(tiling, plan);
}

// The outputs that the first `elements` in memory belong to.
static int64_t plan_nearest_outputs(const struct plan *plan, int64_t elements)
{
    int64_t outputs = 1;
    for (int i = 0; i < plan->rank; i++) {
        int64_t extent = axis_take(&plan->axes[i], &elements);
        if (!plan->axes[i].reduced)
            outputs *= extent;
    }
    return outputs;
}

static void tiling_hold(struct tiling *tiling, const struct plan *plan, int64_t elements,
                        const struct tiling_limits *limits)
{
    int64_t whole = elements / greater(plan_length(plan), 1);
    int64_t outputs = greater(whole, lesser(plan_nearest_outputs(plan, elements), limits->outputs));
    if (limits->whole_outputs > 0)
        outputs = lesser(outputs, limits->whole_outputs);
    tiling_fill(tiling, plan, outputs, 1);
    tiling_fill(tiling, plan, outputs, elements / greater(tiling->outputs, 1));
}

static void tiling_narrow_indices(struct tiling *tiling, const struct plan *plan)
{
    for (;;) {
        int64_t total = 0;
        int64_t widest = 0;
        int widest_axis = 0;
        for (int i = 0; i < plan->rank; i++) {
            if (!plan->axes[i].reduced)
                continue;
            int64_t span = (tiling->extents[i] - 1) * llabs(plan->axes[i].step);
            total += span;
            if (span > widest) {
                widest = span;
                widest_axis = i;
            }
        }
        if (total < INT32_MAX)
            return;
        tiling->extents[widest_axis] = divide_up(tiling->extents[widest_axis], 2);
        tiling_count(tiling, plan);
    }
}

void tiling_cut(struct tiling *tiling, const struct plan *plan, const struct tiling_limits *limits)
{
    int64_t elements = greater(limits->bytes / dtype_size(plan->dtype), 1);
    for (;;) {
        tiling_hold(tiling, plan, elements, limits);
        int64_t held = tiling->outputs * tiling->length;
        if (held <= 1)
            return;

        // Gaps take room too.
        struct plan tile;
        struct packing packing;
        tiling_tile(&tile, tiling, plan, 0, 0);
        packing_plan(&packing, &tile, limits->gap);
        if (packing.bytes <= limits->bytes)
            break;
        elements = greater(held / divide_up(packing.bytes, limits->bytes), 1);
    }
    tiling_narrow_indices(tiling, plan);
}

void tiling_tile(struct plan *tile, const struct tiling *tiling, const struct plan *plan,
                 int64_t group, int64_t level)
{
    *tile = *plan;
    for (int i = 0; i < plan->rank; i++) {
        struct plan_axis *axis = &tile->axes[i];
        int64_t extent = tiling->extents[i];
        if (extent == axis->extent)
            continue;
        int64_t *number = axis->reduced ? &level : &group;
        int64_t tiles = divide_up(axis->extent, extent);
        int64_t start = *number % tiles * extent;
        *number /= tiles;
        axis->extent = lesser(extent, axis->extent - start);
        for (enum role role = 0; role < ROLE_COUNT; role++)
            tile->offsets[role] += start * axis->strides[role];
        *(axis->reduced ? &tile->first_index : &tile->first_output) += start * axis->step;
    }
}
