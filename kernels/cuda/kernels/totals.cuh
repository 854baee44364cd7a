// A block's table of exact sums, in shared memory. Integer additions commute, so atomics on it give
// the same bits in any order.
//
// A row is a count, a word for special values, and a fixed-point number in 32-bit digits, which is
// as wide as shared memory's atomics are. Each digit is biased to the middle of its range, so that
// a carry beyond a term's own digits is rare.
#pragma once

#include "kernels/cuda/kernels/indexer.cuh"

namespace
{

enum {
    ROW_COUNT,
    ROW_SPECIALS, // a total's flags for infinities, below a count of negative zeros
    ROW_DIGITS,
    NEGATIVE_ZERO = TOTAL_STORED_FLAGS + 1,
};

constexpr uint32_t DIGIT_BIAS = 0x80000000;
constexpr int ROW_WORDS = totals_row_words(VALUE_IS_FLOAT, ELEMENT_BYTES);
constexpr int TERM_DIGITS = VALUE_CLASS == CLASS_F64 || VALUE_CLASS == CLASS_U64 ? 3
                            : VALUE_CLASS == CLASS_SMALL                         ? 1
                                                                                 : 2;

// `offset` counts words, as all do here.
LANE_FUNCTION uint32_t *table_word(uint32_t offset, int word)
{
    return (uint32_t *)shared_memory + offset + word;
}

// The whole block calls it.
LANE_FUNCTION void table_clear(uint32_t rows)
{
    for (uint32_t i = threadIdx.x; i < rows * ROW_WORDS; i += blockDim.x)
        *table_word(0, i) = i % ROW_WORDS < ROW_DIGITS ? 0 : DIGIT_BIAS;
    __syncthreads();
}

// ---- Adding

struct term {
    uint32_t offset;              // of its row, moved on by the digits below its own
    uint32_t digits[TERM_DIGITS]; // the last is signed
};

#if VALUE_IS_FLOAT

using value_bits = unsigned_of<sizeof(valuex)>;
using signed_bits = std::make_signed_t<value_bits>;
constexpr int FRACTION_BITS = VALUE_CLASS == CLASS_F64 ? 52 : 23;
constexpr int LOWEST_EXPONENT = VALUE_CLASS == CLASS_F64 ? -1074 : -149;
constexpr value_bits HIDDEN_BIT = value_bits(1) << FRACTION_BITS;

// With its sign. For f32 a conversion saves the integer units, which limit this kernel, three
// steps.
LANE_FUNCTION signed_bits normal_significand(value_bits bits)
{
    if constexpr (VALUE_CLASS == CLASS_F64)
        return ((signed_bits)bits < 0 ? -1 : 1) *
               (signed_bits)((bits & (HIDDEN_BIT - 1)) | HIDDEN_BIT);
    else
        return (int32_t)f32_from_bits(bits_select(0x807fffff, bits, f32_bits(0x1p23F)));
}

// Makes terms of elements whose rows are at `rows`. It may move a NaN's row to `spare`.
template <int COUNT>
LANE_FUNCTION void terms_make(term *terms, uint32_t *rows, const valuex *values, bool omit_nan,
                              uint32_t spare)
{
    // Without the sign, and with an exponent that is one lower, and so the place of the last bit.
    value_bits places[COUNT], highest = 0;
    signed_bits significands[COUNT];
    FOR_UNROLLED (int i = 0; i < COUNT; i++) {
        const value_bits bits = VALUE_PRIMITIVE(bits)(values[i]);
        places[i] = 2 * bits - 2 * HIDDEN_BIT;
        significands[i] = normal_significand(bits);
        highest = max(highest, places[i]);
    }
    // Zeros, subnormals, infinities and NaN.
    constexpr value_bits unusual = 0 - 4 * HIDDEN_BIT;
    if (__builtin_expect(highest >= unusual, false)) {
        FOR_UNROLLED (int i = 0; i < COUNT; i++) {
            const value_bits bits = VALUE_PRIMITIVE(bits)(values[i]);
            const bool finite = value_is_finite(values[i]);
            if (bits == (value_bits)KEY_LOWEST)
                atomicAdd(table_word(rows[i], ROW_SPECIALS), NEGATIVE_ZERO);
            if (!finite && omit_nan && value_is_nan(values[i]))
                rows[i] = spare;
            else if (!finite)
                atomicOr(table_word(rows[i], ROW_SPECIALS),
                         (values[i] < 0 ? 0 : TOTAL_INFINITY) |
                             (values[i] > 0 ? 0 : TOTAL_NEGATIVE_INFINITY));
            if (places[i] >= unusual) {
                significands[i] = finite ? significands[i] % (signed_bits)HIDDEN_BIT : 0;
                places[i] = 0;
            }
        }
    }
    FOR_UNROLLED (int i = 0; i < COUNT; i++) {
        const int64_t significand = significands[i];
        const uint32_t shift = (uint32_t)(places[i] >> (FRACTION_BITS + 1)) % 32;
        const uint32_t low = (uint32_t)significand, high = (uint32_t)(significand >> 32);
        terms[i].offset = rows[i] + (uint32_t)(places[i] >> (FRACTION_BITS + 6));
        terms[i].digits[0] = low << shift;
        terms[i].digits[1] = __funnelshift_l(low, high, shift);
        if (TERM_DIGITS == 3)
            terms[i].digits[TERM_DIGITS - 1] = __funnelshift_l(high, (int32_t)high >> 31, shift);
    }
}

#else

template <int COUNT>
LANE_FUNCTION void terms_make(term *terms, uint32_t *rows, const valuex *values, bool, uint32_t)
{
    FOR_UNROLLED (int i = 0; i < COUNT; i++) {
        terms[i].offset = rows[i];
        FOR_UNROLLED (int digit = 0; digit < TERM_DIGITS; digit++)
            terms[i].digits[digit] = digit < 2 ? (uint32_t)((uint64_t)values[i] >> 32 * digit) : 0;
    }
}

#endif

// Returns the carry.
LANE_FUNCTION int32_t table_digit_add(uint32_t *digit, int64_t term)
{
    return (int32_t)((term + atomicAdd(digit, (uint32_t)term)) >> 32);
}

// One digit of all the terms at a time, so that the atomics overlap.
template <int COUNT> LANE_FUNCTION void terms_add(const term *terms)
{
    int32_t carries[COUNT] = {}, any = 0;
    FOR_UNROLLED (int digit = 0; digit < TERM_DIGITS; digit++) {
        FOR_UNROLLED (int i = 0; i < COUNT; i++) {
            const uint32_t word = terms[i].digits[digit];
            // A float's last digit has bits to spare for the carry.
            const int64_t term = digit < TERM_DIGITS - 1 ? (int64_t)word + carries[i]
                                 : VALUE_IS_FLOAT        ? (int64_t)((int32_t)word + carries[i])
                                                         : (int64_t)(int32_t)word + carries[i];
            carries[i] = table_digit_add(table_word(terms[i].offset, ROW_DIGITS + digit), term);
        }
    }
    FOR_UNROLLED (int i = 0; i < COUNT; i++)
        any |= carries[i];
    if (__builtin_expect(any == 0, true))
        return;
    FOR_UNROLLED (int i = 0; i < COUNT; i++)
        FOR_ROLLED (uint32_t *digit = table_word(terms[i].offset, ROW_DIGITS + TERM_DIGITS);
                    carries[i] != 0; digit++)
            carries[i] = table_digit_add(digit, carries[i]);
}

// Adds them all to the first, if they go to the same digits, as those of sorted labels do. A warp's
// atomics on one word would take turns.
template <int COUNT> LANE_FUNCTION bool terms_join(term *terms)
{
    constexpr bool has_room = VALUE_IS_FLOAT || ELEMENT_BYTES < 8;
    if (!has_room || __builtin_expect(terms[0].offset != terms[COUNT - 1].offset, true))
        return false;
    uint32_t differences = 0;
    FOR_UNROLLED (int i = 1; i < COUNT - 1; i++)
        differences |= terms[i].offset ^ terms[0].offset;
    if (differences)
        return false;
    uint64_t sum = 0;
    FOR_UNROLLED (int digit = 0; digit < TERM_DIGITS; digit++) {
        sum >>= 32;
        FOR_UNROLLED (int i = 0; i < COUNT; i++)
            sum += terms[i].digits[digit];
        terms[0].digits[digit] = (uint32_t)sum;
    }
    return true;
}

// Adds elements to the rows at `rows`.
template <int COUNT>
LANE_FUNCTION void table_add(uint32_t *rows, const valuex *values, bool omit_nan, uint32_t spare)
{
    term terms[COUNT];
    terms_make<COUNT>(terms, rows, values, omit_nan, spare);
    if (terms_join<COUNT>(terms)) {
        atomicAdd(table_word(rows[0], ROW_COUNT), COUNT);
        terms_add<1>(terms);
        return;
    }
    FOR_UNROLLED (int i = 0; i < COUNT; i++)
        atomicAdd(table_word(rows[i], ROW_COUNT), 1);
    terms_add<COUNT>(terms);
}

// ---- Flushing, to slots that other blocks add to as well

LANE_FUNCTION uint64_t slot_word_add(int64_t *word, uint64_t term)
{
    return term ? atomicAdd((unsigned long long *)word, term) : 0;
}

LANE_FUNCTION void total_add_term(int64_t *total, total_format format, total_term term)
{
    if (term.flags)
        atomicOr((unsigned long long *)total + TOTAL_FLAGS, term.flags);
    int64_t next = term.high;
    for (int word = term.word; word > 0 && word < format.words && (term.low | next); word++) {
        int64_t before = (int64_t)slot_word_add(total + word, term.low);
        term.low = next + digit_add(&before, term.low);
        next = 0;
    }
}

#if VALUE_IS_FLOAT

LANE_FUNCTION void slot_add_digit(int64_t *slot, int digit, int64_t sum)
{
    const total_format format = total_format_of(ELEMENT_DTYPE);
    total_add_term(slot, format, total_term_at(format, sum, LOWEST_EXPONENT + 32 * digit));
}

#else

// The slot is an integer_sum.
LANE_FUNCTION void slot_add_digit(int64_t *slot, int digit, int64_t sum)
{
    const uint128 term = digit < 4 ? (uint128)sum << 32 * digit : 0;
    const uint64_t low = (uint64_t)term, carry = slot_word_add(slot, low) + low < low;
    slot_word_add(slot + 1, (uint64_t)(term >> 64) + carry);
}

#endif

// Adds the `copies` of each row to the slot that `find` gives, unless that is NULL. A histogram's
// totals have no count. The whole block calls it.
template <typename Find>
LANE_FUNCTION void table_flush(uint32_t rows, uint32_t copies, bool counts, Find find)
{
    __syncthreads();
    FOR_ROLLED (uint32_t i = threadIdx.x; i < rows * ROW_WORDS; i += blockDim.x) {
        // Word by word, so that few rounds wait for an atomic.
        const uint32_t row = i % rows, word = i / rows;
        const uint32_t *words = table_word(row * copies * ROW_WORDS, 0);
        int64_t sum = 0;
        for (uint32_t copy = 0; copy < copies; copy++)
            sum += (int32_t)(words[copy * ROW_WORDS + word] ^ (word < ROW_DIGITS ? 0 : DIGIT_BIAS));
        int64_t *slot = sum != 0 && word != ROW_SPECIALS ? find(row) : nullptr;
        if (!slot)
            continue;
        if (word != ROW_COUNT) {
            slot_add_digit(slot, word - ROW_DIGITS, sum);
            continue;
        }
        if (counts)
            slot_word_add(slot + (VALUE_IS_FLOAT ? TOTAL_COUNT : 2), sum);
        uint32_t flags = 0;
        for (uint32_t copy = 0; copy < copies && VALUE_IS_FLOAT; copy++) {
            flags |= words[copy * ROW_WORDS + ROW_SPECIALS] % NEGATIVE_ZERO;
            sum -= words[copy * ROW_WORDS + ROW_SPECIALS] / NEGATIVE_ZERO;
        }
        if (VALUE_IS_FLOAT)
            total_add_term(slot, {}, {flags | (sum > 0 ? TOTAL_UNSIGNED_ZERO : 0)});
    }
}

} // namespace
