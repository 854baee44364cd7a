// count_beyond and first_beyond: the elements whose magnitude is not within a limit, NaN among
// them.
#pragma once

#include "kernels/ops/batch.h"

typedef struct {
    i32x count;
    i32x first;
} beyond_run;

typedef struct {
    i64x count;
    i64x first; // the highest index while there is none
} beyond_state;

LANE_FUNCTION void beyond_init(beyond_run *run)
{
    run->count = SPLAT(i32x, 0);
    run->first = SPLAT(i32x, INT32_MAX);
}

// An element that is not taken counts as 0, which is within any limit.
LANE_FUNCTION maskx beyond_test(const struct batch *batch, int i)
{
    valuex magnitude = batch_term(batch, i, true);
    const struct limit *limit = &batch->options->limit;
#if RESULT_IS_F32
    return MASK((magnitude <= limit->narrow) == 0);
#elif VALUE_IS_FLOAT
    return MASK((magnitude <= limit->real) == 0);
#elif VALUE_CLASS == CLASS_SMALL
    return MASK(magnitude > (int32_t)(limit->whole < INT32_MAX ? limit->whole : INT32_MAX));
#else
    return MASK((u64x)magnitude > limit->whole);
#endif
}

LANE_FUNCTION void beyond_step(beyond_run *run, const struct batch *batch)
{
    maskx found = SPLAT(maskx, 0);
    FOR_EACH (i, batch)
        found |= beyond_test(batch, i);
    if (!any_lane(found))
        return;
    FOR_EACH (i, batch) {
        maskx beyond = beyond_test(batch, i);
        run->count += mask_count(beyond);
        run->first =
            i32_min(run->first, PICK(beyond, batch_index(batch, SPLAT(i32x, i)), INT32_MAX));
    }
}

LANE_FUNCTION void beyond_seal(beyond_state *state, const beyond_run *run, struct tally tally)
{
    state->count = TO_I64(run->count);
    state->first = PICK(run->count > 0, TO_I64(run->first) + tally.first_index, INT64_MAX);
}

LANE_FUNCTION void beyond_merge(beyond_state *state, const beyond_state *other)
{
    state->count += other->count;
    state->first = i64_min(state->first, other->first);
}

LANE_FUNCTION i64x beyond_finish(const beyond_state *state, struct wanted wanted)
{
    if (wanted.op == OP_COUNT_BEYOND)
        return state->count;
    return PICK(state->count > 0, state->first, -1);
}

ACCUMULATOR(11, beyond, 2, 1)
