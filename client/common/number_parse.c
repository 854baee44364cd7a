// Decimal text to an element of any dtype. A float first becomes a 64-bit significand whose last
// bit tells whether anything was cut off, so that one rounding serves every width. Everyday numbers
// get there by exact integer arithmetic; the rest by strtod, as DIGITSeEXPONENT, which has no
// decimal point for a locale to change.
#include "client/common/number.h"

#include "client/common/number_floats.h"
#include "proto/dtype.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHORT_DIGITS = 19,      // always fit in 64 bits
    SHORT_POWER = 27,       // of five: fits in 63 bits
    DECIDING_DIGITS = 768,  // the most that a tie between two doubles has
    EXPONENT_CAP = 1 << 30, // beyond what any line's digits could make up for
};

// The digits in [first, end), which may hold the point, times 10^exponent.
struct numeral {
    bool negative;
    const char *first; // not a zero
    const char *end;
    int64_t count;
    uint64_t value; // of the digits, if there are at most SHORT_DIGITS
    int64_t exponent;
};

// significand × 2^exponent
struct binary {
    uint64_t significand;
    int exponent;
};

static const char *digits_scan(uint64_t *value, const char *next, const char *end)
{
    uint64_t sum = *value;
    for (; next < end && is_digit(*next); next++)
        sum = 10 * sum + (uint64_t)(*next - '0');
    *value = sum;
    return next;
}

// Fortran drops the letter to make room for a third digit, as in 0.7500-101.
static bool exponent_is_bare(const struct numeral *numeral, const char *first, const char *end)
{
    const char *sign = numeral->end;
    return numeral->exponent <= -2 && sign - first <= 2 - numeral->exponent &&
           end - sign == (ptrdiff_t)strlen("-101") && (*sign == '-' || *sign == '+') &&
           sign[1] != '0';
}

static bool exponent_scan(int64_t *exponent, const char *next, const char *end, bool bare)
{
    char letter = bare ? 'e' : *next++ | 0x20;
    bool has_sign = next < end && (*next == '-' || *next == '+');
    bool negative = has_sign && *next++ == '-';
    // Fortran writes 1.0D+03.
    if (next == end || !(letter == 'e' || (letter == 'd' && has_sign)))
        return false;
    int64_t power = 0;
    for (; next < end && is_digit(*next); next++)
        power = power < EXPONENT_CAP ? 10 * power + (*next - '0') : power;
    *exponent += negative ? -power : power;
    return next == end;
}

static bool numeral_scan(struct numeral *numeral, const char *next, const char *end, char point)
{
    *numeral = (struct numeral){0};
    if (next == end)
        return false;
    numeral->negative = *next == '-';
    next += numeral->negative | (*next == '+');
    const char *first = next;
    next = digits_scan(&numeral->value, next, end);
    numeral->count = next - first;
    if (next < end && *next == point) {
        const char *fraction = next + 1;
        next = digits_scan(&numeral->value, fraction, end);
        numeral->count += next - fraction;
        numeral->exponent = fraction - next;
    }
    if (numeral->count == 0)
        return false;
    for (numeral->first = first;
         numeral->first < next && (*numeral->first == '0' || *numeral->first == point);
         numeral->first++)
        numeral->count -= *numeral->first == '0';
    numeral->end = next;
    return next == end ||
           exponent_scan(&numeral->exponent, next, end, exponent_is_bare(numeral, first, end));
}

static struct binary binary_from_short(uint64_t digits, int power)
{
    uint64_t fives = 1, square = 5;
    for (int rest = abs(power); rest; rest >>= 1, square *= square)
        fives *= rest & 1 ? square : 1;
    if (power >= 0) {
        __uint128_t product = (__uint128_t)digits * fives;
        int cut = product >> 64 ? 64 - __builtin_clzll((uint64_t)(product >> 64)) : 0;
        uint64_t kept = (uint64_t)(product >> cut);
        return (struct binary){kept | ((__uint128_t)kept << cut != product), power + cut};
    }
    // With the top bits of both set, the quotient has 63 or 64 bits.
    int up = __builtin_clzll(digits), down = __builtin_clzll(fives);
    __uint128_t dividend = (__uint128_t)(digits << up) << 63;
    uint64_t divisor = fives << down, quotient = (uint64_t)(dividend / divisor);
    return (struct binary){quotient | ((__uint128_t)quotient * divisor != dividend),
                           power + down - up - 63};
}

// Compares d.ddd × 10^power with `value`, exactly.
static int digits_compare(const char *digits, int count, int64_t power, double value)
{
    char exact[DECIDING_DIGITS + NUMBER_BYTES];
    snprintf(exact, sizeof exact, "%.*e", DECIDING_DIGITS, value);
    const char *end = strchr(exact, 'e');
    long exact_power = strtol(end + 1, NULL, 10);
    if (power != exact_power)
        return power < exact_power ? -1 : 1;
    int place = 0;
    for (const char *next = exact; next < end; next++) {
        if (!is_digit(*next))
            continue;
        char digit = place < count ? digits[place++] : '0';
        if (digit != *next)
            return digit < *next ? -1 : 1;
    }
    return 0;
}

