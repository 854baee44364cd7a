// Strided, broadcasting and byte-swapping copies within a CUDA device. The calling thread has made
// that device current.
#pragma once

#include "kernels/plan/plan.h"

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

// Queues a copy of fewer than 2^31 elements, at any alignment. The plan's `offset` and strides
// place each element in `source`, and its `first_output` and steps, in bytes, in `destination`.
// With `swapped` each element's bytes are reversed. Strides of 0 make it a fill. The two sides are
// apart, or else exactly the same elements.
cudaError_t cuda_copy(void *destination, const void *source, const struct plan *plan,
                      cudaStream_t stream);

#ifdef __cplusplus
}
#endif
