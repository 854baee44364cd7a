// Loads keys, as words of 64 bits for dtypes that wide and of 32 bits for all others. The including
// file is compiled for one KEY_BITS.
#pragma once

#include "kernels/cpu/path.h"

#if KEY_BITS == 64
typedef uint64_t key_word;
#else
typedef uint32_t key_word;
#endif

#define KEY_OF_NAN ((key_word)-1) // above the key of every other float
#define DTYPE_IS_OURS(size) (((size) == 8) == (KEY_BITS == 64))

// The dtype is a constant in each copy of the functions that take one.
SCALAR_FUNCTION key_word bits_at(const void *elements, int i, enum dtype dtype)
{
    const int bits = form_of(dtype).bits;
    return bits == 8    ? ((const uint8_t *)elements)[i]
           : bits == 16 ? ((const uint16_t *)elements)[i]
                        : ((const key_word *)elements)[i];
}

// key_of and bits_are_nan, in arithmetic no wider than the keys, which doubles a vector's lanes.
SCALAR_FUNCTION key_word key_at(const void *elements, int i, enum dtype dtype, bool magnitudes)
{
    const struct form form = form_of(dtype);
    const key_word bits = bits_at(elements, i, dtype);
    if (form.kind != KIND_FLOAT)
        return (key_word)key_of(form, bits, magnitudes);
    const key_word sign = (key_word)form_sign(form);
    const key_word magnitude = bits & (sign - 1);
    const key_word flips = -(bits >> (form.bits - 1)) & (sign - 1);
    const key_word nan = -(((key_word)form_largest(form) - magnitude) >> (KEY_BITS - 1));
    return (magnitudes ? magnitude : bits ^ flips ^ sign) | nan;
}

static void keys_load(key_word *restrict keys, const void *elements, int count, enum dtype dtype,
                      bool magnitudes)
{
    switch (dtype) {
#define X(constant, number, name, long_name, size, kind)                      \
    case number:                                                              \
        for (int i = 0; DTYPE_IS_OURS(size) && magnitudes && i < count; i++)  \
            keys[i] = key_at(elements, i, number, true);                      \
        for (int i = 0; DTYPE_IS_OURS(size) && !magnitudes && i < count; i++) \
            keys[i] = key_at(elements, i, number, false);                     \
        return;
        DTYPE_LIST(X)
#undef X
    default:
        __builtin_unreachable();
    }
}
