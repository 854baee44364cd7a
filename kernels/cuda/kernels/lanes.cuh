// On the GPU a lane is a thread, and the lanes' types are plain scalars.
#pragma once

#include <math.h>
#include <stdint.h>

#define LANE_FUNCTION static __device__ __forceinline__
#define LANE_TABLE static __device__ const
#define FOR_UNROLLED _Pragma("unroll") for
#define FOR_ROLLED _Pragma("unroll 1") for

typedef float f32x;
typedef int32_t i32x;
typedef uint32_t u32x;
typedef double f64x;
typedef int64_t i64x;
typedef uint64_t u64x;
typedef bool maskx;

#define SPLAT(type, number) ((type)(number))
#define CONVERT SPLAT
#define TO_F32(number) ((f32x)(number))
#define TO_F64(number) ((f64x)(number))
#define TO_I32(number) ((i32x)(number))
#define TO_I64(number) ((i64x)(number))
#define MASK(condition) ((maskx)(condition))
#define MASK_ALL true
#define PICK(condition, chosen, otherwise) lane_pick(condition, chosen, otherwise)
#define any_lane(condition) (condition)
#define all_lanes(condition) (condition)
#define mask_count(mask) ((i32x)(mask))
#define mask_bits(mask) ((uint32_t)(mask))
#define LANE(number, lane) (number)
#define EACH_LANE_ROLLED(lane)

// Rounded up and down. A sum is exact if the two agree.
#define f32_add_up __fadd_ru
#define f32_add_down __fadd_rd
#define f64_add_up __dadd_ru
#define f64_add_down __dadd_rd

// Arithmetic in f32 gives one NaN only, whose bits are INT32_MAX.
#define F32_HAS_ONE_NAN 1

#define f32_abs fabsf
#define f32_rough_max fmaxf // with NaN, either
#define f32_round rintf
#define f32_bits __float_as_int
#define f32_from_bits __int_as_float
#define f64_abs fabs
#define f64_round rint
#define f64_root sqrt
#define f64_fma fma
#define f64_bits(number) ((i64x)__double_as_longlong(number))
#define f64_from_bits __longlong_as_double
#define i32_min min
#define i32_max max
#define i32_abs abs
#define i32_count_bits __popc
#define u32_min min
#define u32_max max
#define i64_any_nonzero(number) ((number) != 0)
#define i64_min min
#define i64_max max
#define u64_min min
#define u64_max max
#define u64_abs(number) (number)
#define u64_high_word(number) ((u32x)((number) >> 32))
// These are right in their high words only.
#define u64_rough_min(a, b) ((u64x)min(u64_high_word(a), u64_high_word(b)) << 32)
#define u64_rough_max(a, b) ((u64x)max(u64_high_word(a), u64_high_word(b)) << 32)

// A function evaluates both sides, which steers the compiler from a branch to a selection.
template <typename Chosen, typename Otherwise>
LANE_FUNCTION auto lane_pick(bool condition, Chosen chosen, Otherwise otherwise)
{
    return condition ? chosen : otherwise;
}

// The bits of `chosen` where the mask has ones. Left to itself, the compiler takes two steps.
LANE_FUNCTION uint32_t bits_select(uint32_t mask, uint32_t chosen, uint32_t otherwise)
{
    asm("lop3.b32 %0, %1, %0, %2, 0xca;" : "+r"(chosen) : "r"(mask), "r"(otherwise));
    return chosen;
}

// Clears the sign in place. With fabs the compiler would keep the number in a register too.
#define HAS_CLEAR_SIGN 1
LANE_FUNCTION f32x f32_clear_sign(f32x number)
{
    asm("and.b32 %0, %0, 0x7fffffff;" : "+f"(number));
    return number;
}

LANE_FUNCTION f64x f64_clear_sign(f64x number)
{
    asm("and.b64 %0, %0, 0x7fffffffffffffff;" : "+d"(number));
    return number;
}

// 1 or 0. Left to itself, the compiler takes two steps.
#define i32_truth word_truth
LANE_FUNCTION int word_truth(uint32_t word)
{
    asm("min.u32 %0, %0, 1;" : "+r"(word));
    return (int)word;
}

// The whole warp calls it.
LANE_FUNCTION uint32_t warp_sum(uint32_t own)
{
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(~0U, own);
#else
    FOR_UNROLLED (int distance = 1; distance < 32; distance *= 2)
        own += __shfl_xor_sync(~0U, own, distance);
    return own;
#endif
}

LANE_FUNCTION i64x i64_abs(i64x number)
{
    return number < 0 ? (i64x)(0 - (u64x)number) : number;
}

LANE_FUNCTION i64x i32_wide_square(i32x number)
{
    return (i64x)number * number;
}

LANE_FUNCTION u64x u64_low_product(u64x a, u64x b)
{
    return (u64x)(u32x)a * (u32x)b;
}

