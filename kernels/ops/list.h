// The accumulators. Each is defined once, in this folder, for every device and dtype.
#pragma once

// X(name, the 64-bit words of its state). Saved states hold those words in this order, so a new
// accumulator goes at the end, and the summary gets no new parts.
#define ACCUMULATOR_LIST(X) \
    X(sum, 3)               \
    X(magnitudes, 3)        \
    X(product, 2)           \
    X(squares, 3)           \
    X(moments, 6)           \
    X(logsumexp, 3)         \
    X(extremes, 3)          \
    X(argmin, 2)            \
    X(argmax, 2)            \
    X(nonzero, 2)           \
    X(counts, 3)            \
    X(beyond, 2)            \
    X(summary, 17)

// Those of two inputs, which are compiled for CLASS_F64 alone.
#define PAIR_ACCUMULATOR_LIST(X) X(dot, 2) X(difference, 13)

#define SUMMARY_PARTS(X) X(sum) X(moments) X(extremes) X(nonzero) X(counts)

enum accumulator {
#define X(name, words) ACCUMULATOR_##name,
    ACCUMULATOR_LIST(X)
    PAIR_ACCUMULATOR_LIST(X)
#undef X
        ACCUMULATOR_COUNT,
    ACCUMULATOR_none = ACCUMULATOR_COUNT
};

enum {
    // No lane takes more input than this before it is sealed into a state. That bounds the rounding
    // in its plain additions, and lets small integers add up in 32 bits.
    LANE_MAX_BYTES = 32 * 1024,
};
