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

// What an operation takes, and so which options of a spec count.
enum op_trait {
    OP_PAIR = 1 << 0,     // a second input
    OP_COMPARES = 1 << 1, // which it subtracts from the first
    OP_DDOF = 1 << 2,
    OP_TOLERANT = 1 << 3, // atol and rtol
    OP_LIMIT = 1 << 4,    // its parameter bounds magnitudes
    // Its parameter is a fraction of the sorted elements, and it may be asked for with several.
    // Only a dtype of up to 16 bits has an exact state.
    OP_RANKED = 1 << 5,
    OP_BINNED = 1 << 6, // bins and a range; its result has a last axis of bins
    OP_EVEN = 1 << 7,   // it gives the same for x and |x|
    // Its parameter is k, and its result has a last axis of the k most extreme elements.
    OP_TOP = 1 << 8,
    OP_LEAST = 1 << 9,    // which are the least
    OP_WEIGHTS = 1 << 10, // it can take them
    OP_PARAMETER = OP_LIMIT | OP_RANKED | OP_TOP,
};

// X(constant, number, name, result, the accumulator in kernels/ops that computes it or none,
// traits)
#define OP_LIST(X)                                                                                 \
    X(SUM, 1, "sum", TOTAL, sum, OP_WEIGHTS)                                                       \
    X(PROD, 2, "prod", TOTAL, product, 0)                                                          \
    X(MEAN, 3, "mean", REAL, sum, OP_WEIGHTS)                                                      \
    X(VAR, 4, "var", REAL, moments, OP_DDOF | OP_WEIGHTS)                                          \
    X(STD, 5, "std", REAL, moments, OP_DDOF | OP_WEIGHTS)                                          \
    X(NORM1, 6, "norm1", REAL, magnitudes, OP_EVEN)                                                \
    X(NORM2, 7, "norm2", REAL, squares, OP_EVEN)                                                   \
    X(SUMSQ, 8, "sumsq", REAL, squares, OP_EVEN)                                                   \
    X(LOGSUMEXP, 9, "logsumexp", REAL, logsumexp, 0)                                               \
    X(MIN, 10, "min", ELEMENT, extremes, 0)                                                        \
    X(MAX, 11, "max", ELEMENT, extremes, 0)                                                        \
    X(ABSMAX, 12, "absmax", MAGNITUDE, extremes, OP_EVEN)                                          \
    X(ARGMIN, 13, "argmin", INDEX, argmin, 0)                                                      \
    X(ARGMAX, 14, "argmax", INDEX, argmax, 0)                                                      \
    X(ANY, 15, "any", TRUTH, nonzero, OP_EVEN)                                                     \
    X(ALL, 16, "all", TRUTH, nonzero, OP_EVEN)                                                     \
    X(COUNT, 17, "count", COUNT, counts, OP_EVEN)                                                  \
    X(COUNT_NONZERO, 18, "count_nonzero", COUNT, nonzero, OP_EVEN)                                 \
    X(COUNT_NAN, 19, "count_nan", COUNT, counts, OP_EVEN)                                          \
    X(COUNT_INF, 20, "count_inf", COUNT, counts, OP_EVEN)                                          \
    X(COUNT_BEYOND, 21, "count_beyond", COUNT, beyond, OP_EVEN | OP_LIMIT)                         \
    X(FIRST_BEYOND, 22, "first_beyond", FIND, beyond, OP_EVEN | OP_LIMIT)                          \
    X(QUANTILE, 23, "quantile", REAL, none, OP_RANKED)                                             \
    X(HISTOGRAM, 24, "histogram", COUNT, none, OP_BINNED | OP_WEIGHTS)                             \
    X(DOT, 25, "dot", DOUBLE, dot, OP_PAIR)                                                        \
    X(MAX_ABS_DIFF, 26, "max_abs_diff", DOUBLE, difference, OP_PAIR | OP_COMPARES)                 \
    X(MAX_REL_DIFF, 27, "max_rel_diff", DOUBLE, difference, OP_PAIR | OP_COMPARES)                 \
    X(REL_L2_ERROR, 28, "rel_l2_error", DOUBLE, difference, OP_PAIR | OP_COMPARES)                 \
    X(COSINE, 29, "cosine", DOUBLE, difference, OP_PAIR)                                           \
    X(COUNT_MISMATCH, 30, "count_mismatch", COUNT, difference,                                     \
      OP_PAIR | OP_COMPARES | OP_TOLERANT)                                                         \
    X(FIRST_MISMATCH, 31, "first_mismatch", FIND, difference, OP_PAIR | OP_COMPARES | OP_TOLERANT) \
    X(L2_ERROR, 32, "l2_error", DOUBLE, difference, OP_PAIR | OP_COMPARES)                         \
    X(OTHER_NORM2, 33, "other_norm2", DOUBLE, difference, OP_PAIR)                                 \
    X(TOPK, 34, "topk", ELEMENT, none, OP_TOP)                                                     \
    X(ARGTOPK, 35, "argtopk", INDEX, none, OP_TOP)                                                 \
    X(BOTTOMK, 36, "bottomk", ELEMENT, none, OP_TOP | OP_LEAST)                                    \
    X(ARGBOTTOMK, 37, "argbottomk", INDEX, none, OP_TOP | OP_LEAST)

enum op {
    OP_NONE,
#define X(constant, number, name, result, accumulator, traits) OP_##constant = (number),
    OP_LIST(X)
#undef X
    OP_END
};

// The functions below this one take valid operations only.
bool op_is_valid(long long number);
const char *op_name(enum op op);
enum op_result op_result(enum op op);
unsigned op_traits(enum op op);
enum dtype op_result_dtype(enum op op, enum dtype input);
// Whether the operation has no value for an empty set.
bool op_needs_elements(enum op op);
bool op_gives_index(enum op op);

// Returns OP_NONE for an unknown name.
enum op op_from_name(const char *name);
