// A small picture of a tensor's values: a histogram from its least to its greatest.
#pragma once

#include "client/jobs/range.h"
#include "client/jobs/source.h"

enum {
    DISTRIBUTION_MAX_BINS = 48,
    DISTRIBUTION_TOP = UINT8_MAX
};

// Of one tensor, or of two over the same range.
struct distribution {
    double low, high;
    int bins, sides;
    // By the logarithms of the counts, so that tails show. Only an empty bin has 0.
    uint8_t heights[2][DISTRIBUTION_MAX_BINS];
};

// All zeros is none.
struct picturing {
    int bins;
    bool always; // even of a large stream, which must then be spooled
};

// Comes before the selected tensor is attached, and lets it be read twice if it is to be pictured.
bool distribution_prepare(struct source *source, struct picturing picturing);
// Of a view of the selected tensor of each of `count` sources. `*made` is for the caller to free.
// It is NULL if there is no finite range, or a tensor cannot be read again.
bool distribution_measure(struct distribution **made, struct source *const *sources,
                          const axf_view *views, int count, struct range range, int bins,
                          const char *device);
