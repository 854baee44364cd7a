// In OpenCL a lane is a work-item, and the lanes' types are plain scalars. This also stands in for
// the C library's headers.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL FP_CONTRACT OFF

#define int8_t char
#define int16_t short
#define int32_t int
#define int64_t long
#define uint8_t uchar
#define uint16_t ushort
#define uint32_t uint
#define uint64_t ulong
#define INT32_MAX INT_MAX
#define INT32_MIN INT_MIN
#define UINT32_MAX UINT_MAX
#define INT64_MAX LONG_MAX
#define INT64_MIN LONG_MIN
#define UINT64_MAX ULONG_MAX
#define INT64_C(number) number##L
#define UINT64_C(number) number##UL
#undef NULL
#define NULL 0
#undef NAN
#define NAN as_float(0x7fc00000) // the host's
#undef dot // PoCL renames its built-in function, and an accumulator has that name
#undef memcpy
#define memcpy __builtin_memcpy
#define static_assert _Static_assert

struct spec;

#define LANE_FUNCTION static inline __attribute__((always_inline))
#define LANE_TABLE constant
#define FOR_UNROLLED _Pragma("unroll") for
#define FOR_ROLLED _Pragma("unroll 1") for

typedef float f32x;
typedef int i32x;
typedef uint u32x;
typedef double f64x;
typedef long i64x;
typedef ulong u64x;
typedef bool maskx;

#define SPLAT(type, number) ((type)(number))
#define CONVERT SPLAT
#define TO_F32(number) ((f32x)(number))
#define TO_F64(number) ((f64x)(number))
#define TO_I32(number) ((i32x)(number))
#define TO_I64(number) ((i64x)(number))
#define MASK(condition) ((maskx)(condition))
#define MASK_ALL true
#define PICK(condition, chosen, otherwise) ((condition) ? (chosen) : (otherwise))
#define any_lane(condition) (condition)
#define all_lanes(condition) (condition)
#define mask_count(mask) ((i32x)(mask))
#define mask_bits(mask) ((uint)(mask))
#define LANE(number, lane) (number)
#define EACH_LANE_ROLLED(lane)

#define f32_abs fabs
#define f32_rough_max fmax // with NaN, either
#define f32_round rint
#define f32_exp exp
#define f32_bits(number) as_int((float)(number))
#define f32_from_bits(bits) as_float((int)(bits))
#define f32_widen_scaled TO_F64
#define f64_unscale(sum, mass) (sum)
#define f64_abs fabs
#define f64_round rint
#define f64_root sqrt
#define f64_rough_root sqrt
#define f64_rough_reciprocal(number) (1.0 / (number))
#define f64_fma fma
#define f64_bits(number) as_long((double)(number))
#define f64_from_bits(bits) as_double((long)(bits))
#define f64_any_nonzero(number) ((number) != 0.0)
// NVIDIA's driver faults on an entry whose place the compiler knows, so a 0 is added that it does
// not. No launch has a third dimension.
#define f64_look_up(table, place) (table)[(place) + (int)get_group_id(2)]
#define i32_min(a, b) min((int)(a), (int)(b))
#define i32_max(a, b) max((int)(a), (int)(b))
#define i32_abs(number) ((int)abs(number))
#define i32_count_bits popcount
#define i32_wide_square(number) ((long)(number) * (number))
#define u32_min(a, b) min((uint)(a), (uint)(b))
#define u32_max(a, b) max((uint)(a), (uint)(b))
#define i64_any_nonzero(number) ((number) != 0)
#define i64_min(a, b) min((long)(a), (long)(b))
#define i64_max(a, b) max((long)(a), (long)(b))
#define i64_abs(number) ((long)abs(number))
#define u64_min(a, b) min((ulong)(a), (ulong)(b))
#define u64_max(a, b) max((ulong)(a), (ulong)(b))
#define u64_abs(number) (number)
#define u64_high_word(number) ((uint)((number) >> 32))
#define u64_low_product(a, b) ((ulong)(uint)(a) * (uint)(b))
#define i64_small_product(a, b) ((long)(int)(a) * (int)(b))
// These are right in their high words only.
#define u64_rough_min(a, b) ((ulong)min(u64_high_word(a), u64_high_word(b)) << 32)
#define u64_rough_max(a, b) ((ulong)max(u64_high_word(a), u64_high_word(b)) << 32)

// Where neither is less, or-ing the two gives NaN or -0 if either is.
LANE_FUNCTION f32x f32_min(f32x a, f32x b)
{
    return as_float((b < a ? 0 : as_int(a)) | (a < b ? 0 : as_int(b)));
}

LANE_FUNCTION f64x f64_min(f64x a, f64x b)
{
    return as_double((b < a ? 0 : as_long(a)) | (a < b ? 0 : as_long(b)));
}

LANE_FUNCTION f32x f32_max(f32x a, f32x b)
{
    return -f32_min(-a, -b);
}

LANE_FUNCTION f64x f64_max(f64x a, f64x b)
{
    return -f64_min(-a, -b);
}

// Those take five steps or more, and an integer's extreme takes one. Read as signed, the greatest
// bits are those of the greatest float that has no sign; read as unsigned, of the least that has
// one. The least bits serve where all have the other sign.
#define F32_ORDERS_BY_BITS 1
LANE_FUNCTION f32x f32_extreme(const f32x *terms, int count, bool least)
{
    int positive = as_int(terms[0]);
    uint negative = positive, nearest = positive;
    FOR_UNROLLED (int i = 1; i < count; i++) {
        positive = max(positive, as_int(terms[i]));
        negative = max(negative, as_uint(terms[i]));
        nearest = min(nearest, as_uint(terms[i]));
    }
    if (positive > as_int(INFINITY) || negative > as_uint(-INFINITY))
        return NAN;
    return as_float(least ? ((int)negative < 0 ? negative : nearest)
                          : (positive >= 0 ? (uint)positive : nearest));
}
