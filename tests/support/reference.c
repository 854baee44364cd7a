#include "tests/support/reference.h"

#include "tests/support/element.h"

#include <err.h>
#include <math.h>

// The documented bounds, for one kind of input.
struct bounds {
    long double relative;  // var, std, norm2 and sumsq
    long double logsumexp; // times max(1, |result|)
};

static struct bounds bounds_of(enum dtype dtype)
{
    if (dtype_kind(dtype) != KIND_FLOAT || dtype == DTYPE_F64)
        return (struct bounds){1e-12L, 1e-13L};
    if (dtype == DTYPE_F32)
        return (struct bounds){2e-7L, 1e-6L};
    return (struct bounds){2e-6L, 1e-6L};
}

static int64_t slice_weight(const struct slice *slice, int64_t i)
{
    return slice->weights ? slice->weights[i] : 1;
}

// What every operation needs to know. Only finite elements ever meet arithmetic.
struct survey {
    int64_t taken; // all elements, less omitted NaNs
    int64_t nans, zeros, positive_infinities, negative_infinities;
    bool poisoned; // a NaN was taken
    bool infinite; // an infinity was
    int64_t negative_zeros;
};

static struct survey survey_take(const struct slice *slice)
{
    struct survey survey = {0};
    for (int64_t i = 0; i < slice->count; i++) {
        long double value = slice->values[i];
        int64_t weight = slice_weight(slice, i);
        survey.taken += weight;
        if (isfinite(value)) {
            survey.zeros += value == 0 ? weight : 0;
            survey.negative_zeros += value == 0 && signbit(value) ? weight : 0;
        } else if (isnan(value)) {
            survey.nans += weight;
        } else if (value > 0) {
            survey.positive_infinities += weight;
        } else {
            survey.negative_infinities += weight;
        }
    }
    survey.taken -= slice->omit_nan ? survey.nans : 0;
    survey.poisoned = survey.nans && !slice->omit_nan;
    survey.infinite = survey.positive_infinities || survey.negative_infinities;
    return survey;
}

enum term {
    TERM_PLAIN,
    TERM_SQUARE,
    TERM_EXPONENTIAL
};

// The sum of a function of (x - pivot) - offset over the finite elements.
static inline long double terms_sum(const struct slice *slice, enum term term, long double pivot,
                                    long double offset)
{
    struct long_sum total = {0};
    for (int64_t i = 0; i < slice->count; i++) {
        if (!isfinite(slice->values[i]))
            continue;
        long double value = (slice->values[i] - pivot) - offset;
        if (term == TERM_SQUARE)
            value *= value;
        else if (term == TERM_EXPONENTIAL) // f64 errs by 2^-48 at most, far inside the bound
            value = value < -700 ? 0 : exp((double)value);
        long_sum_add(&total, slice_weight(slice, i) * value);
    }
    return long_sum_value(total);
}

static long double smallest_subnormal(enum dtype dtype)
{
    return dtype == DTYPE_F32 ? 0x1p-149L : 0x1p-1074L;
}

long double last_place(enum dtype dtype, long double value)
{
    if (value == 0 || !isfinite(value))
        return 0;
    long double unit = ldexpl(1, ilogbl(value) - float_format_of(dtype)->fraction_bits);
    return unit > smallest_subnormal(dtype) ? unit : smallest_subnormal(dtype);
}

// A long double holds every result that fits, and shows by its size one that does not.
static void integers_expect(struct expectation *expected, enum op op, const struct slice *slice)
{
    expected->value = op == OP_SUM ? exact_quotient(slice, false, 1) : 1;
    for (int64_t i = 0; op == OP_PROD && i < slice->count; i++) {
        const int64_t weight = slice_weight(slice, i);
        for (int64_t left = weight > 128 ? 128 + weight % 2 : weight; left > 0; left--)
            expected->value = fmaxl(-0x1p65L, fminl(0x1p65L, expected->value * slice->values[i]));
    }
    expected->overflows = expected->value < element_lowest(expected->dtype) ||
                          expected->value > element_highest(expected->dtype);
}

