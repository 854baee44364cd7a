// The views given here lie inside a buffer, so no offset within one overflows.
#include "client/formats/tiling.h"

#include <stdlib.h>

static bool axis_is_kept(const struct tiling *tiling, int axis)
{
    return tiling->kept >> axis & 1;
}

void tiling_init(struct tiling *tiling, const axf_view *whole, unsigned kept, int64_t limit)
{
    *tiling = (struct tiling){.whole = *whole, .kept = kept, .cut = -1};
    for (int axis = 0; axis < whole->rank; axis++) {
        if (whole->shape[axis] > 0)
            continue;
        if (axis_is_kept(tiling, axis))
            return;
        // An empty view has no element to point at, and its offset must stay inside the buffer.
        for (int other = 0; other < whole->rank; other++)
            tiling->whole.strides[other] = 0;
    }
    for (int axis = (int)whole->rank - 1; axis >= 0 && tiling->cut < 0; axis--) {
        if (!axis_is_kept(tiling, axis))
            continue;
        if (whole->shape[axis] > limit) {
            tiling->cut = axis;
            tiling->step = limit;
        }
        limit /= whole->shape[axis];
    }
}

static int64_t axis_step(const struct tiling *tiling, int axis)
{
    return axis == tiling->cut ? tiling->step : 1;
}

void tiling_next(axf_view *tile, struct tiling *tiling)
{
    *tile = tiling->whole;
    bool carry = true;
    for (int axis = tiling->cut; axis >= 0; axis--) {
        if (!axis_is_kept(tiling, axis))
            continue;
        int64_t left = tile->shape[axis] - tiling->origin[axis];
        int64_t step = axis_step(tiling, axis);
        tile->shape[axis] = left < step ? left : step;
        tile->offset += tiling->origin[axis] * tile->strides[axis];
        if (carry) {
            carry = left <= step;
            tiling->origin[axis] = carry ? 0 : tiling->origin[axis] + step;
        }
    }
    tiling->ended = carry;
}

bool tiling_ascends(const struct tiling *tiling)
{
    const axf_view *view = &tiling->whole;
    int64_t span = (int64_t)axf_dtype_size(view->dtype);
    for (int axis = 0; axis < view->rank; axis++)
        if ((axis > tiling->cut || !axis_is_kept(tiling, axis)) && view->shape[axis] > 0)
            span += (view->shape[axis] - 1) * llabs(view->strides[axis]);
    for (int axis = tiling->cut; axis >= 0; axis--) {
        if (!axis_is_kept(tiling, axis) || view->shape[axis] == 1)
            continue;
        if (view->strides[axis] < span)
            return false;
        span += (view->shape[axis] - 1) * view->strides[axis];
    }
    return true;
}
