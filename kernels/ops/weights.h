// An element and its weight, from a batch of two inputs. One that is not taken comes as zeros.
#pragma once

#include "kernels/ops/batch.h"

struct weighted {
    f64x value;
    f64x weight;
    f64x remainder; // what rounding took from a 64-bit integer
};

LANE_FUNCTION struct weighted weighted_at(const struct batch *batch, int i)
{
    struct weighted element = {batch->values[i], batch->others[i], SPLAT(f64x, 0.0)};
    if (batch->options->omit_nan) {
        const maskx omitted = value_is_nan(element.value) | value_is_nan(element.weight);
        element.value = PICK(omitted, 0.0, element.value);
        element.weight = PICK(omitted, 0.0, element.weight);
    }
    if (batch->remainders)
        element.remainder = batch->remainders[i];
    return element;
}
