// Numbers of 8 bits and fewer that are no dtype, and floats as f32. Where a byte has several
// numbers, the first is in its lowest bits.
#pragma once

#include "client/formats/codecs/encoding.h"

#include <math.h>
#include <string.h>

// These decode to f32.
extern const struct encoding f8e4m3fnuz_encoding, f8e5m2fnuz_encoding, f8e8m0_encoding, f4_encoding;
// These decode to i8 and u8.
extern const struct encoding i4_encoding, u4_encoding, i2_encoding, u2_encoding;

// What reads a little-endian float dtype as f32; NULL for any other, and for f64.
const struct encoding *encoding_to_f32(axf_dtype dtype);

static inline float float_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// A float of these widths, as if no pattern were infinite or NaN. It has no branches, and no f32
// subnormal arises, which a program may have told the CPU to flush.
static inline float minifloat_decode(uint32_t bits, int exponent_bits, int fraction_bits, int bias)
{
    int32_t exponent = (int32_t)(bits >> fraction_bits) & ((1 << exponent_bits) - 1);
    int32_t fraction = (int32_t)bits & ((1 << fraction_bits) - 1);
    uint32_t sign = bits >> (exponent_bits + fraction_bits) << 31;
    uint32_t unit = (uint32_t)(exponent + (exponent == 0) - bias - fraction_bits + 127) << 23;
    return (float)(fraction | (exponent != 0) << fraction_bits) * float_of_bits(sign | unit);
}

static inline float f4_decode_one(uint32_t bits)
{
    return minifloat_decode(bits, 2, 1, 1);
}

// Little-endian.
static inline float half_load(const uint8_t *bytes)
{
    uint32_t bits = bytes[0] | (uint32_t)bytes[1] << 8;
    float value = minifloat_decode(bits, 5, 10, 15);
    return (bits & 0x7c00) != 0x7c00 ? value : bits & 0x3ff ? NAN : value * INFINITY;
}
