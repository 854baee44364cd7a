// Seeded data of the kinds that make reductions go wrong, for every dtype.
#pragma once

#include "proto/dtype.h"
#include "tests/support/random.h"

// X(constant, name)
#define PATTERN_LIST(X)                                                                     \
    X(NORMAL, "normal")               /* for integers, a quarter of the range wide */       \
    X(POSITIVE, "positive")           /* rounding errors cannot cancel */                   \
    X(HUGE_MEAN, "huge-mean")         /* the spread is a few last places */                 \
    X(OUTLIER_FIRST, "outlier-first") /* a bad pivot for shifted sums */                    \
    X(OUTLIER_LAST, "outlier-last")                                                         \
    X(CONSTANT, "constant")                                                                 \
    X(TIES, "ties")         /* a few values, both zeros among them */                       \
    X(SPARSE, "sparse")     /* nearly all zero, or nearly none */                           \
    X(RAMP, "ramp")         /* the extreme keeps changing */                                \
    X(NEAR_ONE, "near-one") /* a product stays in range */                                  \
    X(WIDE, "wide")         /* exponents over much of the range */                          \
    X(TINY, "tiny")         /* subnormals, and squares that underflow */                    \
    X(EXTREME, "extreme")   /* the ends of the range */                                     \
    X(FEW_NANS, "few-nans") /* about one in a slice */                                      \
    X(FEW_INFINITIES, "few-infinities")                                                     \
    X(SPECIALS, "specials")     /* mostly NaN, so that omitting leaves little */            \
    X(BITS, "bits")             /* any bit pattern */                                       \
    X(CANCELLING, "cancelling") /* wide, and all but a few elements meet their negatives */ \
    X(HALFWAY, "halfway")       /* the same, and those few add up to a tie, or nearly */

enum pattern_kind {
#define X(constant, name) PATTERN_##constant,
    PATTERN_LIST(X)
#undef X
    PATTERN_COUNT
};

struct pattern {
    enum pattern_kind kind;
    enum dtype dtype;
    struct random random;
    // Drawn once, so that two tensors of one kind differ in more than their noise.
    double dial;
    bool flipped;
    uint64_t salt;
    long double centre, spread;
};

const char *pattern_name(enum pattern_kind kind);
struct pattern pattern_start(enum pattern_kind kind, enum dtype dtype, uint64_t seed);

// The bits of the element at `index` in a slice of `length`.
uint64_t pattern_next(struct pattern *pattern, int64_t index, int64_t length);
