// sum and mean, and norm1 as the sum of magnitudes. All are exact until they are rounded, once.
#pragma once

#include "kernels/ops/batch.h"

#if VALUE_IS_FLOAT
#include "kernels/ops/float_sum.h"
#else
#include "kernels/ops/integer_sum.h"
#endif

LANE_FUNCTION void sum_step(sum_run *run, const struct batch *batch)
{
    sum_add(run, batch, false);
}

typedef sum_run magnitudes_run;
typedef sum_state magnitudes_state;
#define magnitudes_init sum_init
#define magnitudes_seal sum_seal
#define magnitudes_merge sum_merge
#define magnitudes_finish sum_finish

LANE_FUNCTION void magnitudes_step(magnitudes_run *run, const struct batch *batch)
{
    sum_add(run, batch, true);
}

ACCUMULATOR(0, sum, 4, NO_INDEX)
ACCUMULATOR(1, magnitudes, 4, NO_INDEX)
