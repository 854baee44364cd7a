// sumsq and norm2.
#pragma once

#include "kernels/ops/scale.h"

typedef struct {
#if VALUE_CLASS == CLASS_SMALL
    i64x total;
#else
    f64x total;
#endif
    f64x scale;
} squares_run;

// The total is of (scale × element)².
typedef struct {
    struct compensated total;
    f64x scale;
} squares_state;

// The sum of the squares of `count` numbers: short chains of fused multiply-adds under a tree.
#define SQUARES_SUM(terms, numbers, count)                                              \
    do {                                                                                \
        FOR_UNROLLED (int k = 0; k < (count); k++)                                      \
            (terms)[k / 4] = k % 4 == 0 ? (numbers)[k] * (numbers)[k]                   \
                                        : (numbers)[k] * (numbers)[k] + (terms)[k / 4]; \
        TREE(terms, ((count) + 3) / 4, PLUS);                                           \
    } while (0)

#if VALUE_CLASS == CLASS_NARROW
struct narrow_sums {
    f32x distances;
    f32x squares;
};

// Of (value - pivot) × shrink × grow, in the order that keeps each step within range.
LANE_FUNCTION struct narrow_sums narrow_sums_of(const struct batch *batch, f32x pivot, f32x shrink,
                                                f32x grow)
{
    f32x distances[2 * BATCH_MAX];
    f32x squares[BATCH_MAX];
    FOR_EACH (i, batch)
        distances[i] =
            PICK(batch_takes(batch, i), (batch->values[i] * shrink - pivot * shrink) * grow, 0.0F);
    SQUARES_SUM(squares, distances, batch->size);
    TREE(distances, batch->size, PLUS);
    struct narrow_sums sums = {distances[0], squares[0]};
    return sums;
}

// Adds the batch's distances from a pivot, and their squares. They are summed in f32, which bf16
// can overflow, or underflow without a sign; such a batch is summed again under a scale.
LANE_FUNCTION void narrow_sums_add(f64x *distances, f64x *squares, const struct batch *batch,
                                   f32x pivot, bool pivoted)
{
    const f32x one = SPLAT(f32x, 1.0F);
    struct narrow_sums sums = narrow_sums_of(batch, pivot, one, one);
    if (!pivoted)
        sums.distances = batch_sum(batch, false);
    maskx huge = MASK(sums.squares == INFINITY);
    maskx tiny = MASK(sums.squares < 0x1p-90F);
    if (VALUE_IS_MODEST || __builtin_expect(!any_lane(huge | tiny), true)) {
        *distances += TO_F64(sums.distances);
        *squares += TO_F64(sums.squares);
        return;
    }
    sums = narrow_sums_of(batch, pivot, PICK(huge, 0x1p-70F, one), PICK(tiny, 0x1p100F, one));
    f64x undo = TO_F64(PICK(huge, 0x1p70F, PICK(tiny, 0x1p-100F, one)));
    *distances += TO_F64(sums.distances) * undo;
    *squares += TO_F64(sums.squares) * undo * undo;
}
#endif

#if VALUE_CLASS == CLASS_SMALL
LANE_FUNCTION void squares_add_small(i64x *total, const struct batch *batch)
{
#ifdef HAS_PACKED_ARITHMETIC
    if (PACKS_BYTES && batch->words) {
        *total += packed_sum(batch->words, batch->size, false, true);
        return;
    }
#endif
    i32x modest = SPLAT(i32x, 0);
    FOR_EACH (i, batch) {
        i32x value = batch_term(batch, i, false);
        if (VALUE_IS_MODEST)
            modest += value * value;
        else
            *total += i32_wide_square(value);
    }
    *total += TO_I64(modest);
}
#endif

LANE_FUNCTION void squares_init(squares_run *run)
{
    run->total = SPLAT(__typeof__(run->total), 0);
    run->scale = scale_of_nothing();
}

LANE_FUNCTION void squares_step(squares_run *run, const struct batch *batch)
{
#if VALUE_CLASS == CLASS_SMALL
    squares_add_small(&run->total, batch);
#else
#if VALUE_CLASS == CLASS_NARROW
    if (batch_adds_in_f32(batch)) {
        f64x unused = SPLAT(f64x, 0.0);
        narrow_sums_add(&unused, &run->total, batch, value_of(0), false);
        return;
    }
#endif
    f64x ratio;
    if (scale_lower(&run->scale, &ratio, batch))
        run->total = run->total * ratio * ratio;
    f64x numbers[BATCH_MAX];
    f64x terms[BATCH_MAX];
    FOR_EACH (i, batch)
        numbers[i] = scale_apply(batch_term(batch, i, false), run->scale);
    SQUARES_SUM(terms, numbers, batch->size);
    run->total += terms[0];
#endif
}

LANE_FUNCTION void squares_seal(squares_state *state, const squares_run *run, struct tally tally)
{
    (void)tally;
    state->total = compensated_of(TO_F64(run->total));
    state->scale = run->scale;
}

LANE_FUNCTION void squares_merge(squares_state *state, const squares_state *other)
{
    f64x scale = scale_shared(state->scale, other->scale);
    state->total = scale_squares(state->total, scale_ratio(scale, state->scale));
    compensated_merge(&state->total, scale_squares(other->total, scale_ratio(scale, other->scale)));
    state->scale = scale;
}

LANE_FUNCTION i64x squares_finish(const squares_state *state, struct wanted wanted)
{
    return scale_result(compensated_value(state->total), state->scale, wanted.op == OP_NORM2);
}

ACCUMULATOR(3, squares, 3, NO_INDEX)
