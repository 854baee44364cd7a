// Small tensors on one stream that are held back, to be launched together as segments.
#pragma once

#include "client/lib/embedded.h"
#include "kernels/engine/segments.h"

enum {
    BACKLOG_MAX_COUNT = 256
};

// All zeros is an empty one.
struct backlog {
    int count;
    int launched; // so far. Each launch takes more, so that the GPU starts soon and then stays busy
    int64_t elements;
    struct own_gpu place;
    struct segment segments[BACKLOG_MAX_COUNT];
    struct buffer *buffers[BACKLOG_MAX_COUNT]; // a reference to each
};

// Whether a backlog can hold the tensor.
bool tensor_is_segment(const axf_tensor *tensor, const struct spec *spec);
// Whether what it holds must be launched before it takes this one.
bool backlog_is_full(const struct backlog *backlog, const axf_tensor *next);
void backlog_add(struct backlog *backlog, const axf_tensor *tensor);
void backlog_clear(struct backlog *backlog);
