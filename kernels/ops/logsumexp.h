// logsumexp, as level + log Σ e^(element - level). The level is the greatest element rounded to a
// whole number, so raising it rescales the sum by a factor from a table, with next to no error.
#pragma once

#include "kernels/ops/batch.h"
#include "kernels/ops/compensated.h"
#include "kernels/ops/exponential.h"

// A level is finite, so that subtracting it from an infinity never gives NaN.
#if RESULT_IS_F32
typedef f32x levelx;
#define LEVEL_HIGHEST FLT_MAX
#elif VALUE_CLASS == CLASS_SMALL
typedef i32x levelx;
#define LEVEL_HIGHEST VALUE_HIGHEST
#else
typedef f64x levelx;
#define LEVEL_HIGHEST DBL_MAX
#endif

typedef struct {
    levelx level;
    struct compensated total;
} logsumexp_run;

typedef struct {
    f64x level;
    struct compensated total;
} logsumexp_state;

LANE_FUNCTION void logsumexp_init(logsumexp_run *run)
{
    run->level = SPLAT(levelx, -LEVEL_HIGHEST);
    run->total = compensated_of(SPLAT(f64x, 0.0));
}

LANE_FUNCTION f64x level_decay(levelx steps)
{
#if VALUE_CLASS == CLASS_SMALL
    return decay_by_i32(steps);
#elif RESULT_IS_F32
    return decay_by_i32(TO_I32(PICK(steps < (float)DECAY_LAST, steps, (float)DECAY_LAST)));
#else
    return decay_by_f64(steps);
#endif
}

LANE_FUNCTION void logsumexp_raise(logsumexp_run *run, const struct batch *batch)
{
    levelx level = CONVERT(levelx, batch_max(batch));
#if VALUE_IS_FLOAT
    level = VALUE_PRIMITIVE(round)(PICK(level > LEVEL_HIGHEST, LEVEL_HIGHEST, level));
#endif
    maskx higher = MASK(level > run->level) & MASK(batch->count > 0);
    if (any_lane(higher)) {
        level = PICK(higher, level, run->level);
        f64x decay = level_decay(level - run->level);
        run->total = RESULT_IS_F32 ? compensated_of(run->total.high * decay)
                                   : compensated_scale(run->total, decay);
        run->level = level;
    }
}

LANE_FUNCTION void logsumexp_step(logsumexp_run *run, const struct batch *batch)
{
    logsumexp_raise(run, batch);
#if RESULT_IS_F32
    f32x terms[2 * BATCH_MAX];
    FOR_EACH (i, batch)
        terms[i] = f32_exp(batch_value(batch, i, value_of(VALUE_LOWEST)) - run->level);
#elif VALUE_CLASS == CLASS_F64
    f64x terms[2 * BATCH_MAX];
    FOR_EACH (i, batch)
        terms[i] = f64_exp(batch_value(batch, i, value_of(VALUE_LOWEST)) - run->level);
#else
    f64x terms[2 * BATCH_MAX];
    FOR_EACH (i, batch)
        terms[i] =
            level_decay(PICK(batch_takes(batch, i), run->level - CONVERT(levelx, batch->values[i]),
                             SPLAT(levelx, DECAY_LAST)));
#endif
    TREE(terms, batch->size, PLUS);
    if (RESULT_IS_F32)
        run->total.high += TO_F64(terms[0]);
    else
        compensated_add(&run->total, TO_F64(terms[0]));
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
