// The exact sum of floats. A batch goes the cheapest way that is sure to round nothing:
//
// 1. Narrow floats add up in f32.
// 2. Floats up to f32 add up in f64, if their exponents lie near enough to each other.
// 3. f32 and f64 go into a cell: two accumulators whose exponents are fixed.
// 4. Each element goes into the expansion.
//
// What even that cannot hold is noted as lost. If it could change a result, the result is in doubt,
// and the device repairs it from the elements (repair.h).
#pragma once

#include "kernels/ops/batch.h"
#include "kernels/ops/expansion.h"
#include "kernels/ops/repair.h"

enum {
    // Of a run's elements.
    RUN_BITS = VALUE_CLASS == CLASS_F64 ? 12 : 13,
    VALUE_PRECISION = VALUE_CLASS == CLASS_F64 ? 53 : VALUE_CLASS == CLASS_F32 ? 24 : 8,
    // The exponents that a cell takes, of which a few lie above the batch that it was made for.
    CELL_RANGE = 105 - 2 * RUN_BITS - VALUE_PRECISION,
    CELL_HEADROOM = 2,
    // From the highest biased exponent that a cell takes, its ceiling, to that of its constant.
    CELL_LIFT = (RESULT_IS_F32 ? 1023 - 127 : 0) + RUN_BITS + 2,
    // From here on an f64 could overflow a chunk's sum, and so counts as lost.
    HUGE_EXPONENT = 1023 + 960,
};

#if VALUE_CLASS == CLASS_F32 && defined(f32_square_add)
#define SUM_IS_SHARED 1 // see float_moments.h
#else
#define SUM_IS_SHARED 0
#endif

static_assert(LANE_MAX_BYTES == sizeof(double) << 12, "a cell has room for a run");

typedef struct {
    struct expansion total;
#if VALUE_CLASS != CLASS_NARROW
    // The cell. `coarse` holds a constant so large that it keeps its exponent, and so rounds every
    // element at the same place. `fine` takes what that leaves. Both are 0 while there is none.
    f64x coarse;
    f64x fine;
#endif
} sum_run;

// As repair.h reads it.
typedef struct {
    f64x high;
    f64x middle;
    f64x low;
    i64x tally;
} sum_state;

LANE_FUNCTION void sum_init(sum_run *run)
{
    run->total = expansion_empty();
#if VALUE_CLASS != CLASS_NARROW
    run->coarse = run->fine = SPLAT(f64x, 0.0);
#endif
}

// ---- Exponents

// A magnitude's bits.
#if VALUE_CLASS == CLASS_F64
typedef u64x magnitudex;
#define magnitude_min u64_rough_min
#define magnitude_max u64_rough_max
#define magnitude_exponent(bits) ((i32x)(u64_high_word(bits) >> 20))
#else
typedef u32x magnitudex;
#define magnitude_min u32_min
#define magnitude_max u32_max
#define magnitude_exponent(bits) ((i32x)((bits) >> 23))
#endif

LANE_FUNCTION magnitudex magnitude_of(valuex value)
{
    return (magnitudex)VALUE_PRIMITIVE(bits)(value) & KEY_HIGHEST;
}

// Biased, of the least magnitude that is not 0, or one less. It is above all others if all are 0.
LANE_FUNCTION i32x terms_lowest_exponent(const valuex *terms, int count)
{
    magnitudex keys[2 * BATCH_MAX];
    FOR_UNROLLED (int i = 0; i < count; i++)
        keys[i] = magnitude_of(terms[i]) - 1;
    TREE(keys, count, magnitude_min);
    return magnitude_exponent(keys[0]);
}

LANE_FUNCTION i32x terms_highest_exponent(const valuex *terms, int count)
{
    magnitudex keys[2 * BATCH_MAX];
    FOR_UNROLLED (int i = 0; i < count; i++)
        keys[i] = magnitude_of(terms[i]);
    TREE(keys, count, magnitude_max);
    return magnitude_exponent(keys[0]);
}

#if RESULT_IS_F32

// The sum of their magnitudes, which bounds every partial sum.
LANE_FUNCTION f32x terms_mass(const valuex *terms, int count)
{
    f32x sums[2 * BATCH_MAX];
    FOR_UNROLLED (int i = 0; i < count; i++)
        sums[i] = f32_abs(terms[i]);
    TREE(sums, count, PLUS);
    return sums[0];
}

// Whether a float of so many bits holds every partial sum. An infinity is not worth the trouble.
LANE_FUNCTION bool terms_fit(const valuex *terms, int count, f32x mass, int bits)
{
    const i32x spread = (f32_bits(mass) >> 23) - terms_lowest_exponent(terms, count);
    return all_lanes(value_is_nan(mass) |
                     (MASK(spread < bits - VALUE_PRECISION) & MASK(mass < INFINITY)));
}

