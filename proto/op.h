// The operations. Their numbers are part of the wire protocol and never change.
#pragma once

#include "proto/dtype.h"

// What an operation gives. F is f64 for f64 input and f32 for every narrower float.
enum op_result {
    RESULT_TOTAL,     // F; for integers i64, or u64 if they are unsigned
    RESULT_REAL,      // F; for integers f64
    RESULT_ELEMENT,   // F; for integers the input's dtype
    RESULT_MAGNITUDE, // F; for integers the unsigned dtype of the same width
    RESULT_DOUBLE,    // f64
    RESULT_INDEX,     // i64
    RESULT_FIND,      // i64: an index, or -1
    RESULT_COUNT,     // i64
    RESULT_TRUTH,     // bool
};

// X(constant, number, name, result, the accumulator in kernels/ops that computes it or none)
#define OP_LIST(X)                                             \
    X(SUM, 1, "sum", TOTAL, sum)                               \
    X(PROD, 2, "prod", TOTAL, product)                         \
    X(MEAN, 3, "mean", REAL, sum)                              \
    X(VAR, 4, "var", REAL, moments)                            \
    X(STD, 5, "std", REAL, moments)                            \
    X(NORM1, 6, "norm1", REAL, magnitudes)                     \
    X(NORM2, 7, "norm2", REAL, squares)                        \
    X(SUMSQ, 8, "sumsq", REAL, squares)                        \
    X(LOGSUMEXP, 9, "logsumexp", REAL, logsumexp)              \
    X(MIN, 10, "min", ELEMENT, extremes)                       \
    X(MAX, 11, "max", ELEMENT, extremes)                       \
    X(ABSMAX, 12, "absmax", MAGNITUDE, extremes)               \
    X(ARGMIN, 13, "argmin", INDEX, argmin)                     \
    X(ARGMAX, 14, "argmax", INDEX, argmax)                     \
    X(ANY, 15, "any", TRUTH, nonzero)                          \
    X(ALL, 16, "all", TRUTH, nonzero)                          \
    X(COUNT, 17, "count", COUNT, counts)                       \
    X(COUNT_NONZERO, 18, "count_nonzero", COUNT, nonzero)      \
    X(COUNT_NAN, 19, "count_nan", COUNT, counts)               \
    X(COUNT_INF, 20, "count_inf", COUNT, counts)               \
    X(COUNT_BEYOND, 21, "count_beyond", COUNT, beyond)         \
    X(FIRST_BEYOND, 22, "first_beyond", FIND, beyond)          \
    X(QUANTILE, 23, "quantile", REAL, none)                    \
    X(HISTOGRAM, 24, "histogram", COUNT, none)                 \
    X(DOT, 25, "dot", DOUBLE, dot)                             \
    X(MAX_ABS_DIFF, 26, "max_abs_diff", DOUBLE, difference)    \
    X(MAX_REL_DIFF, 27, "max_rel_diff", DOUBLE, difference)    \
    X(REL_L2_ERROR, 28, "rel_l2_error", DOUBLE, difference)    \
    X(COSINE, 29, "cosine", DOUBLE, difference)                \
    X(COUNT_MISMATCH, 30, "count_mismatch", COUNT, difference) \
    X(FIRST_MISMATCH, 31, "first_mismatch", FIND, difference)

enum op {
    OP_NONE,
#define X(constant, number, ...) OP_##constant = (number),
    OP_LIST(X)
#undef X
    OP_END
};

// The functions below this one take valid operations only.
bool op_is_valid(long long number);
const char *op_name(enum op op);
enum op_result op_result(enum op op);
enum dtype op_result_dtype(enum op op, enum dtype input);
// Whether the operation has no value for an empty set.
bool op_needs_elements(enum op op);
bool op_gives_index(enum op op);
bool op_takes_parameter(enum op op);
bool op_takes_other(enum op op); // a second input

// Returns OP_NONE for an unknown name.
enum op op_from_name(const char *name);
