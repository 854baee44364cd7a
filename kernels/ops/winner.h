// argmax and argmin: the lowest index among the elements with the highest key. Indices settle ties,
// so the order in which a lane meets its elements does not matter.
#pragma once

#include "kernels/ops/batch.h"

typedef struct {
    keyx key;
    i32x index;
} winner_run;

// An empty state has the lowest key and the highest index, so it loses to any element.
typedef struct {
    i64x key;
    i64x index;
} winner_state;

LANE_FUNCTION void winner_init(winner_run *run)
{
    run->key = SPLAT(keyx, KEY_LOWEST);
    run->index = SPLAT(i32x, INT32_MAX);
}

// Adding 0 makes the two zeros tie.
LANE_FUNCTION keyx winner_key(valuex value)
{
#if RESULT_IS_F32 && defined(F32_HAS_ONE_NAN)
    return key_flip(f32_bits(value + 0));
#else
    return value_key(value + 0);
#endif
}

LANE_FUNCTION maskx winner_matches(const struct batch *batch, int i, valuex best, bool nan_too)
{
    maskx matches = MASK(batch->values[i] == best);
#if VALUE_IS_FLOAT
    if (nan_too)
        matches |= value_is_nan(batch->values[i]);
#else
    (void)nan_too;
#endif
    return matches & batch_takes(batch, i);
}

LANE_FUNCTION i32x winner_search(const struct batch *batch, valuex best, bool nan_too)
{
    if (batch->whole) {
        i32x position = SPLAT(i32x, batch->size - 1);
        FOR_EACH (k, batch) {
            int i = batch->size - 1 - k;
            position = PICK(winner_matches(batch, i, best, nan_too), i, position);
        }
        return batch_index(batch, position);
    }
    i32x index = SPLAT(i32x, INT32_MAX);
    FOR_EACH (i, batch)
        index = i32_min(index, PICK(winner_matches(batch, i, best, nan_too),
                                    batch_index(batch, SPLAT(i32x, i)), INT32_MAX));
    return index;
}

LANE_FUNCTION maskx winner_is_beaten(const winner_run *run, const struct batch *batch, keyx key,
                                     i32x index)
{
    maskx earlier = MASK(batch->later ? batch->earlier == 0 : index < run->index);
    return MASK(key > run->key) | (MASK(key == run->key) & earlier);
}

LANE_FUNCTION void winner_offer(winner_run *run, const struct batch *batch, keyx key, i32x index)
{
    maskx wins = winner_is_beaten(run, batch, key, index);
    run->key = PICK(wins, key, run->key);
    run->index = PICK(wins, index, run->index);
}

LANE_FUNCTION void winner_step(winner_run *run, const struct batch *batch, bool least)
{
#if VALUE_CLASS == CLASS_SMALL
    if (batch->whole && batch->size > 1) {
        // Small integers leave room for their position, so one search finds both.
        i32x terms[2 * BATCH_MAX];
        FOR_EACH (i, batch)
            terms[i] = batch->values[i] * (least ? -BATCH_MAX : BATCH_MAX) +
                       (BATCH_MAX - 1 - i - (least ? BATCH_MAX : 0));
        EXTREME(terms, batch->size, i32_max);
        winner_offer(run, batch, terms[0] >> BATCH_MAX_BITS,
                     batch_index(batch, ~terms[0] & (BATCH_MAX - 1)));
        return;
    }
#endif
    valuex best = least ? batch_min(batch) : batch_max(batch);
    keyx key = winner_key(least ? value_reverse(best) : best);
    if (!batch->whole)
        key = PICK(batch->count > 0, key, KEY_LOWEST);
    if (batch->whole && batch->size >= 8 &&
        !any_lane(winner_is_beaten(run, batch, key, batch->index)))
        return;
    if (batch->whole && batch->size == 1)
        winner_offer(run, batch, key, batch->index);
    else if (VALUE_IS_FLOAT && (!batch->whole || any_lane(key == KEY_HIGHEST)))
        winner_offer(run, batch, key, winner_search(batch, best, true));
    else
        winner_offer(run, batch, key, winner_search(batch, best, false));
}

LANE_FUNCTION void winner_seal(winner_state *state, const winner_run *run, struct tally tally)
{
    state->key = TO_I64(run->key);
    state->index = PICK(tally.taken > 0, TO_I64(run->index) + tally.first_index, INT64_MAX);
}

LANE_FUNCTION void winner_merge(winner_state *state, const winner_state *other)
{
    maskx wins = MASK((other->key > state->key) |
                      ((other->key == state->key) & (other->index < state->index)));
    state->key = PICK(wins, other->key, state->key);
    state->index = PICK(wins, other->index, state->index);
}

LANE_FUNCTION i64x winner_finish(const winner_state *state, struct wanted wanted)
{
    (void)wanted;
    return PICK(state->index == INT64_MAX, -1, state->index);
}

typedef winner_run argmin_run, argmax_run;
typedef winner_state argmin_state, argmax_state;
#define argmin_init winner_init
#define argmin_step(run, batch) winner_step(run, batch, true)
#define argmin_seal winner_seal
#define argmin_merge winner_merge
#define argmin_finish winner_finish
#define argmax_init winner_init
#define argmax_step(run, batch) winner_step(run, batch, false)
#define argmax_seal winner_seal
#define argmax_merge winner_merge
#define argmax_finish winner_finish

ACCUMULATOR(7, argmin, 2, 1)
ACCUMULATOR(8, argmax, 2, 1)
