// Floats as those of a wider dtype, exactly.
#pragma once

#include "client/common/failure.h"

// The narrowest dtype that holds all the values of two float dtypes, if they differ.
axf_dtype dtype_common(axf_dtype first, axf_dtype second);

// A packed copy in host memory. It must be zeroed first, and released even if making it fails.
struct widened {
    axf_tensor *tensor;
    double *doubles;
};

// `dtype` is f32 or f64.
bool widened_make(struct widened *wide, axf_client *client, axf_tensor *tensor, axf_dtype dtype,
                  struct failure *failure);
void widened_release(struct widened *wide);
