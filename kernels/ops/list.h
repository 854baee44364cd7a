// The accumulators. Each is defined once, in this folder, for every device and dtype, and the
// build lists them (accumulators.cmake).
#pragma once

#include "kernels/ops/accumulator_list.h"

// The sum comes first, since a device looks for it there (repair.h).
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
    NO_INDEX = -1,
    // No lane takes more input than this before it is sealed into a state. That bounds the rounding
    // in its plain additions, and lets small integers add up in 32 bits.
    LANE_MAX_BYTES = 32 * 1024,
};
