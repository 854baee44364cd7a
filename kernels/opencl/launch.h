// Queues work on a stream. Its operands are native, and in the card's memory.
#pragma once

#include "kernels/opencl/flags.h"
#include "kernels/opencl/stream.h"

extern const struct tiling_limits opencl_chunk_limits;

// Any launch but a copy and segments.
void opencl_launch(struct stream *stream, const struct launch *launch);
void opencl_transfer(struct stream *stream, void *to, void *from, const struct plan *transfer);
// As the device's class has it.
int64_t opencl_sort_bytes(const struct launch *launch);
