// The variance of floats, from the sums of the elements' distances to a pivot and of their squares.
// The sum of squared deviations is squares - distances² / count, which cancels by as much as the
// pivot is off the mean. If the pivot is the mean of m of n elements, that is a factor of at most n
// / m. So the pivot starts at the first element, moves to the mean whenever the count has doubled,
// and moves again in every merge. Where the arithmetic has enough bits to spare it stays at the
// first element.
#pragma once

#include "kernels/ops/squares.h"
#include "kernels/ops/sum.h"

#if VALUE_CLASS == CLASS_NARROW
typedef valuex pivotx;
#define TO_PIVOT(value, run) (value)
#else
typedef f64x pivotx;
#define TO_PIVOT(value, run) scale_apply(value, (run)->scale)
#endif

typedef struct {
    pivotx pivot;
    i32x centred_until; // the count up to which the pivot is near enough
    f64x distances;
    f64x squares;
    f64x scale;
} moments_run;

typedef struct {
    f64x count;
    f64x pivot;
    f64x distances;
    struct compensated squares;
    f64x scale;
} moments_state;

// Brings `distances` to a pivot that is `shift` further on, and returns what the squares gain.
LANE_FUNCTION f64x moments_shift(f64x *distances, f64x count, f64x shift)
{
    f64x before = *distances;
    *distances = before - count * shift;
    return -shift * (before + *distances);
}

// Roughly the mean.
LANE_FUNCTION f64x moments_centre(f64x pivot, f64x distances, f64x count)
{
    return pivot + distances * f64_rough_reciprocal(PICK(count > 0.0, count, 1.0));
}

LANE_FUNCTION void moments_init(moments_run *run)
{
    run->pivot = SPLAT(pivotx, 0);
    run->scale = scale_of_nothing();
    run->distances = run->squares = SPLAT(f64x, 0.0);
    run->centred_until = SPLAT(i32x, VALUE_CLASS == CLASS_NARROW ? 0 : 32);
}

LANE_FUNCTION void moments_take_first(moments_run *run, const struct batch *batch)
{
    valuex first = value_of(0);
    FOR_EACH (i, batch)
        first = batch_value(batch, batch->size - 1 - i, first);
    run->pivot = PICK(batch->earlier == 0, TO_PIVOT(first, run), run->pivot);
}

// Enough to place a pivot by. Scaled down, so that bf16 cannot overflow the sum.
LANE_FUNCTION f64x moments_rough_distances(const moments_run *run, const struct batch *batch)
{
    const float shrink = VALUE_CLASS == CLASS_NARROW && !VALUE_IS_MODEST ? 0.5F / BATCH_MAX : 1.0F;
    pivotx terms[2 * BATCH_MAX];
    FOR_EACH (i, batch)
        terms[i] = PICK(batch_takes(batch, i),
                        TO_PIVOT(batch->values[i], run) * shrink - run->pivot * shrink, 0);
    TREE(terms, batch->size, PLUS);
    return TO_F64(terms[0]) / (double)shrink;
}

// Moves the pivot to the mean of the run and the batch together.
LANE_FUNCTION void moments_follow(moments_run *run, const struct batch *batch)
{
    i32x count = batch->earlier + batch->count;
    if (all_lanes(count <= run->centred_until))
        return;
    f64x old = TO_F64(run->pivot);
    f64x centre =
        moments_centre(old, run->distances + moments_rough_distances(run, batch), TO_F64(count));
#if VALUE_CLASS == CLASS_NARROW
    // Most data lies around 0, which as a pivot saves a subtraction and shares the plain sum.
    // From fewer elements, neighbouring lanes would choose differently and both ways would run.
    const maskx near_zero = MASK(centre * centre * TO_F64(batch->earlier) * 16.0 < run->squares);
    centre = PICK(near_zero & MASK(batch->earlier >= 128), 0.0, centre);
#endif
    pivotx pivot = CONVERT(pivotx, centre);
    run->pivot = PICK(pivot - pivot == 0, pivot, run->pivot); // unless it overflowed
    run->squares +=
        moments_shift(&run->distances, TO_F64(batch->earlier), TO_F64(run->pivot) - old);
    run->centred_until = 2 * count;
}

