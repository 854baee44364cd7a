// Small integer helpers for planning.
#pragma once

#include <stdint.h>

static inline int64_t lesser(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t greater(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t clamp(int64_t number, int64_t least, int64_t most)
{
    return greater(least, lesser(number, most));
}

static inline int64_t divide_up(int64_t number, int64_t divisor)
{
    return number / divisor + (number % divisor != 0);
}

static inline int64_t round_up(int64_t number, int64_t unit)
{
    return divide_up(number, unit) * unit;
}
