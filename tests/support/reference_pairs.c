// The operations of two inputs, in compensated long double.
#include "tests/support/reference.h"

#include <float.h>
#include <math.h>

// A count and the place of the first that was counted.
struct finding {
    int64_t count, first;
};

struct comparison {
    struct long_sum gaps, inputs, others, products; // of squares, but for the last
    long double widest, widest_relative;
    bool infinite, poisoned; // by a pair that did not match
    // Pairs within a rounding of the tolerance may count either way.
    struct finding certain, possible;
};

static void finding_add(struct finding *finding, bool found, int64_t place)
{
    if (found && finding->count++ == 0)
        finding->first = place;
}

static void pair_compare(struct comparison *sums, const struct pairs *pairs, int64_t place)
{
    long double a = pairs->input->values[place], b = pairs->other->values[place];
    if ((isnan(a) && isnan(b)) || (isinf(a) && a == b) ||
        (pairs->input->omit_nan && (isnan(a) || isnan(b))))
        return;
    bool doubles = !isfinite(a) || !isfinite(b) || ((double)a == a && (double)b == b);
    long double gap = doubles ? fabs((double)a - (double)b) : (double)fabsl(a - b);
    if (isinf(gap))
        gap = fabsl(a - b);
    double size = fabs((double)b);
    if (!isfinite(gap)) {
        sums->infinite = true;
        sums->poisoned |= isnan(gap);
        finding_add(&sums->certain, true, place);
        finding_add(&sums->possible, true, place);
        return;
    }

    double apart = pairs->atol + pairs->rtol * size, fused = fma(pairs->rtol, size, pairs->atol);
    long double doubt = doubles || gap == fabsl(a - b) ? 0 : gap * 0x1p-51;
    finding_add(&sums->certain, gap - doubt > fmax(apart, fused), place);
    finding_add(&sums->possible, gap + doubt > fmin(apart, fused), place);
    sums->widest = gap > sums->widest ? gap : sums->widest;
    if (gap > 0 && (long double)gap / size > sums->widest_relative)
        sums->widest_relative = (long double)gap / size;
    long_sum_add(&sums->gaps, (long double)gap * gap);
    long_sum_add(&sums->inputs, a * a);
    long_sum_add(&sums->others, b * b);
    long_sum_add(&sums->products, a * b);
}

static struct expectation dot_expect(const struct pairs *pairs)
{
    struct long_sum total = {0};
    long double sizes = 0;
    double unbounded = 0;
    for (int64_t i = 0; i < pairs->input->count; i++) {
        long double a = pairs->input->values[i], b = pairs->other->values[i];
        if (isfinite(a) && isfinite(b)) {
            long_sum_add(&total, a * b);
            sizes += fabsl(a * b);
        } else if (!pairs->input->omit_nan || !(isnan(a) || isnan(b))) {
            unbounded += (double)a * (double)b;
        }
    }
    long double value = long_sum_value(total) + unbounded;
    return (struct expectation){.dtype = DTYPE_F64,
                                .value = value,
                                .tolerance = last_place(DTYPE_F64, value) + 0x1p-48L * sizes +
                                             2 * DBL_TRUE_MIN};
}

static struct expectation maximum_expect(long double value, int places)
{
    return (struct expectation){
        .dtype = DTYPE_F64, .value = value, .tolerance = places * last_place(DTYPE_F64, value)};
}

static struct expectation norm_expect(long double squares, long double unbounded)
{
    return (struct expectation){.dtype = DTYPE_F64,
                                .value = sqrtl(squares) + unbounded,
                                .tolerance =
                                    1e-12L * sqrtl(squares) + (squares > 0 ? DBL_TRUE_MIN : 0)};
}

void reference_pairs(struct expectation *expectations, const struct pairs *pairs)
{
    struct comparison sums = {.certain.first = -1, .possible.first = -1};
    for (int64_t i = 0; i < pairs->input->count; i++)
        pair_compare(&sums, pairs, i);
    long double gaps = long_sum_value(sums.gaps), inputs = long_sum_value(sums.inputs);
    long double others = long_sum_value(sums.others);
    long double unbounded = sums.poisoned ? NAN : sums.infinite ? INFINITY : 0;
    long double error = (gaps == 0 ? 0 : sqrtl(gaps / others)) + unbounded;

    expectations[OP_DOT] = dot_expect(pairs);
    expectations[OP_MAX_ABS_DIFF] = maximum_expect(sums.widest + unbounded, 2);
    expectations[OP_MAX_REL_DIFF] = maximum_expect(sums.widest_relative + unbounded, 4);
    expectations[OP_REL_L2_ERROR] =
        (struct expectation){.dtype = DTYPE_F64,
                             .value = error,
                             .tolerance = 1e-12L * error + (error > 0 ? DBL_TRUE_MIN : 0)};
    expectations[OP_L2_ERROR] = norm_expect(gaps, unbounded);
    expectations[OP_OTHER_NORM2] = norm_expect(others, 0);
    expectations[OP_COSINE] = (struct expectation){
        .dtype = DTYPE_F64,
        .value = sums.infinite ? NAN : long_sum_value(sums.products) / sqrtl(inputs * others),
        .tolerance = 1e-12L};
    expectations[OP_COUNT_MISMATCH] =
        (struct expectation){.dtype = DTYPE_I64,
                             .value = (sums.possible.count + sums.certain.count) / 2.0L,
                             .tolerance = (sums.possible.count - sums.certain.count) / 2.0L};
    expectations[OP_FIRST_MISMATCH] =
        (struct expectation){.dtype = DTYPE_I64,
                             .value = sums.certain.first,
                             .open = sums.certain.first != sums.possible.first};
}
