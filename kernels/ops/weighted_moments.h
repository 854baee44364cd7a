// var and std with weights, from the weighted distances to a pivot and their squares, as in
// float_moments.h. The mass is the sum of the weights' magnitudes. The pivot moves to the mean
// whenever the mass has doubled, and in every merge.
//
// Elements are multiplied by a scale (scale.h), and weights by a unit: the power of two that brings
// the heaviest near 1. So no product leaves f64's range.
#pragma once

#include "kernels/ops/float_moments.h"
#include "kernels/ops/weights.h"

typedef struct {
    struct compensated weight;
    f64x mass;
    struct compensated pivot; // which can hold a 64-bit integer
    f64x distances;
    struct compensated squares;
    f64x scale;
    f64x unit;
} weighted_moments_state;

typedef struct {
    weighted_moments_state state;
    f64x centred_until; // the mass up to which the pivot is near enough
} weighted_moments_run;

LANE_FUNCTION f64x unit_of(f64x weight)
{
    const i64x exponent = f64_bits(weight) & INT64_C(2047) << 52;
    return PICK(weight < 0x1p1000, f64_from_bits((INT64_C(2046) << 52) - exponent), 0x1p-1000);
}

LANE_FUNCTION void weighted_moments_clear(weighted_moments_state *state)
{
    state->mass = state->distances = SPLAT(f64x, 0.0);
    state->weight = state->pivot = state->squares = compensated_of(state->mass);
    state->scale = scale_of_nothing();
    state->unit = unit_of(state->mass);
}

LANE_FUNCTION void weighted_moments_init(weighted_moments_run *run)
{
    weighted_moments_clear(&run->state);
    run->centred_until = SPLAT(f64x, 0.0);
}

// To a scale and a unit that are no greater than its own.
LANE_FUNCTION void weighted_moments_rescale(weighted_moments_state *state, f64x scale, f64x unit)
{
    const f64x ratio = scale_ratio(scale, state->scale), lighter = unit / state->unit;
    state->weight = compensated_scale(state->weight, lighter);
    state->mass *= lighter;
    state->pivot = compensated_scale(state->pivot, ratio);
    state->distances = state->distances * ratio * lighter;
    state->squares = compensated_scale(scale_squares(state->squares, ratio), lighter);
    state->scale = scale;
    state->unit = unit;
}

LANE_FUNCTION f64x pivots_distance(struct compensated to, struct compensated from)
{
    return (to.high - from.high) + (to.low - from.low);
}

LANE_FUNCTION void weighted_moments_merge(weighted_moments_state *state,
                                          const weighted_moments_state *given)
{
    weighted_moments_state other = *given;
    const f64x unit = PICK(other.unit < state->unit, other.unit, state->unit);
    weighted_moments_rescale(state, scale_shared(state->scale, other.scale), unit);
    weighted_moments_rescale(&other, state->scale, unit);

    // From the heavier side, whose pivot the lighter cannot then round away.
    const maskx heavier = MASK(state->mass >= other.mass);
    struct compensated pivot = {PICK(heavier, state->pivot.high, other.pivot.high),
                                PICK(heavier, state->pivot.low, other.pivot.low)};
    const f64x own_weight = state->weight.high + state->weight.low;
    const f64x other_weight = other.weight.high + other.weight.low;
    const f64x mass = state->mass + other.mass;
    const f64x distances = state->distances + own_weight * pivots_distance(state->pivot, pivot) +
                           other.distances + other_weight * pivots_distance(other.pivot, pivot);
    pivot.low = two_sum(&pivot.high, pivot.low + distances / PICK(mass > 0.0, mass, 1.0));
    compensated_add(&state->squares, moments_shift(&state->distances, own_weight,
                                                   pivots_distance(pivot, state->pivot)));
    compensated_add(&other.squares, moments_shift(&other.distances, other_weight,
                                                  pivots_distance(pivot, other.pivot)));
    compensated_merge(&state->squares, other.squares);
    compensated_merge(&state->weight, other.weight);
    state->distances += other.distances;
    state->mass = mass;
    state->pivot = pivot;
}

// Whether its products fit f64 without the unit, and its weights add up with bits to spare.
LANE_FUNCTION bool batch_is_modest(const struct batch *batch)
{
    return batch->dtype != DTYPE_F64 && !batch->remainders;
}

