// count_nonzero, any and all. NaN is not zero.
#pragma once

#include "kernels/ops/batch.h"

typedef struct {
    i32x nonzero;
} nonzero_run;

typedef struct {
    i64x nonzero;
    i64x taken;
} nonzero_state;

LANE_FUNCTION void nonzero_init(nonzero_run *run)
{
    run->nonzero = SPLAT(i32x, 0);
}

LANE_FUNCTION void nonzero_step(nonzero_run *run, const struct batch *batch)
{
    FOR_EACH (i, batch)
        run->nonzero += mask_count(MASK(batch_term(batch, i, false) != 0));
}

LANE_FUNCTION void nonzero_seal(nonzero_state *state, const nonzero_run *run, struct tally tally)
{
    state->nonzero = TO_I64(run->nonzero);
    state->taken = TO_I64(tally.taken);
}

LANE_FUNCTION void nonzero_merge(nonzero_state *state, const nonzero_state *other)
{
    state->nonzero += other->nonzero;
    state->taken += other->taken;
}

LANE_FUNCTION i64x nonzero_finish(const nonzero_state *state, enum op op, double ddof)
{
    (void)ddof;
    if (op == OP_COUNT_NONZERO)
        return state->nonzero;
    return TO_I64(
        mask_count(MASK(op == OP_ANY ? state->nonzero > 0 : state->nonzero == state->taken)));
}
