#include "tests/support/element.h"

#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "element_read takes the low bytes first");

const struct float_format *float_format_of(enum dtype dtype)
{
    static const struct float_format formats[DTYPE_END] = {
        [DTYPE_F8E4M3] = {3, 7, 0x7e, false},
        [DTYPE_F8E5M2] = {2, 15, 0x7b, true},
        [DTYPE_F16] = {10, 15, 0x7bff, true},
        [DTYPE_BF16] = {7, 127, 0x7f7f, true},
        [DTYPE_F32] = {23, 127, 0x7f7fffff, true},
        [DTYPE_F64] = {52, 1023, 0x7fefffffffffffff, true},
    };
    return &formats[dtype];
}

static uint64_t sign_bit(enum dtype dtype)
{
    return UINT64_C(1) << (8 * dtype_size(dtype) - 1);
}

uint64_t element_read(const void *address, enum dtype dtype, bool swapped)
{
    const unsigned char *bytes = address;
    int size = dtype_size(dtype);
    uint64_t bits = 0;
    for (int i = 0; i < size; i++)
        bits = bits << 8 | bytes[swapped ? i : size - 1 - i];
    return bits;
}

void element_write(void *address, enum dtype dtype, bool swapped, uint64_t bits)
{
    unsigned char *bytes = address;
    int size = dtype_size(dtype);
    for (int i = 0; i < size; i++, bits >>= 8)
        bytes[swapped ? size - 1 - i : i] = (unsigned char)bits;
}

static double double_from_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double magnitude_decode(const struct float_format *format, uint64_t bits)
{
    if (bits > format->largest)
        return format->has_infinity && bits == format->largest + 1 ? INFINITY : NAN;
    if (format->fraction_bits == 52)
        return double_from_bits(bits);

    int64_t unit = INT64_C(1) << format->fraction_bits;
    int64_t fraction = (int64_t)bits & (unit - 1);
    int field = (int)(bits >> format->fraction_bits);
    int exponent = (field ? field : 1) - format->bias - format->fraction_bits;
    double scale = double_from_bits((uint64_t)(exponent + 1023) << 52);
    return (double)(field ? unit + fraction : fraction) * scale;
}

static uint64_t magnitude_encode(const struct float_format *format, double value)
{
    if (isnan(value))
        return format->has_infinity
                   ? (format->largest + 1) | UINT64_C(1) << (format->fraction_bits - 1)
                   : format->largest + 1;
    if (isinf(value))
        return format->largest + format->has_infinity;

    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (format->fraction_bits == 52)
        return bits;

    int field = (int)(bits >> 52) - 1023 + format->bias;
    if (field < 1)
        return (uint64_t)ldexp(value, format->bias - 1 + format->fraction_bits);
    bits = (uint64_t)field << format->fraction_bits | bits << 12 >> (64 - format->fraction_bits);
    return bits < format->largest ? bits : format->largest;
}

long double element_decode(enum dtype dtype, uint64_t bits)
{
    uint64_t sign = sign_bit(dtype);
    switch (dtype_kind(dtype)) {
    case KIND_BOOL:
        return bits != 0;
    case KIND_SIGNED:
        return (int64_t)((bits ^ sign) - sign);
    case KIND_UNSIGNED:
        return bits;
    default:
        return copysign(magnitude_decode(float_format_of(dtype), bits & ~sign),
                        1 - 2 * (bits >= sign));
    }
}

uint64_t element_encode(enum dtype dtype, long double value)
{
    if (dtype_kind(dtype) == KIND_FLOAT) {
        double narrow = (double)value;
        if (isinf(narrow) && !isinf(value))
            narrow = copysign(DBL_MAX, narrow);
        return (signbit(narrow) ? sign_bit(dtype) : 0) |
               magnitude_encode(float_format_of(dtype), fabs(narrow));
    }
    long double lowest = element_lowest(dtype), highest = element_highest(dtype);
    value = value > highest ? highest : value > lowest ? value : lowest;
    uint64_t bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    return bits & (2 * sign_bit(dtype) - 1);
}

long double element_lowest(enum dtype dtype)
{
    enum dtype_kind kind = dtype_kind(dtype);
    if (kind == KIND_FLOAT)
        return -element_highest(dtype);
    return kind == KIND_SIGNED ? -(long double)sign_bit(dtype) : 0;
}

long double element_highest(enum dtype dtype)
{
    switch (dtype_kind(dtype)) {
    case KIND_BOOL:
        return 1;
    case KIND_SIGNED:
        return sign_bit(dtype) - 1;
    case KIND_UNSIGNED:
        return 2 * sign_bit(dtype) - 1;
    default:
        return element_decode(dtype, float_format_of(dtype)->largest);
    }
}

long double element_get(const void *array, enum dtype dtype, int64_t index)
{
    const char *address = (const char *)array + index * dtype_size(dtype);
    return element_decode(dtype, element_read(address, dtype, false));
}

void element_set(void *array, enum dtype dtype, int64_t index, long double value)
{
    char *address = (char *)array + index * dtype_size(dtype);
    element_write(address, dtype, false, element_encode(dtype, value));
}