// `mass` is not infinite.
LANE_FUNCTION f64x terms_sum_in_f64(const valuex *terms, int count, f32x mass)
{
    f64x sums[2 * BATCH_MAX];
    FOR_UNROLLED (int i = 0; i < count; i++)
        sums[i] = f32_widen_scaled(terms[i]);
    TREE(sums, count, PLUS);
    return f64_unscale(sums[0], mass);
}

// Adds their sum in f64 if that is exact, and says so.
LANE_FUNCTION bool wide_add(struct expansion *total, const valuex *terms, int count)
{
#ifdef F64_IS_PLENTIFUL
    f64x up = TO_F64(terms[0]), down = up;
    FOR_UNROLLED (int i = 1; i < count; i++) {
        up = f64_add_up(up, TO_F64(terms[i]));
        down = f64_add_down(down, TO_F64(terms[i]));
    }
    if (__builtin_expect(up > down, false))
        return false;
    expansion_add(total, up);
#else
    const f32x mass = terms_mass(terms, count);
    // Where the moments need this sum too, they can share it only if it comes before the test.
    const f64x early = SUM_IS_SHARED ? terms_sum_in_f64(terms, count, mass) : SPLAT(f64x, 0.0);
    if (__builtin_expect(!terms_fit(terms, count, mass, 53), false))
        return false;
    expansion_add(total, SUM_IS_SHARED ? early : terms_sum_in_f64(terms, count, mass));
#endif
    return true;
}

#endif

// ---- Narrow floats

#if VALUE_CLASS == CLASS_NARROW

#define MODEST_LIMIT 0x1p13F

// Those within f16's range are multiples of 2^-24. So a run's are exact in `high` while they stay
// below the limit; the whole part of a batch that is larger goes to `middle`.
LANE_FUNCTION void modest_add(struct expansion *total, const valuex *terms, int count,
                              enum dtype dtype)
{
    if (dtype == DTYPE_F8E4M3) { // 18 bits, and 5 for the batch
        f32x sums[2 * BATCH_MAX];
        FOR_UNROLLED (int i = 0; i < count; i++)
            sums[i] = terms[i];
        TREE(sums, count, PLUS);
        total->high += TO_F64(sums[0]);
        return;
    }
#ifdef F64_IS_PLENTIFUL
    if (dtype == DTYPE_F16) { // one-byte elements would outrun the conversions
        f64x sums[2 * BATCH_MAX];
        FOR_UNROLLED (int i = 0; i < count; i++)
            sums[i] = TO_F64(terms[i]);
        TREE(sums, count, PLUS);
        total->high += sums[0];
        if (__builtin_expect(f64_abs(total->high) >= 0x1p28, false)) {
            const f64x whole = PICK(f64_abs(total->high) < 0x1p29, f64_round(total->high), 0.0);
            total->middle += whole;
            total->high -= whole;
        }
        return;
    }
#endif
    f32x sizes[2 * BATCH_MAX];
    FOR_UNROLLED (int i = 0; i < count; i++)
        sizes[i] = f32_abs(terms[i]);
    TREE(sizes, count, f32_rough_max);
    const bool small = __builtin_expect(!any_lane(sizes[0] >= MODEST_LIMIT), true);
    if (small && count >= 4) {
        // Two chains, which round at 2^-4 and keep what that leaves.
        const float shift = 0x1.8p19F;
        f32x coarse[2] = {SPLAT(f32x, shift), SPLAT(f32x, shift)}, fine[2];
        FOR_UNROLLED (int i = 0; i < count; i++) {
            const f32x before = coarse[i % 2];
            coarse[i % 2] += terms[i];
            const f32x rest = terms[i] - (coarse[i % 2] - before);
            fine[i % 2] = i < 2 ? rest : fine[i % 2] + rest;
        }
        total->high +=
            TO_F64(fine[0] + fine[1]) - TO_F64((shift - coarse[0]) + (shift - coarse[1]));
        return;
    }
    f64x sum = TO_F64(terms[0]);
    FOR_UNROLLED (int i = 1; i < count; i++)
        sum += TO_F64(terms[i]);
    if (!small) {
        const f32x rough = PICK(value_is_finite(TO_F32(sum)), TO_F32(sum), 0.0F);
        const f64x whole = TO_F64(rough + 0x1.8p23F - 0x1.8p23F);
        total->middle += whole;
        sum -= whole;
    }
    total->high += sum;
}

LANE_FUNCTION bool bf16_add(struct expansion *total, const valuex *terms, int count)
{
    f32x sums[2 * BATCH_MAX];
    FOR_UNROLLED (int i = 0; i < count; i++)
        sums[i] = terms[i];
#ifdef f32_add_up
    TREE(sums, count, f32_add_down);
    const f32x down = sums[0];
    sums[0] = terms[0];
    TREE(sums, count, f32_add_up);
    const bool exact = sums[0] == down;
#else
    TREE(sums, count, PLUS);
    const bool exact = terms_fit(terms, count, terms_mass(terms, count), 24);
#endif
    if (exact)
        expansion_add(total, TO_F64(sums[0]));
    return exact;
}

