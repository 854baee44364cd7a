// The usual statistics in one pass over memory: several accumulators side by side.
#pragma once

#include "kernels/ops/counts.h"
#include "kernels/ops/extremes.h"
#include "kernels/ops/moments.h"
#include "kernels/ops/nonzero.h"
#include "kernels/ops/sum.h"

typedef struct {
#define X(name) name##_run name;
    SUMMARY_PARTS(X)
#undef X
} summary_run;

typedef struct {
#define X(name) name##_state name;
    SUMMARY_PARTS(X)
#undef X
} summary_state;

// The operations that an accumulator computes.
LANE_FUNCTION uint64_t accumulator_ops(enum accumulator accumulator)
{
    uint64_t ops = 0;
#define X(constant, number, name, result, owner, traits) \
    ops |= accumulator == ACCUMULATOR_##owner ? OP_BIT(number) : 0;
    OP_LIST(X)
#undef X
    return ops;
}

LANE_FUNCTION void summary_init(summary_run *run)
{
#define X(name) name##_init(&run->name);
    SUMMARY_PARTS(X)
#undef X
}

LANE_FUNCTION void summary_step(summary_run *run, const struct batch *batch)
{
    // The first two cost next to nothing more than one of them, and extremes make their own tests.
    sum_step(&run->sum, batch);
    counts_step(&run->counts, batch);
    extremes_step(&run->extremes, batch);
    if (batch->options->ops & accumulator_ops(ACCUMULATOR_moments))
        moments_step(&run->moments, batch);
    if (batch->options->ops & accumulator_ops(ACCUMULATOR_nonzero))
        nonzero_step(&run->nonzero, batch);
}

LANE_FUNCTION void summary_seal(summary_state *state, const summary_run *run, struct tally tally)
{
#define X(name) name##_seal(&state->name, &run->name, tally);
    SUMMARY_PARTS(X)
#undef X
}

LANE_FUNCTION void summary_merge(summary_state *state, const summary_state *other)
{
#define X(name) name##_merge(&state->name, &other->name);
    SUMMARY_PARTS(X)
#undef X
}

LANE_FUNCTION i64x summary_finish(const summary_state *state, struct wanted wanted)
{
#define X(name)                                                  \
    if (OP_BIT(wanted.op) & accumulator_ops(ACCUMULATOR_##name)) \
        return name##_finish(&state->name, wanted);
    SUMMARY_PARTS(X)
#undef X
    return SPLAT(i64x, 0);
}

ACCUMULATOR(12, summary, 18, NO_INDEX)
