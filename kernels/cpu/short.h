// A short reduction goes from its elements to its results a few columns at a time, so that runs and
// states stay in the first-level cache, and memory is never left idle for long.
#pragma once

#include "kernels/cpu/sweep.h"

enum {
    SHORT_COLUMNS = 256
};

// A tile of a plan that has `short_results`.
struct short_tile {
    const struct sweep_plan *plan;
    int64_t first_output;
    int outputs;
    void *runs;      // room for a sweep's
    int64_t *states; // the same
};

// Finishes a block of up to SHORT_COLUMNS, whose outputs have these `places` within the tile.
// Returns whether any result cannot stand.
bool short_finish(const struct short_tile *tile, const struct block *block, const int16_t *places);
