// Cuts lazy tensors into blocks of whole chunks, and decodes those. The cuts depend on the views
// and the chunks alone, so results repeat. Functions that return false leave the cause in the
// client's error.
#pragma once

#include "client/jobs/lazy/lazy.h"
#include "client/lib/lazy.h"

enum {
    BLOCK_MAX_BYTES = 256 << 20 // unless one chunk is larger
};

struct blocks {
    int rank;
    struct block_axis {
        int64_t extent;
        // Element i lies at phase + i × step, and a block ends at each multiple of the period.
        int64_t phase, step, period;
    } axes[AXF_MAX_RANK];
    int64_t elements, bytes; // of the largest
    bool ended;

    // The present block.
    int64_t origin[AXF_MAX_RANK], shape[AXF_MAX_RANK];
};

// The tensors have one shape, and all but the first may be absent. There is always a block. Blocks
// grow along the axes in `first` before the others, and have those in `whole` whole.
void blocks_plan(struct blocks *blocks, const axf_tensor *tensors, int count, unsigned first,
                 unsigned whole);
// Whether one block has all of these axes.
bool blocks_span(const struct blocks *blocks, unsigned axes);
void blocks_advance(struct blocks *blocks);
// It borrows the buffer.
axf_tensor blocks_cut(const struct blocks *blocks, const axf_tensor *tensor);

// One call of the user's, which is made of many of the library's.
struct lazy_call {
    axf_client *client;
    int64_t deadline, report_at;
    axf_progress progress;
};

struct lazy_call lazy_call_begin(const axf_tensor *input);
// `to` has the tensor's shape. `valid`, which may be NULL, is laid out alike.
bool tensor_decode(const axf_tensor *to, unsigned char *valid, const axf_tensor *tensor,
                   struct lazy_call *call, bool counts);

// As axf_copy, which takes no memory of this process's as its destination.
bool block_store(axf_tensor *to, axf_tensor *from, axf_request **request);

// ---- What lazy.c gathers into the library's calls

struct lazy {
    const struct lazy_calls *calls;
    struct array *array;
    char **cause;
};

bool lazy_reduce(axf_result **result, const struct spec *spec, struct inputs *inputs,
                 const axf_op *ops, const axf_reduce_options *options);
bool lazy_state_add(axf_state *state, const struct feed *feed, struct inputs *inputs);
