// A quantile lies between the elements of two neighbouring ranks. Each device finds those its own
// way, and shares the rules here, so that all give the same bits.
#pragma once

#include "kernels/ops/binning.h"
#include "proto/spec.h"

enum {
    QUANTILES_MAX = SPEC_MAX_QUANTILES,
    SELECT_MAX_BYTES = 32 << 10, // of a slice that is selected from in scratch memory
};

struct quantiles {
    int count;
    bool omit_nan;
    bool magnitudes;
    double fractions[QUANTILES_MAX]; // from 0 to 1
};

// The search for the element of one rank. Quantile q of an output has cursors 2q and 2q + 1.
struct cursor {
    uint64_t prefix; // the digits of its key that are known; all ones if the result is NaN
    int64_t rank;    // among the elements that have them; -1 if the result is NaN
    double weight;   // of the upper neighbour
    uint64_t count;  // of those elements, as the last pass saw them
};

static inline int64_t select_max_length(enum dtype dtype)
{
    return SELECT_MAX_BYTES / dtype_size(dtype);
}

// `numbers` counts the elements that are taken and are not NaN.
SCALAR_FUNCTION struct cursor cursor_begin(const struct quantiles *quantiles, int number,
                                           int64_t numbers, bool has_nan)
{
    struct cursor cursor = {UINT64_MAX, -1, 0, 0};
    if (numbers <= 0 || (has_nan && !quantiles->omit_nan))
        return cursor;
    const double last = (double)(numbers - 1), fraction = quantiles->fractions[number / 2];
    double place = product_apart(last, fraction);
    // A fraction such as 0.999 stands for every number that rounds to it.
    const double whole = rint(place);
    if (whole != place && fabs(whole - place) <= place * 0x1p-50 && whole / last == fraction)
        place = whole;
    double below = floor(place);
    cursor.prefix = 0;
    cursor.weight = place - below;
    cursor.rank = below < (double)(numbers - 1) ? (int64_t)below + (number % 2 && place > below)
                                                : numbers - 1;
    return cursor;
}

// An element's counter in its output's row, for any binning; or -1.
SCALAR_FUNCTION int32_t counter_find(const struct binning *binning,
                                     const GLOBAL struct cursor *cursors, enum dtype dtype,
                                     uint64_t bits)
{
    const struct form form = form_of(dtype);
    if (binning->kind <= BINNING_LISTED)
        return binning_place(binning, dtype, bits);
    if (bits_are_nan(form, bits))
        return binning->first ? binning->bins : -1;
    const uint64_t key =
        form.bits > 16 && binning->kind == BINNING_ROUNDED
            ? key_of(form_rounded(dtype), bits_round(dtype, bits), binning->magnitudes)
            : key_of(form, bits, binning->magnitudes) >> binning->shift;
    const int32_t digit = (int32_t)(key & (uint64_t)(binning->bins - 1));
    for (int part = 0; !binning->first && part < binning->parts; part++)
        if (cursors[part].prefix == key >> binning->width)
            return part * binning->bins + digit;
    return binning->first ? digit : -1;
}

// Saved counters may be anything, so sums wrap and every walk ends at the last bin.
SCALAR_FUNCTION uint64_t counters_sum(const GLOBAL uint64_t *counters, int bins)
{
    uint64_t sum = 0;
    for (int bin = 0; bin < bins; bin++)
        sum += counters[bin];
    return sum;
}

SCALAR_FUNCTION void cursors_begin(GLOBAL struct cursor *cursors, const struct quantiles *quantiles,
                                   const struct binning *binning, const GLOBAL uint64_t *row)
{
    const int bins = binning->bins;
    const uint64_t numbers = counters_sum(row, bins);
    for (int i = 0; i < 2 * quantiles->count; i++)
        cursors[i] = cursor_begin(quantiles, i, (int64_t)numbers, row[bins] != 0);
}

// Returns false if the input has changed since the last digit.
SCALAR_FUNCTION bool cursors_advance(GLOBAL struct cursor *cursors,
                                     const struct quantiles *quantiles,
                                     const struct binning *binning, const GLOBAL uint64_t *row)
{
    uint64_t prefixes[2 * QUANTILES_MAX];
    // One walk goes on from the last, if that was in the same part and has not gone too far.
    int walked = 0;
    int bin = 0;
    uint64_t passed = 0;
    for (int i = 0; i < 2 * quantiles->count; i++) {
        GLOBAL struct cursor *cursor = &cursors[i];
        prefixes[i] = cursor->prefix;
        if (cursor->rank < 0)
            continue;
        int part = 0;
        while (!binning->first && prefixes[part] != cursor->prefix)
            part++;
        const uint64_t rank = (uint64_t)cursor->rank;
        if (part != walked || rank < passed) {
            walked = part;
            bin = 0;
            passed = 0;
        }
        const GLOBAL uint64_t *counters = row + (int64_t)part * binning->bins;
        if (!binning->first && part == i && counters_sum(counters, binning->bins) != cursor->count)
            return false;
        while (bin < binning->bins - 1 && counters[bin] <= rank - passed)
            passed += counters[bin++];
        cursor->prefix = cursor->prefix << binning->width | (uint64_t)bin;
        cursor->rank = (int64_t)(rank - passed);
        cursor->count = counters[bin];
    }
    return true;
}

// NumPy's interpolation, but for neighbours that are infinite or whose distance overflows.
SCALAR_FUNCTION double quantile_between(double lower, double upper, double weight)
{
    const double distance = upper - lower;
    if (weight == 0 || lower == upper)
        return lower;
    if (!(distance < INFINITY))
        return product_apart(lower, 1 - weight) + product_apart(upper, weight);
    return weight < 0.5 ? lower + product_apart(distance, weight)
                        : upper - product_apart(distance, 1 - weight);
}

// The same for 64-bit integers, which are split so that only the result is rounded.
SCALAR_FUNCTION double integers_between(struct form form, uint64_t lower, uint64_t upper,
                                        double weight, bool magnitudes)
{
    const uint64_t distance = upper - lower, low = 2047;
    return fma((double)(distance & ~low), weight, key_real(form, lower & ~low, magnitudes)) +
           fma((double)(distance & low), weight, (double)(lower & low));
}

// Stores an output's quantile, from its two cursors, whose prefixes are whole keys in `form`. The
// result is of f32 or f64, as a mean is.
SCALAR_FUNCTION void quantile_store(GLOBAL void *result, int64_t output,
                                    const struct quantiles *quantiles, enum dtype dtype,
                                    struct form form, struct cursor lower, struct cursor upper)
{
    double real = NAN;
    if (lower.rank >= 0) {
        const double below = key_real(form, lower.prefix, quantiles->magnitudes);
        const double above = key_real(form, upper.prefix, quantiles->magnitudes);
        const bool rounded = form.kind != KIND_FLOAT && form.bits == 64 && lower.weight > 0 &&
                             fmax(-below, above) >= 0x1p52;
        real = rounded ? integers_between(form, lower.prefix, upper.prefix, lower.weight,
                                          quantiles->magnitudes)
                       : quantile_between(below, above, lower.weight);
    }
    if (form_of(dtype).kind == KIND_FLOAT && dtype != DTYPE_F64)
        ((GLOBAL float *)result)[output] = real == real ? (float)real : NAN;
    else
        ((GLOBAL double *)result)[output] = real == real ? real : NAN;
}
