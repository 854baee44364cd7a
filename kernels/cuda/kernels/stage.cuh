// Finding and reading elements within a tile in shared memory.
#pragma once

#include "kernels/cuda/kernels/block.cuh"

namespace
{

struct tile_place {
    int32_t offset;
    int32_t steps;
};

LANE_FUNCTION void tile_place_add(tile_place &place, const tile_walk_axis &axis, uint32_t number)
{
    int32_t quotient = __umulhi(number, axis.reciprocal);
    place.offset += quotient * axis.stride;
    place.steps += quotient * axis.step;
}

// Several walks side by side.
template <int COUNT>
LANE_FUNCTION void tile_walk_to(tile_place *places, const tile_walk &walk,
                                const tile_walk_axis *pool, const uint32_t *numbers)
{
    FOR_UNROLLED (int i = 0; i < COUNT; i++)
        places[i] = {(int32_t)numbers[i] * walk.stride, (int32_t)numbers[i] * walk.step};
    if (walk.second.reciprocal == 0)
        return;
    FOR_UNROLLED (int i = 0; i < COUNT; i++)
        tile_place_add(places[i], walk.second, numbers[i]);
    FOR_ROLLED (int axis = walk.first_axis; axis < walk.end_axis; axis++)
        FOR_UNROLLED (int i = 0; i < COUNT; i++)
            tile_place_add(places[i], pool[axis], numbers[i]);
}

LANE_FUNCTION tile_place tile_walk_to(const tile_walk &walk, const tile_walk_axis *pool,
                                      uint32_t number)
{
    tile_place place;
    tile_walk_to<1>(&place, walk, pool, &number);
    return place;
}

// Spelt out, or the compiler would merge loads at constant strides with those at any stride.
LANE_FUNCTION valuex stage_value(uint32_t address)
{
    if constexpr (ELEMENT_BYTES < 4) {
        constexpr bool is_signed = (loader::stored)-1 < 0;
        int32_t element;
        if (ELEMENT_BYTES == 1 && is_signed)
            asm volatile("ld.shared.s8 %0, [%1];" : "=r"(element) : "r"(address) : "memory");
        else if (ELEMENT_BYTES == 1)
            asm volatile("ld.shared.u8 %0, [%1];" : "=r"(element) : "r"(address) : "memory");
        else if (is_signed)
            asm volatile("ld.shared.s16 %0, [%1];" : "=r"(element) : "r"(address) : "memory");
        else
            asm volatile("ld.shared.u16 %0, [%1];" : "=r"(element) : "r"(address) : "memory");
        __builtin_assume(element == (loader::stored)element);
        return loader::one(element);
    } else {
        return loader::one(*(const loader::stored *)__cvta_shared_to_generic(address));
    }
}

LANE_FUNCTION uint32_t stage_word(uint32_t address)
{
    return *(const uint32_t *)__cvta_shared_to_generic(address);
}

// It reads up to a word beyond those that it gives.
template <int COUNT> LANE_FUNCTION void stage_unaligned_words(uint32_t *words, uint32_t address)
{
    uint32_t aligned[COUNT + 1];
    FOR_UNROLLED (int i = 0; i <= COUNT; i++)
        asm volatile("ld.shared.b32 %0, [%1];"
                     : "=r"(aligned[i])
                     : "r"((address & ~3U) + 4 * i)
                     : "memory");
    FOR_UNROLLED (int i = 0; i < COUNT; i++)
        asm("prmt.b32.f4e %0, %1, %2, %3;"
            : "=r"(words[i])
            : "r"(aligned[i]), "r"(aligned[i + 1]), "r"(address));
}

} // namespace
