// Squares of anything up to f32 fit f64. Those of f64 do once the elements are multiplied by one of
// three powers of two, the scale, which falls as the magnitudes rise. Other classes keep it at 1.
#pragma once

#include "kernels/ops/batch.h"
#include "kernels/ops/compensated.h"

#define VALUE_IS_SCALED (VALUE_CLASS == CLASS_F64)
#define SCALE_FOR_TINY 0x1p600
#define SCALE_FOR_HUGE 0x1p-600
#define SCALED_LIMIT 0x1p424

LANE_FUNCTION f64x scale_of_nothing(void)
{
    return SPLAT(f64x, VALUE_IS_SCALED ? SCALE_FOR_TINY : 1.0);
}

LANE_FUNCTION f64x scale_apply(valuex value, f64x scale)
{
    f64x wide = TO_F64(value);
    return VALUE_IS_SCALED ? wide * scale : wide;
}

// What turns a number under one scale into the same number under a scale that is no greater.
LANE_FUNCTION f64x scale_ratio(f64x to, f64x from)
{
    if (!VALUE_IS_SCALED)
        return SPLAT(f64x, 1.0);
    f64x lowered = PICK((to == 1.0) | (from == 1.0), SPLAT(f64x, SCALE_FOR_HUGE), 0.0);
    return PICK(to == from, 1.0, lowered);
}

// The same scale, or a lower one if a magnitude needs it.
LANE_FUNCTION f64x scale_fit(f64x scale, f64x size)
{
    return PICK(size * scale < SCALED_LIMIT, scale,
                PICK(size < SCALED_LIMIT, SPLAT(f64x, 1.0), SCALE_FOR_HUGE));
}

// Lowers the scale if the batch needs it, and then says so and gives the ratio.
LANE_FUNCTION bool scale_lower(f64x *scale, f64x *ratio, const struct batch *batch)
{
    if (!VALUE_IS_SCALED)
        return false;
    // The sum of magnitudes stands in for their maximum, since it is cheaper and near enough.
    f64x size = TO_F64(batch_sum(batch, true));
    if (all_lanes(size * *scale < SCALED_LIMIT))
        return false;
    f64x lowered = scale_fit(*scale, size);
    *ratio = scale_ratio(lowered, *scale);
    *scale = lowered;
    return true;
}

LANE_FUNCTION f64x scale_shared(f64x scale, f64x other)
{
    return VALUE_IS_SCALED ? PICK(other < scale, other, scale) : scale;
}

// In two steps, since the ratio's square underflows.
LANE_FUNCTION struct compensated scale_squares(struct compensated squares, f64x ratio)
{
    return compensated_scale(compensated_scale(squares, ratio), ratio);
}

// The result from a scaled square: the square itself, or its root.
LANE_FUNCTION i64x scale_result(f64x square, f64x scale, bool root)
{
    f64x undo = SPLAT(f64x, 1.0);
    if (VALUE_IS_SCALED)
        undo =
            PICK(scale == 1.0, 1.0, PICK(scale < 1.0, SPLAT(f64x, SCALE_FOR_TINY), SCALE_FOR_HUGE));
    return real_result((root ? real_root(square) : square * undo) * undo);
}
