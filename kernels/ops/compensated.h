// A sum that keeps its own rounding error, so that its accuracy does not fall with its length.
#pragma once

#include "kernels/ops/expansion.h"

struct compensated {
    f64x high;
    f64x low;
};

LANE_FUNCTION struct compensated compensated_of(f64x number)
{
    struct compensated sum = {number, SPLAT(f64x, 0.0)};
    return sum;
}

LANE_FUNCTION void compensated_add(struct compensated *sum, f64x term)
{
    sum->low += two_sum(&sum->high, term);
}

LANE_FUNCTION void compensated_merge(struct compensated *sum, struct compensated other)
{
    compensated_add(sum, other.high);
    sum->low += other.low;
}

LANE_FUNCTION struct compensated compensated_scale(struct compensated sum, f64x factor)
{
    struct compensated scaled = {sum.high * factor, sum.low * factor};
    return scaled;
}

// An infinity leaves NaN in the low part.
LANE_FUNCTION f64x compensated_value(struct compensated sum)
{
    return PICK(f64_abs(sum.low) > 0.0, sum.high + sum.low, sum.high);
}
