// Every accumulator, for the class of values that the including file has chosen.
#pragma once

#include "kernels/ops/beyond.h"
#include "kernels/ops/logsumexp.h"
#include "kernels/ops/product.h"
#include "kernels/ops/squares.h"
#include "kernels/ops/summary.h"
#include "kernels/ops/winner.h"

#include <assert.h>

#define X(name, words) \
    static_assert(sizeof(name##_state) == (words) * sizeof(i64x), "the size of a state");
ACCUMULATOR_LIST(X)
#undef X
