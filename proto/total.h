// A total is the exact sum of any number of floats: a count, flags, and a fixed-point number that
// spans their dtype's whole range. It is what states hold, as docs/states.md describes.
//
// The number's digits are signed words, so that those above and below its value are 0 whatever its
// sign. All zeros is the total of nothing. Any words are safe to work on.
#pragma once

#include "proto/dtype.h"
#include "proto/scalar.h"

#include <math.h>

enum {
    TOTAL_COUNT,
    TOTAL_FLAGS,
    TOTAL_DIGITS,
    TOTAL_MAX_WORDS = TOTAL_DIGITS + 34
};

enum total_flag {
    TOTAL_UNSIGNED_ZERO = 1, // some element is not -0
    TOTAL_INFINITY = 2,
    TOTAL_NEGATIVE_INFINITY = 4, // NaN sets both
    TOTAL_STORED_FLAGS = 7,
    TOTAL_PENDING = 8, // within a launch: a repair has yet to add its elements
};

struct total_format {
    int words;
    int lowest; // the exponent of the first digit's unit
};

// Each has room for 2^63 of the largest elements.
SCALAR_FUNCTION struct total_format total_format_of(enum dtype dtype)
{
    const struct total_format wide = {TOTAL_MAX_WORDS, -1074}, single = {TOTAL_DIGITS + 6, -149},
                              narrow = {TOTAL_DIGITS + 2, -24};
    return dtype == DTYPE_F64 ? wide : dtype == DTYPE_F32 || dtype == DTYPE_BF16 ? single : narrow;
}

SCALAR_FUNCTION void total_clear(int64_t *total, struct total_format format)
{
    for (int word = 0; word < format.words; word++)
        total[word] = 0;
}

// Returns the carry: -1, 0 or 1.
SCALAR_FUNCTION int64_t digit_add(int64_t *digit, int64_t term)
{
    const int64_t before = *digit;
    *digit = (int64_t)((uint64_t)before + (uint64_t)term);
    return ((before ^ *digit) & (term ^ *digit)) >> 63 & (term >> 63 | 1);
}

SCALAR_FUNCTION void total_carry(int64_t *total, struct total_format format, int word,
                                 int64_t carry)
{
    for (; carry != 0 && word < format.words; word++)
        carry = digit_add(&total[word], carry);
}

// What a float adds to a total. Two digits take it without a branch, which random terms would
// mispredict.
struct total_term {
    int64_t flags;
    int word; // of the low digit; or 0 if it has none
    int64_t low;
    int64_t high;
};

// Of a whole number below 2^53, times 2^exponent. It has no flags.
SCALAR_FUNCTION struct total_term total_term_at(struct total_format format, int64_t significand,
                                                int exponent)
{
    int place = exponent - format.lowest;
    if (place < 0) { // those bits are 0
        significand >>= place > -63 ? -place : 63;
        place = 0;
    }
    const int shift = place % 64;
    const int64_t low = (int64_t)((uint64_t)significand << shift);
    return (struct total_term){0, TOTAL_DIGITS + place / 64, low,
                               (significand >> 1 >> (63 - shift)) + (low < 0)};
}

SCALAR_FUNCTION struct total_term total_term_of(struct total_format format, double real)
{
    const uint64_t bits = real_bits(real), fraction = bits & ((UINT64_C(1) << 52) - 1);
    const int exponent = (int)(bits >> 52 & 2047);
    const bool negative = bits >> 63;
    if (exponent == 2047)
        return (struct total_term){(fraction || !negative ? TOTAL_INFINITY : 0) |
                                       (fraction || negative ? TOTAL_NEGATIVE_INFINITY : 0),
                                   0, 0, 0};
    const int64_t size = (int64_t)(fraction | (uint64_t)(exponent > 0) << 52);
    struct total_term term = total_term_at(format, (size ^ -(int64_t)negative) + negative,
                                           exponent + (exponent == 0) - 1075);
    term.flags = bits != UINT64_C(1) << 63 ? TOTAL_UNSIGNED_ZERO : 0;
    term.word = term.word + 1 < format.words ? term.word : 0; // no sum of elements is so large
    return term;
}

// Adds a part of a sum of elements, and leaves the count alone.
SCALAR_FUNCTION void total_add(int64_t *total, struct total_format format, double real)
{
    const struct total_term term = total_term_of(format, real);
    total[TOTAL_FLAGS] |= term.flags;
    if (term.word)
        total_carry(
            total, format, term.word + 2,
            digit_add(&total[term.word + 1], term.high + digit_add(&total[term.word], term.low)));
}

