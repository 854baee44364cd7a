// The accumulators. Each is defined once, in this folder, for every device and dtype.
#pragma once

// X(name, the 64-bit words of its state)
#define ACCUMULATOR_LIST(X) \
    X(sum, 3)               \
    X(magnitudes, 3)        \
    X(product, 2)           \
    X(squares, 3)           \
    X(moments, 5)           \
    X(logsumexp, 3)         \
    X(extremes, 2)          \
    X(argmin, 2)            \
    X(argmax, 2)            \
    X(nonzero, 2)           \
    X(census, 3)            \
    X(summary, 15)

enum accumulator {
#define X(name, words) ACCUMULATOR_##name,
    ACCUMULATOR_LIST(X)
#undef X
    ACCUMULATOR_COUNT
};

enum {
    STATE_MAX_WORDS = 15
};
