// For the arithmetic that the host and a GPU's threads share.
#pragma once

#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define SCALAR_FUNCTION static __host__ __device__ __forceinline__
#else
#define SCALAR_FUNCTION static inline __attribute__((always_inline))
#endif

__extension__ typedef __int128 int128;
__extension__ typedef unsigned __int128 uint128;

SCALAR_FUNCTION double real_from_bits(uint64_t bits)
{
    double real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

SCALAR_FUNCTION uint64_t real_bits(double real)
{
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits;
}

// Of a word that is not 0.
SCALAR_FUNCTION int leading_zeros(uint64_t word)
{
#ifdef __CUDA_ARCH__
    return __clzll((long long)word);
#else
    return __builtin_clzll(word);
#endif
}

// Adds to an unsigned integer of `count` words, the lowest first, from word `at` on.
SCALAR_FUNCTION void words_add(uint64_t *words, int count, int at, uint128 term)
{
    for (int i = at; i < count; i++) {
        const uint128 sum = (uint128)words[i] + (uint64_t)term;
        words[i] = (uint64_t)sum;
        term = (term >> 64) + (sum >> 64);
    }
}
