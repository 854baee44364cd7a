// Arithmetic on elements as they are stored, which spares unpacking or widening them.
#pragma once

#include "kernels/cuda/kernels/elements.cuh"

#if VALUE_CLASS == CLASS_I64
#define HAS_STORED_EXTREME (ELEMENT_BYTES == 4)

// In the elements' own width. The compiler would compare their values, of 64 bits.
LANE_FUNCTION valuex stored_extreme(const valuex *values, int count, bool least)
{
    loader::stored best = values[0];
    FOR_UNROLLED (int i = 1; i < count; i++)
        best = least ? min(best, (loader::stored)values[i]) : max(best, (loader::stored)values[i]);
    return best;
}
#endif

// Cards before Hopper lack some of these instructions, and have more time for each byte.
#if __CUDA_ARCH__ >= 900
#define HAS_PACKED_ARITHMETIC 1

constexpr uint32_t EACH_BYTE = 0x01010101;
constexpr bool PACKS_BYTES = ELEMENT_BYTES == 1;
constexpr bool PACKS_EXTREMES = PACKS_BYTES || VALUE_CLASS == CLASS_NARROW;

// The top bit of each byte says whether its other bits reach `least`.
LANE_FUNCTION uint32_t bytes_reach(uint32_t word, uint32_t least)
{
    return (word & 0x7f * EACH_BYTE) + (0x80 - least) * EACH_BYTE;
}

LANE_FUNCTION int32_t packed_count_nonzero(const uint32_t *words, int count)
{
    uint32_t total = 0;
    FOR_UNROLLED (int i = 0; i < count / 4; i++) {
        const uint32_t tops = bytes_reach(words[i], 1) | (VALUE_IS_FLOAT ? 0 : words[i]);
        total = __dp4a(tops & 0x80 * EACH_BYTE, EACH_BYTE, total);
    }
    return total >> 7;
}

LANE_FUNCTION bool packed_are_finite(const uint32_t *words, int count)
{
    uint32_t tops = 0;
    FOR_UNROLLED (int i = 0; i < count / 4; i++)
        tops |= bytes_reach(words[i], ELEMENT_DTYPE == DTYPE_F8E5M2 ? 0x7c : 0x7f);
    return (tops & 0x80 * EACH_BYTE) == 0;
}

#if VALUE_IS_FLOAT

// Pair i of the elements, as f16 or bf16.
LANE_FUNCTION uint32_t packed_pair(const uint32_t *words, int i)
{
    if constexpr (PACKS_BYTES)
        return f8_pair<ELEMENT_DTYPE>(words[i / 2], i % 2);
    return words[i];
}

#define PAIR_EXTREME(how, type) asm(how type " %0, %0, %1;" : "+r"(best) : "r"(pair))

LANE_FUNCTION uint32_t pair_extreme(uint32_t best, uint32_t pair, extreme which)
{
    constexpr bool brain = ELEMENT_DTYPE == DTYPE_BF16;
    if (which == EXTREME_LEAST && brain)
        PAIR_EXTREME("min.NaN", ".bf16x2");
    else if (which == EXTREME_LEAST)
        PAIR_EXTREME("min.NaN", ".f16x2");
    else if (which == EXTREME_GREATEST && brain)
        PAIR_EXTREME("max.NaN", ".bf16x2");
    else if (which == EXTREME_GREATEST)
        PAIR_EXTREME("max.NaN", ".f16x2");
    else if (brain)
        PAIR_EXTREME("max.NaN.xorsign.abs", ".bf16x2");
    else
        PAIR_EXTREME("max.NaN.xorsign.abs", ".f16x2");
    return best;
}

LANE_FUNCTION valuex packed_extreme(const uint32_t *words, int count, extreme which)
{
    uint32_t best = packed_pair(words, 0);
    FOR_UNROLLED (int i = 1; i < count / 2; i++)
        best = pair_extreme(best, packed_pair(words, i), which);
    best = pair_extreme(best, __byte_perm(best, 0, 0x1032), which);
    const float value = ELEMENT_DTYPE == DTYPE_BF16 ? loader_BF16::one(best) : f16_of_pair(best, 0);
    return which == EXTREME_LARGEST ? fabsf(value) : value;
}

#else

LANE_FUNCTION uint32_t pairs_extreme(uint32_t best, uint32_t one, uint32_t other, bool least)
{
    if (ELEMENT_DTYPE == DTYPE_I8)
        return least ? __vimin3_s16x2(best, one, other) : __vimax3_s16x2(best, one, other);
    return least ? __vimin3_u16x2(best, one, other) : __vimax3_u16x2(best, one, other);
}

// A pair of bytes orders as its upper one does, so each byte takes its turn there.
LANE_FUNCTION valuex packed_extreme(const uint32_t *words, int count, extreme which)
{
    const bool least = which == EXTREME_LEAST;
    uint32_t best = words[0];
    FOR_UNROLLED (int i = 0; i < count / 4; i++)
        best = pairs_extreme(best, words[i], words[i] << 8, least);
    best = pairs_extreme(best, best, best << 16, least);
    return loader::unpack(&best, 3);
}

LANE_FUNCTION int32_t bytes_dot(uint32_t one, uint32_t other, int32_t total)
{
    return ELEMENT_DTYPE == DTYPE_I8 ? __dp4a((int)one, (int)other, total)
                                     : (int)__dp4a(one, other, (uint32_t)total);
}

// Of the elements, their magnitudes, or their squares.
LANE_FUNCTION int32_t packed_sum(const uint32_t *words, int count, bool magnitudes, bool squares)
{
    if (ELEMENT_DTYPE == DTYPE_BOOL)
        return packed_count_nonzero(words, count);
    int32_t total = 0;
    FOR_UNROLLED (int i = 0; i < count / 4; i++) {
        if (magnitudes && ELEMENT_DTYPE == DTYPE_I8)
            total += __vsadu4(words[i] ^ 0x80 * EACH_BYTE, 0x80 * EACH_BYTE);
        else
            total = bytes_dot(words[i], squares ? words[i] : EACH_BYTE, total);
    }
    return total;
}

#endif
#endif
