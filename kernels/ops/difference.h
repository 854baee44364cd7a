// How far an input a is from another, b. A pair that is not finite goes the careful way, where it
// either matches or is noted as unbounded, and then counts as two zeros. Where an input is f64,
// a - b, a and b each have a scale.
#pragma once

#include "kernels/ops/scale.h"

enum {
    DIFFERENCE_GROUP = 4 // pairs that share one test for care; more would not fit in registers
};

// These compare magnitudes. Where only b is NaN the first is false, and where only a is, the
// second.
#ifndef f64_size_exceeds
#define f64_size_exceeds(a, b) (f64_abs(a) > f64_abs(b))
#define f64_size_is_within(a, b) (f64_abs(a) <= f64_abs(b))
#endif

// Σ(a - b)², Σa², Σb² and Σab.
#define DIFFERENCE_SUMS(X) X(gaps) X(inputs) X(others) X(products)

struct pair_scales {
    f64x gap;
    f64x input;
    f64x other;
};

typedef struct {
#define X(name) f64x name;
    DIFFERENCE_SUMS(X)
#undef X
    f64x widest;
    f64x widest_relative;
    f64x unbounded; // 0; infinite once an infinity did not match; NaN once a NaN did not
    i32x mismatches;
    i32x first;
    struct pair_scales scales;
} difference_run;

typedef struct {
    i64x first; // the highest index while there is none
    i64x mismatches;
    f64x widest;
    f64x widest_relative;
    f64x unbounded;
#define X(name) struct compensated name;
    DIFFERENCE_SUMS(X)
#undef X
    struct pair_scales scales;
} difference_state;

LANE_FUNCTION void difference_init(difference_run *run)
{
#define X(name) run->name =
    DIFFERENCE_SUMS(X) SPLAT(f64x, 0.0);
#undef X
    run->widest = run->widest_relative = run->unbounded = SPLAT(f64x, 0.0);
    run->mismatches = SPLAT(i32x, 0);
    run->first = SPLAT(i32x, INT32_MAX);
    run->scales.gap = run->scales.input = run->scales.other = scale_of_nothing();
}

// Brings a run's or a state's sums to lower scales, by `times`, which multiplies one.
#define DIFFERENCE_RESCALE(sums, lower, times)                           \
    do {                                                                 \
        const f64x g = scale_ratio((lower).gap, (sums)->scales.gap);     \
        const f64x a = scale_ratio((lower).input, (sums)->scales.input); \
        const f64x b = scale_ratio((lower).other, (sums)->scales.other); \
        (sums)->gaps = times(times((sums)->gaps, g), g);                 \
        (sums)->inputs = times(times((sums)->inputs, a), a);             \
        (sums)->others = times(times((sums)->others, b), b);             \
        (sums)->products = times(times((sums)->products, a), b);         \
        (sums)->scales = (lower);                                        \
    } while (0)

struct pair {
    f64x input;
    f64x other;
    f64x gap; // input - other
    maskx mismatch;
};

// For a pair that sets a record, which a run of n sees about 2 ln n times, is not finite, or needs
// a lower scale.
LANE_FUNCTION void difference_take_carefully(difference_run *run, struct pair *pair, bool omit_nan,
                                             bool scaled)
{
    maskx finite = value_is_finite(pair->gap);
    if (scaled) // the gap may have overflowed
        finite = value_is_finite(pair->input) & value_is_finite(pair->other);
    if (!all_lanes(finite)) {
        maskx input_nan = value_is_nan(pair->input);
        maskx other_nan = value_is_nan(pair->other);
        maskx excused = MASK(pair->input == pair->other) |
                        (omit_nan ? input_nan | other_nan : input_nan & other_nan);
        maskx unbounded = MASK((finite | excused) == 0);
        run->unbounded += PICK(unbounded, pair->gap * pair->gap, 0.0);
        pair->mismatch = (pair->mismatch & finite) | unbounded;
        pair->input = PICK(finite, pair->input, 0.0);
        pair->other = PICK(finite, pair->other, 0.0);
        pair->gap = PICK(finite, pair->gap, 0.0);
    }
    f64x relative = f64_abs(pair->gap / pair->other); // NaN for two zeros, which sets no record
    if (scaled) {
        const maskx overflowed = MASK(value_is_finite(pair->gap) == 0);
        if (any_lane(overflowed))
            relative = PICK(overflowed, 1.0 - pair->input / pair->other, relative);
        const struct pair_scales lower = {scale_fit(run->scales.gap, f64_abs(pair->gap)),
                                          scale_fit(run->scales.input, f64_abs(pair->input)),
                                          scale_fit(run->scales.other, f64_abs(pair->other))};
        DIFFERENCE_RESCALE(run, lower, TIMES);
    }
    run->widest = PICK(pair->gap > run->widest, pair->gap, run->widest);
    run->widest = PICK(-pair->gap > run->widest, -pair->gap, run->widest);
    run->widest_relative = PICK(relative > run->widest_relative, relative, run->widest_relative);
}

