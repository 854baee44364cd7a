// Weighted results, from their definitions.
#include "tests/support/memory.h"
#include "tests/support/reference.h"

#include <math.h>

static bool pair_is_taken(const struct slice *slice, const struct slice *weights, int64_t i)
{
    return !slice->omit_nan || !(isnan(slice->values[i]) || isnan(weights->values[i]));
}

// The sum of w × (x - centre)^power.
static long double moment(const struct slice *slice, const struct slice *weights,
                          long double centre, int power, bool magnitudes)
{
    struct long_sum sum = {0};
    for (int64_t i = 0; i < slice->count; i++) {
        long double term = weights->values[i];
        for (int factor = 0; factor < power; factor++)
            term *= slice->values[i] - centre;
        if (pair_is_taken(slice, weights, i))
            long_sum_add(&sum, magnitudes ? fabsl(term) : term);
    }
    return isfinite(sum.high) ? long_sum_value(sum) : sum.high;
}

struct expectation reference_weighted(enum op op, const struct slice *slice,
                                      const struct slice *weights)
{
    const long double weight = moment(slice, weights, 0, 0, false);
    const long double divisor = op == OP_SUM ? 1 : weight;
    struct expectation expected = {.dtype = DTYPE_F64,
                                   .value = moment(slice, weights, 0, 1, false) / divisor};
    // The reference's own products are rounded to 64 bits.
    long double slack = 0x1p-62L * moment(slice, weights, 0, 1, true) / divisor;
    if (op == OP_VAR || op == OP_STD) {
        // About the element that is nearest to the mean, from which equal ones do not differ at
        // all.
        const long double mean = expected.value;
        long double centre = INFINITY;
        for (int64_t i = 0; i < slice->count; i++)
            if (fabsl(slice->values[i] - mean) < fabsl(centre - mean))
                centre = slice->values[i];
        const long double offset = moment(slice, weights, centre, 1, false);
        const long double variance =
            fmaxl(moment(slice, weights, centre, 2, false) - offset * offset / weight, 0) /
            (weight - slice->ddof);
        expected.value = !(weight > slice->ddof) || !isfinite(mean) ? NAN
                         : op == OP_STD                             ? sqrtl(variance)
                                                                    : variance;
        slack = 1e-12L * expected.value * fmaxl(weight / (weight - slice->ddof), 1);
    }
    expected.value = (double)expected.value;
    if (isfinite(expected.value))
        expected.tolerance = slack + last_place(DTYPE_F64, expected.value) + 0x1p-1074L;
    return expected;
}

void reference_weighted_histogram(double *sums, const struct edges *edges,
                                  const struct slice *slice, const struct slice *weights,
                                  bool magnitudes)
{
    int64_t *bins = memory_take(slice->count, sizeof *bins);
    int64_t *counts = memory_take(edges->bins, sizeof *counts);
    long double *own = memory_take(slice->count, sizeof *own);
    for (int64_t i = 0; i < slice->count; i++) {
        const struct slice one = {.dtype = slice->dtype, .count = 1, .values = slice->values + i};
        reference_histogram(counts, edges, &one, magnitudes);
        while (bins[i] < edges->bins && counts[bins[i]] == 0)
            bins[i]++;
    }
    for (int64_t bin = 0; bin < edges->bins; bin++) {
        struct slice taken = {.dtype = DTYPE_F64, .values = own};
        for (int64_t i = 0; i < slice->count; i++)
            if (bins[i] == bin && pair_is_taken(slice, weights, i))
                own[taken.count++] = weights->values[i];
        sums[bin] = (double)reference_expect(OP_SUM, &taken).value;
    }
    free(own);
    free(counts);
    free(bins);
}
