// What the devices share of repairing a float sum. An accumulator marks an output whose result is
// in doubt, or whose state has lost something and is to be kept. Before its launch ends, the device
// then adds up that output's elements again, into a total (proto/total.h), which loses nothing.
#pragma once

#include "kernels/ops/keys.h"
#include "kernels/ops/reduction.h"
#include "proto/total.h"

// The marks in a result: NaNs that nothing else gives.
#define DOUBT_F32 INT64_C(0x7fc0d0b7)
#define DOUBT_F64 INT64_C(0x7ff800000000d0b7)

#define TOTAL_OPS (OP_BIT(OP_SUM) | OP_BIT(OP_MEAN) | OP_BIT(OP_NORM1))

// A float sum's state is an expansion's three doubles, and a tally. That is the count of elements,
// under the exponent field of a double that no lost term exceeds.
enum {
    SUM_TALLY = 3,
    SUM_WORDS
};
#define TALLY_COUNT ((INT64_C(1) << 52) - 1)

// Narrower floats always fit an expansion.
static inline bool pass_may_need_repair(const struct pass *pass, enum dtype dtype)
{
    return pass->options.ops & TOTAL_OPS && !pass->options.weighted &&
           (dtype == DTYPE_BF16 || dtype == DTYPE_F32 || dtype == DTYPE_F64);
}

SCALAR_FUNCTION bool result_is_doubtful(const GLOBAL void *results, int64_t place, int size)
{
    return size == 4 ? ((const volatile GLOBAL uint32_t *)results)[place] == DOUBT_F32
                     : ((const volatile GLOBAL uint64_t *)results)[place] == DOUBT_F64;
}

// Adds a state to a total, or returns false and leaves that to a repair.
SCALAR_FUNCTION bool total_add_state(int64_t *total, struct total_format format,
                                     const int64_t state[SUM_WORDS])
{
    const double high = real_from_bits((uint64_t)state[0]);
    const bool finite = high - high == 0;
    if (finite && state[SUM_TALLY] & ~TALLY_COUNT) {
        total[TOTAL_FLAGS] |= TOTAL_PENDING;
        return false;
    }
    if ((state[SUM_TALLY] & TALLY_COUNT) == 0)
        return true;
    total_merge_word(total, format, TOTAL_COUNT, state[SUM_TALLY] & TALLY_COUNT);
    for (int word = 0; word < (finite ? SUM_TALLY : 1); word++)
        if (word == 0 || (uint64_t)state[word] << 1 != 0)
            total_add(total, format, real_from_bits((uint64_t)state[word]));
    return true;
}

// A loose total has two words for each digit, and so takes elements with no carry.
enum {
    LOOSE_MAX_WORDS = 2 * TOTAL_MAX_WORDS - TOTAL_DIGITS,
    LOOSE_MAX_ELEMENTS = INT32_MAX
};

SCALAR_FUNCTION int loose_words(struct total_format format)
{
    return 2 * format.words - TOTAL_DIGITS;
}

// `bits` are those of a bf16, an f32 or an f64.
SCALAR_FUNCTION void loose_add(int64_t *loose, enum dtype dtype, uint64_t bits,
                               const struct reduction_options *options)
{
    const struct form form = form_of(dtype == DTYPE_F64 ? DTYPE_F64 : DTYPE_F32);
    const uint64_t sign = form_sign(form), unit = UINT64_C(1) << form.mantissa_bits;
    bits <<= dtype == DTYPE_BF16 ? 16 : 0;
    const uint64_t size = bits & (sign - 1);
    bits = options->ops & OP_BIT(OP_NORM1) ? size : bits;
    if (size >= sign - unit) {
        const bool nan = size > sign - unit;
        if (nan && options->omit_nan)
            return;
        loose[TOTAL_COUNT]++;
        loose[TOTAL_FLAGS] |= (nan || bits == size ? TOTAL_INFINITY : 0) |
                              (nan || bits != size ? TOTAL_NEGATIVE_INFINITY : 0);
        return;
    }
    loose[TOTAL_COUNT]++;
    loose[TOTAL_FLAGS] |= bits != sign ? TOTAL_UNSIGNED_ZERO : 0;
    const uint32_t place = (uint32_t)(size >> form.mantissa_bits) - (size >= unit);
    const int64_t negative = -(int64_t)(bits >> (form.bits - 1));
    const int64_t significand = ((int64_t)(size - place * unit) ^ negative) - negative;
    const int64_t upper = significand >> (32 - place % 32);
    int64_t *digits = loose + TOTAL_DIGITS + place / 32;
    digits[0] += (uint32_t)significand << place % 32;
    digits[1] += dtype == DTYPE_F64 ? (uint32_t)upper : upper;
    if (dtype == DTYPE_F64)
        digits[2] += upper >> 32;
}

// Makes it a total, in place.
SCALAR_FUNCTION void loose_tighten(int64_t *words, struct total_format format)
{
    int64_t carry = 0;
    for (int word = TOTAL_DIGITS; word < format.words; word++) {
        const int64_t lower = words[2 * word - TOTAL_DIGITS],
                      upper = words[2 * word - TOTAL_DIGITS + 1];
        const int64_t shifted = (int64_t)((uint64_t)upper << 32);
        words[word] = carry;
        carry = (upper >> 32) + (shifted < 0) + digit_add(&words[word], lower);
        carry += digit_add(&words[word], shifted);
    }
}

SCALAR_FUNCTION void total_store(GLOBAL void *results, int64_t place, int size, enum op op,
                                 const int64_t *total, struct total_format format)
{
    bits_store(results, place, size, total_result(total, format, op == OP_MEAN, size == 4));
}

// Ends the repair of a total that is kept.
SCALAR_FUNCTION void total_settle(int64_t *kept, struct total_format format,
                                  const int64_t *repaired)
{
    kept[TOTAL_FLAGS] &= TOTAL_STORED_FLAGS;
    total_merge(kept, format, repaired);
}
