// How one tensor is made from another: as a copy, or by one reduction. A recipe holds for any tile
// that is cut along its kept axes, which is how a large result is written in bounded memory.
#pragma once

#include "client/cli/work.h"

struct recipe {
    axf_op op; // 0 for a copy
    axf_reduce_options reduce;
    unsigned kept;   // a bit for each axis of the input that the result has
    axf_view result; // packed
};

bool recipe_copy(struct recipe *recipe, const axf_view *input, const struct work *work);
bool recipe_reduce(struct recipe *recipe, const axf_view *input, axf_op op,
                   const axf_reduce_options *options, const struct work *work);

// The packed view of what a tile of the input, or all of it, gives.
axf_status recipe_view(axf_view *view, const struct recipe *recipe, const axf_view *tile);
// `result` may be NULL; a copy leaves it alone.
axf_status recipe_run(axf_result **result, const struct recipe *recipe, axf_tensor *to,
                      axf_tensor *from, axf_request **request);

// The bytes of a view's elements.
uint64_t packed_bytes(const axf_view *view);
