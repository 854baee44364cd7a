// Exact sums, in integer arithmetic.
#include "tests/support/reference.h"

#include <math.h>
#include <string.h>

__extension__ typedef __int128 wide;

enum {
    LIMB_BITS = 32,
    FRACTION_LIMBS = 5, // below the lowest that a term touches, for a quotient's bits
    CARRY_LIMBS = 5,
    UNIT = 1074 + FRACTION_LIMBS * LIMB_BITS, // the place of 1
    LIMBS = (UNIT + 1024) / LIMB_BITS + 2 + CARRY_LIMBS,
};

// Only the limbs from `first` to before `end` are set.
struct fixed {
    wide limbs[LIMBS];
    int first, end;
};

static void fixed_cover(struct fixed *sum, int first, int end)
{
    if (sum->first == sum->end)
        sum->first = sum->end = first;
    while (sum->first > first)
        sum->limbs[--sum->first] = 0;
    while (sum->end < end)
        sum->limbs[sum->end++] = 0;
}

static void fixed_add(struct fixed *sum, long double value, bool integer, int64_t weight)
{
    uint64_t size = (uint64_t)(integer ? fabsl(value) : 0);
    int place = UNIT;
    if (!integer) {
        const double real = fabs((double)value);
        memcpy(&size, &real, sizeof size);
        const int exponent = (int)(size >> 52);
        size = exponent ? (size & ((UINT64_C(1) << 52) - 1)) | UINT64_C(1) << 52 : size;
        place += (exponent ? exponent : 1) - 1075;
    }
    const int limb = place / LIMB_BITS;
    const wide factor = (wide)(value < 0 ? -weight : weight) * (INT64_C(1) << place % LIMB_BITS);
    fixed_cover(sum, limb, limb + 2);
    sum->limbs[limb] += factor * (size & UINT32_MAX);
    sum->limbs[limb + 1] += factor * (size >> LIMB_BITS);
}

// Leaves the magnitude, with 32 bits in each limb, and returns the sign.
static int fixed_normalise(struct fixed *sum)
{
    for (int sign = 1;; sign = -1) {
        wide carry = 0;
        for (int i = sum->first; i < sum->end; i++, carry >>= LIMB_BITS) {
            carry += sign * sum->limbs[i];
            sum->limbs[i] = carry & UINT32_MAX;
        }
        if (carry == 0 || sign < 0)
            return sign;
    }
}

long double exact_quotient(const struct slice *slice, bool magnitudes, int64_t divisor)
{
    struct fixed sum;
    sum.first = sum.end = 0;
    for (int64_t i = 0; i < slice->count; i++) {
        const long double value = slice->values[i];
        if (isfinite(value) && value != 0)
            fixed_add(&sum, magnitudes ? fabsl(value) : value,
                      dtype_kind(slice->dtype) != KIND_FLOAT,
                      slice->weights ? slice->weights[i] : 1);
    }
    if (sum.first == sum.end)
        return 0;
    fixed_cover(&sum, sum.first - FRACTION_LIMBS, sum.end + CARRY_LIMBS);
    const int sign = fixed_normalise(&sum);

    // Long division, until the quotient has 64 bits or more.
    wide quotient = 0, rest = 0;
    int limb = sum.end;
    while (limb > sum.first && quotient >> 64 == 0) {
        rest = rest << LIMB_BITS | sum.limbs[--limb];
        const wide digit = rest < divisor ? 0 : rest / divisor;
        quotient = quotient << LIMB_BITS | digit;
        rest -= digit * divisor;
    }
    bool inexact = rest != 0;
    for (int i = sum.first; i < limb; i++)
        inexact |= sum.limbs[i] != 0;
    int exponent = limb * LIMB_BITS - UNIT;
    for (; quotient >> 64 != 0; quotient >>= 1, exponent++)
        inexact |= quotient & 1;
    return sign * ldexpl((uint64_t)quotient | inexact, exponent);
}
