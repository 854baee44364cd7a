// Sorts a launch's operands by key into its scratch memory, as a grouping lays that out.
#pragma once

#include "kernels/devices/launch.h"
#include "kernels/devices/pool.h"
#include "kernels/plan/grouping.h"

void sort_lay_out(struct grouping *grouping, const struct launch *launch);
// The sort is stable, so it does not depend on the number of threads. Each label is read once, and
// may change at any time. Returns 0 or LABEL_TOO_LARGE.
int sort_by_label(const struct launch *launch, const struct grouping *grouping, struct pool *pool);
