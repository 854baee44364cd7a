// One loader for each dtype. The including file has set ELEMENT to a dtype's constant, such as F16.
#pragma once

#include "kernels/cuda/kernels/lanes.cuh"
#include "kernels/ops/classes.h"
#include "proto/dtype.h"

#define JOINED(a, b) a##b
#define JOIN(a, b) JOINED(a, b)

// CLASS_OF again, in a form that the preprocessor can choose by.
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

#define X(constant, number, name, long_name, size, kind) \
    static_assert(CLASS_OF_##constant == CLASS_OF(KIND_##kind, size), "the class of " name);
DTYPE_LIST(X)
#undef X

#define VALUE_CLASS JOIN(CLASS_OF_, ELEMENT)
#define VALUE_IS_MODEST                                                \
    (VALUE_CLASS == CLASS_NARROW ? JOIN(DTYPE_, ELEMENT) != DTYPE_BF16 \
                                 : JOIN(SIZE_OF_, ELEMENT) == 1)

enum {
#define X(constant, number, name, long_name, size, kind) SIZE_OF_##constant = (size),
    DTYPE_LIST(X)
#undef X
};

#include "kernels/ops/value.h"

// Part i of a word of 8- or 16-bit integers, extended in one instruction.
template <typename Part> LANE_FUNCTION int word_part(uint32_t word, int i)
{
    const uint32_t top = (i + 1) * sizeof(Part) - 1;
    const uint32_t fill = (Part)-1 < 0 ? 8 | top : 4; // the top byte's sign, or a byte of 0
    const uint32_t low = sizeof(Part) == 1 ? top | fill << 4 : (top - 1) | top << 4;
    asm("prmt.b32 %0, %0, 0, %1;" : "+r"(word) : "r"(low | fill << 8 | fill << 12));
    return (int)word;
}

// `one` decodes an element that has been widened to 32 bits or more, and `unpack` the element at
// place i of packed words.
template <typename Stored> struct plain_loader {
    using stored = Stored;

    template <typename Widened> LANE_FUNCTION Widened one(Widened element)
    {
        return element;
    }

    LANE_FUNCTION auto unpack(const uint32_t *words, int i)
    {
        if constexpr (sizeof(stored) < 4) {
            constexpr int per_word = 4 / sizeof(stored);
            int part = word_part<stored>(words[i / per_word], i % per_word);
            __builtin_assume(part == (stored)part);
            return part;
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

// Each byte that is not 0 becomes 1.
LANE_FUNCTION uint32_t word_truths(uint32_t word)
{
    return (word | ((word & 0x7f7f7f7f) + 0x7f7f7f7f)) >> 7 & 0x01010101;
}

struct loader_BOOL {
    using stored = uint8_t;

    LANE_FUNCTION int one(uint32_t element)
    {
        return word_truth(element);
    }

    LANE_FUNCTION int unpack(const uint32_t *words, int i)
    {
        uint32_t truths = word_truths(words[i / 4]);
        return loader_U8::unpack(&truths, i % 4);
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

    LANE_FUNCTION float one(uint32_t element)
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

    LANE_FUNCTION float one(uint32_t element)
    {
        return __uint_as_float(element << 16);
    }

    LANE_FUNCTION float unpack(const uint32_t *words, int i)
    {
        return __uint_as_float(i % 2 ? words[i / 2] & 0xffff0000 : words[i / 2] << 16);
    }
};

// The lower or the upper two of four f8, as f16. An e5m2 is the upper byte of one.
template <dtype DTYPE> LANE_FUNCTION uint32_t f8_pair(uint32_t word, int which)
{
    if constexpr (DTYPE == DTYPE_F8E4M3) {
        uint32_t pairs[2];
        asm("{ .reg .b16 a, b; mov.b32 {a, b}, %2;"
            "cvt.rn.f16x2.e4m3x2 %0, a; cvt.rn.f16x2.e4m3x2 %1, b; }"
            : "=r"(pairs[0]), "=r"(pairs[1])
            : "r"(word));
        return pairs[which];
    }
    return __byte_perm(word, 0, which ? 0x3424 : 0x1404);
}

struct loader_F8E5M2 {
    using stored = uint8_t;

    LANE_FUNCTION float one(uint32_t element)
    {
        return f16_of_pair(element << 8, 0);
    }

    LANE_FUNCTION float unpack(const uint32_t *words, int i)
    {
        return f16_of_pair(f8_pair<DTYPE_F8E5M2>(words[i / 4], i % 4 / 2), i % 2);
    }
};

struct loader_F8E4M3 {
    using stored = uint8_t;

    LANE_FUNCTION float unpack(const uint32_t *words, int i)
    {
#if __CUDA_ARCH__ >= 900 || (__CUDA_ARCH__ == 890 && CUDART_VERSION >= 12010)
        return f16_of_pair(f8_pair<DTYPE_F8E4M3>(words[i / 4], i % 4 / 2), i % 2);
#else
        // With its bits one place lower, it is an f16 of 1/256 its value.
        uint32_t bits = words[i / 4] >> i % 4 * 8;
        return (bits & 0x7f) == 0x7f
                   ? NAN
                   : 256 * f16_of_pair((bits & 0x80) << 8 | (bits & 0x7f) << 7, 0);
#endif
    }

    LANE_FUNCTION float one(uint32_t element)
    {
        return unpack(&element, 0);
    }
};

using loader = JOIN(loader_, ELEMENT);
constexpr int ELEMENT_BYTES = sizeof(loader::stored);
constexpr dtype ELEMENT_DTYPE = JOIN(DTYPE_, ELEMENT);
