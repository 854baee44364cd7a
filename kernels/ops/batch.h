// An accumulator NAME is two structs and five functions, written over lanes: one lane is a thread
// on the GPU, and an element of a vector on the CPU.
//
//   NAME_run     what one lane holds while it takes up to LANE_MAX_BYTES of input
//   NAME_state   what merges across lanes, threads, chunks and machines: 64-bit words only
//   NAME_init    makes a run empty
//   NAME_step    adds a batch to a run, by a cheap common path and a rare careful one
//   NAME_seal    turns a run into a state
//   NAME_merge   adds one state to another; either may be empty
//   NAME_finish  gives one operation's result from a state
#pragma once

#include "kernels/ops/reduction.h"
#include "kernels/ops/value.h"

#include <assert.h>

enum {
    BATCH_MAX_BITS = 5,
    BATCH_MAX = 1 << BATCH_MAX_BITS
};

// What the kernel counts for a run.
struct tally {
    i32x taken;
    i32x omitted;        // NaNs that were left out
    int64_t first_index; // the chunk's
};

// Elements that go to the same output. `size`, `whole`, `later` and `group` are constants where it
// is built, so every loop over a batch unrolls and every test of them vanishes.
struct batch {
    int size;   // a power of two
    bool whole; // all are taken, and their indices ascend
    bool later; // its indices are above all that the run has met
    const valuex *values;
    const maskx *taken; // unless whole
    i32x count;         // how many are taken
    i32x earlier;       // how many the run took before
    const struct reduction_options *options;

    // Indices count from the chunk's first, in groups of evenly spaced elements.
    i32x index;
    int32_t index_step;
    int group;
    int32_t group_step;

    // For two inputs. A remainder is what rounding 64-bit integers took from their difference,
    // or with weights from the element.
    const valuex *others;
    const valuex *remainders; // NULL if neither input has them

    enum dtype dtype; // of the elements; for two inputs, f64 if either may be
    // The elements as they are stored, for a device that has packed arithmetic; or NULL. Those
    // that are not taken are 0.
    const uint32_t *words;
};

#define FOR_EACH(i, batch) FOR_UNROLLED (int i = 0; i < (batch)->size; i++)

// Combines the first `count` terms pairwise, so that rounding grows with log2(count) and the steps
// overlap. `terms` has room for twice as many.
#define TREE(terms, count, combine)                                                      \
    do {                                                                                 \
        FOR_UNROLLED (int pair = 0; pair < (count)-1; pair++)                            \
            (terms)[(count) + pair] = combine((terms)[2 * pair], (terms)[2 * pair + 1]); \
        (terms)[0] = (terms)[2 * (count)-2];                                             \
    } while (0)
// The same for a minimum or maximum. A GPU takes two steps of a chain of small integers as one.
#if VALUE_CLASS == CLASS_SMALL
#define EXTREME(terms, count, combine)                  \
    FOR_UNROLLED (int next = 1; next < (count); next++) \
    (terms)[0] = combine((terms)[0], (terms)[next])
#else
#define EXTREME TREE
#endif
#define PLUS(a, b) ((a) + (b))
#define TIMES(a, b) ((a) * (b))

// The element, or `neutral` where it is not taken.
LANE_FUNCTION valuex batch_value(const struct batch *batch, int i, valuex neutral)
{
    return batch->whole ? batch->values[i] : PICK(batch->taken[i], batch->values[i], neutral);
}

LANE_FUNCTION maskx batch_takes(const struct batch *batch, int i)
{
    return batch->whole ? MASK_ALL : batch->taken[i];
}

// Wraps for the positions beyond a row's end, which are never taken.
LANE_FUNCTION i32x batch_index(const struct batch *batch, i32x position)
{
    u32x within = (u32x)position % (uint32_t)batch->group;
    u32x group = (u32x)position / (uint32_t)batch->group;
    return (i32x)((u32x)batch->index + within * (uint32_t)batch->index_step +
                  group * (uint32_t)batch->group_step);
}

