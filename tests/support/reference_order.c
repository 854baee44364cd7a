// Quantiles by sorting, and histograms by searching the edges: the slow and plain ways.
#include "tests/support/memory.h"
#include "tests/support/reference.h"

#include "tests/support/element.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int numbers_compare(const void *left, const void *right)
{
    long double a = *(const long double *)left, b = *(const long double *)right;
    return (a > b) - (a < b);
}

void ranking_fill(struct ranking *ranking, const struct slice *slice, bool magnitudes)
{
    ranking->dtype = slice->dtype;
    ranking->count = 0;
    for (int64_t i = 0; i < slice->count; i++) {
        long double value = slice->values[i];
        if (!isnan(value))
            ranking->numbers[ranking->count++] = magnitudes ? fabsl(value) : value;
    }
    ranking->poisoned = ranking->count < slice->count && !slice->omit_nan;
    qsort(ranking->numbers, (size_t)ranking->count, sizeof(long double), numbers_compare);
}

struct expectation reference_quantile(const struct ranking *ranking, double fraction,
                                      bool approximate)
{
    struct expectation expected = {.dtype = op_result_dtype(OP_MEAN, ranking->dtype), .value = NAN};
    if (ranking->poisoned || ranking->count == 0)
        return expected;
    const double last = (double)(ranking->count - 1);
    const double place =
        round(last * fraction) / last == fraction ? round(last * fraction) : last * fraction;
    const double weight = place - floor(place);
    const long double below = ranking->numbers[(int64_t)floor(place)],
                      above = ranking->numbers[(int64_t)ceil(place)];
    const double lower = (double)below, upper = (double)above;
    long double larger = fmax(fabs(lower), fabs(upper));

    if (dtype_kind(ranking->dtype) != KIND_FLOAT && larger >= 0x1p52L && below != above) {
        expected.value = fmal(above - below, weight, below);
        expected.tolerance = last_place(DTYPE_F64, expected.value) + 0x1p-40L;
    } else if (lower == upper) {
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

// To the nearest value of a narrow float's dtype, if that is finite.
static double edge_round(double edge, enum dtype dtype)
{
    const struct float_format *format = float_format_of(dtype);
    if (edge == 0 || fabs(edge) > element_highest(dtype))
        return edge;
    const double unit = ldexp(1, (int)fmax(ilogb(edge), 1 - format->bias) - format->fraction_bits);
    return rint(edge / unit) * unit;
}

void reference_histogram(int64_t *counts, const struct edges *edges, const struct slice *slice,
                         bool magnitudes)
{
    double low = edge_at(edges, 0), high = edge_at(edges, edges->bins);
    bool rounds = false;
    if (dtype_kind(slice->dtype) == KIND_FLOAT && slice->dtype != DTYPE_F64) {
        const struct float_format *format = float_format_of(slice->dtype);
        const double size = fmax(fabs(low), fabs(high)), step = (high - low) / (double)edges->bins;
        const double spacing =
            ldexp(fmax(size, ldexp(1, 1 - format->bias)), -format->fraction_bits);
        rounds = (slice->dtype == DTYPE_F32 || slice->dtype == DTYPE_F16) && step >= 2 * spacing &&
                 size <= element_highest(slice->dtype);
        if (spacing <= 0x1p24 * step) {
            low = fmin(low, edge_round(low, slice->dtype));
            high = fmax(high, edge_round(high, slice->dtype));
        }
    }
    memset(counts, 0, (size_t)edges->bins * sizeof *counts);
    for (int64_t i = 0; i < slice->count; i++) {
        const long double value = magnitudes ? fabsl(slice->values[i]) : slice->values[i];
        if (!(value >= low && value <= high))
            continue;
        int64_t bin = 0;
        for (int64_t end = edges->bins; end - bin > 1;) {
            const int64_t middle = (bin + end) / 2;
            const double edge = edge_at(edges, middle);
            if (value < (rounds ? edge_round(edge, slice->dtype) : edge))
                end = middle;
            else
                bin = middle;
        }
        counts[bin] += slice->weights ? slice->weights[i] : 1;
    }
}

struct contender {
    long double merit;
    int64_t place;
};

static int contender_compare(const void *first, const void *second)
{
    const struct contender *a = first, *b = second;
    if (isnan(a->merit) != isnan(b->merit))
        return isnan(a->merit) ? -1 : 1;
    return a->merit > b->merit ? -1 : a->merit < b->merit ? 1 : a->place < b->place ? -1 : 1;
}

void reference_top(int64_t *places, int64_t k, const struct slice *slice, bool magnitudes,
                   bool least)
{
    struct contender *all = memory_take(slice->count, sizeof *all);
    int64_t count = 0;
    for (int64_t i = 0; i < slice->count; i++) {
        const long double value = magnitudes ? fabsl(slice->values[i]) : slice->values[i];
        if (!slice->omit_nan || !isnan(value))
            all[count++] = (struct contender){least ? -value : value, i};
    }
    qsort(all, (size_t)count, sizeof *all, contender_compare);
    for (int64_t i = 0; i < k; i++)
        places[i] = i < count ? all[i].place : -1;
    free(all);
}
