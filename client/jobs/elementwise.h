// Conversions, as reductions over no axes.
#pragma once

#include "client/include/axfold.h"

#include <stdbool.h>

// Applies the operation to each element by itself. The result lies on the tensor's GPU, if that is
// on one, and otherwise on the host.
axf_status tensor_map(axf_tensor **mapped, axf_tensor *tensor, axf_op op);

// Replaces a mask of a dtype that the library does not take with one that it does. A table's
// NaNs are missing values, and so are false.
axf_status mask_narrow(axf_tensor **mask, bool tabular);
// These two replace a mask that is narrow: by its opposite, and by what it shares with another,
// which may be NULL.
axf_status mask_invert(axf_tensor **mask);
axf_status mask_restrict(axf_tensor **mask, axf_tensor *other);
