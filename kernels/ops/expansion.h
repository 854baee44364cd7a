// An expansion is a sum that is kept exactly, as three doubles: each takes the rounding errors of
// the one before. Most sums need only the first, and ordinary ones never more than the three.
#pragma once

#include "kernels/ops/value.h"

struct expansion {
    f64x high; // if it is not finite, the others mean nothing
    f64x middle;
    f64x low;
    i32x lost; // the biased exponent of a power of two that no term exceeds which did not fit; or 0
};

// The sum of nothing is -0, so that it stays so while all its terms are.
LANE_FUNCTION struct expansion expansion_empty(void)
{
    const f64x zero = SPLAT(f64x, 0.0);
    struct expansion empty = {-zero, zero, zero, SPLAT(i32x, 0)};
    return empty;
}

// Knuth's: adds the term, and returns what rounding took, whichever of the two is larger.
LANE_FUNCTION f64x two_sum(f64x *sum, f64x term)
{
    const f64x before = *sum;
    *sum = before + term;
    const f64x added = *sum - before;
    return (before - (*sum - added)) + (term - added);
}

LANE_FUNCTION void expansion_lose(struct expansion *sum, f64x term)
{
    const u64x above = (u64x)f64_bits(f64_abs(term)) + ((UINT64_C(1) << 52) - 1);
    sum->lost = i32_max(sum->lost, (i32x)(u64_high_word(above) >> 20));
}

LANE_FUNCTION void expansion_add_error(struct expansion *sum, f64x error)
{
    error = two_sum(&sum->middle, error);
    if (__builtin_expect(f64_any_nonzero(error), false))
        expansion_lose(sum, two_sum(&sum->low, error));
}

LANE_FUNCTION void expansion_add(struct expansion *sum, f64x term)
{
#if defined(f64_add_up) && VALUE_CLASS != CLASS_F64
    // Where the addition is usually exact, two roundings that agree show it more cheaply.
    const f64x up = f64_add_up(sum->high, term);
    if (__builtin_expect(f64_bits(up) == f64_bits(f64_add_down(sum->high, term)), true)) {
        sum->high = up;
        return;
    }
#endif
    const f64x error = two_sum(&sum->high, term);
    if (f64_any_nonzero(error))
        expansion_add_error(sum, error);
}

// ---- Rounding

// a + b, with its last bit set if it is inexact. It then lies on the same side of every coarser
// number as the exact sum does, so a later rounding is right (Boldo and Melquiond, 2008).
LANE_FUNCTION f64x sum_to_odd(f64x a, f64x b)
{
    const f64x error = two_sum(&a, b);
    const i64x bits = f64_bits(a);
    const i64x inward = (i64x)((u64x)(bits ^ f64_bits(error)) >> 63);
    return PICK(f64_abs(error) > 0.0, f64_from_bits((bits - inward) | 1), a);
}

// A sum as its nearest double, and a rest that is rounded to odd.
struct rounded_sum {
    f64x nearest;
    f64x rest;
};

LANE_FUNCTION struct rounded_sum expansion_round(struct expansion sum)
{
    f64x least = two_sum(&sum.middle, sum.low);
    f64x rest = two_sum(&sum.high, sum.middle);
    least = two_sum(&rest, least);
    rest = two_sum(&sum.high, rest);
    struct rounded_sum rounded = {sum.high, sum_to_odd(rest, least)};
    return rounded;
}

// A double whose conversion to the result's dtype is the correct rounding of sum / divisor. The
// divisor is whole and below 2^49, and the quotient's rest must not underflow.
LANE_FUNCTION f64x quotient_round(struct rounded_sum sum, f64x divisor, bool divides)
{
    if (divides) {
        const f64x quotient = sum.nearest / divisor;
        sum.rest = sum_to_odd(f64_fma(-quotient, divisor, sum.nearest), sum.rest) / divisor;
        sum.nearest = quotient;
    }
    return RESULT_IS_F32 ? sum_to_odd(sum.nearest, sum.rest) : sum.nearest + sum.rest;
}
