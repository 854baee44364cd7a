// A histogram's range where none is given: from the least to the greatest element that it counts,
// over one tensor or several.
#pragma once

#include "client/jobs/reduce_args.h"

// All zeros is the range of no elements.
struct range {
    bool found;
    double low, high;
};

// Reads the tensor, whose extent must be known. `mask`, which may be NULL, takes the place of the
// options' own.
axf_status range_add(struct range *range, const struct reduce_args *args, axf_tensor *tensor,
                     axf_tensor *mask);
// Gives the options their range, which for no elements is 0 to 1, as in NumPy.
bool range_apply(struct reduce_args *args, const struct range *range, struct failure *failure);
// Both, for one tensor.
bool range_find(struct reduce_args *args, axf_tensor *tensor, axf_client *client,
                struct failure *failure);