// Adds one word of another total. Its words may come in any order.
SCALAR_FUNCTION void total_merge_word(int64_t *total, struct total_format format, int word,
                                      int64_t other)
{
    if (word == TOTAL_COUNT)
        total[word] = (int64_t)((uint64_t)total[word] + (uint64_t)other);
    else if (word == TOTAL_FLAGS)
        total[word] |= other & TOTAL_STORED_FLAGS;
    else
        total_carry(total, format, word, other);
}

SCALAR_FUNCTION void total_merge(int64_t *total, struct total_format format, const int64_t *other)
{
    for (int word = 0; word < format.words; word++)
        total_merge_word(total, format, word, other[word]);
}

// A positive number's three leading words, the lowest first, and whether anything lies below them.
struct leading_words {
    uint64_t words[3];
    bool sticky;
};

// Of the magnitude of a total whose highest digit that is not 0 is at `top`.
SCALAR_FUNCTION struct leading_words total_lead(const int64_t *total, int top)
{
    const int sign = total[top] < 0 ? -1 : 1;
    int below = top - 3;
    while (below >= TOTAL_DIGITS && total[below] == 0)
        below--;
    struct leading_words lead = {{0, 0, 0}, below >= TOTAL_DIGITS};
    bool borrows = lead.sticky && (total[below] < 0) != (sign < 0);
    for (int i = 0; i < 3; i++) {
        const int64_t digit = top - 2 + i >= TOTAL_DIGITS ? total[top - 2 + i] : 0;
        lead.words[i] = (uint64_t)sign * (uint64_t)digit - borrows;
        borrows = digit == 0 ? borrows : (digit < 0) != (sign < 0);
    }
    return lead;
}

SCALAR_FUNCTION void leading_divide(struct leading_words *lead, uint64_t divisor)
{
    uint64_t rest = 0;
    for (int i = 2; i >= 0; i--) {
        const uint64_t word = lead->words[i];
        lead->words[i] = quotient_of_words(rest, word, divisor);
        rest = word - lead->words[i] * divisor;
    }
    lead->sticky |= rest != 0;
}

// To the nearest f64, or f32 if `single`. The words are at least 2^63, in units of 2^exponent.
SCALAR_FUNCTION double leading_round(struct leading_words lead, int exponent, bool single)
{
    for (; lead.words[2] == 0; exponent -= 64) {
        lead.words[2] = lead.words[1];
        lead.words[1] = lead.words[0];
        lead.words[0] = 0;
    }
    const int zeros = leading_zeros(lead.words[2]);
    const uint64_t top = lead.words[2] << zeros | lead.words[1] >> 1 >> (63 - zeros) |
                         (lead.sticky || lead.words[0] || lead.words[1] << zeros != 0);
    exponent += 128 - zeros;

    const int usual = 64 - (single ? 24 : 53), subnormal = (single ? -149 : -1074) - exponent;
    const int dropped = usual > subnormal ? usual : subnormal;
    if (dropped > 64)
        return 0;
    const uint64_t kept = top >> 1 >> (dropped - 1), rest = top << (64 - dropped);
    return ldexp((double)(kept + (rest > (UINT64_C(1) << 63) - (kept & 1))), exponent + dropped);
}

// The bits of the sum or the mean, rounded once to f64, or to f32 if `single`.
SCALAR_FUNCTION uint64_t total_result(const int64_t *total, struct total_format format, bool mean,
                                      bool single)
{
    const int64_t count = total[TOTAL_COUNT], flags = total[TOTAL_FLAGS];
    int top = format.words - 1;
    while (top >= TOTAL_DIGITS && total[top] == 0)
        top--;

    if ((flags & TOTAL_INFINITY && flags & TOTAL_NEGATIVE_INFINITY) || (mean && count <= 0))
        return single ? 0x7fc00000 : UINT64_C(0x7ff8) << 48;
    double real = count > 0 && !(flags & TOTAL_UNSIGNED_ZERO) ? -0.0 : 0.0;
    if (flags & (TOTAL_INFINITY | TOTAL_NEGATIVE_INFINITY)) {
        real = flags & TOTAL_INFINITY ? INFINITY : -INFINITY;
    } else if (top >= TOTAL_DIGITS) {
        struct leading_words lead = total_lead(total, top);
        if (mean)
            leading_divide(&lead, (uint64_t)count);
        real = leading_round(lead, format.lowest + 64 * (top - 2 - TOTAL_DIGITS), single);
        real = total[top] < 0 ? -real : real;
    }
    const float narrow = (float)real;
    uint32_t narrow_bits;
    memcpy(&narrow_bits, &narrow, sizeof narrow);
    return single ? narrow_bits : real_bits(real);
}
