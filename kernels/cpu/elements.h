// One loader for each dtype. It turns CPU_LANES elements into a vector of values of its class.
#pragma once

#include "kernels/cpu/lanes.h"
#include "kernels/ops/value.h"
#include "proto/dtype.h"

#include <string.h>

#ifdef HALF
// A register with room for 16 bits a lane.
#if CPU_LANES == 16
typedef __m256i short_register;
#define SHORT(name) _mm256_##name
#else
typedef __m128i short_register;
#define SHORT(name) _mm_##name
#endif

LANE_FUNCTION __m128i bytes_load(const char *elements)
{
    if (CPU_LANES == 4)
        return _mm_cvtsi32_si128(VECTOR_AT(int32_t, elements));
    return CPU_LANES == 8 ? _mm_loadl_epi64((const void *)elements) : VECTOR_AT(__m128i, elements);
}

LANE_FUNCTION short_register shorts_load(const char *elements)
{
#if CPU_LANES == 4
    return _mm_loadl_epi64((const void *)elements);
#else
    return VECTOR_AT(short_register, elements);
#endif
}

#define DEFINE_WIDEN(type, load, conversion)              \
    LANE_FUNCTION i32x type##_widen(const char *elements) \
    {                                                     \
        return (i32x)HALF(conversion)(load(elements));    \
    }
#else
#define DEFINE_WIDEN(type, load, conversion)              \
    LANE_FUNCTION i32x type##_widen(const char *elements) \
    {                                                     \
        type##_t pair[CPU_LANES];                         \
        memcpy(pair, elements, sizeof pair);              \
        return (i32x){pair[0], pair[1]};                  \
    }
#endif
DEFINE_WIDEN(int8, bytes_load, cvtepi8_epi32)
DEFINE_WIDEN(uint8, bytes_load, cvtepu8_epi32)
DEFINE_WIDEN(int16, shorts_load, cvtepi16_epi32)
DEFINE_WIDEN(uint16, shorts_load, cvtepu16_epi32)

LANE_FUNCTION valuex values_load(const char *elements)
{
    return VECTOR_AT(valuex, elements);
}

// e5m2 is the upper byte of an f16. e4m3 with its bits one place lower is an f16 of 1/256 its
// value, save for NaN.
#ifdef HALF
typedef int16_t halves __attribute__((vector_size(sizeof(short_register))));

LANE_FUNCTION f32x f16_load(const char *elements)
{
    return HALF(cvtph_ps)(shorts_load(elements));
}

LANE_FUNCTION short_register upper_bytes_load(const char *elements)
{
    return SHORT(slli_epi16)(SHORT(cvtepu8_epi16)(bytes_load(elements)), 8);
}

LANE_FUNCTION f32x e5m2_load(const char *elements)
{
    return HALF(cvtph_ps)(upper_bytes_load(elements));
}

LANE_FUNCTION f32x e4m3_load(const char *elements)
{
    halves bits = (halves)SHORT(cvtepi8_epi16)(bytes_load(elements)) * 128 & ~0x4000;
    return HALF(cvtph_ps)((short_register)(bits | ((bits & 0x3f80) == 0x3f80))) * 256;
}
#else
// Subnormals get a leading 1 that is then subtracted, so no arithmetic meets a subnormal.
static __attribute__((noinline, unused)) f32x f16_decode(i32x bits)
{
    i32x exponent = bits & 0x7c00;
    i32x rebias = 112 + ((exponent == 0x7c00) & 112) + ((exponent == 0) & 1);
    f32x magnitude = (f32x)(((bits & 0x7fff) << 13) + (rebias << 23));
    magnitude -= PICK(exponent == 0, SPLAT(f32x, 0x1p-14F), 0.0F);
    return (f32x)((u32x)magnitude | (u32x)(bits & 0x8000) << 16);
}

LANE_FUNCTION f32x f16_load(const char *elements)
{
    return f16_decode(uint16_widen(elements));
}

LANE_FUNCTION f32x e5m2_load(const char *elements)
{
    return f16_decode(uint8_widen(elements) << 8);
}

static __attribute__((noinline, unused)) f32x e4m3_load(const char *elements)
{
    i32x bits = int8_widen(elements) * 128 & ~0x4000;
    return f16_decode(bits | ((bits & 0x3f80) == 0x3f80)) * 256;
}
#endif

LANE_FUNCTION f32x bf16_load(const char *elements)
{
    return (f32x)((u32x)uint16_widen(elements) << 16);
}

LANE_FUNCTION i32x bool_load(const char *elements)
{
    return i32_min(uint8_widen(elements), SPLAT(i32x, 1));
}

LANE_FUNCTION i64x i32_load(const char *elements)
{
    i32x narrow = VECTOR_AT(i32x, elements);
    return TO_I64(narrow);
}

LANE_FUNCTION i64x u32_load(const char *elements)
{
    return i32_load(elements) & UINT32_MAX;
}

// CLASS_LOADERS is a list of X(dtype, loader), and the class's last dtype takes OTHER_LOADER.
#if VALUE_CLASS == CLASS_NARROW
#define CLASS_LOADERS(X) \
    X(BF16, bf16_load) X(F16, f16_load) X(F8E5M2, e5m2_load) X(F32, values_load)
#define OTHER_LOADER e4m3_load
#elif VALUE_CLASS == CLASS_SMALL
#define CLASS_LOADERS(X) \
    X(U8, uint8_widen) X(I8, int8_widen) X(U16, uint16_widen) X(I16, int16_widen)
#define OTHER_LOADER bool_load
#elif VALUE_CLASS == CLASS_I64
#define CLASS_LOADERS(X) X(I32, i32_load) X(U32, u32_load)
#define OTHER_LOADER values_load
#else
#define CLASS_LOADERS(X)
#define OTHER_LOADER values_load
#endif

// Rows are asked for in order. Each four share a base that the compiler cannot see through, since
// it would otherwise work out all addresses beforehand, and spill them.
LANE_FUNCTION const char *row_find(const char **base, int64_t stride, int row)
{
    if (row > 0 && row % 4 == 0) {
        *base += 4 * stride;
        __asm__ volatile("" : "+r"(*base));
    }
    return *base + row % 4 * stride;
}

// Testing the dtype once a batch costs next to nothing, and lets a class's dtypes share their code.
LANE_FUNCTION void rows_load(valuex *values, const char *elements, int64_t stride, int rows,
                             enum dtype dtype)
{
#define LOAD(loader)                        \
    FOR_UNROLLED (int i = 0; i < rows; i++) \
    values[i] = loader(row_find(&elements, stride, i))
#define X(constant, loader)          \
    if (dtype == DTYPE_##constant) { \
        LOAD(loader);                \
        return;                      \
    }
    (void)dtype;
    CLASS_LOADERS(X)
    LOAD(OTHER_LOADER);
#undef X
#undef LOAD
}