LANE_FUNCTION bool batch_wants(const struct batch *batch, enum op op)
{
    return (batch->options->ops & OP_BIT(op)) != 0;
}

// `terms` has room for twice as many. Some lanes have a quicker way than pair by pair.
LANE_FUNCTION valuex terms_extreme(valuex *terms, int count, bool least)
{
#if RESULT_IS_F32 && defined(F32_ORDERS_BY_BITS)
    if (count >= 4)
        return f32_extreme(terms, count, least);
#endif
    if (least) {
        EXTREME(terms, count, value_min);
    } else {
        EXTREME(terms, count, value_max);
    }
    return terms[0];
}

LANE_FUNCTION valuex batch_term(const struct batch *batch, int i, bool magnitude)
{
    valuex value = batch_value(batch, i, value_of(0));
    return magnitude ? value_abs(value) : value;
}

LANE_FUNCTION valuex batch_extreme(const struct batch *batch, enum extreme which)
{
#ifdef HAS_PACKED_ARITHMETIC
    if (PACKS_EXTREMES && batch->words && batch->whole)
        return packed_extreme(batch->words, batch->size, which);
#endif
    const bool least = which == EXTREME_LEAST;
#ifdef HAS_STORED_EXTREME
    if (HAS_STORED_EXTREME && batch->whole)
        return stored_extreme(batch->values, batch->size, least);
#endif
    valuex terms[2 * BATCH_MAX];
    FOR_EACH (i, batch)
        terms[i] = which == EXTREME_LARGEST
                       ? batch_term(batch, i, true)
                       : batch_value(batch, i, value_of(least ? VALUE_HIGHEST : VALUE_LOWEST));
    return terms_extreme(terms, batch->size, least);
}

#define batch_min(batch) batch_extreme(batch, EXTREME_LEAST)
#define batch_max(batch) batch_extreme(batch, EXTREME_GREATEST)

// Roughly, in the values' own precision.
LANE_FUNCTION valuex batch_sum(const struct batch *batch, bool magnitudes)
{
#if defined(HAS_PACKED_ARITHMETIC) && VALUE_CLASS == CLASS_SMALL
    if (PACKS_BYTES && batch->words)
        return packed_sum(batch->words, batch->size, magnitudes, false);
#endif
    valuex terms[2 * BATCH_MAX];
    FOR_EACH (i, batch)
        terms[i] = batch_term(batch, i, magnitudes);
#if VALUE_CLASS == CLASS_NARROW && defined(f32_add_up)
    TREE(terms, batch->size, f32_add_up); // as the exact sum does, which then shares the work
#else
    TREE(terms, batch->size, PLUS);
#endif
    return terms[0];
}

// Now and then true without cause, never false with one.
LANE_FUNCTION bool batch_may_hold_nan(const struct batch *batch)
{
#if VALUE_IS_FLOAT
    valuex sum = batch_sum(batch, false);
    return any_lane(value_is_nan(sum));
#else
    (void)batch;
    return false;
#endif
}

// Whether the batch is long enough for narrow floats to be worth adding in f32 first.
LANE_FUNCTION bool batch_adds_in_f32(const struct batch *batch)
{
    return VALUE_CLASS == CLASS_NARROW && batch->size >= 4;
}

// For a total that is 0, not finite, or far from f64's limits.
#ifndef f64_over_count
#define f64_over_count(total, count) ((total) / (count))
#endif

// Tells the device of results that are in doubt (repair.h), or for integers have overflowed.
LANE_FUNCTION void trouble_report(struct wanted wanted, maskx troubled)
{
    *wanted.troubled |= mask_bits(troubled);
}

// An accumulator's file ends with one of these lines, from which the build lists them all. Passes
// run in the order of the numbers, and a state has so many 64-bit `words`.
// `index_word` is the word that holds an index, which merging must shift, or NO_INDEX.
// Those of two inputs are compiled for CLASS_F64 alone.
#define ACCUMULATOR(number, name, words, index_word) \
    static_assert(sizeof(name##_state) == (words) * sizeof(i64x), "the size of a state");
#define PAIR_ACCUMULATOR ACCUMULATOR