static void sum_expect(struct expectation *expected, enum op op, const struct slice *slice,
                       const struct survey *survey)
{
    const int64_t divisor = op == OP_MEAN ? survey->taken : 1;
    expected->signed_zero = true;
    if (op == OP_NORM1 && survey->infinite) {
        expected->value = INFINITY;
    } else if (divisor == 0 || (survey->positive_infinities && survey->negative_infinities)) {
        expected->value = NAN;
    } else if (survey->infinite) {
        expected->value = survey->positive_infinities ? INFINITY : -INFINITY;
    } else if (op != OP_NORM1 && survey->taken > 0 && survey->negative_zeros == survey->taken) {
        expected->value = -0.0;
    } else {
        const long double exact = exact_quotient(slice, op == OP_NORM1, divisor);
        expected->value = expected->dtype == DTYPE_F32 ? (float)exact : (double)exact;
    }
}

// A positive number whose exponent cannot overflow.
struct scaled {
    long double fraction;
    int64_t exponent;
};

static struct scaled scaled_multiply(struct scaled a, struct scaled b)
{
    struct scaled product = {a.fraction * b.fraction, a.exponent + b.exponent};
    if (product.fraction > 0x1p4000L || product.fraction < 0x1p-4000L) {
        int exponent;
        product.fraction = frexpl(product.fraction, &exponent);
        product.exponent += exponent;
    }
    return product;
}

static void product_expect(struct expectation *expected, const struct slice *slice,
                           const struct survey *survey)
{
    struct scaled product = {1, 0};
    bool negative = false;
    for (int64_t i = 0; i < slice->count; i++) {
        long double value = slice->values[i];
        int64_t weight = slice_weight(slice, i);
        negative ^= !isnan(value) && signbit(value) && weight % 2;
        if (!isfinite(value) || value == 0)
            continue;
        for (struct scaled power = {fabsl(value), 0};; power = scaled_multiply(power, power)) {
            if (weight % 2)
                product = scaled_multiply(product, power);
            if ((weight /= 2) == 0)
                break;
        }
    }

    long double magnitude;
    if (survey->zeros || survey->infinite) {
        magnitude = !survey->infinite ? 0 : survey->zeros ? NAN : INFINITY;
        expected->signed_zero = true;
    } else {
        // Past 2^±9000 every result is zero or infinite alike.
        int exponent = (int)fmax(-9000, fmin(9000, (double)product.exponent));
        magnitude = ldexpl(product.fraction, exponent);
        expected->tolerance =
            last_place(expected->dtype, magnitude) + survey->taken * 0x1p-52L * magnitude;
    }
    expected->value = negative ? -magnitude : magnitude;
}

static void spread_expect(struct expectation *expected, enum op op, const struct slice *slice,
                          const struct survey *survey)
{
    long double divisor = (long double)survey->taken - slice->ddof;
    if (survey->taken == 0 || divisor <= 0 || survey->infinite) {
        expected->value = NAN;
        return;
    }
    int64_t first = 0;
    while (isnan(slice->values[first]))
        first++;
    long double pivot = slice->values[first];
    long double offset = terms_sum(slice, TERM_PLAIN, pivot, 0) / survey->taken;
    long double variance = terms_sum(slice, TERM_SQUARE, pivot, offset) / divisor;
    expected->value = op == OP_STD ? sqrtl(variance) : variance;
    expected->tolerance = bounds_of(slice->dtype).relative * expected->value;
}

static void norm_expect(struct expectation *expected, enum op op, const struct slice *slice,
                        const struct survey *survey)
{
    if (survey->infinite) {
        expected->value = INFINITY;
        return;
    }
    long double total = terms_sum(slice, TERM_SQUARE, 0, 0);
    expected->value = op == OP_NORM2 ? sqrtl(total) : total;
    expected->tolerance = bounds_of(slice->dtype).relative * expected->value;
}

static void logsumexp_expect(struct expectation *expected, const struct slice *slice)
{
    long double peak = -INFINITY;
    for (int64_t i = 0; i < slice->count; i++)
        if (slice->values[i] > peak)
            peak = slice->values[i];
    expected->value = peak;
    if (isinf(peak))
        return;
    expected->value += logl(terms_sum(slice, TERM_EXPONENTIAL, peak, 0));
    expected->tolerance = bounds_of(slice->dtype).logsumexp * fmaxl(1, fabsl(expected->value));
}

// The place of the first winner, or -1 where no element is taken.
static int64_t winner_find(enum op op, const struct slice *slice)
{
    bool lowest = op == OP_MIN || op == OP_ARGMIN;
    bool zeros_differ = op == OP_MIN || op == OP_MAX;
    int64_t winner = -1;
    long double best = 0;
    for (int64_t i = 0; i < slice->count; i++) {
        long double value = slice->values[i];
        if (isnan(value) && slice->omit_nan)
            continue;
        if (isnan(value))
            return i;
        value = op == OP_ABSMAX ? fabsl(value) : lowest ? -value : value;
        if (winner < 0 || value > best ||
            (zeros_differ && value == best && signbit(best) && !signbit(value))) {
            winner = i;
            best = value;
        }
    }
    return winner;
}

