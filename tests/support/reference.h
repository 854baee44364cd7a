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

struct expectation reference_expect(enum op op, const struct slice *slice);

// Whether a result, given as its bits, is right. 64-bit integers may be rounded to f64 for an f64
// result, so where `expectation` is missed this tries the slice again in that form.
bool reference_accepts(const struct expectation *expectation, enum op op, const struct slice *slice,
                       uint64_t bits);
