// How tensors are made from another: as a copy, or by reductions. An output spec holds for any tile
// that is cut along its kept axes, which is how large results are written in bounded memory.
#pragma once

#include "client/jobs/job.h"
#include "client/jobs/reduce_args.h"

struct output_spec {
    const struct reduce_args *args; // NULL for a copy
    size_t count;                   // of results
    const char *device;
    unsigned kept; // a bit for each axis of the input that the results have
};

struct output_spec output_spec_copy(const axf_view *input);
bool output_spec_reduce(struct output_spec *spec, const axf_view *input,
                        const struct reduce_args *args, struct job *job);

// The packed view of the index-th result that a tile of the input, or all of it, gives.
bool output_spec_view(axf_view *view, const struct output_spec *spec, size_t index,
                      const axf_view *tile, struct job *job);
// Over the whole input.
struct operands output_spec_operands(const struct output_spec *spec, axf_tensor *input);
// `to` has a tensor for each result. `result` may be NULL; a copy leaves it alone.
axf_status output_spec_run(axf_result **result, const struct output_spec *spec,
                           axf_tensor *const *to, const struct operands *from,
                           axf_request **request);
