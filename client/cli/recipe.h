// How tensors are made from another: as a copy, or by reductions. A recipe holds for any tile that
// is cut along its kept axes, which is how large results are written in bounded memory.
#pragma once

#include "client/cli/work.h"

enum {
    RECIPE_MAX_RESULTS = 64
};

struct recipe {
    const axf_op *ops; // NULL for a copy
    size_t count;      // of results
    axf_reduce_options reduce;
    unsigned kept; // a bit for each axis of the input that the results have
};

struct recipe recipe_copy(const axf_view *input);
bool recipe_reduce(struct recipe *recipe, const axf_view *input, const axf_op *ops, size_t op_count,
                   const axf_reduce_options *options, struct work *work);

// The packed view of the index-th result that a tile of the input, or all of it, gives.
bool recipe_view(axf_view *view, const struct recipe *recipe, size_t index, const axf_view *tile,
                 const struct work *work);
axf_dtype recipe_dtype(const struct recipe *recipe, size_t index, axf_dtype input);
// `to` has a tensor for each result. `result` may be NULL; a copy leaves it alone.
axf_status recipe_run(axf_result **result, const struct recipe *recipe, axf_tensor *const *to,
                      axf_tensor *from, axf_request **request);

// The bytes of a view's elements.
uint64_t packed_bytes(const axf_view *view);
