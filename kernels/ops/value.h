// Accumulators see elements as values of one of six classes, and are compiled once for each class.
// The including file has set VALUE_CLASS and included its device's lanes.
#pragma once

#include "kernels/ops/classes.h"

#include <float.h>
#include <math.h>
#include <stdint.h>

#define VALUE_IS_FLOAT (VALUE_CLASS <= CLASS_F64)
// Whether real results are f32.
#define RESULT_IS_F32 (VALUE_CLASS <= CLASS_F32)

// Whether the values are known to be floats within f16's range, or integers within 8 bits. Products
// of two then fit 32 bits with room to spare.
#ifndef VALUE_IS_MODEST
#define VALUE_IS_MODEST 0
#endif

// A key is a signed integer that orders as its value does.
#if RESULT_IS_F32
typedef f32x valuex;
typedef i32x keyx;
#define VALUE_PRIMITIVE(name) f32_##name
#define VALUE_HIGHEST INFINITY
#define VALUE_LOWEST (-INFINITY)
#define KEY_HIGHEST INT32_MAX
#elif VALUE_CLASS == CLASS_F64
typedef f64x valuex;
typedef i64x keyx;
#define VALUE_PRIMITIVE(name) f64_##name
#define VALUE_HIGHEST ((double)INFINITY)
#define VALUE_LOWEST (-(double)INFINITY)
#define KEY_HIGHEST INT64_MAX
#elif VALUE_CLASS == CLASS_SMALL
typedef i32x valuex;
typedef i32x keyx;
#define VALUE_PRIMITIVE(name) i32_##name
#define VALUE_HIGHEST (1 << 20)
#define VALUE_LOWEST (-VALUE_HIGHEST)
#define KEY_HIGHEST INT32_MAX
#elif VALUE_CLASS == CLASS_I64
typedef i64x valuex;
typedef i64x keyx;
#define VALUE_PRIMITIVE(name) i64_##name
#define VALUE_HIGHEST INT64_MAX
#define VALUE_LOWEST INT64_MIN
#define KEY_HIGHEST INT64_MAX
#else
typedef u64x valuex;
typedef i64x keyx;
#define VALUE_PRIMITIVE(name) u64_##name
#define VALUE_HIGHEST UINT64_MAX
#define VALUE_LOWEST UINT64_C(0)
#define KEY_HIGHEST INT64_MAX
#endif
#define KEY_LOWEST (-KEY_HIGHEST - 1)

// For floats NaN wins, and -0 is below +0.
#define value_min VALUE_PRIMITIVE(min)
#define value_max VALUE_PRIMITIVE(max)
// An integer's magnitude is to be read as unsigned.
#define value_abs VALUE_PRIMITIVE(abs)
#define value_of(number) SPLAT(valuex, number)

enum extreme {
    EXTREME_LEAST,
    EXTREME_GREATEST,
    EXTREME_LARGEST, // magnitude of floats
};

#if VALUE_IS_FLOAT

#define value_is_nan(value) MASK((value) != (value))
#define value_is_finite(value) MASK(value_abs(value) < VALUE_HIGHEST)

// Between sign-and-magnitude and two's complement, in either direction.
LANE_FUNCTION keyx key_flip(keyx bits)
{
    return bits ^ (bits >> (RESULT_IS_F32 ? 31 : 63) & KEY_HIGHEST);
}

// NaN has the highest key. Every value's key is above KEY_LOWEST.
LANE_FUNCTION keyx value_key(valuex value)
{
    return PICK(value != value, KEY_HIGHEST, key_flip(VALUE_PRIMITIVE(bits)(value)));
}

LANE_FUNCTION valuex value_reverse(valuex value)
{
    return -value;
}

LANE_FUNCTION valuex key_value(keyx key)
{
    return VALUE_PRIMITIVE(from_bits)(key_flip(key));
}

LANE_FUNCTION i64x value_result(valuex value)
{
    return TO_I64(VALUE_PRIMITIVE(bits)(PICK(value != value, value_of(NAN), value)));
}

#else

#define KEY_BIAS (VALUE_CLASS == CLASS_U64 ? KEY_LOWEST : 0)

LANE_FUNCTION keyx value_key(valuex value)
{
    return (keyx)value ^ KEY_BIAS;
}

LANE_FUNCTION valuex value_reverse(valuex value)
{
    return ~value;
}

LANE_FUNCTION valuex key_value(keyx key)
{
    return (valuex)(key ^ KEY_BIAS);
}

LANE_FUNCTION i64x value_result(valuex value)
{
    return TO_I64(value);
}

#endif

// A result is the bits of its dtype, in the low end of 64.
LANE_FUNCTION i64x real_result(f64x real)
{
#if RESULT_IS_F32
    return value_result(TO_F32(real));
#else
    return f64_bits(PICK(real != real, SPLAT(f64x, NAN), real));
#endif
}

// NaN for a count of 0, provided that the total is 0 too.
LANE_FUNCTION f64x real_over_count(f64x total, f64x count)
{
#if RESULT_IS_F32
    f64x rough = f64_rough_reciprocal(count);
    return total * (rough + rough * (1.0 - rough * count)); // good to 2^-38
#else
    return total / count;
#endif
}

LANE_FUNCTION f64x real_root(f64x square)
{
    return RESULT_IS_F32 ? f64_rough_root(square) : f64_root(square);
}