LANE_FUNCTION void weighted_moments_add(weighted_moments_state *state,
                                        const struct weighted *elements, const struct batch *batch)
{
    const bool modest = batch_is_modest(batch);
    f64x weights = -SPLAT(f64x, 0.0), mass = weights, distances = weights, squares = weights;
    FOR_EACH (i, batch) {
        const f64x weight = modest ? elements[i].weight : elements[i].weight * state->unit;
        const f64x rest = batch->remainders
                              ? elements[i].remainder * state->scale - state->pivot.low
                              : -state->pivot.low;
        const f64x distance = elements[i].value * state->scale - state->pivot.high + rest;
        if (modest)
            weights += weight;
        else
            compensated_add(&state->weight, weight);
        mass += f64_abs(weight);
        distances += weight * distance;
        squares += weight * distance * distance;
    }
    const f64x unit = modest ? state->unit : SPLAT(f64x, 1.0);
    if (modest)
        compensated_add(&state->weight, weights * unit);
    state->mass += mass * unit;
    state->distances += distances * unit;
    compensated_add(&state->squares, squares * unit);
}

// The batch becomes a state of its own, about its heaviest element.
LANE_FUNCTION void weighted_moments_recentre(weighted_moments_run *run,
                                             const struct weighted *elements,
                                             const struct batch *batch, f64x size)
{
    weighted_moments_state part;
    weighted_moments_clear(&part);
    f64x heaviest = SPLAT(f64x, 0.0);
    FOR_EACH (i, batch) {
        const maskx heavier = MASK(f64_abs(elements[i].weight) > heaviest);
        heaviest = PICK(heavier, f64_abs(elements[i].weight), heaviest);
        part.pivot.high = PICK(heavier, elements[i].value, part.pivot.high);
        part.pivot.low = PICK(heavier, elements[i].remainder, part.pivot.low);
    }
    part.scale = scale_fit(part.scale, size);
    part.pivot = compensated_scale(part.pivot, part.scale);
    part.unit = unit_of(heaviest);
    weighted_moments_add(&part, elements, batch);
    weighted_moments_merge(&run->state, &part);
    run->centred_until = 2.0 * run->state.mass;
}

LANE_FUNCTION void weighted_moments_step(weighted_moments_run *run, const struct batch *batch)
{
    weighted_moments_state *state = &run->state;
    struct weighted elements[BATCH_MAX];
    f64x mass = -SPLAT(f64x, 0.0), size = mass;
    FOR_EACH (i, batch) {
        elements[i] = weighted_at(batch, i);
        // An element of no weight must not set the scale. As in NumPy, its NaN still counts.
        if (!batch_is_modest(batch))
            elements[i].value =
                PICK(elements[i].weight == 0.0, elements[i].value * 0.0, elements[i].value);
        mass += f64_abs(elements[i].weight);
        size += f64_abs(elements[i].value);
    }
    if (batch_is_modest(batch)) // whose scale is always 1
        size = SPLAT(f64x, 1.0);
    if (all_lanes((mass * state->unit + state->mass <= run->centred_until) &
                  (size * state->scale < SCALED_LIMIT)))
        weighted_moments_add(state, elements, batch);
    else
        weighted_moments_recentre(run, elements, batch, size);
}

LANE_FUNCTION void weighted_moments_seal(weighted_moments_state *state,
                                         const weighted_moments_run *run, struct tally tally)
{
    (void)tally;
    *state = run->state;
}

// Weights count as repeats do, so the divisor is their sum less ddof.
LANE_FUNCTION i64x weighted_moments_finish(const weighted_moments_state *state,
                                           struct wanted wanted)
{
    const f64x weight = compensated_value(state->weight);
    const f64x freedom = weight - wanted.ddof * state->unit;
    const f64x deviations =
        compensated_value(state->squares) - state->distances / weight * state->distances;
    const maskx rounded_below = MASK((deviations < 0.0) & (weight >= state->mass * 0.999));
    const f64x variance = PICK(rounded_below, 0.0, deviations) / freedom;
    const maskx defined = wanted.ddof == 0 ? MASK(weight != 0.0) : MASK(freedom > 0.0);
    return scale_result(PICK(defined, variance, SPLAT(f64x, NAN)), state->scale,
                        wanted.op == OP_STD);
}

PAIR_ACCUMULATOR(16, weighted_moments, 10, NO_INDEX)