#else

// ---- The cell

LANE_FUNCTION f64x cell_shift(i32x ceiling)
{
    return f64_from_bits(TO_I64(ceiling + CELL_LIFT) << 52 | INT64_C(1) << 51);
}

// Negative if there is no cell.
LANE_FUNCTION i32x cell_ceiling(const sum_run *run)
{
    return (i32x)(u64_high_word((u64x)f64_bits(run->coarse)) >> 20) - CELL_LIFT;
}

// Empties it into the expansion. The lanes of a vector have cells all together, or none.
LANE_FUNCTION void cell_flush(struct expansion *total, const sum_run *run)
{
    if (!i64_any_nonzero(f64_bits(run->coarse)))
        return;
    expansion_add(total, -(cell_shift(cell_ceiling(run)) - run->coarse));
    expansion_add(total, run->fine);
}

LANE_FUNCTION bool cell_add(sum_run *run, const valuex *terms, int count)
{
    const i32x highest = terms_highest_exponent(terms, count);
    const i32x lowest = terms_lowest_exponent(terms, count);
    const i32x present = cell_ceiling(run);
    const maskx misfit = MASK((highest > present) | (lowest < present - CELL_RANGE));
    if (__builtin_expect(any_lane(misfit), false)) {
        const i32x ceiling = PICK(misfit, highest + CELL_HEADROOM, present);
        if (any_lane((lowest < ceiling - CELL_RANGE) |
                     (ceiling >= (RESULT_IS_F32 ? 255 : HUGE_EXPONENT))))
            return false;
        cell_flush(&run->total, run);
        run->coarse = cell_shift(ceiling);
        run->fine = -SPLAT(f64x, 0.0);
    }
    f64x rests[2 * BATCH_MAX];
    FOR_UNROLLED (int i = 0; i < count; i++) {
#if RESULT_IS_F32 && defined(F64_IS_PLENTIFUL)
        // Not as wide_add does, whose conversions would then be kept in registers.
        const f64x term = f64_unscale(f32_widen_scaled(terms[i]), 0.0F);
#else
        const f64x term = TO_F64(terms[i]);
#endif
        const f64x before = run->coarse;
        run->coarse += term;
        rests[i] = term - (run->coarse - before);
    }
    TREE(rests, count, PLUS);
    run->fine += rests[0];
    return true;
}

#endif

// ---- Batches

LANE_FUNCTION f64x term_admit(struct expansion *total, valuex value)
{
    f64x term = TO_F64(value);
#if VALUE_CLASS == CLASS_F64
    const i32x exponent = magnitude_exponent(magnitude_of(term));
    if (__builtin_expect(any_lane(exponent >= HUGE_EXPONENT), false)) {
        const maskx huge = MASK(exponent >= HUGE_EXPONENT) & value_is_finite(term);
        expansion_lose(total, PICK(huge, term, 0.0));
        term = PICK(huge, 0.0, term);
    }
#else
    (void)total;
#endif
    return term;
}

LANE_FUNCTION void terms_add_singly(struct expansion *total, const valuex *terms, int count)
{
    if (count <= (VALUE_CLASS == CLASS_F64 ? 8 : 2)) {
        FOR_UNROLLED (int i = 0; i < count; i++)
            expansion_add(total, term_admit(total, terms[i]));
        return;
    }
    // A loop keeps this rare path small, and a copy lets the others keep their terms in registers.
    valuex copies[BATCH_MAX];
    FOR_UNROLLED (int i = 0; i < count; i++)
        copies[i] = terms[i];
    FOR_ROLLED (int i = 0; i < count; i++)
        expansion_add(total, term_admit(total, copies[i]));
}

LANE_FUNCTION valuex sum_term(const struct batch *batch, int i, bool magnitudes)
{
#if defined(HAS_CLEAR_SIGN) && VALUE_CLASS != CLASS_NARROW
    if (magnitudes)
        return VALUE_PRIMITIVE(clear_sign)(batch_term(batch, i, false));
#endif
    return magnitudes ? batch_term(batch, i, true) : batch_value(batch, i, -value_of(0));
}

