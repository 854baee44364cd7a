// Keys are unsigned integers that order as their elements do, with -0 below +0. They are worked out
// from an element's bits, zero-extended. With a constant form each function folds to a few steps.
#pragma once

#include "proto/dtype.h"
#include "proto/scalar.h"

#include <math.h>

// How elements are laid out.
struct form {
    enum dtype_kind kind;
    int bits;
    int mantissa_bits; // of a float
    bool finite;       // a float with no infinities, whose one NaN has every bit set
};

SCALAR_FUNCTION struct form form_of(enum dtype dtype)
{
    struct form form = {KIND_BOOL, 8, 0, dtype == DTYPE_F8E4M3};
#define X(constant, number, name, long_name, size, its_kind) \
    if (dtype == (number))                                   \
        form.kind = KIND_##its_kind, form.bits = 8 * (size);
    DTYPE_LIST(X)
#undef X
    form.mantissa_bits = dtype == DTYPE_F64      ? 52
                         : dtype == DTYPE_F32    ? 23
                         : dtype == DTYPE_F16    ? 10
                         : dtype == DTYPE_BF16   ? 7
                         : dtype == DTYPE_F8E4M3 ? 3
                                                 : 2;
    return form;
}

// These two take elements of `size` bytes.
SCALAR_FUNCTION uint64_t bits_load(const GLOBAL void *elements, int64_t place, int size)
{
    return size == 1   ? ((const GLOBAL uint8_t *)elements)[place]
           : size == 2 ? ((const GLOBAL uint16_t *)elements)[place]
           : size == 4 ? ((const GLOBAL uint32_t *)elements)[place]
                       : ((const GLOBAL uint64_t *)elements)[place];
}

SCALAR_FUNCTION void bits_store(GLOBAL void *elements, int64_t place, int size, uint64_t bits)
{
    if (size == 1)
        ((GLOBAL uint8_t *)elements)[place] = (uint8_t)bits;
    else if (size == 2)
        ((GLOBAL uint16_t *)elements)[place] = (uint16_t)bits;
    else if (size == 4)
        ((GLOBAL uint32_t *)elements)[place] = (uint32_t)bits;
    else
        ((GLOBAL uint64_t *)elements)[place] = bits;
}

SCALAR_FUNCTION uint64_t form_sign(struct form form)
{
    return UINT64_C(1) << (form.bits - 1);
}

SCALAR_FUNCTION uint64_t form_ones(struct form form)
{
    return form_sign(form) * 2 - 1;
}

// The highest magnitude that is not NaN.
SCALAR_FUNCTION uint64_t form_largest(struct form form)
{
    return form_sign(form) - (form.finite ? 2 : UINT64_C(1) << form.mantissa_bits);
}

SCALAR_FUNCTION bool bits_are_nan(struct form form, uint64_t bits)
{
    return form.kind == KIND_FLOAT && (bits & (form_sign(form) - 1)) > form_largest(form);
}

// With `magnitudes`, the key of the element's magnitude.
SCALAR_FUNCTION uint64_t key_of(struct form form, uint64_t bits, bool magnitudes)
{
    const uint64_t sign = form_sign(form);
    const uint64_t flips = 0 - (bits >> (form.bits - 1));
    if (form.kind == KIND_FLOAT)
        return bits ^ ((flips & (magnitudes ? sign : form_ones(form))) | (magnitudes ? 0 : sign));
    if (form.kind == KIND_SIGNED)
        return magnitudes ? ((bits ^ flips) - flips) & form_ones(form) : bits ^ sign;
    return form.kind == KIND_BOOL ? bits != 0 : bits;
}

// The inverse, for a key that is not a NaN's. A 64-bit integer is rounded.
SCALAR_FUNCTION double key_real(struct form form, uint64_t key, bool magnitudes)
{
    const uint64_t sign = form_sign(form);
    if (form.kind != KIND_FLOAT)
        return form.kind == KIND_SIGNED && !magnitudes ? (double)(int64_t)(key - sign)
                                                       : (double)key;
    const bool negative = !magnitudes && key < sign;
    const uint64_t magnitude = (negative ? ~key : key) & (sign - 1);
    // In the fields of an f64 it is off by the difference of the biases, subnormal or not.
    const uint64_t bias = (sign >> form.mantissa_bits) / 2 - 1;
    double real = magnitude == form_largest(form) && !form.finite
                      ? INFINITY
                      : real_from_bits(magnitude << (52 - form.mantissa_bits)) *
                            real_from_bits((2046 - bias) << 52);
    return negative ? -real : real;
}

// An element's value. A 64-bit integer is rounded.
SCALAR_FUNCTION double bits_real(enum dtype dtype, uint64_t bits)
{
    const struct form form = form_of(dtype);
    const uint32_t low = (uint32_t)bits;
    float narrow;
    memcpy(&narrow, &low, sizeof narrow);
    return dtype == DTYPE_F64         ? real_from_bits(bits)
           : dtype == DTYPE_F32       ? narrow
           : bits_are_nan(form, bits) ? NAN
                                      : key_real(form, key_of(form, bits, false), false);
}

// An approximate quantile counts wide elements by their value to 8 significant bits: in the form of
// bf16, but with the exponent of f64 for f64.
SCALAR_FUNCTION struct form form_rounded(enum dtype dtype)
{
    struct form form = {KIND_FLOAT, dtype == DTYPE_F64 ? 19 : 16, 7, false};
    return form;
}

// An element that is not NaN, in that form. What is finite stays so.
SCALAR_FUNCTION uint64_t bits_round(enum dtype dtype, uint64_t bits)
{
    struct form form = form_of(dtype);
    if (form.kind != KIND_FLOAT) {
        float narrow = (float)key_real(form, key_of(form, bits, false), false);
        uint32_t narrow_bits;
        memcpy(&narrow_bits, &narrow, sizeof narrow);
        bits = narrow_bits;
        form = form_of(DTYPE_F32);
    }
    const int dropped = form.bits - form_rounded(dtype).bits;
    const uint64_t tie = UINT64_C(1) << (dropped - 1);
    const bool overflows = (bits & (form_sign(form) - 1)) + tie >= form_largest(form);
    return (overflows ? bits : bits + tie) >> dropped;
}