static void extreme_expect(struct expectation *expected, enum op op, const struct slice *slice)
{
    int64_t winner = winner_find(op, slice);
    expected->signed_zero = true;
    if (op == OP_ARGMIN || op == OP_ARGMAX)
        expected->value = winner;
    else if (winner < 0 && dtype_kind(slice->dtype) == KIND_FLOAT)
        expected->value = NAN;
    else if (winner < 0)
        expected->value =
            op == OP_MIN ? element_highest(expected->dtype) : element_lowest(expected->dtype);
    else
        expected->value = op == OP_ABSMAX ? fabsl(slice->values[winner]) : slice->values[winner];
}

static _Noreturn void op_refuse(enum op op)
{
    errx(2, "the reference has no value for %s", op_name(op));
}

static int64_t count_expect(enum op op, const struct survey *survey)
{
    switch (op) {
    case OP_ANY:
        return survey->taken > survey->zeros;
    case OP_ALL:
        return survey->zeros == 0;
    case OP_COUNT_NONZERO:
        return survey->taken - survey->zeros;
    case OP_COUNT_NAN:
        return survey->nans;
    case OP_COUNT_INF:
        return survey->positive_infinities + survey->negative_infinities;
    case OP_COUNT:
        return survey->taken;
    default:
        op_refuse(op);
    }
}

static int64_t beyond_expect(enum op op, const struct slice *slice)
{
    int64_t count = 0, first = -1;
    for (int64_t i = 0; i < slice->count; i++) {
        long double value = slice->values[i];
        if (isnan(value) ? slice->omit_nan : fabsl(value) <= slice->limit)
            continue;
        count += slice_weight(slice, i);
        first = first < 0 ? i : first;
    }
    return op == OP_COUNT_BEYOND ? count : first;
}

struct expectation reference_expect(enum op op, const struct slice *slice)
{
    struct expectation expected = {.dtype = op_result_dtype(op, slice->dtype)};
    enum op_result result = op_result(op);

    if (op == OP_COUNT_BEYOND || op == OP_FIRST_BEYOND) {
        expected.value = beyond_expect(op, slice);
        return expected;
    }
    if (op_needs_elements(op)) {
        extreme_expect(&expected, op, slice);
        return expected;
    }
    if (result == RESULT_TOTAL && dtype_kind(slice->dtype) != KIND_FLOAT) {
        integers_expect(&expected, op, slice);
        return expected;
    }

    struct survey survey = survey_take(slice);
    if (result == RESULT_COUNT || result == RESULT_TRUTH)
        expected.value = count_expect(op, &survey);
    else if (survey.poisoned)
        expected.value = NAN;
    else if (op == OP_SUM || op == OP_MEAN || op == OP_NORM1)
        sum_expect(&expected, op, slice, &survey);
    else if (op == OP_PROD)
        product_expect(&expected, slice, &survey);
    else if (op == OP_VAR || op == OP_STD)
        spread_expect(&expected, op, slice, &survey);
    else if (op == OP_LOGSUMEXP)
        logsumexp_expect(&expected, slice);
    else if (op == OP_NORM2 || op == OP_SUMSQ)
        norm_expect(&expected, op, slice, &survey);
    else
        op_refuse(op);

    // What must be exact, such as a constant's variance, stays so.
    if (expected.tolerance > 0)
        expected.tolerance += smallest_subnormal(expected.dtype);
    return expected;
}

bool expectation_met(const struct expectation *expected, uint64_t bits)
{
    long double result = element_decode(expected->dtype, bits);
    if (expected->open || expected->overflows)
        return !expected->overflows;
    if (expected->dtype == DTYPE_BOOL && bits > 1)
        return false;
    if (isnan(expected->value) || isnan(result))
        return isnan(expected->value) &&
               bits == (expected->dtype == DTYPE_F32 ? 0x7fc00000 : UINT64_C(0x7ff8) << 48);
    if (isinf(expected->value))
        return result == expected->value;
    if (isinf(result)) {
        long double reach = (result > 0 ? expected->value : -expected->value) + expected->tolerance;
        return reach > element_highest(expected->dtype);
    }
    if (expected->signed_zero && !signbit(result) != !signbit(expected->value))
        return false;
    return fabsl(result - expected->value) <= expected->tolerance;
}