#if SUM_IS_SHARED
// For lanes that are short of f64 arithmetic: two such instructions for each element, of which the
// sum shares one. Σ(x - p)² is Σx² - np² - 2pΣ(x - p). That cancels badly only where all are within
// p/16 of p, and there 16 of them add up exactly. Otherwise it errs by 2^-39 at most.
LANE_FUNCTION bool moments_add_expanded(moments_run *run, const struct batch *batch)
{
    const valuex *terms = batch->values;
    const f32x mass = terms_mass(terms, batch->size);
    if (batch->size > 16 || !f32_squares_well(mass))
        return false;
    const f64x pivots = (double)batch->size * run->pivot;
    const f64x distances = terms_sum_in_f64(terms, batch->size, mass) - pivots;
    f64x squares[2] = {-pivots * run->pivot, SPLAT(f64x, 0.0)};
    FOR_EACH (i, batch)
        squares[i % 2] = f32_square_add(terms[i], squares[i % 2]);
    run->distances += distances;
    run->squares += squares[0] + squares[1] - 2.0 * run->pivot * distances;
    return true;
}
#endif

LANE_FUNCTION void moments_step(moments_run *run, const struct batch *batch)
{
#if VALUE_IS_SCALED
    f64x ratio;
    if (scale_lower(&run->scale, &ratio, batch)) {
        run->pivot *= ratio;
        run->distances *= ratio;
        run->squares = run->squares * ratio * ratio;
    }
#endif
    moments_take_first(run, batch);
#if VALUE_CLASS == CLASS_NARROW
    if (batch->size >= 8) {
        moments_follow(run, batch);
        if (all_lanes(run->pivot == 0))
            narrow_sums_add(&run->distances, &run->squares, batch, value_of(0), false);
        else
            narrow_sums_add(&run->distances, &run->squares, batch, run->pivot, true);
        return;
    }
#elif SUM_IS_SHARED
    if (batch->whole && batch->size >= 4 && moments_add_expanded(run, batch))
        return;
#elif VALUE_CLASS != CLASS_F32
    moments_follow(run, batch);
#endif
    f64x distances[2 * BATCH_MAX];
    f64x terms[BATCH_MAX];
    FOR_EACH (i, batch)
        distances[i] = PICK(batch_takes(batch, i),
                            scale_apply(batch->values[i], run->scale) - TO_F64(run->pivot), 0);
    SQUARES_SUM(terms, distances, batch->size);
    TREE(distances, batch->size, PLUS);
    run->distances += distances[0];
    run->squares += terms[0];
}

LANE_FUNCTION void moments_seal(moments_state *state, const moments_run *run, struct tally tally)
{
    state->count = TO_F64(tally.taken);
    state->pivot = TO_F64(run->pivot);
    state->distances = run->distances;
    state->squares = compensated_of(run->squares);
    state->scale = run->scale;
}

LANE_FUNCTION void moments_rescale(moments_state *state, f64x scale)
{
    f64x ratio = scale_ratio(scale, state->scale);
    state->pivot *= ratio;
    state->distances *= ratio;
    state->squares = scale_squares(state->squares, ratio);
    state->scale = scale;
}

LANE_FUNCTION void moments_merge(moments_state *state, const moments_state *given)
{
    moments_state other = *given;
    if (VALUE_IS_SCALED && any_lane(state->scale != other.scale)) {
        moments_rescale(state, scale_shared(state->scale, other.scale));
        moments_rescale(&other, state->scale);
    }
    f64x own = PICK(state->count > 0.0, state->pivot, other.pivot);
    f64x others = PICK(other.count > 0.0, other.pivot, own);
    f64x count = state->count + other.count;
    f64x distances = other.distances;
    f64x pivot =
        moments_centre(own, state->distances + distances + other.count * (others - own), count);

    // Each side cancels against its own squares first, where that is exact or harmless.
    compensated_add(&state->squares, moments_shift(&state->distances, state->count, pivot - own));
    compensated_add(&state->squares,
                    other.squares.high + moments_shift(&distances, other.count, pivot - others));
    state->squares.low += other.squares.low;
    state->distances += distances;
    state->count = count;
    state->pivot = pivot;
}

LANE_FUNCTION i64x moments_finish(const moments_state *state, struct wanted wanted)
{
    f64x count = state->count;
    f64x squares = compensated_value(state->squares);
    f64x distances = state->distances;
    f64x freedom = PICK(count > wanted.ddof, count - wanted.ddof, SPLAT(f64x, NAN));
    f64x variance = real_over_count(squares * count - distances * distances, count * freedom);
    return scale_result(PICK(variance < 0.0, 0.0, variance), state->scale, wanted.op == OP_STD);
}