LANE_FUNCTION struct pair pair_of(const struct batch *batch, int i)
{
    struct pair pair;
    pair.input = batch->values[i];
    pair.other = batch->others[i];
    pair.gap = pair.input - pair.other;
    if (batch->remainders)
        pair.gap += batch->remainders[i];
    pair.mismatch = SPLAT(maskx, 0);
    return pair;
}

LANE_FUNCTION void pair_judge(struct pair *pair, const struct reduction_options *options)
{
    pair->mismatch =
        MASK(f64_size_exceeds(pair->gap, options->atol + options->rtol * f64_abs(pair->other)));
}

LANE_FUNCTION maskx pair_needs_care(const difference_run *run, const struct pair *pair, bool scaled)
{
    maskx needs = MASK((f64_size_is_within(pair->gap, run->widest) == 0) |
                       f64_size_exceeds(pair->gap, run->widest_relative * pair->other));
    if (scaled)
        needs |= MASK(((f64_abs(pair->input * run->scales.input) < SCALED_LIMIT) &
                       (f64_abs(pair->other * run->scales.other) < SCALED_LIMIT) &
                       (f64_abs(pair->gap * run->scales.gap) < SCALED_LIMIT)) == 0);
    return needs;
}

// Returns `bit` for a mismatch, and otherwise 0.
LANE_FUNCTION i32x difference_add(difference_run *run, struct pair pair, int32_t bit)
{
    run->gaps += pair.gap * pair.gap;
    run->inputs += pair.input * pair.input;
    run->others += pair.other * pair.other;
    run->products += pair.input * pair.other;
    return PICK(pair.mismatch, SPLAT(i32x, bit), 0);
}

LANE_FUNCTION struct pair pair_scale(struct pair pair, struct pair_scales scales, bool careful)
{
    f64x gap = pair.gap * scales.gap;
    if (careful)
        gap =
            PICK(value_is_finite(pair.gap), gap, pair.input * scales.gap - pair.other * scales.gap);
    struct pair scaled = {pair.input * scales.input, pair.other * scales.other, gap, pair.mismatch};
    return scaled;
}

// Takes a few pairs side by side, and returns a bit for each mismatch.
LANE_FUNCTION i32x difference_take(difference_run *run, const struct batch *batch, int first,
                                   int count, bool scaled)
{
    struct pair pairs[DIFFERENCE_GROUP];
    maskx careful = SPLAT(maskx, 0);
    i32x mismatches = SPLAT(i32x, 0);
    FOR_UNROLLED (int i = 0; i < count; i++) {
        pairs[i] = pair_of(batch, first + i);
        careful |= pair_needs_care(run, &pairs[i], scaled);
    }
    if (__builtin_expect(!any_lane(careful), true)) {
        FOR_UNROLLED (int i = 0; i < count; i++) {
            pair_judge(&pairs[i], batch->options);
            mismatches |=
                difference_add(run, scaled ? pair_scale(pairs[i], run->scales, false) : pairs[i],
                               1 << (first + i));
        }
        return mismatches;
    }
    // One at a time, in a loop, keeps this rare path small.
    FOR_ROLLED (int i = 0; i < count; i++) {
        pair_judge(&pairs[0], batch->options);
        if (any_lane(pair_needs_care(run, &pairs[0], scaled)))
            difference_take_carefully(run, &pairs[0], batch->options->omit_nan, scaled);
        mismatches |= difference_add(
            run, scaled ? pair_scale(pairs[0], run->scales, true) : pairs[0], 1 << (first + i));
        FOR_UNROLLED (int next = 1; next < count; next++)
            pairs[next - 1] = pairs[next];
    }
    return mismatches;
}

