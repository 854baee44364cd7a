// The mask of --where. The options that describe and cut the inputs do not apply to it.
#pragma once

#include "client/cli/work/work.h"

// Makes a tensor that the library takes as a mask, and that can be read any number of times; or
// NULL if --where is not given.
bool mask_open(axf_tensor **mask, struct work *work);
// Makes a tensor of the mask in the input's shape; NULL for a NULL mask.
bool mask_fit(axf_tensor **fitted, axf_tensor *mask, const axf_view *input, struct work *work);
