// A benchmark's tensor repeats one random block, so that it is quick to fill and to check. The
// block's length is prime, so it lines up with no row or column.
#pragma once

#include "tests/support/trial.h"

enum {
    PERIOD = 4194301
};

// Floats are normal, unless this spreads their exponents before the first block is made. If they
// are `cancelling`, all but four of a block's elements meet their negatives.
void periodic_spread(int exponents, bool cancelling);
// PERIOD elements, which stay for the life of the process.
const void *periodic_block(enum dtype dtype);

// The block for a trial. Integers whose sum or product would overflow are all 1 or -1.
const void *periodic_block_for(const struct trial *trial);

// Checks one output of a packed trial whose element number i is the block's i % PERIOD, given the
// bits of each operation's result. Prints what is wrong. It may run on several threads at once,
// once the block exists.
bool periodic_check(const char *name, const struct trial *trial, int64_t output,
                    const uint64_t *results);
