// min, max and absmax. A batch is searched only for those that the request names.
#pragma once

#include "kernels/ops/batch.h"

typedef struct {
    valuex least;
    valuex greatest;
    valuex largest; // magnitude; an integer's follows from the other two
} extremes_run;

// Keys, of which the higher wins. The least is reversed to that end.
typedef struct {
    i64x least;
    i64x greatest;
    i64x largest;
} extremes_state;

LANE_FUNCTION void extremes_init(extremes_run *run)
{
    run->least = value_of(VALUE_HIGHEST);
    run->greatest = value_of(VALUE_LOWEST);
    run->largest = value_of(0);
}

LANE_FUNCTION void extremes_step(extremes_run *run, const struct batch *batch)
{
    // A test costs as much as a short search.
    bool all = batch->size < 4 || (!VALUE_IS_FLOAT && batch_wants(batch, OP_ABSMAX));
    if (all || batch_wants(batch, OP_MIN))
        run->least = value_min(run->least, batch_min(batch));
    if (all || batch_wants(batch, OP_MAX))
        run->greatest = value_max(run->greatest, batch_max(batch));
    if (VALUE_IS_FLOAT && (all || batch_wants(batch, OP_ABSMAX)))
        run->largest = value_max(run->largest, batch_extreme(batch, EXTREME_LARGEST));
}

// A float's lowest key stands for no element, and reads back as NaN.
LANE_FUNCTION i64x extremes_key(valuex value, struct tally tally)
{
    return TO_I64(PICK(tally.taken > 0, value_key(value), KEY_LOWEST));
}

LANE_FUNCTION void extremes_seal(extremes_state *state, const extremes_run *run, struct tally tally)
{
    state->least = extremes_key(value_reverse(run->least), tally);
    state->greatest = extremes_key(run->greatest, tally);
    state->largest = extremes_key(run->largest, tally);
}

LANE_FUNCTION i64x extremes_higher(i64x key, i64x other)
{
    keyx narrow = CONVERT(keyx, key);
    keyx narrow_other = CONVERT(keyx, other);
    return TO_I64(PICK(narrow > narrow_other, narrow, narrow_other));
}

LANE_FUNCTION void extremes_merge(extremes_state *state, const extremes_state *other)
{
    state->least = extremes_higher(state->least, other->least);
    state->greatest = extremes_higher(state->greatest, other->greatest);
    state->largest = extremes_higher(state->largest, other->largest);
}

// The bits of an integer dtype's greatest value. Their complement is its least, within its width.
LANE_FUNCTION int64_t dtype_highest_bits(enum dtype dtype)
{
    uint64_t bits = 0;
#define X(constant, number, name, long_name, size, kind) \
    bits |= dtype == (number) ? UINT64_MAX >> (64 - 8 * (size) + (KIND_##kind == KIND_SIGNED)) : 0;
    DTYPE_LIST(X)
#undef X
    return (int64_t)bits;
}

LANE_FUNCTION i64x extremes_finish(const extremes_state *state, struct wanted wanted)
{
    valuex least = value_reverse(key_value(CONVERT(keyx, state->least)));
    valuex greatest = key_value(CONVERT(keyx, state->greatest));
#if VALUE_IS_FLOAT
    valuex largest = key_value(CONVERT(keyx, state->largest));
    return value_result(wanted.op == OP_MIN ? least : wanted.op == OP_MAX ? greatest : largest);
#else
    // Of no elements, the operation's identity.
    int64_t highest = dtype_highest_bits(wanted.input);
    if (wanted.op == OP_MIN)
        return PICK(state->least == KEY_LOWEST, wanted.input == DTYPE_BOOL ? 1 : highest,
                    value_result(least));
    if (wanted.op == OP_MAX)
        return PICK(state->greatest == KEY_LOWEST, ~highest, value_result(greatest));
    if (VALUE_CLASS == CLASS_SMALL)
        return TO_I64(PICK(CONVERT(keyx, state->greatest) == KEY_LOWEST, value_of(0),
                           value_max(value_abs(least), greatest)));
    u64x largest = u64_max((u64x)TO_I64(value_abs(least)), (u64x)TO_I64(value_abs(greatest)));
    return PICK((state->least == KEY_LOWEST) & (state->greatest == KEY_LOWEST), 0, (i64x)largest);
#endif
}

ACCUMULATOR(6, extremes, 3, NO_INDEX)
