// Lanes on the CPU are the elements of a vector. The instruction set is whichever this file is
// compiled for. HALF names an instruction for lanes of 32 bits, and FULL one for lanes of 64. Where
// the former fill a register the latter take two, which suits only code that rarely needs them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#if CPU_LANES > 2
#include <immintrin.h>
#endif

#if CPU_LANES == 16
#define HALF(name) _mm512_##name
typedef __m512i half_register;
#elif CPU_LANES == 8
#define HALF(name) _mm256_##name
typedef __m256i half_register;
#elif CPU_LANES == 4
#define HALF(name) _mm_##name
typedef __m128i half_register;
#endif

#if CPU_LANES == 8 && defined(__AVX512F__)
#define FULL(name) _mm512_##name
typedef __m512i full_register;
#elif CPU_LANES == 4
#define FULL(name) _mm256_##name
typedef __m256i full_register;
#endif

#ifdef __OPTIMIZE__
#define LANE_FUNCTION static inline __attribute__((always_inline))
#else
#define LANE_FUNCTION static inline
#endif
#define LANE_TABLE static const
#define FOR_UNROLLED _Pragma("GCC unroll 32") for
#define FOR_ROLLED _Pragma("GCC unroll 1") for
#define EACH_VECTOR(column, columns) for (int column = 0; column < (columns); column += CPU_LANES)
#define LANE(vector, lane) (vector)[lane]
#define EACH_LANE_ROLLED(lane) FOR_ROLLED (int lane = 0; lane < CPU_LANES; lane++)
#define EACH_LANE(lane) FOR_UNROLLED (int lane = 0; lane < CPU_LANES; lane++)

typedef float f32x __attribute__((vector_size(4 * CPU_LANES)));
typedef int32_t i32x __attribute__((vector_size(4 * CPU_LANES)));
typedef uint32_t u32x __attribute__((vector_size(4 * CPU_LANES)));
typedef double f64x __attribute__((vector_size(8 * CPU_LANES)));
typedef int64_t i64x __attribute__((vector_size(8 * CPU_LANES)));
typedef uint64_t u64x __attribute__((vector_size(8 * CPU_LANES)));
typedef i32x maskx; // -1 or 0

// The vector at any address. gcc's memcpy would move it in pieces, which stalls the next load.
#define VECTOR_AT(type, address) \
    (((struct __attribute__((packed, may_alias)) { type vector; } *)(address))->vector)

#define SPLAT(type, number) ((number) - (type){0})
#define CONVERT(type, vector) __builtin_convertvector(vector, type)
#define TO_F32(vector) CONVERT(f32x, vector)
#define TO_I32(vector) CONVERT(i32x, vector)
#define MASK(condition) CONVERT(maskx, condition)
#define MASK_ALL SPLAT(maskx, -1)

#ifdef FULL
// Before AVX-512 no instruction converts 64-bit integers. Each half goes into the mantissa of a
// power of two, which is then subtracted, so that only the last addition rounds.
LANE_FUNCTION f64x wide_to_f64(u64x bits, bool is_signed)
{
    if (CPU_LANES == 8)
        return is_signed ? CONVERT(f64x, (i64x)bits) : CONVERT(f64x, bits);
    f64x high = (f64x)(bits >> 32 ^ (is_signed ? 0x4530000080000000U : 0x4530000000000000U));
    f64x low = (f64x)((bits & UINT32_MAX) | 0x4330000000000000U);
    return high - (0x1p84 + (is_signed ? 0x1p63 : 0.0) + 0x1p52) + low;
}

// gcc widens a generic vector in two halves.
#define ONLY(type, vector) _Generic(vector, type : (vector), default : (type){0})
// clang-format off
#define TO_F64(vector) _Generic(vector,                         \
    f32x: FULL(cvtps_pd)(ONLY(f32x, vector)),                   \
    i32x: FULL(cvtepi32_pd)((half_register)ONLY(i32x, vector)), \
    i64x: wide_to_f64((u64x)ONLY(i64x, vector), true),          \
    u64x: wide_to_f64(ONLY(u64x, vector), false),               \
    default: CONVERT(f64x, vector))
