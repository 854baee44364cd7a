// sum and mean with weights, which are the second input. Each product keeps its rounding error, so
// a result is as accurate as if f64 had twice its precision (Ogita, Rump and Oishi, 2005).
#pragma once

#include "kernels/ops/dot.h"
#include "kernels/ops/weights.h"

typedef struct {
    dot_run products;
    struct compensated weight;
} weighted_sum_run, weighted_sum_state;

LANE_FUNCTION void weighted_sum_init(weighted_sum_run *run)
{
    dot_init(&run->products);
    run->weight = compensated_of(SPLAT(f64x, 0.0));
}

// Of the lanes that are `taken`.
LANE_FUNCTION void product_add(struct compensated *sum, struct weighted element, maskx taken,
                               const struct batch *batch)
{
    const f64x value = PICK(taken, element.value, 0.0), weight = PICK(taken, element.weight, 0.0);
    // Unlike a plain product, this one cannot be fused into the addition.
    const f64x product = f64_fma(value, weight, SPLAT(f64x, 0.0));
    compensated_add(sum, product);
    sum->low += f64_fma(value, weight, -product);
    if (batch->remainders)
        sum->low += element.remainder * weight;
}

LANE_FUNCTION struct weighted weighted_scale(struct weighted element, f64x value, f64x weight)
{
    struct weighted scaled = {element.value * value, element.weight * weight,
                              element.remainder * value};
    return scaled;
}

// Into the sums of dot.h, but tiny products are times SCALE_FOR_TINY²: one that no f64 holds still
// counts in a mean, if the weights are tiny too.
LANE_FUNCTION void products_add_carefully(dot_run *run, struct weighted element,
                                          const struct batch *batch)
{
    const f64x size = f64_abs(element.value * element.weight), shrink = SPLAT(f64x, SCALE_FOR_HUGE);
    const maskx finite = value_is_finite(element.value) & value_is_finite(element.weight);
    const maskx huge = finite & MASK(size > USUAL_PRODUCT_LIMIT);
    const maskx tiny = finite & MASK(size < 1 / USUAL_PRODUCT_LIMIT);
    const f64x grow = SPLAT(f64x, SCALE_FOR_TINY);
    product_add(&run->usual, element, MASK((huge | tiny) == 0), batch);
    product_add(&run->huge, weighted_scale(element, shrink, shrink), huge, batch);
    // The partner of a zero may be too large to grow.
    const maskx grows = tiny & MASK((element.value != 0.0) & (element.weight != 0.0));
    element.remainder = PICK(grows, element.remainder, 0.0);
    product_add(&run->tiny, weighted_scale(element, grow, grow), grows, batch);
}

LANE_FUNCTION void weighted_sum_step(weighted_sum_run *run, const struct batch *batch)
{
    FOR_EACH (i, batch) {
        const struct weighted element = weighted_at(batch, i);
        compensated_add(&run->weight, element.weight);
        const f64x size = f64_abs(element.value * element.weight);
        if (batch->dtype == DTYPE_F64 &&
            __builtin_expect(any_lane((size > USUAL_PRODUCT_LIMIT) |
                                      ((size < 1 / USUAL_PRODUCT_LIMIT) & (element.value != 0.0) &
                                       (element.weight != 0.0))),
                             false))
            products_add_carefully(&run->products, element, batch);
        else
            product_add(&run->products.usual, element, MASK_ALL, batch);
    }
}

LANE_FUNCTION void weighted_sum_seal(weighted_sum_state *state, const weighted_sum_run *run,
                                     struct tally tally)
{
    (void)tally;
    *state = *run;
}

LANE_FUNCTION void weighted_sum_merge(weighted_sum_state *state, const weighted_sum_state *other)
{
    dot_merge(&state->products, &other->products);
    compensated_merge(&state->weight, other->weight);
}

// Corrected by its remainder, so that the mean of equal elements is that element.
LANE_FUNCTION f64x compensated_divide(struct compensated dividend, struct compensated divisor)
{
    const f64x rough = compensated_value(dividend) / compensated_value(divisor);
    dividend.low = two_sum(&dividend.high, dividend.low);
    divisor.low = two_sum(&divisor.high, divisor.low);
    const f64x rest =
        f64_fma(-rough, divisor.high, dividend.high) + (dividend.low - rough * divisor.low);
    const f64x corrected = rough + rest / divisor.high;
    return PICK(value_is_finite(corrected), corrected, rough);
}

// The three sums are brought under the scale of the largest.
LANE_FUNCTION i64x weighted_sum_finish(const weighted_sum_state *state, struct wanted wanted)
{
    const dot_run *products = &state->products;
    const f64x one = SPLAT(f64x, 1.0), shrink = SPLAT(f64x, SCALE_FOR_HUGE);
    const maskx huge = MASK(compensated_value(products->huge) != 0.0);
    const maskx tiny =
        MASK((huge == 0) &
             MASK(f64_abs(products->usual.high) + f64_abs(products->usual.low) < 0x1p-700));
    struct compensated sum =
        scale_squares(products->usual, PICK(huge, shrink, PICK(tiny, SCALE_FOR_TINY, one)));
    compensated_merge(&sum, products->huge);
    compensated_merge(&sum,
                      scale_squares(products->tiny, PICK(tiny, 1.0, PICK(huge, 0.0, shrink))));

    // The weight takes half of that scale where it can, so that the quotient fits.
    const struct compensated weight = wanted.op == OP_SUM ? compensated_of(one) : state->weight;
    const maskx light = tiny & MASK(f64_abs(compensated_value(weight)) < 0x1p-300);
    const f64x quotient = compensated_divide(
        sum, compensated_scale(weight, PICK(huge, shrink, PICK(light, SCALE_FOR_TINY, one))));
    const f64x result = quotient * PICK(huge, SCALE_FOR_TINY, PICK(tiny, shrink, 1.0)) *
                        PICK(tiny & MASK(light == 0), shrink, 1.0);
    return real_result(PICK(compensated_value(weight) != 0.0, result, SPLAT(f64x, NAN)));
}

PAIR_ACCUMULATOR(15, weighted_sum, 8, NO_INDEX)
