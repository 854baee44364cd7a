// For the arithmetic that the host and a GPU's threads share. It is also OpenCL C, which has no
// integers of 128 bits, and wants GLOBAL on each pointer to a buffer.
#pragma once

#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define SCALAR_FUNCTION static __host__ __device__ __forceinline__
#else
#define SCALAR_FUNCTION static inline __attribute__((always_inline))
#endif

#ifdef __OPENCL_C_VERSION__
#define GLOBAL global
#else
#define GLOBAL
__extension__ typedef __int128 int128;
__extension__ typedef unsigned __int128 uint128;
#endif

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
#if defined(__CUDA_ARCH__)
    return __clzll((long long)word);
#elif defined(__OPENCL_C_VERSION__)
    return (int)clz(word);
#else
    return __builtin_clzll(word);
#endif
}

SCALAR_FUNCTION uint64_t product_high(uint64_t a, uint64_t b)
{
#ifdef __OPENCL_C_VERSION__
    return mul_hi(a, b);
#else
    return (uint64_t)((uint128)a * b >> 64);
#endif
}

// Of two words by a divisor that is above the high one, and below 2^63.
SCALAR_FUNCTION uint64_t quotient_of_words(uint64_t high, uint64_t low, uint64_t divisor)
{
#ifdef __OPENCL_C_VERSION__
    for (int bit = 0; bit < 64; bit++) {
        high = high << 1 | low >> 63;
        low = low << 1 | (high >= divisor);
        high -= high >= divisor ? divisor : 0;
    }
    return low;
#else
    return (uint64_t)(((uint128)high << 64 | low) / divisor);
#endif
}

// Adds to an unsigned integer of `count` words, the lowest first, from word `at` on.
SCALAR_FUNCTION void words_add(uint64_t *words, int count, int at, uint64_t term)
{
    for (int i = at; i < count; i++) {
        words[i] += term;
        term = words[i] < term;
    }
}

SCALAR_FUNCTION void words_add_product(uint64_t *words, int count, int at, uint64_t a, uint64_t b)
{
    words_add(words, count, at, a * b);
    words_add(words, count, at + 1, product_high(a, b));
}
