// The variance of integers, from the exact sums of the elements and of their squares. Nothing is
// rounded before these have been subtracted.
#pragma once

#include "kernels/ops/integer_sum.h"
#include "kernels/ops/squares.h"

// 64-bit elements are squared by limbs, so narrow that a run's products add up with no carry. The
// highest limb has the sign.
enum {
    SQUARE_WORDS = 3,
    LIMB_BITS = 22,
    LIMB_PAIR_BITS = 2 * LIMB_BITS,
    SQUARE_COLUMNS = VALUE_CLASS == CLASS_SMALL ? 1 : 5 // each a limb above the last
};

#define LIMB_MASK ((INT64_C(1) << LIMB_BITS) - 1)
#define LIMB_PAIR_MASK ((INT64_C(1) << LIMB_PAIR_BITS) - 1)

typedef struct {
    sum_run sum;
    i64x squares[SQUARE_COLUMNS];
} moments_run;

typedef struct {
    struct integer_sum sum;
    u64x squares[SQUARE_WORDS];
} moments_state;

LANE_FUNCTION void moments_init(moments_run *run)
{
    sum_init(&run->sum);
    FOR_UNROLLED (int column = 0; column < SQUARE_COLUMNS; column++)
        run->squares[column] = SPLAT(i64x, 0);
}

LANE_FUNCTION void moments_step(moments_run *run, const struct batch *batch)
{
    sum_add(&run->sum, batch, false);
#if VALUE_CLASS == CLASS_SMALL
    squares_add_small(run->squares, batch);
#else
    if (batch->dtype == DTYPE_I32 || batch->dtype == DTYPE_U32) {
        FOR_EACH (i, batch) {
            const u64x size = (u64x)batch_term(batch, i, true);
            const u64x square = u64_low_product(size, size);
            run->squares[0] += (i64x)square & LIMB_PAIR_MASK;
            run->squares[2] += (i64x)(square >> LIMB_PAIR_BITS);
        }
        return;
    }
    FOR_EACH (i, batch) {
        const valuex value = batch_term(batch, i, false);
        const i64x limbs[] = {(i64x)value & LIMB_MASK, (i64x)((u64x)value >> LIMB_BITS) & LIMB_MASK,
                              (i64x)(value >> LIMB_PAIR_BITS)};
        FOR_UNROLLED (int k = 0; k < 3; k++)
            FOR_UNROLLED (int j = 0; j <= k; j++)
                run->squares[j + k] += i64_small_product(j < k ? limbs[j] * 2 : limbs[j], limbs[k]);
    }
#endif
}

LANE_FUNCTION void moments_seal(moments_state *state, const moments_run *run, struct tally tally)
{
    state->sum = integer_sum_of(&run->sum, tally);
    const i64x *columns = run->squares;
#if VALUE_CLASS == CLASS_SMALL
    state->squares[0] = (u64x)columns[0];
    state->squares[1] = state->squares[2] = SPLAT(u64x, 0);
#else
    const i64x low = columns[0] + ((columns[1] & LIMB_MASK) << LIMB_BITS);
    const i64x middle = (low >> LIMB_PAIR_BITS) + (columns[1] >> LIMB_BITS) + columns[2] +
                        ((columns[3] & LIMB_MASK) << LIMB_BITS);
    const u64x high = (u64x)((middle >> LIMB_PAIR_BITS) + (columns[3] >> LIMB_BITS) + columns[4]);
    state->squares[0] = (u64x)(low & LIMB_PAIR_MASK) | (u64x)middle << LIMB_PAIR_BITS;
    state->squares[1] = (u64x)(middle & LIMB_PAIR_MASK) >> (64 - LIMB_PAIR_BITS) |
                        high << (2 * LIMB_PAIR_BITS - 64);
    state->squares[2] = high >> (128 - 2 * LIMB_PAIR_BITS);
#endif
}

LANE_FUNCTION void moments_merge(moments_state *state, const moments_state *other)
{
    integer_sum_merge(&state->sum, &other->sum);
    u64x *squares = state->squares;
    const u64x carry = word_add(squares, other->squares[0]);
    squares[2] += other->squares[2] + word_add(squares + 1, other->squares[1]);
    squares[2] += word_add(squares + 1, carry);
}

// Returns the low word of a × b + carry, and leaves the high one in `carry`.
SCALAR_FUNCTION uint64_t product_carry(uint64_t a, uint64_t b, uint64_t *carry)
{
    const uint64_t low = a * b + *carry;
    *carry = product_high(a, b) + (low < *carry);
    return low;
}

// By halves, since most processors convert a whole unsigned word with a branch.
SCALAR_FUNCTION double word_real(uint64_t word)
{
    return (double)(uint32_t)(word >> 32) * 0x1p32 + (double)(uint32_t)word;
}

// count × squares - sum², which fits so many words.
SCALAR_FUNCTION double spread_of(uint64_t count, uint64_t sum_low, int64_t sum_high,
                                 const uint64_t squares[SQUARE_WORDS], int words)
{
    const uint64_t flips = (uint64_t)(sum_high >> 63), low = (sum_low ^ flips) - flips;
    const uint64_t high = words > 2 ? ((uint64_t)sum_high ^ flips) + (flips & (low == 0)) : 0;
    const uint64_t lefts[] = {low, low, high, 0}, rights[] = {low, 2 * high, high, 0};
    uint64_t scaled_carry = 0, squared_carry = 0, borrow = 0;
    double spread = 0, unit = 1;
    FOR_UNROLLED (int i = 0; i < words; i++, unit *= 0x1p64) {
        const uint64_t scaled =
            product_carry(count, i < SQUARE_WORDS ? squares[i] : 0, &scaled_carry);
        const uint64_t squared = product_carry(lefts[i], rights[i], &squared_carry);
        spread += word_real(scaled - squared - borrow) * unit;
        borrow = (scaled < squared) | (scaled - squared < borrow);
    }
    return spread;
}

LANE_FUNCTION i64x moments_finish(const moments_state *state, struct wanted wanted)
{
    const f64x count = TO_F64(state->sum.count), sum = TO_F64((i64x)state->sum.low);
    const f64x squares = count * TO_F64((i64x)state->squares[0]);
    f64x spread = squares - sum * sum;
    const u64x beyond = state->squares[0] >> 53 | state->squares[1] | state->squares[2];
    if (any_lane(MASK(beyond != 0) | MASK(squares >= 0x1p53))) {
        EACH_LANE_ROLLED(lane)
        {
            const uint64_t words[] = {LANE(state->squares[0], lane), LANE(state->squares[1], lane),
                                      LANE(state->squares[2], lane)};
            const uint64_t taken = (uint64_t)LANE(state->sum.count, lane);
            const uint64_t low = LANE(state->sum.low, lane);
            const int64_t high = LANE(state->sum.high, lane);
            LANE(spread, lane) = (words[2] | (words[1] | taken) >> 31) == 0
                                     ? spread_of(taken, low, high, words, 2)
                                     : spread_of(taken, low, high, words, 4);
        }
    }
    const f64x freedom = PICK(count > wanted.ddof, count - wanted.ddof, SPLAT(f64x, NAN));
    const f64x variance = f64_over_count(spread, count * freedom);
    return real_result(wanted.op == OP_STD ? f64_root(variance) : variance);
}