// Of numbers that fit an i32.
LANE_FUNCTION i64x i64_small_product(i64x a, i64x b)
{
    i64x product;
    asm("mul.wide.s32 %0, %1, %2;" : "=l"(product) : "r"((i32x)a), "r"((i32x)b));
    return product;
}

// Most cards have few f64 units, so these use the integer ones.
LANE_FUNCTION bool f64_any_nonzero(f64x number)
{
    return ((__double2hiint(number) & INT32_MAX) | __double2loint(number)) != 0;
}

// In the fields of an f64, a finite f32 is off by the difference of the biases.
LANE_FUNCTION f64x f32_widen_scaled(f32x number)
{
    const int64_t shifted = (int64_t)f32_bits(number) * (1 << 29);
    return f64_from_bits(shifted & ~(INT64_C(7) << 60));
}

LANE_FUNCTION f64x f64_unscale(f64x sum, f32x mass)
{
    return sum * (mass == mass ? 0x1p896 : (double)NAN);
}

// Only the cards for data centres have f64 units to spare. On the others a conversion or a
// comparison takes as long as some thirty integer instructions.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ / 100 == 10
#define F64_IS_PLENTIFUL 1
#define f32_widen TO_F64
#else
static __device__ __noinline__ f64x f32_widen_unusual(f32x number)
{
    return number;
}

LANE_FUNCTION f64x f32_widen(f32x number)
{
    const uint32_t size = f32_bits(number) & INT32_MAX;
    if (size - 1 < 0x7fffff || size >= 0x7f800000)
        return f32_widen_unusual(number);
    return f64_from_bits(f64_bits(f32_widen_scaled(number)) + (size ? INT64_C(896) << 52 : 0));
}

// It takes zeros and subnormals for about 2^-127, which matters only among elements that are all
// tiny: `mass` is the sum of their magnitudes.
LANE_FUNCTION f64x f32_square_add_by_bits(f32x number, f64x sum)
{
    const uint32_t size = f32_bits(number) & INT32_MAX;
    const f64x wide = __hiloint2double((size >> 3) + (896 << 20), size << 29);
    return fma(wide, wide, sum);
}

LANE_FUNCTION bool f32_squares_well(f32x mass)
{
    return mass >= 0x1p-90F && mass < INFINITY;
}

#define f32_square_add f32_square_add_by_bits
#define f64_size_exceeds(a, b) ((f64_bits(a) & INT64_MAX) > (f64_bits(b) & INT64_MAX))
#define f64_size_is_within(a, b) (!f64_size_exceeds(a, b))
#endif

// Where neither is less, or-ing the two gives NaN or -0 if either is.
LANE_FUNCTION f64x f64_min(f64x a, f64x b)
{
    return f64_from_bits(PICK(b < a, 0, f64_bits(a)) | PICK(a < b, 0, f64_bits(b)));
}

LANE_FUNCTION f64x f64_max(f64x a, f64x b)
{
    const i64x sign = INT64_MIN;
    return f64_from_bits((PICK(b > a, 0, f64_bits(a) ^ sign) | PICK(a > b, 0, f64_bits(b) ^ sign)) ^
                         sign);
}

LANE_FUNCTION f32x f32_min(f32x a, f32x b)
{
#if __CUDA_ARCH__ >= 800
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return isnan(a) || isnan(b) ? NAN : fminf(a, b);
#endif
}

LANE_FUNCTION f32x f32_max(f32x a, f32x b)
{
#if __CUDA_ARCH__ >= 800
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return isnan(a) || isnan(b) ? NAN : fmaxf(a, b);
#endif
}

LANE_FUNCTION f32x f32_exp(f32x x)
{
    f32x power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * 1.442695F));
    return power;
}

// Good to 2^-20.
LANE_FUNCTION f64x f64_rough_reciprocal(f64x number)
{
    asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(number));
    return number;
}

// Rounded correctly, since a whole count below 2^49 keeps a quotient far from any tie. Outputs that
// have the same count share the one division.
#define f64_over_count f64_over_count_by_reciprocal
LANE_FUNCTION f64x f64_over_count_by_reciprocal(f64x total, f64x count)
{
    const f64x reciprocal = 1.0 / count, rough = total * reciprocal;
    const f64x rest = fma(-rough, count, total);
    return PICK(fabs(rest) > 0.0, fma(rest, reciprocal, rough), rough);
}

// Good to 2^-38, by one step of Newton's method.
LANE_FUNCTION f64x f64_rough_root(f64x number)
{
    f64x reciprocal;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(reciprocal) : "d"(number));
    f64x root = number * reciprocal;
    return PICK(root > 0, root + 0.5 * reciprocal * (number - root * root), number);
}

LANE_FUNCTION f64x f64_look_up(const double *table, i32x place)
{
    return __ldg(table + (u32x)place);
}
