// Quantiles by sorting, and histograms by searching the edges: the slow and plain ways.
#include "tests/support/reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int numbers_compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

void ranking_fill(struct ranking *ranking, const struct slice *slice, bool magnitudes)
{
    ranking->dtype = slice->dtype;
    ranking->count = 0;
    for (int64_t i = 0; i < slice->count; i++) {
        double value = (double)slice->values[i];
        if (!isnan(value))
            ranking->numbers[ranking->count++] = magnitudes ? fabs(value) : value;
    }
    ranking->poisoned = ranking->count < slice->count && !slice->omit_nan;
    qsort(ranking->numbers, (size_t)ranking->count, sizeof(double), numbers_compare);
}

struct expectation reference_quantile(const struct ranking *ranking, double fraction,
                                      bool approximate)
{
    struct expectation expected = {.dtype = op_result_dtype(OP_MEAN, ranking->dtype), .value = NAN};
    if (ranking->poisoned || ranking->count == 0)
        return expected;
    double place = (double)(ranking->count - 1) * fraction, weight = place - floor(place);
    double lower = ranking->numbers[(int64_t)floor(place)];
    double upper = ranking->numbers[(int64_t)ceil(place)];
    long double larger = fmax(fabs(lower), fabs(upper));

    if (lower == upper) {
        expected.value = lower;
    } else if (isinf(larger)) {
        expected.value = lower + upper;
    } else if (isinf(upper - lower)) { // NumPy overflows here, so it has no bits to agree with
        expected.value = lower + ((long double)upper - lower) * weight;
        expected.tolerance = 2 * last_place(DTYPE_F64, larger);
    } else {
        double distance = upper - lower;
        double value = weight < 0.5 ? lower + distance * weight : upper - distance * (1 - weight);
        expected.value = expected.dtype == DTYPE_F32 ? (float)value : value;
    }
    if (approximate && dtype_size(ranking->dtype) > 2 && isfinite(larger))
        expected.tolerance =
            fmaxl(0x1p-8L * larger, ranking->dtype == DTYPE_F64 ? 0x1p-1030L : 0x1p-134L);
    return expected;
}

double edge_at(const struct edges *edges, int64_t number)
{
    double margin = edges->low == edges->high ? 0.5 : 0;
    double low = edges->low - margin, high = edges->high + margin;
    if (number == edges->bins)
        return high;
    return (double)number * ((high - low) / (double)edges->bins) + low;
}

void reference_histogram(int64_t *counts, const struct edges *edges, const struct slice *slice,
                         bool magnitudes)
{
    const double low = edge_at(edges, 0), high = edge_at(edges, edges->bins);
    memset(counts, 0, (size_t)edges->bins * sizeof *counts);
    for (int64_t i = 0; i < slice->count; i++) {
        double value = (double)slice->values[i];
        value = magnitudes ? fabs(value) : value;
        if (!(value >= low && value <= high))
            continue;
        int64_t bin = 0;
        for (int64_t end = edges->bins; end - bin > 1;) {
            int64_t middle = (bin + end) / 2;
            if (value < edge_at(edges, middle))
                end = middle;
            else
                bin = middle;
        }
        counts[bin] += slice->weights ? slice->weights[i] : 1;
    }
}
