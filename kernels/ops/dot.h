// dot. Like all accumulators of two inputs it works in f64, on whole batches: a pair that is not
// taken comes as two zeros.
#pragma once

#include "kernels/ops/batch.h"
#include "kernels/ops/compensated.h"

typedef struct compensated dot_run, dot_state;

LANE_FUNCTION void dot_init(dot_run *run)
{
    *run = compensated_of(SPLAT(f64x, 0.0));
}

LANE_FUNCTION void dot_step(dot_run *run, const struct batch *batch)
{
    f64x terms[2 * BATCH_MAX];
    FOR_EACH (i, batch)
        terms[i] = batch->values[i] * batch->others[i];
    if (batch->options->omit_nan) {
        FOR_EACH (i, batch)
            terms[i] = PICK(value_is_nan(batch->values[i]) | value_is_nan(batch->others[i]), 0.0,
                            terms[i]);
    }
    TREE(terms, batch->size, PLUS);
    compensated_add(run, terms[0]);
}

LANE_FUNCTION void dot_seal(dot_state *state, const dot_run *run, struct tally tally)
{
    (void)tally;
    *state = *run;
}

LANE_FUNCTION void dot_merge(dot_state *state, const dot_state *other)
{
    compensated_merge(state, *other);
}

LANE_FUNCTION i64x dot_finish(const dot_state *state, struct wanted wanted)
{
    (void)wanted;
    return real_result(compensated_value(*state));
}

PAIR_ACCUMULATOR(13, dot, 2, NO_INDEX)
