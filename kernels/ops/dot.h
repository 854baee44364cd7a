// dot. Like all accumulators of two inputs it works in f64, on whole batches: a pair that is not
// taken comes as two zeros. Products of f64 that could overflow or underflow have sums of their
// own, under a scale.
#pragma once

#include "kernels/ops/scale.h"

typedef struct {
    struct compensated usual;
    struct compensated huge; // times SCALE_FOR_HUGE²
    struct compensated tiny; // times SCALE_FOR_TINY
} dot_run, dot_state;

#define USUAL_PRODUCT_LIMIT 0x1p900

LANE_FUNCTION void dot_init(dot_run *run)
{
    run->usual = run->huge = run->tiny = compensated_of(SPLAT(f64x, 0.0));
}

LANE_FUNCTION void dot_take_carefully(dot_run *run, f64x a, f64x b, f64x product)
{
    const f64x size = f64_abs(product);
    const maskx finite = value_is_finite(a) & value_is_finite(b);
    const maskx huge = finite & MASK(size > USUAL_PRODUCT_LIMIT);
    const maskx tiny = finite & MASK(size < 1 / USUAL_PRODUCT_LIMIT);
    const f64x grown =
        PICK(f64_abs(a) < f64_abs(b), a * SCALE_FOR_TINY * b, b * SCALE_FOR_TINY * a);
    compensated_add(&run->usual, PICK(huge | tiny, 0.0, product));
    compensated_add(&run->huge, PICK(huge, a * SCALE_FOR_HUGE * (b * SCALE_FOR_HUGE), 0.0));
    compensated_add(&run->tiny, PICK(tiny, grown, 0.0));
}

LANE_FUNCTION void dot_step(dot_run *run, const struct batch *batch)
{
    f64x terms[2 * BATCH_MAX];
    FOR_EACH (i, batch)
        terms[i] = batch->values[i] * batch->others[i];
    if (batch->options->omit_nan) {
        FOR_EACH (i, batch)
            terms[i] = PICK(value_is_nan(batch->values[i]) | value_is_nan(batch->others[i]), 0.0,
                            terms[i]);
    }
    const f64x first = terms[0];
    TREE(terms, batch->size, PLUS);
    const f64x size = f64_abs(terms[0]);
    if (batch->dtype != DTYPE_F64 ||
        __builtin_expect(
            all_lanes((size >= 1 / USUAL_PRODUCT_LIMIT) & (size <= USUAL_PRODUCT_LIMIT)), true)) {
        compensated_add(&run->usual, terms[0]);
        return;
    }
    FOR_EACH (i, batch)
        dot_take_carefully(run, batch->values[i], batch->others[i], i == 0 ? first : terms[i]);
}

LANE_FUNCTION void dot_seal(dot_state *state, const dot_run *run, struct tally tally)
{
    (void)tally;
    *state = *run;
}

LANE_FUNCTION void dot_merge(dot_state *state, const dot_state *other)
{
    compensated_merge(&state->usual, other->usual);
    compensated_merge(&state->huge, other->huge);
    compensated_merge(&state->tiny, other->tiny);
}

LANE_FUNCTION i64x dot_finish(const dot_state *state, struct wanted wanted)
{
    (void)wanted;
    const f64x usual = compensated_value(state->usual);
    const f64x sum = compensated_value(state->huge) * SCALE_FOR_TINY * SCALE_FOR_TINY + usual +
                     compensated_value(state->tiny) * SCALE_FOR_HUGE;
    return real_result(PICK(value_is_finite(usual), sum, usual));
}

PAIR_ACCUMULATOR(13, dot, 6, NO_INDEX)
