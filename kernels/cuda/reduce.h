// The kernels of a CUDA device. The calling thread has made that device current.
#pragma once

#include "kernels/cuda/alarm.h"
#include "kernels/devices/launch.h"
#include "kernels/plan/tiling.h"

#include <cuda_runtime_api.h>

// The card's properties and scratch memory, for one thread at a time.
struct cuda_reducer;

// Without a pool it keeps a fixed amount of scratch memory, and so serves one stream. With one,
// each launch takes what it needs in the order of its stream, which may be any.
cudaError_t cuda_reducer_create(struct cuda_reducer **created, cudaMemPool_t pool);
void cuda_reducer_destroy(struct cuda_reducer *reducer);

// How to cut a plan into chunks for any launch but a copy. Smaller limits serve too.
extern const struct tiling_limits cuda_chunk_limits;

// Words in pinned host memory, which the GPU sets to 1.
struct cuda_flags {
    // Once a plain reduction has ended; or NULL. An event would do the same more slowly, and keep
    // the next chunk from starting early.
    uint32_t *ended;
    uint32_t *changed;         // if a rank finds that the input has changed; or NULL
    uint32_t *label_too_large; // for a launch that has labels
    struct alarm *overflow;    // whose ticket is set if an integer result overflows; or NULL
};

// Queues any launch but a copy on the stream, and returns at once. Its operands are native, in
// buffers of this device that are 16-byte aligned. Reads are of whole 16-byte units, so each buffer
// must end on one.
cudaError_t cuda_launch(struct cuda_reducer *reducer, cudaStream_t stream,
                        const struct launch *launch, struct cuda_flags flags);
