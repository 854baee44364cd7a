// Exponentials and logarithms over lanes, for just the ranges that the accumulators need.
#pragma once

#include "kernels/ops/value.h"

#define LOG2_E 1.4426950408889634
#define LN_2 0.6931471805599453

// Unbiased: -1023 for 0 and subnormals, 1024 for infinities and NaN.
LANE_FUNCTION i32x f64_exponent(f64x number)
{
    return (TO_I32((u64x)f64_bits(number) >> 52) & 0x7ff) - 1023;
}

// The number with its exponent set to 0.
LANE_FUNCTION f64x f64_mantissa(f64x number)
{
    return f64_from_bits((f64_bits(number) & ~(INT64_C(0x7ff) << 52)) | INT64_C(1023) << 52);
}

LANE_FUNCTION f64x f64_power_of_two(i32x exponent)
{
    return f64_from_bits((i64x)((u64x)TO_I64(exponent + 1023) << 52));
}

// e^-k. From the last entry on, even 2^63 such terms add up to less than 2^-52.
enum {
    DECAY_LAST = 80
};
// clang-format off
LANE_TABLE double decays[DECAY_LAST + 1] = {
    1.0,                    0.36787944117144233,    0.1353352832366127,     0.049787068367863944,
    0.01831563888873418,    0.006737946999085467,   0.0024787521766663585,  0.0009118819655545162,
    0.00033546262790251185, 0.00012340980408667956, 4.5399929762484854e-05, 1.670170079024566e-05,
    6.14421235332821e-06,   2.2603294069810542e-06, 8.315287191035679e-07,  3.059023205018258e-07,
    1.1253517471925912e-07, 4.139937718785167e-08,  1.522997974471263e-08,  5.602796437537268e-09,
    2.061153622438558e-09,  7.582560427911907e-10,  2.7894680928689246e-10, 1.026187963170189e-10,
    3.775134544279098e-11,  1.3887943864964021e-11, 5.109089028063325e-12,  1.8795288165390832e-12,
    6.914400106940203e-13,  2.543665647376923e-13,  9.357622968840175e-14,  3.442477108469977e-14,
    1.2664165549094176e-14, 4.658886145103398e-15,  1.713908431542013e-15,  6.305116760146989e-16,
    2.3195228302435696e-16, 8.533047625744066e-17,  3.1391327920480296e-17, 1.1548224173015786e-17,
    4.248354255291589e-18,  1.5628821893349888e-18, 5.74952226429356e-19,   2.1151310375910805e-19,
    7.781132241133797e-20,  2.8625185805493937e-20, 1.0530617357553812e-20, 3.873997628687187e-21,
    1.4251640827409352e-21, 5.242885663363464e-22,  1.9287498479639178e-22, 7.095474162284704e-23,
    2.6102790696677047e-23, 9.602680054508676e-24,  3.532628572200807e-24,  1.2995814250075031e-24,
    4.780892883885469e-25,  1.7587922024243116e-25, 6.47023492564546e-26,   2.3802664086944007e-26,
    8.75651076269652e-27,   3.221340285992516e-27,  1.185064864233981e-27,  4.359610000063081e-28,
    1.603810890548638e-28,  5.900090541597061e-29,  2.1705220113036395e-29, 7.984904245686979e-30,
    2.9374821117108028e-30, 1.0806392777072785e-30, 3.975449735908647e-31,  1.462486227251231e-31,
    5.380186160021138e-32,  1.9792598779469045e-32, 7.281290178321643e-33,  2.6786369618080778e-33,
    9.854154686111257e-34,  3.6251409191435593e-34, 1.3336148155022614e-34, 4.906094730649281e-35,
    0.0,
};
// clang-format on

// e^-steps, for steps that are not negative.
LANE_FUNCTION f64x decay_by_i32(i32x steps)
{
    return f64_look_up(decays, i32_min(steps, SPLAT(i32x, DECAY_LAST)));
}

// The same for a whole or infinite f64.
LANE_FUNCTION f64x decay_by_f64(f64x steps)
{
    return f64_look_up(decays, TO_I32(PICK(steps < (double)DECAY_LAST, steps, (double)DECAY_LAST)));
}

// e^x to 1e-14, for x that is below 1, infinite or NaN. What would be subnormal is 0.
LANE_FUNCTION f64x f64_exp(f64x x)
{
    // Adding 1.5 × 2^52 rounds to a whole number, and leaves that number in the low bits.
    f64x rounded = x * LOG2_E + 0x1.8p52;
    f64x rest = x - (rounded - 0x1.8p52) * LN_2;
    f64x series = SPLAT(f64x, 1.0 / 39916800);
    double factorial = 39916800;
    FOR_UNROLLED (int term = 11; term > 0; term--) {
        factorial /= term;
        series = series * rest + 1.0 / factorial;
    }
    f64x power = f64_from_bits((i64x)((u64x)f64_bits(series) + ((u64x)f64_bits(rounded) << 52)));
    return PICK(x < 1.0, PICK(x > -700.0, power, 0.0), x);
}

// The logarithm of a number that is not negative or subnormal, as precisely as the result needs.
LANE_FUNCTION f64x real_log(f64x number)
{
    // With the mantissa m in [√½, √2), log m = 2 atanh((m - 1) / (m + 1)) converges quickly.
    i32x exponent = f64_exponent(number * 1.4142135623730951);
    f64x mantissa = number * f64_power_of_two(-exponent);
    // A GPU divides slowly, and most slowly where the ratio is 0, so a rough quotient is refined.
    f64x rough = f64_rough_reciprocal(mantissa + 1.0), error = 1.0 - rough * (mantissa + 1.0);
    f64x ratio = (mantissa - 1.0) * (rough + rough * (error + error * error));
    const int terms = RESULT_IS_F32 ? 5 : 10;
    f64x series = SPLAT(f64x, 2.0 / (2 * terms - 1));
    FOR_UNROLLED (int term = terms - 1; term > 0; term--)
        series = series * (ratio * ratio) + 2.0 / (2 * term - 1);
    f64x logarithm = TO_F64(exponent) * LN_2 + ratio * series;
    return PICK(number < (double)INFINITY, PICK(number > 0.0, logarithm, -(double)INFINITY),
                number);
}
