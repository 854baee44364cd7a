// var and std.
#pragma once

#include "kernels/ops/batch.h"

#if VALUE_IS_FLOAT
#include "kernels/ops/float_moments.h"
#else
#include "kernels/ops/integer_moments.h"
#endif

ACCUMULATOR(4, moments, 6, NO_INDEX)
