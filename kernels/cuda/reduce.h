// Reductions on a CUDA device. The calling thread has made that device current.
#pragma once

#include "kernels/devices/launch.h"
#include "kernels/plan/tiling.h"

#include <cuda_runtime_api.h>

// The card's properties and a fixed amount of scratch memory, for one stream and one thread.
struct cuda_reducer;

cudaError_t cuda_reducer_create(struct cuda_reducer **created, cudaStream_t stream);
void cuda_reducer_destroy(struct cuda_reducer *reducer);

// Before the first chunk: shapes the work as for a card of this size. With 1, small tensors take
// the ways that otherwise only large ones do.
void cuda_reducer_assume_size(struct cuda_reducer *reducer, int multiprocessors);

// How to cut a plan into chunks for cuda_reduce. Smaller limits serve too.
extern const struct tiling_limits cuda_chunk_limits;

// Queues one chunk on the stream and returns at once. The chunk is native (plan_is_native) and
// `data` is 16-byte aligned. Reads are of whole 16-byte units, so the buffer must end on one.
// If `settled`, nothing that is still queued writes the data, and reading may begin at once.
// `flag` is NULL, or in pinned host memory and set to 1 once all this has ended. An event would do
// the same more slowly, and keep the next chunk from starting early.
cudaError_t cuda_reduce(struct cuda_reducer *reducer, const struct reduction *reduction,
                        const struct plan *chunk, const void *data, bool settled,
                        const struct target *target, uint32_t *flag);

// Queues a launch, whose chunk is within cuda_chunk_limits, behind all that is on the stream.
cudaError_t cuda_launch(struct cuda_reducer *reducer, const struct launch *launch);
