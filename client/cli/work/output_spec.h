// How tensors are made from another: as a copy, or by reductions. A recipe holds for any tile that
// is cut along its kept axes, which is how large results are written in bounded memory.
#pragma once

#include "client/cli/work/work.h"
#include "client/jobs/reduce_args.h"

struct recipe {
    const struct question *question; // NULL for a copy
    size_t count;                    // of results
    const char *device;
    unsigned kept; // a bit for each axis of the input that the results have
};

struct recipe recipe_copy(const axf_view *input);
bool recipe_reduce(struct recipe *recipe, const axf_view *input, const struct question *question,
                   struct work *work);

// The packed view of the index-th result that a tile of the input, or all of it, gives.
bool recipe_view(axf_view *view, const struct recipe *recipe, size_t index, const axf_view *tile,
                 struct work *work);
// As question_width.
int64_t recipe_width(const struct recipe *recipe, axf_dtype input);
// Over the whole input, or NULL.
axf_tensor *recipe_mask(const struct recipe *recipe);
// `to` has a tensor for each result. `result` may be NULL; a copy leaves it alone.
axf_status recipe_run(axf_result **result, const struct recipe *recipe, axf_tensor *const *to,
                      axf_tensor *from, axf_tensor *mask, axf_request **request);
