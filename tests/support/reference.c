#include "tests/support/reference.h"

#include "tests/support/element.h"
#include "tests/support/memory.h"

#include <err.h>
#include <math.h>

// The documented bounds, for one kind of input.
struct bounds {
    long double sum;       // times the sum of magnitudes
    long double relative;  // var, std, norm1, norm2 and sumsq
    long double logsumexp; // times max(1, |result|)
};

static struct bounds bounds_of(enum dtype dtype)
{
    if (dtype_kind(dtype) != KIND_FLOAT || dtype == DTYPE_F64)
        return (struct bounds){0x1p-48L, 1e-12L, 1e-13L};
    if (dtype == DTYPE_F32)
        return (struct bounds){0x1p-38L, 2e-7L, 1e-6L};
    return (struct bounds){0x1p-20L, 2e-6L, 1e-6L};
}

static int64_t slice_weight(const struct slice *slice, int64_t i)
{
    return slice->weights ? slice->weights[i] : 1;
}

// What every operation needs to know. Only finite elements ever meet arithmetic.
struct survey {
    int64_t taken; // all elements, less omitted NaNs
    int64_t nans, zeros, positive_infinities, negative_infinities;
    bool poisoned;          // a NaN was taken
    bool infinite;          // an infinity was
    long double magnitudes; // of the finite elements; uncompensated, for bounds alone
    long double squares;
};

static struct survey survey_take(const struct slice *slice)
{
    struct survey survey = {0};
    long double magnitudes = 0, squares = 0;
    for (int64_t i = 0; i < slice->count; i++) {
        long double value = slice->values[i];
        int64_t weight = slice_weight(slice, i);
        survey.taken += weight;
        if (isfinite(value)) {
            survey.zeros += value == 0 ? weight : 0;
            magnitudes += weight * fabsl(value);
            squares += weight * value * value;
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
    survey.magnitudes = magnitudes;
    survey.squares = squares;
    return survey;
}

enum term {
    TERM_PLAIN,
    TERM_MAGNITUDE,
    TERM_SQUARE,
    TERM_EXPONENTIAL
};

// The sum of a function of (x - pivot) - offset over the finite elements.
static inline long double terms_sum(const struct slice *slice, enum term term, long double pivot,
                                    long double offset)
{
    struct total total = {0};
    for (int64_t i = 0; i < slice->count; i++) {
        if (!isfinite(slice->values[i]))
            continue;
        long double value = (slice->values[i] - pivot) - offset;
        if (term == TERM_MAGNITUDE)
            value = fabsl(value);
        else if (term == TERM_SQUARE)
            value *= value;
        else if (term == TERM_EXPONENTIAL) // f64 errs by 2^-48 at most, far inside the bound
            value = value < -700 ? 0 : exp((double)value);
        total_add(&total, slice_weight(slice, i) * value);
    }
    return total_value(total);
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

static bool range_left(const struct slice *slice, long double total)
{
    return slice->dtype == DTYPE_F64 && total != 0 && (total > DBL_MAX || total < DBL_MIN);
}

static long double integers_wrap(enum op op, const struct slice *slice, enum dtype result)
{
    uint64_t total = op == OP_PROD;
    for (int64_t i = 0; i < slice->count; i++) {
        long double value = slice->values[i];
        uint64_t bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
        uint64_t weight = (uint64_t)slice_weight(slice, i);
        if (op == OP_SUM)
            total += weight * bits;
        else
            for (; weight; weight >>= 1, bits *= bits)
                total *= weight & 1 ? bits : 1;
    }
    return element_decode(result, total);
}

static void sum_expect(struct expectation *expected, enum op op, const struct slice *slice,
                       const struct survey *survey)
{
    long double divisor = op == OP_MEAN ? survey->taken : 1;
    expected->lapsed = range_left(slice, survey->magnitudes);
    if (divisor == 0 || (survey->positive_infinities && survey->negative_infinities)) {
        expected->value = NAN;
    } else if (survey->infinite) {
        expected->value = survey->positive_infinities ? INFINITY : -INFINITY;
    } else {
        expected->value = terms_sum(slice, TERM_PLAIN, 0, 0) / divisor;
        expected->tolerance = last_place(expected->dtype, expected->value) +
                              bounds_of(slice->dtype).sum * survey->magnitudes / divisor;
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
    expected->lapsed = range_left(slice, survey->squares);
}

static void norm_expect(struct expectation *expected, enum op op, const struct slice *slice,
                        const struct survey *survey)
{
    if (survey->infinite) {
        expected->value = INFINITY;
        return;
    }
    long double total = terms_sum(slice, op == OP_NORM1 ? TERM_MAGNITUDE : TERM_SQUARE, 0, 0);
    expected->value = op == OP_NORM2 ? sqrtl(total) : total;
    expected->tolerance = bounds_of(slice->dtype).relative * expected->value;
    expected->lapsed = op != OP_NORM2 && range_left(slice, total);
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
        expected.value = integers_wrap(op, slice, expected.dtype);
        return expected;
    }

    struct survey survey = survey_take(slice);
    if (result == RESULT_COUNT || result == RESULT_TRUTH)
        expected.value = count_expect(op, &survey);
    else if (survey.poisoned)
        expected.value = NAN;
    else if (op == OP_SUM || op == OP_MEAN)
        sum_expect(&expected, op, slice, &survey);
    else if (op == OP_PROD)
        product_expect(&expected, slice, &survey);
    else if (op == OP_VAR || op == OP_STD)
        spread_expect(&expected, op, slice, &survey);
    else if (op == OP_LOGSUMEXP)
        logsumexp_expect(&expected, slice);
    else if (op == OP_NORM1 || op == OP_NORM2 || op == OP_SUMSQ)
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
    if (expected->lapsed)
        return true;
    if (expected->dtype == DTYPE_BOOL && bits > 1)
        return false;
    if (isnan(expected->value) || isnan(result))
        return isnan(expected->value) && isnan(result);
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

bool reference_accepts(const struct expectation *expectation, enum op op, const struct slice *slice,
                       uint64_t bits)
{
    if (expectation_met(expectation, bits))
        return true;
    if (expectation->dtype != DTYPE_F64 || (slice->dtype != DTYPE_I64 && slice->dtype != DTYPE_U64))
        return false;

    long double *values = memory_take(slice->count, sizeof *values);
    for (int64_t i = 0; i < slice->count; i++)
        values[i] = (double)slice->values[i];
    struct slice rounded = *slice;
    rounded.values = values;
    struct expectation second = reference_expect(op, &rounded);
    free(values);
    return expectation_met(&second, bits);
}
