// A float's digits are the fewest that the C library reads back as the same value. They pass
// through text only as DIGITSeEXPONENT, which has no decimal point for a locale to change.
#include "client/common/number.h"

#include "client/common/number_floats.h"
#include "proto/dtype.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Python's and NumPy's range for writing a number without an exponent.
enum {
    PLAIN_LOWEST_POWER = -4,
    PLAIN_HIGHEST_POWER = 15
};

// digits × 10^exponent
struct decimal {
    uint64_t digits;
    int exponent;
};

static struct decimal decimal_round(double magnitude, int precision)
{
    char text[2 * NUMBER_BYTES];
    snprintf(text, sizeof text, "%.*e", precision - 1, magnitude);
    struct decimal decimal = {0};
    const char *next = text;
    for (; *next != 'e'; next++)
        if (*next >= '0' && *next <= '9')
            decimal.digits = 10 * decimal.digits + (uint64_t)(*next - '0');
    decimal.exponent = (int)strtol(next + 1, NULL, 10) - (precision - 1);
    return decimal;
}

static double decimal_read(struct decimal decimal, bool single)
{
    char text[2 * NUMBER_BYTES];
    snprintf(text, sizeof text, "%" PRIu64 "e%d", decimal.digits, decimal.exponent);
    return single ? strtof(text, NULL) : strtod(text, NULL);
}

static struct decimal decimal_shortest(double magnitude, bool single)
{
    // A normal number that needs fewer than FLT_DIG or DBL_DIG digits shows them at that precision,
    // followed by zeros.
    bool normal = magnitude >= (single ? FLT_MIN : DBL_MIN);
    int exponent;
    bool power_of_two = frexp(magnitude, &exponent) == 0.5;
    for (int precision = normal ? (single ? FLT_DIG : DBL_DIG) : 1;; precision++) {
        struct decimal decimal = decimal_round(magnitude, precision);
        if (decimal_read(decimal, single) == magnitude)
            return decimal;
        // The gap above a power of two is twice the gap below, so the farther neighbour may do.
        decimal.digits++;
        if (power_of_two && decimal_read(decimal, single) == magnitude)
            return decimal;
    }
}

static int float_format(char text[NUMBER_BYTES], double value, bool single)
{
    const char *sign = signbit(value) ? "-" : "";
    double magnitude = fabs(value);
    if (isnan(value))
        return snprintf(text, NUMBER_BYTES, "nan");
    if (isinf(value))
        return snprintf(text, NUMBER_BYTES, "%sinf", sign);
    // A whole number's exact digits are no longer than its shortest ones padded with zeros.
    if (magnitude < 1e16 && (double)(uint64_t)magnitude == magnitude)
        return snprintf(text, NUMBER_BYTES, "%s%" PRIu64, sign, (uint64_t)magnitude);

    struct decimal decimal = decimal_shortest(magnitude, single);
    for (; decimal.digits % 10 == 0; decimal.digits /= 10)
        decimal.exponent++;
    char digits[sizeof "18446744073709551615"];
    int power = snprintf(digits, sizeof digits, "%" PRIu64, decimal.digits) - 1 + decimal.exponent;
    if (power < PLAIN_LOWEST_POWER || power > PLAIN_HIGHEST_POWER)
        return snprintf(text, NUMBER_BYTES, "%s%c%s%se%+03d", sign, digits[0], digits[1] ? "." : "",
                        digits + 1, power);
    if (power < 0)
        return snprintf(text, NUMBER_BYTES, "%s0.%.*s%s", sign, -power - 1, "000", digits);
    return snprintf(text, NUMBER_BYTES, "%s%.*s.%s", sign, power + 1, digits, digits + power + 1);
}

static int narrow_format(char text[NUMBER_BYTES], axf_dtype dtype, unsigned bits)
{
    const struct float_layout *layout = &FLOAT_LAYOUTS[dtype];
    unsigned magnitude = bits & (layout->sign - 1), unit = 1u << layout->fraction_bits;
    int exponent = (int)(magnitude / unit);
    double value = magnitude == layout->infinity ? INFINITY : NAN;
    if (magnitude <= layout->largest)
        value = ldexp(exponent ? unit + magnitude % unit : magnitude,
                      (exponent ? exponent : 1) - layout->bias - layout->fraction_bits);
    return float_format(text, bits & layout->sign ? -value : value, true);
}

int number_format(char text[NUMBER_BYTES], axf_dtype dtype, const void *values, int64_t index)
{
    switch (dtype) {
    case AXF_BOOL:
        return snprintf(text, NUMBER_BYTES, ((const uint8_t *)values)[index] ? "true" : "false");
    case AXF_F8E4M3:
    case AXF_F8E5M2:
        return narrow_format(text, dtype, ((const uint8_t *)values)[index]);
    case AXF_F16:
    case AXF_BF16:
        return narrow_format(text, dtype, ((const uint16_t *)values)[index]);
    case AXF_F32:
        return float_format(text, ((const float *)values)[index], true);
    case AXF_F64:
        return float_format(text, ((const double *)values)[index], false);
    default:
        break;
    }
    long double whole =
        number_load(dtype, (const char *)values + (size_t)index * axf_dtype_size(dtype));
    return whole < 0 ? snprintf(text, NUMBER_BYTES, "%" PRId64, (int64_t)whole)
                     : snprintf(text, NUMBER_BYTES, "%" PRIu64, (uint64_t)whole);
}

long double number_load(axf_dtype dtype, const void *data)
{
    if (dtype == AXF_F32 || dtype == AXF_F64)
        return dtype == AXF_F32 ? *(const float *)data : *(const double *)data;
    // The integer goes into the top bytes of a word, from which a shift extends its sign.
    size_t size = axf_dtype_size(dtype), spare = sizeof(uint64_t) - size;
    uint64_t word = 0;
    memcpy((char *)&word + spare, data, size);
    return dtype_kind((enum dtype)dtype) == KIND_SIGNED ? (long double)((int64_t)word >> 8 * spare)
                                                        : (long double)(word >> 8 * spare);
}
