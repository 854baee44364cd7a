// Division by a number that is known before a kernel starts, as a multiplication and a shift
// (Granlund and Montgomery). Exact for every 32-bit dividend and every divisor from 1.
#pragma once

#include <stdint.h>

#ifdef __CUDACC__
#define DIVIDER_FUNCTION static inline __host__ __device__
#else
#define DIVIDER_FUNCTION static inline
#endif

struct divider {
    uint32_t divisor;
    uint32_t multiplier; // the low 32 of its 33 bits
    uint32_t shift;
};

static inline struct divider divider_make(uint32_t divisor)
{
    uint32_t shift = divisor > 1 ? 32 - __builtin_clz(divisor - 1) : 0; // log2, rounded up
    uint64_t excess = (UINT64_C(1) << shift) - divisor;
    struct divider divider = {divisor, (uint32_t)((excess << 32) / divisor + 1), shift};
    return divider;
}

DIVIDER_FUNCTION uint32_t divider_quotient(const struct divider *divider, uint32_t dividend)
{
    // The sum needs 33 bits for dividends from 2^31.
    uint64_t high = (uint64_t)dividend * divider->multiplier >> 32;
    return (uint32_t)((high + dividend) >> divider->shift);
}