LANE_FUNCTION void difference_step(difference_run *run, const struct batch *batch)
{
    const int count = batch->size < DIFFERENCE_GROUP ? batch->size : DIFFERENCE_GROUP;
    i32x mismatches = SPLAT(i32x, 0);
    if (batch->dtype == DTYPE_F64) {
        FOR_UNROLLED (int first = 0; first < batch->size; first += count)
            mismatches |= difference_take(run, batch, first, count, true);
    } else {
        run->scales.gap = run->scales.input = run->scales.other = SPLAT(f64x, 1.0);
        FOR_UNROLLED (int first = 0; first < batch->size; first += count)
            mismatches |= difference_take(run, batch, first, count, false);
    }
    run->mismatches += i32_count_bits(mismatches);

    if (batch->later && all_lanes(run->first < INT32_MAX))
        return;
    i32x lowest = i32_min(batch->index, batch_index(batch, SPLAT(i32x, batch->size - 1)));
    if (!any_lane(MASK(mismatches != 0) & MASK(lowest < run->first)))
        return;
    FOR_EACH (i, batch)
        run->first = i32_min(run->first, PICK((mismatches >> i & 1) != 0,
                                              batch_index(batch, SPLAT(i32x, i)), INT32_MAX));
}

LANE_FUNCTION void difference_seal(difference_state *state, const difference_run *run,
                                   struct tally tally)
{
    state->first = PICK(run->mismatches > 0, TO_I64(run->first) + tally.first_index, INT64_MAX);
    state->mismatches = TO_I64(run->mismatches);
    state->widest = run->widest;
    state->widest_relative = run->widest_relative;
    state->unbounded = run->unbounded;
    state->scales = run->scales;
#define X(name) state->name = compensated_of(run->name);
    DIFFERENCE_SUMS(X)
#undef X
}

LANE_FUNCTION void difference_merge(difference_state *state, const difference_state *given)
{
    difference_state rescaled = *given, *const other = &rescaled;
    const struct pair_scales own = state->scales, others = other->scales;
    if (any_lane((own.gap != others.gap) | (own.input != others.input) |
                 (own.other != others.other))) {
        const struct pair_scales lower = {scale_shared(own.gap, others.gap),
                                          scale_shared(own.input, others.input),
                                          scale_shared(own.other, others.other)};
        DIFFERENCE_RESCALE(state, lower, compensated_scale);
        DIFFERENCE_RESCALE(&rescaled, lower, compensated_scale);
    }
    state->first = i64_min(state->first, other->first);
    state->mismatches += other->mismatches;
    state->widest = f64_max(state->widest, other->widest);
    state->widest_relative = f64_max(state->widest_relative, other->widest_relative);
    state->unbounded += other->unbounded;
#define X(name) compensated_merge(&state->name, other->name);
    DIFFERENCE_SUMS(X)
#undef X
}

LANE_FUNCTION i64x difference_finish(const difference_state *state, struct wanted wanted)
{
    if (wanted.op == OP_COUNT_MISMATCH)
        return state->mismatches;
    if (wanted.op == OP_FIRST_MISMATCH)
        return PICK(state->mismatches > 0, state->first, -1);
    if (wanted.op == OP_MAX_ABS_DIFF)
        return real_result(state->widest + state->unbounded);
    if (wanted.op == OP_MAX_REL_DIFF)
        return real_result(state->widest_relative + state->unbounded);

    f64x others = f64_root(compensated_value(state->others));
    if (wanted.op == OP_OTHER_NORM2)
        return real_result(others / state->scales.other);
    if (wanted.op != OP_COSINE) {
        f64x error = f64_root(compensated_value(state->gaps));
        const f64x gap = state->scales.gap, other = state->scales.other;
        if (wanted.op == OP_REL_L2_ERROR)
            error = PICK(error == 0.0, error,
                         PICK(gap == other, error / others, error / others * other / gap));
        else
            error /= gap;
        return real_result(error + state->unbounded);
    }
    f64x inputs = f64_root(compensated_value(state->inputs));
    f64x cosine = compensated_value(state->products) / inputs / others;
    // Equal inputs give exactly 1, whatever the roots' rounding.
    cosine = PICK((state->widest == 0.0) & (others > 0.0), 1.0, cosine);
    cosine = f64_max(f64_min(cosine, SPLAT(f64x, 1.0)), SPLAT(f64x, -1.0));
    return real_result(cosine + 0.0 * state->unbounded);
}

PAIR_ACCUMULATOR(14, difference, 16, 0)
