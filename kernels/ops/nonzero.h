// count_nonzero, any and all. NaN is not zero.
#pragma once

#include "kernels/ops/batch.h"

#ifndef i32_truth
#define i32_truth(number) i32_min((number)&0xffff, SPLAT(i32x, 1))
#endif

// Counting in f32 is exact here, and takes a GPU fewer instructions.
#if RESULT_IS_F32
typedef f32x countx;
#else
typedef i32x countx;
#endif

typedef struct {
    countx nonzero;
} nonzero_run;

typedef struct {
    i64x nonzero;
    i64x taken;
} nonzero_state;

LANE_FUNCTION void nonzero_init(nonzero_run *run)
{
    run->nonzero = SPLAT(countx, 0);
}

LANE_FUNCTION void nonzero_step(nonzero_run *run, const struct batch *batch)
{
#ifdef HAS_PACKED_ARITHMETIC
    if (PACKS_BYTES && batch->words) {
        run->nonzero += (countx)packed_count_nonzero(batch->words, batch->size);
        return;
    }
#endif
    countx terms[2 * BATCH_MAX];
    FOR_EACH (i, batch) {
        valuex value = batch_term(batch, i, false);
#if VALUE_CLASS == CLASS_SMALL
        terms[i] = i32_truth(value);
#else
        terms[i] = PICK(value != 0, SPLAT(countx, 1), 0);
#endif
    }
    TREE(terms, batch->size, PLUS);
    run->nonzero += terms[0];
}

LANE_FUNCTION void nonzero_seal(nonzero_state *state, const nonzero_run *run, struct tally tally)
{
    state->nonzero = TO_I64(TO_I32(run->nonzero));
    state->taken = TO_I64(tally.taken);
}

LANE_FUNCTION void nonzero_merge(nonzero_state *state, const nonzero_state *other)
{
    state->nonzero += other->nonzero;
    state->taken += other->taken;
}

LANE_FUNCTION i64x nonzero_finish(const nonzero_state *state, struct wanted wanted)
{
    if (wanted.op == OP_COUNT_NONZERO)
        return state->nonzero;
    return TO_I64(mask_count(
        MASK(wanted.op == OP_ANY ? state->nonzero > 0 : state->nonzero == state->taken)));
}

ACCUMULATOR(9, nonzero, 2, NO_INDEX)
