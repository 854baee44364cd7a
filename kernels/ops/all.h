// Every accumulator, for the class of values that the including file has chosen. The summary
// includes its own parts.
#pragma once

#include "kernels/ops/beyond.h"
#include "kernels/ops/logsumexp.h"
#include "kernels/ops/product.h"
#include "kernels/ops/squares.h"
#include "kernels/ops/summary.h"
#include "kernels/ops/winner.h"

#if VALUE_CLASS == CLASS_F64
#include "kernels/ops/difference.h"
#include "kernels/ops/dot.h"
#define CLASS_ACCUMULATOR_LIST(X) ACCUMULATOR_LIST(X) PAIR_ACCUMULATOR_LIST(X)
#else
#define CLASS_ACCUMULATOR_LIST ACCUMULATOR_LIST
#endif

#include <assert.h>

#define X(name, words) \
    static_assert(sizeof(name##_state) == (words) * sizeof(i64x), "the size of a state");
CLASS_ACCUMULATOR_LIST(X)
#undef X