LANE_FUNCTION void sum_add(sum_run *run, const struct batch *batch, bool magnitudes)
{
    const int count = batch->size;
    valuex terms[BATCH_MAX];
    FOR_EACH (i, batch)
        terms[i] = sum_term(batch, i, magnitudes);
#if VALUE_CLASS == CLASS_NARROW
    if (batch->dtype != DTYPE_BF16) {
        modest_add(&run->total, terms, count, batch->dtype);
        return;
    }
    if (count >= 4 && __builtin_expect(bf16_add(&run->total, terms, count), true))
        return;
#endif
    if (count == 1 && batch->later && all_lanes(batch->earlier == 0)) {
        run->total.high = term_admit(&run->total, terms[0]);
        return;
    }
#if RESULT_IS_F32
    if (count >= 4 && wide_add(&run->total, terms, count))
        return;
#endif
#if VALUE_CLASS != CLASS_NARROW
    if (count >= 4 && cell_add(run, terms, count))
        return;
#endif
    terms_add_singly(&run->total, terms, count);
}

// ---- States

// `earlier` is a tally, for what was lost before.
LANE_FUNCTION void sum_state_set(sum_state *state, struct expansion total, i64x count, u64x earlier)
{
    state->high = total.high;
    state->middle = total.middle;
    state->low = total.low;
    const u64x lost = u64_rough_max((u64x)TO_I64(total.lost) << 52, earlier);
    state->tally = ((i64x)lost & ~TALLY_COUNT) | count;
}

LANE_FUNCTION struct expansion sum_state_expansion(const sum_state *state)
{
    struct expansion total = {state->high, state->middle, state->low, SPLAT(i32x, 0)};
    return total;
}

LANE_FUNCTION void sum_seal(sum_state *state, const sum_run *run, struct tally tally)
{
    struct expansion total = run->total;
#if VALUE_CLASS != CLASS_NARROW
    cell_flush(&total, run);
#endif
    sum_state_set(state, total, TO_I64(tally.taken), SPLAT(u64x, 0));
}

LANE_FUNCTION void sum_merge(sum_state *state, const sum_state *other)
{
    struct expansion total = sum_state_expansion(state);
    expansion_add(&total, other->high);
    if (i64_any_nonzero(f64_bits(other->middle) | f64_bits(other->low))) {
        expansion_add_error(&total, other->middle);
        if (f64_any_nonzero(other->low))
            expansion_lose(&total, two_sum(&total.low, other->low));
    }
    const i64x count = (i64x)((u64x)state->tally + (u64x)other->tally) & TALLY_COUNT;
    sum_state_set(state, total, count, u64_rough_max((u64x)state->tally, (u64x)other->tally));
}

LANE_FUNCTION i64x sum_finish_carefully(const sum_state *state, f64x count, struct wanted wanted)
{
    const bool mean = wanted.op == OP_MEAN;
    const maskx finite = MASK(f64_abs(state->high) < (double)INFINITY);
    const struct rounded_sum sum = expansion_round(sum_state_expansion(state));
    const f64x size = f64_abs(sum.nearest);
    f64x result = quotient_round(sum, count, mean);
    maskx doubtful = MASK((size < (mean ? 0x1p-900 : 0.0)) & (size > 0.0));

    const f64x lost = f64_from_bits(state->tally & ~TALLY_COUNT);
    if (__builtin_expect(any_lane(lost != 0.0), false)) {
        // No more than 8 terms for each element can have been lost.
        const f64x margin = size * 0x1p-80;
        maskx sure = MASK(lost * count * 16.0 <= margin);
        FOR_ROLLED (int side = -1; side <= 1; side += 2) {
            const struct rounded_sum moved = {sum.nearest, sum.rest + margin * (double)side};
            sure &= MASK(real_result(quotient_round(moved, count, mean)) == real_result(result));
        }
        doubtful |= MASK(lost != 0.0) & MASK(sure == 0);
    }
    doubtful &= finite;
    trouble_report(wanted, doubtful);
    result = PICK(finite & MASK((state->high != 0.0) | (size > 0.0)), result,
                  mean ? state->high / count : state->high);
    return PICK(doubtful, RESULT_IS_F32 ? DOUBT_F32 : DOUBT_F64, real_result(result));
}

LANE_FUNCTION i64x sum_finish(const sum_state *state, struct wanted wanted)
{
    const bool mean = wanted.op == OP_MEAN;
    const i64x taken = state->tally & TALLY_COUNT;
    // One division rounds correctly for f32 too, while a tie times the count fits f64.
    const i64x unusual = f64_bits(state->middle) | f64_bits(state->low) |
                         (i64x)((u64x)state->tally >> (RESULT_IS_F32 && mean ? 27 : 52));
    const f64x count = TO_F64(taken);
    const i64x result = __builtin_expect(i64_any_nonzero(unusual), VALUE_CLASS == CLASS_F64)
                            ? sum_finish_carefully(state, count, wanted)
                            : real_result(!mean           ? state->high
                                          : RESULT_IS_F32 ? f64_over_count(state->high, count)
                                                          : state->high / count);
    return mean ? result : PICK(taken == 0, 0, result);
}
