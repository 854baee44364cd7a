// The exact sum of integers, in 128 bits.
#pragma once

#include "kernels/ops/batch.h"
#include "kernels/ops/expansion.h"
#include "kernels/ops/keys.h"

// Wide values add up in halves of 32 bits, which needs no carry.
typedef struct {
    keyx low;
    keyx high;
} sum_run;

struct integer_sum {
    u64x low;
    i64x high;
    i64x count;
};

typedef struct {
    struct integer_sum sum;
    i64x unused;
} sum_state;

LANE_FUNCTION void sum_init(sum_run *run)
{
    run->low = run->high = SPLAT(keyx, 0);
}

LANE_FUNCTION void sum_add(sum_run *run, const struct batch *batch, bool magnitudes)
{
#if VALUE_CLASS == CLASS_SMALL
    run->low += batch_sum(batch, magnitudes);
#else
    FOR_EACH (i, batch) {
        valuex term = batch_term(batch, i, magnitudes);
        run->low += (i64x)term & 0xffffffff;
        run->high += magnitudes ? (i64x)((u64x)term >> 32) : (i64x)(term >> 32);
    }
#endif
}

LANE_FUNCTION struct integer_sum integer_sum_of(const sum_run *run, struct tally tally)
{
    const i64x low = TO_I64(run->low), high = TO_I64(run->high);
    struct integer_sum sum = {(u64x)low + ((u64x)high << 32), (high + (low >> 32)) >> 32,
                              TO_I64(tally.taken)};
    return sum;
}

// Returns the carry, 0 or 1.
LANE_FUNCTION u64x word_add(u64x *word, u64x other)
{
    *word += other;
    return PICK(*word < other, SPLAT(u64x, 1), 0);
}

LANE_FUNCTION void integer_sum_merge(struct integer_sum *sum, const struct integer_sum *other)
{
    sum->high += other->high + (i64x)word_add(&sum->low, other->low);
    sum->count += other->count;
}

LANE_FUNCTION void sum_seal(sum_state *state, const sum_run *run, struct tally tally)
{
    state->sum = integer_sum_of(run, tally);
    state->unused = SPLAT(i64x, 0);
}

LANE_FUNCTION void sum_merge(sum_state *state, const sum_state *other)
{
    integer_sum_merge(&state->sum, &other->sum);
}

LANE_FUNCTION i64x sum_finish(const sum_state *state, struct wanted wanted)
{
    const i64x low = (i64x)state->sum.low, high = state->sum.high;
    if (wanted.op == OP_SUM && !wanted.widened) {
        const bool is_unsigned = form_of(wanted.input).kind == KIND_UNSIGNED;
        trouble_report(wanted, MASK(high != (is_unsigned ? SPLAT(i64x, 0) : low >> 63)));
        return low;
    }
    const bool mean = wanted.op == OP_MEAN;
    const f64x count = TO_F64(state->sum.count);
    if (__builtin_expect(all_lanes((high == low >> 63) & (high == low >> 53)), true))
        return real_result(mean ? f64_over_count(TO_F64(low), count) : TO_F64(low));

    const i64x part = SPLAT(i64x, (INT64_C(1) << 43) - 1);
    const i64x middle = (i64x)((u64x)high << 21 | (u64x)low >> 43) & part;
    const struct expansion parts = {TO_F64(high >> 22) * 0x1p86, TO_F64(middle) * 0x1p43,
                                    TO_F64(low & part), SPLAT(i32x, 0)};
    return real_result(quotient_round(expansion_round(parts), count, mean));
}
