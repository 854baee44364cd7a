// sum and mean, and norm1 as the sum of magnitudes. Integers add exactly, in 128 bits.
#pragma once

#include "kernels/ops/batch.h"
#include "kernels/ops/compensated.h"

#if VALUE_IS_FLOAT

typedef struct {
    struct compensated total;
} sum_run;

typedef struct {
    struct compensated total;
    f64x count;
} sum_state;

LANE_FUNCTION void sum_init(sum_run *run)
{
    run->total = compensated_of(SPLAT(f64x, 0.0));
}

LANE_FUNCTION void sum_add(sum_run *run, const struct batch *batch, bool magnitudes)
{
    if (batch_adds_in_f32(batch)) {
        // A tree of 32 is good to 5 × 2^-24. Where bf16 overflows it, the terms are scaled down.
        valuex sum = batch_sum(batch, magnitudes);
        f64x total = TO_F64(sum);
        if (!VALUE_IS_MODEST && __builtin_expect(!all_lanes(value_is_finite(sum)), false)) {
            valuex scaled[2 * BATCH_MAX];
            FOR_EACH (i, batch)
                scaled[i] = batch_term(batch, i, magnitudes) * (1.0F / BATCH_MAX);
            TREE(scaled, batch->size, PLUS);
            total = PICK(value_is_finite(sum), total, TO_F64(scaled[0]) * (double)BATCH_MAX);
        }
        run->total.high += total;
        return;
    }
    f64x terms[2 * BATCH_MAX];
    FOR_EACH (i, batch)
        terms[i] = TO_F64(batch_term(batch, i, magnitudes));
    TREE(terms, batch->size, PLUS);
    if (VALUE_CLASS == CLASS_F64)
        compensated_add(&run->total, terms[0]);
    else
        run->total.high += terms[0]; // at most 2^13 f32, so good to 2^-40
}

LANE_FUNCTION void sum_seal(sum_state *state, const sum_run *run, struct tally tally)
{
    state->total = run->total;
    state->count = TO_F64(tally.taken);
}

LANE_FUNCTION void sum_merge(sum_state *state, const sum_state *other)
{
    compensated_merge(&state->total, other->total);
    state->count += other->count;
}

LANE_FUNCTION i64x sum_finish(const sum_state *state, struct wanted wanted)
{
    f64x total = compensated_value(state->total);
    return real_result(wanted.op == OP_MEAN ? real_over_count(total, state->count) : total);
}

#else

// Wide values add up in halves of 32 bits, which needs no carry.
typedef struct {
    keyx low;
    keyx high;
} sum_run;

typedef struct {
    u64x low;
    i64x high;
    f64x count;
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

LANE_FUNCTION void sum_seal(sum_state *state, const sum_run *run, struct tally tally)
{
    i64x low = TO_I64(run->low);
    i64x high = TO_I64(run->high);
    state->low = (u64x)low + ((u64x)high << 32);
    state->high = (high + (low >> 32)) >> 32;
    state->count = TO_F64(tally.taken);
}

LANE_FUNCTION void sum_merge(sum_state *state, const sum_state *other)
{
    state->low += other->low;
    state->high += PICK(state->low < other->low, other->high + 1, other->high);
    state->count += other->count;
}

LANE_FUNCTION i64x sum_finish(const sum_state *state, struct wanted wanted)
{
    i64x low = (i64x)state->low;
    if (wanted.op == OP_SUM && !wanted.widened)
        return low;
    // With a signed low word, a small negative total is not the difference of two huge numbers.
    i64x high = state->high - (low >> 63);
    f64x total = TO_F64(low);
    if (any_lane(high != 0))
        total += TO_F64(high) * 0x1p64;
    return real_result(wanted.op == OP_MEAN ? real_over_count(total, state->count) : total);
}

#endif

LANE_FUNCTION void sum_step(sum_run *run, const struct batch *batch)
{
    sum_add(run, batch, false);
}

typedef sum_run magnitudes_run;
typedef sum_state magnitudes_state;
#define magnitudes_init sum_init
#define magnitudes_seal sum_seal
#define magnitudes_merge sum_merge
#define magnitudes_finish sum_finish

LANE_FUNCTION void magnitudes_step(magnitudes_run *run, const struct batch *batch)
{
    sum_add(run, batch, true);
}

ACCUMULATOR(0, sum, 3, NO_INDEX)
ACCUMULATOR(1, magnitudes, 3, NO_INDEX)
