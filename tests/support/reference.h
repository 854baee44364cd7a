// The right value of one output, and how far from it the documented accuracy lets a result lie.
// It works in integers or in compensated long double, and shares no code with the operators.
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
    bool open;        // any result is right
    bool overflows;   // none is: the request must fail
};

// A sum that keeps what each addition rounds away (Knuth's two-sum).
struct long_sum {
    long double high, low;
};

static inline void long_sum_add(struct long_sum *total, long double value)
{
    long double high = total->high + value;
    long double part = high - total->high;
    total->low += (total->high - (high - part)) + (value - part);
    total->high = high;
}

static inline long double long_sum_value(struct long_sum total)
{
    return total.high + total.low;
}

// One unit in the last place of an f32 or an f64; 0 for what is zero or not finite.
long double last_place(enum dtype dtype, long double value);
bool expectation_met(const struct expectation *expected, uint64_t bits);

// For a plain operation.
struct expectation reference_expect(enum op op, const struct slice *slice);

// ---- reference_sum.c

// The sum of the finite elements over the divisor, in 64 bits of which the last is set if it is
// inexact. So converting it to f32 or f64 rounds correctly.
long double exact_quotient(const struct slice *slice, bool magnitudes, int64_t divisor);

// ---- reference_order.c

// A slice's numbers, in ascending order.
struct ranking {
    enum dtype dtype;
    int64_t count;
    long double *numbers; // the caller's, with room for the slice
    bool poisoned;        // a NaN was taken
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

// Sets the places in the slice of its k most extreme elements, and -1 where there is none.
void reference_top(int64_t *places, int64_t k, const struct slice *slice, bool magnitudes,
                   bool least);

// ---- reference_weights.c. The slices have one length, and the first says whether NaNs are
// omitted.

// For sum, mean, var or std. No weight is negative.
struct expectation reference_weighted(enum op op, const struct slice *slice,
                                      const struct slice *weights);
// Sets the sum of each bin's weights.
void reference_weighted_histogram(double *sums, const struct edges *edges,
                                  const struct slice *slice, const struct slice *weights,
                                  bool magnitudes);

// ---- reference_pairs.c

// Two slices of one length, without weights. The first says whether NaNs are omitted.
struct pairs {
    const struct slice *input, *other;
    double atol, rtol;
};

// Sets the entries of all operations of two inputs, in an array that is indexed by operation.
void reference_pairs(struct expectation *expectations, const struct pairs *pairs);
