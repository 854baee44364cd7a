// Chooses the kernel of kernels/traversals.cl that suits a chunk, and how its work-items share it.
#pragma once

#include "kernels/opencl/params.h"
#include "kernels/opencl/stream.h"

struct traversal {
    enum kernel kernel;
    struct traversal_params params; // but for the options and the results
    int64_t groups;                 // of outputs
    int64_t splits;
};

// Returns false if only the general kernel serves. The walk has elements, of `size` bytes, from
// `first_offset` on. With `finishes`, there is one result, and the kernel may store it.
bool traversal_choose(struct traversal *traversal, const struct card *card,
                      const struct chunk_walk *walk, int64_t first_offset, int size, bool finishes);