// clang-format on
#define TO_I64(vector)                                                                \
    _Generic(vector, i32x                                                             \
             : (i64x)FULL(cvtepi32_epi64)((half_register)ONLY(i32x, vector)), default \
             : CONVERT(i64x, vector))
#else
#define TO_F64(vector) CONVERT(f64x, vector)
#define TO_I64(vector) CONVERT(i64x, vector)
#endif

LANE_FUNCTION i32x half_pick(i32x mask, i32x chosen, i32x otherwise)
{
    return otherwise ^ ((chosen ^ otherwise) & mask);
}

LANE_FUNCTION i64x full_pick(i64x mask, i64x chosen, i64x otherwise)
{
    return otherwise ^ ((chosen ^ otherwise) & mask);
}

#define DEFINE_PICK(name, bits, pick)                                               \
    LANE_FUNCTION name##x name##_pick(bits mask, name##x chosen, name##x otherwise) \
    {                                                                               \
        return (name##x)pick(mask, (bits)chosen, (bits)otherwise);                  \
    }
DEFINE_PICK(f32, i32x, half_pick)
DEFINE_PICK(i32, i32x, half_pick)
DEFINE_PICK(f64, i64x, full_pick)
DEFINE_PICK(i64, i64x, full_pick)
DEFINE_PICK(u64, i64x, full_pick)

// condition ? chosen : otherwise, in each lane. One of the two may be a scalar.
#define PICK(condition, chosen, otherwise) \
    PICK_AS(__typeof__((chosen) + (otherwise)), condition, chosen, otherwise)
#define PICK_AS(type, condition, chosen, otherwise)                                              \
    _Generic((type){0}, f32x                                                                     \
             : f32_pick, i32x                                                                    \
             : i32_pick, f64x                                                                    \
             : f64_pick, i64x                                                                    \
             : i64_pick, u64x                                                                    \
             : u64_pick)(                                                                        \
        __builtin_choose_expr(sizeof(type) == sizeof(i32x), MASK(condition), TO_I64(condition)), \
        SPLAT(type, chosen), SPLAT(type, otherwise))

// A bit for each lane.
LANE_FUNCTION uint32_t mask_bits(maskx mask)
{
#if CPU_LANES == 16
    return _mm512_movepi32_mask((half_register)mask);
#elif defined(HALF)
    return (uint32_t)HALF(movemask_ps)((f32x)mask);
#else
    return (uint32_t)(mask[0] & 1) | (uint32_t)(mask[1] & 2);
#endif
}

#define any_lane(condition) (mask_bits(MASK(condition)) != 0)
#define all_lanes(condition) (mask_bits(~MASK(condition)) == 0)

LANE_FUNCTION bool i64_any_nonzero(i64x number)
{
#if CPU_LANES == 4
    return !FULL(testz_si256)((full_register)number, (full_register)number);
#else
    return any_lane(number != 0);
#endif
}

// NaN may count either way.
LANE_FUNCTION bool f64_any_nonzero(f64x number)
{
#if CPU_LANES == 4
    return FULL(movemask_pd)((f64x)(number != 0.0)) != 0;
#elif defined(FULL) || CPU_LANES == 2
    return any_lane(number != 0.0);
#else
    // gcc would compare a vector of two registers one lane at a time.
    const union {
        f64x whole;
        u32x halves[2];
    } bits = {number};
    typedef uint64_t words __attribute__((vector_size(sizeof(u32x))));
    return any_lane((u32x)((words)(bits.halves[0] | bits.halves[1]) << 1) != 0);
#endif
}

// 1 or 0.
LANE_FUNCTION i32x mask_count(maskx mask)
{
    return -mask;
}

// a < b ? a : b and a > b ? a : b, which x86 has as instructions.
#ifdef HALF
#define f32_if_less HALF(min_ps)
#define f32_if_greater HALF(max_ps)
#else
#define f32_if_less(a, b) PICK((a) < (b), a, b)
#define f32_if_greater(a, b) PICK((a) > (b), a, b)
#endif
#define f32_rough_max f32_if_greater // with NaN, either
#ifdef FULL
#define f64_if_less FULL(min_pd)
#else
#define f64_if_less(a, b) PICK((a) < (b), a, b)
#endif

// The two orders of a comparison differ only for NaN and for zeros of both signs. Or-ing them gives
// NaN and -0.
#define DEFINE_FLOAT(name, bits, magnitude_mask, whole_from)                            \
    LANE_FUNCTION bits name##_bits(name##x number)                                      \
    {                                                                                   \
        return (bits)number;                                                            \
    }                                                                                   \
    LANE_FUNCTION name##x name##_from_bits(bits pattern)                                \
    {                                                                                   \
        return (name##x)pattern;                                                        \
    }                                                                                   \
    LANE_FUNCTION name##x name##_abs(name##x number)                                    \
    {                                                                                   \
        return (name##x)((bits)number & (magnitude_mask));                              \
    }                                                                                   \
    LANE_FUNCTION name##x name##_min(name##x a, name##x b)                              \
    {                                                                                   \
        return (name##x)((bits)name##_if_less(a, b) | (bits)name##_if_less(b, a));      \
    }                                                                                   \
    LANE_FUNCTION name##x name##_max(name##x a, name##x b)                              \
    {                                                                                   \
        return -name##_min(-a, -b);                                                     \
    }                                                                                   \
    LANE_FUNCTION name##x name##_round(name##x number)                                  \
    {                                                                                   \
        name##x magic = PICK(number < 0, SPLAT(name##x, -(whole_from)), whole_from);    \
        return PICK(name##_abs(number) < (whole_from), number + magic - magic, number); \
    }
DEFINE_FLOAT(f32, i32x, INT32_MAX, 0x1p23F)
DEFINE_FLOAT(f64, i64x, INT64_MAX, 0x1p52)

#if CPU_LANES == 16
// One instruction takes the OR of the magnitudes and the AND of the signs, which spares the
// negations.
#define f32_max f32_max_of_orders
LANE_FUNCTION f32x f32_max_of_orders(f32x a, f32x b)
{
    return (f32x)_mm512_ternarylogic_epi32((half_register)f32_if_greater(a, b),
                                           (half_register)f32_if_greater(b, a),
                                           _mm512_set1_epi32(INT32_MIN), 0xd4);
}
#endif

#ifdef HALF
#define i32_min(a, b) ((i32x)HALF(min_epi32)((half_register)(a), (half_register)(b)))
#define i32_max(a, b) ((i32x)HALF(max_epi32)((half_register)(a), (half_register)(b)))
#define i32_abs(a) ((i32x)HALF(abs_epi32)((half_register)(a)))
#define u32_min(a, b) ((u32x)HALF(min_epu32)((half_register)(a), (half_register)(b)))
#define u32_max(a, b) ((u32x)HALF(max_epu32)((half_register)(a), (half_register)(b)))
#else
#define i32_min(a, b) PICK((a) < (b), a, b)
#define i32_max(a, b) PICK((a) > (b), a, b)
#define i32_abs(a) PICK((a) < 0, -(a), a)
#define u32_min(a, b) ((u32x)PICK((a) < (b), (i32x)(a), (i32x)(b)))
#define u32_max(a, b) ((u32x)PICK((a) > (b), (i32x)(a), (i32x)(b)))
#endif

// Of a number within 16 bits.
LANE_FUNCTION i32x i32_count_bits(i32x bits)
{
    bits -= bits >> 1 & 0x5555;
    bits = (bits & 0x3333) + (bits >> 2 & 0x3333);
    bits = (bits + (bits >> 4)) & 0x0f0f;
    return (bits + (bits >> 8)) & 0x1f;
}

#define DEFINE_INTEGER(name)                               \
    LANE_FUNCTION name##x name##_min(name##x a, name##x b) \
    {                                                      \
        return PICK(a < b, a, b);                          \
    }                                                      \
    LANE_FUNCTION name##x name##_max(name##x a, name##x b) \
    {                                                      \
        return PICK(a > b, a, b);                          \
    }
DEFINE_INTEGER(i64)
DEFINE_INTEGER(u64)

LANE_FUNCTION i64x i64_abs(i64x number)
{
    return PICK(number < 0, (i64x)(-(u64x)number), number);
}

LANE_FUNCTION u64x u64_abs(u64x number)
{
    return number;
}

// Of a number within 16 bits.
LANE_FUNCTION i64x i32_wide_square(i32x number)
{
#ifdef FULL
    i64x wide = TO_I64(number);
    return (i64x)FULL(mul_epi32)((full_register)wide, (full_register)wide);
#else
    return CONVERT(i64x, (u32x)number * (u32x)number);
#endif
}

// Of their low 32 bits.
LANE_FUNCTION u64x u64_low_product(u64x a, u64x b)
{
#ifdef FULL
    return (u64x)FULL(mul_epu32)((full_register)a, (full_register)b);
#else
    return (a & UINT32_MAX) * (b & UINT32_MAX);
#endif
}

// Of numbers that fit an i32.
LANE_FUNCTION i64x i64_small_product(i64x a, i64x b)
{
#ifdef FULL
    return (i64x)FULL(mul_epi32)((full_register)a, (full_register)b);
#else
    return a * b;
#endif
}

#define u64_high_word(number) CONVERT(u32x, (number) >> 32)
// These are right in their high words only.
#ifdef FULL
#define u64_rough_min(a, b) ((u64x)FULL(min_epu32)((full_register)(a), (full_register)(b)))
#define u64_rough_max(a, b) ((u64x)FULL(max_epu32)((full_register)(a), (full_register)(b)))
#else
#define u64_rough_min u64_min
#define u64_rough_max u64_max
#endif

// The first gives a finite f32 as an f64 under some fixed scale. The second takes that off a sum of
// them, and gives NaN where `mass` is.
#define f32_widen_scaled TO_F64
#define f64_unscale(sum, mass) ((void)(mass), sum)
// The first adds an f32's exact square, if the second allows it for a batch of this mass.
#define f32_square_add(number, sum) (TO_F64(number) * TO_F64(number) + (sum))
#define f32_squares_well(mass) true

LANE_FUNCTION f64x f64_fma(f64x a, f64x b, f64x c)
{
#ifdef FULL
    return FULL(fmadd_pd)(a, b, c);
#else
    EACH_LANE (lane)
        c[lane] = __builtin_fma(a[lane], b[lane], c[lane]);
    return c;
#endif
}

// "Rough" means to 2^-20 for a reciprocal and 2^-38 for a root, where that is quicker than exact.
LANE_FUNCTION f64x f64_rough_reciprocal(f64x number)
{
    return 1.0 / number;
}

LANE_FUNCTION f64x f64_root(f64x number)
{
#ifdef FULL
    return FULL(sqrt_pd)(number);
#else
    EACH_LANE (lane)
        number[lane] = __builtin_sqrt(number[lane]);
    return number;
#endif
}

LANE_FUNCTION f64x f64_rough_root(f64x number)
{
    return f64_root(number);
}

LANE_FUNCTION f64x f64_look_up(const double *table, i32x place)
{
    f64x found = {0};
    EACH_LANE (lane)
        found[lane] = table[place[lane]];
    return found;
}

// e^x to 2e-7, for x that is below 1, infinite or NaN. What would be subnormal is 0.
LANE_FUNCTION f32x f32_exp(f32x x)
{
    // At these limits the power of two below is 0 and infinite.
    x = f32_if_less(SPLAT(f32x, 89.4F), f32_if_greater(SPLAT(f32x, -87.3F), x));
    // Adding 1.5 × 2^23 rounds to a whole number, and leaves that number in the low bits.
    const float magic = 0x1.8p23F + 126;
    f32x rounded = x * 1.442695F + magic;
    f32x whole = rounded - magic;
    f32x rest = x - whole * 0.693359375F + whole * 2.1219444e-4F; // ln 2, in two parts
    // A minimax fit of 2 e^rest, which is above 1, so that the product is never subnormal.
    const float fit[] = {0.0165805884F, 0.0837962646F, 0.333352754F,
                         0.999982961F,  1.99999941F,   2.0F};
    f32x series = SPLAT(f32x, fit[0]);
    FOR_UNROLLED (int term = 1; term < 6; term++)
        series = series * rest + fit[term];
    return series * (f32x)((u32x)rounded << 23);
}
