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
#define SQUARES_SUM(terms, numbers, count)                             \
    do {                                                               \
        UNROLL for (int k = 0; k < (count); k++)(terms)[k / 4] =       \
            k % 4 == 0 ? (numbers)[k] * (numbers)[k]                   \
                       : (numbers)[k] * (numbers)[k] + (terms)[k / 4]; \
        TREE(terms, ((count) + 3) / 4, PLUS);                          \
    } while (0)

// bf16 squares can overflow f32, or underflow it without a sign.
LANE_FUNCTION bool squares_fit_f32(f32x sum)
{
    return VALUE_IS_MODEST || all_lanes((sum > 0x1p-90F) & (sum < INFINITY));
}

LANE_FUNCTION void squares_init(squares_run *run)
{
    run->total = SPLAT(__typeof__(run->total), 0);
    run->scale = scale_of_nothing();
}

LANE_FUNCTION void squares_step(squares_run *run, const struct batch *batch)
{
#if VALUE_CLASS == CLASS_SMALL
    FOR_EACH (i, batch)
        run->total += i32_wide_square(batch_term(batch, i, false));
#else
#if VALUE_CLASS == CLASS_NARROW
    if (batch_adds_in_f32(batch)) {
        f32x values[BATCH_MAX];
        f32x sums[BATCH_MAX];
        FOR_EACH (i, batch)
            values[i] = batch_term(batch, i, false);
        SQUARES_SUM(sums, values, batch->size);
        if (squares_fit_f32(sums[0])) {
            run->total += TO_F64(sums[0]);
            return;
        }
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

LANE_FUNCTION i64x squares_finish(const squares_state *state, enum op op, double ddof)
{
    (void)ddof;
    return scale_result(compensated_value(state->total), state->scale, op == OP_NORM2);
}
