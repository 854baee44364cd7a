// logsumexp, as level + log Σ e^(element - level). The level is the greatest element rounded to a
// whole number, so raising it rescales the sum by a factor from a table, with next to no error.
#pragma once

#include "kernels/ops/batch.h"
#include "kernels/ops/compensated.h"
#include "kernels/ops/exponential.h"

// A level is finite, so that subtracting it from an infinity never gives NaN.
#if RESULT_IS_F32
#define LEVEL_LOWEST (-FLT_MAX)
#elif VALUE_IS_FLOAT
#define LEVEL_LOWEST (-DBL_MAX)
#else
#define LEVEL_LOWEST VALUE_LOWEST
#endif

typedef struct {
    valuex level;
    struct compensated total;
} logsumexp_run;

typedef struct {
    f64x level;
    struct compensated total;
} logsumexp_state;

LANE_FUNCTION void logsumexp_init(logsumexp_run *run)
{
    run->level = value_of(LEVEL_LOWEST);
    run->total = compensated_of(SPLAT(f64x, 0.0));
}

// e^(low - high), of whole numbers.
LANE_FUNCTION f64x level_decay(valuex low, valuex high)
{
#if VALUE_CLASS == CLASS_SMALL
    return decay_by_i32(high - low);
#elif !VALUE_IS_FLOAT
    return decay_by_i32(TO_I32(u64_min((u64x)high - (u64x)low, SPLAT(u64x, DECAY_LAST))));
#elif RESULT_IS_F32
    const f32x steps = high - low;
    return decay_by_i32(TO_I32(PICK(steps < (float)DECAY_LAST, steps, (float)DECAY_LAST)));
#else
    return decay_by_f64(high - low);
#endif
}

// The level for elements up to `greatest`, but no lower than `level`.
LANE_FUNCTION valuex level_raise(valuex level, valuex greatest)
{
#if VALUE_IS_FLOAT
    greatest = VALUE_PRIMITIVE(round)(PICK(greatest > -LEVEL_LOWEST, -LEVEL_LOWEST, greatest));
#endif
    return PICK(greatest > level, greatest, level);
}

// Σ e^(element - level), where the level has been raised for the batch.
LANE_FUNCTION f64x logsumexp_terms(const struct batch *batch, valuex level)
{
#if RESULT_IS_F32
    f32x terms[2 * BATCH_MAX];
    FOR_EACH (i, batch)
        terms[i] = f32_exp(batch_value(batch, i, value_of(VALUE_LOWEST)) - level);
#elif VALUE_IS_FLOAT
    f64x terms[2 * BATCH_MAX];
    FOR_EACH (i, batch)
        terms[i] = f64_exp(batch_value(batch, i, value_of(VALUE_LOWEST)) - level);
#else
    if (VALUE_CLASS == CLASS_SMALL && batch->dtype == DTYPE_BOOL && batch->whole) {
        const f64x trues = TO_F64(batch_sum(batch, false));
        return trues + ((double)batch->size - trues) * level_decay(value_of(0), level);
    }
    f64x terms[2 * BATCH_MAX];
    FOR_EACH (i, batch)
        terms[i] =
            PICK(batch_takes(batch, i), level_decay(batch_value(batch, i, level), level), 0.0);
#endif
    TREE(terms, batch->size, PLUS);
    return TO_F64(terms[0]);
}

LANE_FUNCTION void logsumexp_step(logsumexp_run *run, const struct batch *batch)
{
    const valuex level = level_raise(run->level, batch_max(batch));
    if (any_lane(level != run->level)) {
        const f64x decay = level_decay(run->level, level);
        run->total = RESULT_IS_F32 ? compensated_of(run->total.high * decay)
                                   : compensated_scale(run->total, decay);
        run->level = level;
    }
    if (RESULT_IS_F32)
        run->total.high += logsumexp_terms(batch, run->level);
    else
        compensated_add(&run->total, logsumexp_terms(batch, run->level));
}

LANE_FUNCTION void logsumexp_seal(logsumexp_state *state, const logsumexp_run *run,
                                  struct tally tally)
{
    (void)tally;
    state->level = TO_F64(run->level);
    state->total = run->total;
}

LANE_FUNCTION void logsumexp_merge(logsumexp_state *state, const logsumexp_state *other)
{
    f64x level = PICK(other->level > state->level, other->level, state->level);
    state->total = compensated_scale(state->total, decay_by_f64(level - state->level));
    compensated_merge(&state->total,
                      compensated_scale(other->total, decay_by_f64(level - other->level)));
    state->level = level;
}

LANE_FUNCTION i64x logsumexp_finish(const logsumexp_state *state, struct wanted wanted)
{
    (void)wanted;
    return real_result(state->level + real_log(compensated_value(state->total)));
}

ACCUMULATOR(5, logsumexp, 3, NO_INDEX)
