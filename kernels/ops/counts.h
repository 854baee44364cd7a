// count, count_nan and count_inf. Only a batch whose sum is not finite needs a closer look.
#pragma once

#include "kernels/ops/batch.h"

typedef struct {
    i32x nans;
    i32x infinities;
} counts_run;

typedef struct {
    i64x taken;
    i64x nans;
    i64x infinities;
} counts_state;

LANE_FUNCTION void counts_init(counts_run *run)
{
    run->nans = run->infinities = SPLAT(i32x, 0);
}

#if VALUE_IS_FLOAT
// Now and then false without cause.
LANE_FUNCTION bool batch_is_finite(const struct batch *batch)
{
#ifdef HAS_PACKED_ARITHMETIC
    if (PACKS_BYTES && batch->words)
        return packed_are_finite(batch->words, batch->size);
#endif
    return all_lanes(value_is_finite(batch_sum(batch, false)));
}
#endif

LANE_FUNCTION void counts_step(counts_run *run, const struct batch *batch)
{
#if VALUE_IS_FLOAT
    if (batch->size > 1 && batch_is_finite(batch))
        return;
    FOR_EACH (i, batch) {
        valuex magnitude = batch_term(batch, i, true);
        run->nans += mask_count(value_is_nan(magnitude));
        run->infinities += mask_count(MASK(magnitude == VALUE_HIGHEST));
    }
#else
    (void)run, (void)batch;
#endif
}

LANE_FUNCTION void counts_seal(counts_state *state, const counts_run *run, struct tally tally)
{
    state->taken = TO_I64(tally.taken);
    state->nans = TO_I64(run->nans + tally.omitted);
    state->infinities = TO_I64(run->infinities);
}

LANE_FUNCTION void counts_merge(counts_state *state, const counts_state *other)
{
    state->taken += other->taken;
    state->nans += other->nans;
    state->infinities += other->infinities;
}

LANE_FUNCTION i64x counts_finish(const counts_state *state, struct wanted wanted)
{
    return wanted.op == OP_COUNT       ? state->taken + wanted.unread
           : wanted.op == OP_COUNT_NAN ? state->nans
                                       : state->infinities;
}

ACCUMULATOR(10, counts, 3, NO_INDEX)
