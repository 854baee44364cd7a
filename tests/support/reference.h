// The right value of one output, and how far from it the documented accuracy lets a result lie.
// It works in compensated long double, and shares no code with the operators.
#pragma once

#include "proto/op.h"

#include <stdint.h>

// The elements that go into one output, in index order.
struct slice {
    enum dtype dtype;
    int64_t count;
    const long double *values;
    // How often each value occurs, or NULL for once. An index is still a place in `values`.
    const int64_t *weights;
    bool omit_nan;
    double ddof;
    double limit;
};

struct expectation {
    enum dtype dtype;
    long double value;
    long double tolerance;
    bool signed_zero; // the sign of a zero matters
    bool lapsed;      // f64 input has left the range in which a bound is promised
};

// A sum that keeps what each addition rounds away (Knuth's two-sum).
struct total {
    long double high, low;
};

static inline void total_add(struct total *total, long double value)
{
    long double high = total->high + value;
    long double part = high - total->high;
    total->low += (total->high - (high - part)) + (value - part);
    total->high = high;
}

static inline long double total_value(struct total total)
{
    return total.high + total.low;
}

// One unit in the last place of an f32 or an f64; 0 for what is zero or not finite.
long double last_place(enum dtype dtype, long double value);
bool expectation_met(const struct expectation *expected, uint64_t bits);

// For a plain operation.
struct expectation reference_expect(enum op op, const struct slice *slice);

// Whether a result, given as its bits, is right. 64-bit integers may be rounded to f64 for an f64
// result, so where `expectation` is missed this tries the slice again in that form.
bool reference_accepts(const struct expectation *expectation, enum op op, const struct slice *slice,
                       uint64_t bits);

// ---- reference_order.c

// A slice's numbers, rounded to f64 and in ascending order.
struct ranking {
    enum dtype dtype;
    int64_t count;
    double *numbers; // the caller's, with room for the slice
    bool poisoned;   // a NaN was taken
};

// The slice has no weights.
void ranking_fill(struct ranking *ranking, const struct slice *slice, bool magnitudes);
struct expectation reference_quantile(const struct ranking *ranking, double fraction,
                                      bool approximate);

struct edges {
    int64_t bins;
    double low, high;
};

double edge_at(const struct edges *edges, int64_t number);
// Sets a count for each bin.
void reference_histogram(int64_t *counts, const struct edges *edges, const struct slice *slice,
                         bool magnitudes);

// ---- reference_pairs.c

// Two slices of one length, without weights. The first says whether NaNs are omitted.
struct pairs {
    const struct slice *input, *other;
    double atol, rtol;
};

// Sets the entries of all operations of two inputs, in an array that is indexed by operation.
void reference_pairs(struct expectation *expectations, const struct pairs *pairs);
