// A transfer is a plan for a copy. All its axes are kept, and its "result" is the destination's
// bytes: `first_output` and each `step` count bytes there, as `offset` and `stride` do in the
// source. `swapped` says that the two differ in byte order. So copies are tiled and packed by the
// same code as reductions, and a fill is a transfer whose strides are all 0.
#pragma once

#include "kernels/devices/pool.h"
#include "kernels/plan/packing.h"
#include "kernels/plan/tiling.h"

// The views have one shape and dtype, and have been checked against their buffers.
void transfer_build(struct plan *transfer, const struct view *source,
                    const struct view *destination);
void transfer_build_bytes(struct plan *transfer, int64_t from, int64_t to, int64_t bytes);

// Whether it is a plain memcpy, of transfer_bytes.
bool transfer_is_dense(const struct plan *transfer);
int64_t transfer_bytes(const struct plan *transfer);

// Runs a transfer into host memory on the pool's threads. Returns 0 or packing_read's error.
int transfer_run(struct pool *pool, const struct plan *transfer, const struct source *source,
                 void *destination);

// Fills the whole of a packed buffer on the pool's threads. Returns 0 or packing_read's error.
int transfer_pack(void *into, struct pool *pool, const struct packing *packing,
                  const struct plan *plan, const struct source *source);

// No errno has these numbers.
enum {
    INPUT_CHANGED = -1, // between two passes over it
    RESULT_OVERFLOWED = -2,
    LABEL_TOO_LARGE = -3,
};

// Turns what these and the CPU's kernels return into the usual bool and error.
bool transfer_check(int number, struct error *error);