static struct binary binary_from_long(const struct numeral *numeral, int fraction_bits)
{
    char text[DECIDING_DIGITS + NUMBER_BYTES];
    int count = 0;
    for (const char *next = numeral->first; next < numeral->end; next++)
        if (is_digit(*next) &&
            (count < DECIDING_DIGITS || (count == DECIDING_DIGITS && *next > '0')))
            text[count++] = *next;
    int64_t exponent = numeral->exponent + numeral->count - count;
    snprintf(text + count, sizeof text - (size_t)count, "e%" PRId64, exponent);
    double value = strtod(text, NULL);
    if (isinf(value))
        return (struct binary){1, 1024};

    struct binary binary;
    binary.significand = (uint64_t)(frexp(value, &binary.exponent) * 0x1p63);
    binary.exponent -= 63;
    // Where the double may be a tie for a narrower float, the digits say on which side they lie.
    if (value != 0 && fraction_bits < 52 && binary.significand << (fraction_bits + 3) == 0)
        binary.significand += (uint64_t)digits_compare(text, count, exponent + count - 1, value);
    return binary;
}

// The bits of the nearest magnitude, which lie past the largest on overflow.
static uint64_t binary_round(struct binary binary, const struct float_layout *layout)
{
    if (binary.significand == 0)
        return 0;
    int zeros = __builtin_clzll(binary.significand);
    uint64_t significand = binary.significand << zeros;
    int biased = binary.exponent + 63 - zeros + layout->bias;
    int cut = 63 - layout->fraction_bits + (biased < 1 ? 1 - biased : 0);
    if (cut > 64)
        return 0;
    uint64_t kept = significand >> (cut - 1) >> 1, rest = significand << (64 - cut);
    kept += (rest | (kept & 1)) > UINT64_C(1) << 63;
    // The leading one, and any carry, add to the exponent.
    return ((uint64_t)(biased < 1 ? 0 : biased - 1) << layout->fraction_bits) + kept;
}

static enum number_verdict float_convert(uint64_t *bits, const struct numeral *numeral,
                                         const struct float_layout *layout)
{
    struct binary binary = {0};
    if (numeral->count > SHORT_DIGITS || llabs(numeral->exponent) > SHORT_POWER)
        binary = binary_from_long(numeral, layout->fraction_bits);
    else if (numeral->value)
        binary = binary_from_short(numeral->value, (int)numeral->exponent);
    uint64_t magnitude = binary_round(binary, layout);
    *bits = magnitude | (numeral->negative ? layout->sign : 0);
    return magnitude > layout->largest ? NUMBER_OUT_OF_RANGE : NUMBER_STORED;
}

static enum number_verdict integer_convert(uint64_t *bits, const struct numeral *numeral,
                                           enum dtype dtype)
{
    uint64_t magnitude = numeral->value;
    if (numeral->count > SHORT_DIGITS || (numeral->count && numeral->exponent)) {
        magnitude = 0;
        const char *next = numeral->first;
        for (int64_t places = numeral->count + numeral->exponent; places > 0; places--) {
            next += next < numeral->end && !is_digit(*next);
            int digit = next < numeral->end ? *next++ - '0' : 0;
            if (__builtin_mul_overflow(magnitude, 10, &magnitude) ||
                __builtin_add_overflow(magnitude, digit, &magnitude))
                return NUMBER_OUT_OF_RANGE;
        }
        for (; next < numeral->end; next++)
            if (is_digit(*next) && *next != '0')
                return NUMBER_NOT_WHOLE;
    }
    enum dtype_kind kind = dtype_kind(dtype);
    uint64_t limit = kind == KIND_BOOL ? 1 : UINT64_MAX >> (64 - 8 * dtype_size(dtype));
    if (kind == KIND_SIGNED)
        limit = limit / 2 + numeral->negative;
    else if (numeral->negative)
        limit = 0;
    *bits = numeral->negative ? -magnitude : magnitude;
    return magnitude > limit ? NUMBER_OUT_OF_RANGE : NUMBER_STORED;
}

static void bits_store(void *element, enum dtype dtype, uint64_t bits)
{
    switch (dtype_size(dtype)) {
    case 1:
        *(uint8_t *)element = (uint8_t)bits;
        break;
    case 2:
        memcpy(element, &(uint16_t){(uint16_t)bits}, 2);
        break;
    case 4:
        memcpy(element, &(uint32_t){(uint32_t)bits}, 4);
        break;
    default:
        memcpy(element, &bits, 8);
    }
}

enum number_verdict number_parse(void *element, axf_dtype dtype, const char *text, const char *end,
                                 char point)
{
    struct numeral numeral;
    if (!numeral_scan(&numeral, text, end, point))
        return NUMBER_MALFORMED;
    uint64_t bits = 0;
    enum number_verdict verdict = dtype_kind((enum dtype)dtype) == KIND_FLOAT
                                      ? float_convert(&bits, &numeral, &FLOAT_LAYOUTS[dtype])
                                      : integer_convert(&bits, &numeral, (enum dtype)dtype);
    bits_store(element, (enum dtype)dtype, bits);
    return verdict;
}

enum number_verdict number_store_special(void *element, axf_dtype dtype, double value)
{
    if (dtype_kind((enum dtype)dtype) != KIND_FLOAT)
        return NUMBER_OUT_OF_RANGE;
    const struct float_layout *layout = &FLOAT_LAYOUTS[dtype];
    if (isinf(value) && layout->infinity == UINT64_MAX)
        return NUMBER_OUT_OF_RANGE;
    bits_store(element, (enum dtype)dtype,
               isnan(value) ? layout->nan : layout->infinity | (value < 0 ? layout->sign : 0));
    return NUMBER_STORED;
}
