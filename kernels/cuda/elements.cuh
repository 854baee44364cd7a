// One loader for each dtype. The including file has set ELEMENT to a dtype's constant, such as F16.
#pragma once

#include "kernels/cuda/lanes.cuh"
#include "kernels/ops/classes.h"
#include "proto/dtype.h"

#define JOINED(a, b) a##b
#define JOIN(a, b) JOINED(a, b)

#define CLASS_OF_BOOL CLASS_SMALL
#define CLASS_OF_I8 CLASS_SMALL
#define CLASS_OF_I16 CLASS_SMALL
#define CLASS_OF_I32 CLASS_I64
#define CLASS_OF_I64 CLASS_I64
#define CLASS_OF_U8 CLASS_SMALL
#define CLASS_OF_U16 CLASS_SMALL
#define CLASS_OF_U32 CLASS_I64
#define CLASS_OF_U64 CLASS_U64
#define CLASS_OF_F16 CLASS_NARROW
#define CLASS_OF_BF16 CLASS_NARROW
#define CLASS_OF_F32 CLASS_F32
#define CLASS_OF_F64 CLASS_F64
#define CLASS_OF_F8E4M3 CLASS_NARROW
#define CLASS_OF_F8E5M2 CLASS_NARROW

#define VALUE_CLASS JOIN(CLASS_OF_, ELEMENT)
#define VALUE_IS_MODEST (VALUE_CLASS == CLASS_NARROW && JOIN(DTYPE_, ELEMENT) != DTYPE_BF16)

#include "kernels/ops/value.h"

// `one` decodes an element on its own, and `unpack` the element at place i of packed words.
template <typename Stored> struct plain_loader {
    using stored = Stored;

    LANE_FUNCTION stored one(stored element)
    {
        return element;
    }

    LANE_FUNCTION stored unpack(const uint32_t *words, int i)
    {
        constexpr int per_word = sizeof(stored) < 4 ? 4 / sizeof(stored) : 1;
        if constexpr (per_word > 1) {
            return (stored)(words[i / per_word] >> (i % per_word * 8 * sizeof(stored)));
        } else {
            stored element;
            memcpy(&element, words + i * sizeof element / 4, sizeof element);
            return element;
        }
    }
};

using loader_I8 = plain_loader<int8_t>;
using loader_I16 = plain_loader<int16_t>;
using loader_I32 = plain_loader<int32_t>;
using loader_I64 = plain_loader<int64_t>;
using loader_U8 = plain_loader<uint8_t>;
using loader_U16 = plain_loader<uint16_t>;
using loader_U32 = plain_loader<uint32_t>;
using loader_U64 = plain_loader<uint64_t>;
using loader_F32 = plain_loader<float>;
using loader_F64 = plain_loader<double>;

struct loader_BOOL {
    using stored = uint8_t;

    LANE_FUNCTION int one(stored element)
    {
        return min((int)element, 1);
    }

    LANE_FUNCTION int unpack(const uint32_t *words, int i)
    {
        uint32_t word = words[i / 4];
        return (word | ((word & 0x7f7f7f7f) + 0x7f7f7f7f)) >> (i % 4 * 8 + 7) & 1;
    }
};

// One of a packed pair of f16.
LANE_FUNCTION float f16_of_pair(uint32_t pair, int which)
{
    float low;
    float high;
    asm("{ .reg .f16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b; }"
        : "=f"(low), "=f"(high)
        : "r"(pair));
    return which ? high : low;
}

struct loader_F16 {
    using stored = uint16_t;

    LANE_FUNCTION float one(stored element)
    {
        return f16_of_pair(element, 0);
    }

    LANE_FUNCTION float unpack(const uint32_t *words, int i)
    {
        return f16_of_pair(words[i / 2], i % 2);
    }
};

struct loader_BF16 {
    using stored = uint16_t;

    LANE_FUNCTION float one(stored element)
    {
        return __uint_as_float((uint32_t)element << 16);
    }

    LANE_FUNCTION float unpack(const uint32_t *words, int i)
    {
        return __uint_as_float(i % 2 ? words[i / 2] & 0xffff0000 : words[i / 2] << 16);
    }
};

// The upper byte of an f16.
struct loader_F8E5M2 {
    using stored = uint8_t;

    LANE_FUNCTION float one(stored element)
    {
        return f16_of_pair((uint32_t)element << 8, 0);
    }

    LANE_FUNCTION float unpack(const uint32_t *words, int i)
    {
        return f16_of_pair(__byte_perm(words[i / 4], 0, i % 4 < 2 ? 0x1404 : 0x3424), i % 2);
    }
};

struct loader_F8E4M3 {
    using stored = uint8_t;

    LANE_FUNCTION float of_pair(uint16_t pair, int which)
    {
#if __CUDA_ARCH__ >= 890
        uint32_t halves;
        asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(pair));
        return f16_of_pair(halves, which);
#else
        // With its bits one place lower, it is an f16 of 1/256 its value.
        uint32_t bits = pair >> 8 * which;
        return (bits & 0x7f) == 0x7f
                   ? NAN
                   : 256 * f16_of_pair((bits & 0x80) << 8 | (bits & 0x7f) << 7, 0);
#endif
    }

    LANE_FUNCTION float one(stored element)
    {
        return of_pair(element, 0);
    }

    LANE_FUNCTION float unpack(const uint32_t *words, int i)
    {
        return of_pair((uint16_t)(words[i / 4] >> (i & 2) * 8), i % 2);
    }
};

using loader = JOIN(loader_, ELEMENT);
constexpr int ELEMENT_BYTES = sizeof(loader::stored);
