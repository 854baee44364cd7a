// Adds up some of a group's outputs again, element by element, into totals.
#pragma once

#include "kernels/cpu/sweep.h"
#include "kernels/devices/pool.h"
#include "kernels/ops/repair.h"

enum {
    NOT_REPAIRED = -1
};

struct repair {
    const struct sweep_plan *plan;
    const struct reduction_options *options;
    int64_t group;
    int count;
    int16_t numbers[CPU_MAX_COLUMNS]; // of each output's total, or NOT_REPAIRED
};

// The totals start as zeros. The pool may be NULL. Returns 0, ENOMEM or packing_read's error.
int repair_run(int64_t *totals, const struct repair *repair, struct pool *pool);
