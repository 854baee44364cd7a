// Small tensors on one stream that are held back, to be launched together as segments.
#pragma once

#include "client/lib/embedded.h"
#include "kernels/engine/segments.h"

enum {
    BACKLOG_MAX_COUNT = 128
};

// All zeros is an empty one. It does not keep the tensors' memory.
struct backlog {
    int count;
    int launched; // so far. Later launches take more, so the GPU starts soon and then stays busy
    int64_t elements;
    struct own_gpu place;
    struct segment segments[BACKLOG_MAX_COUNT];
};

// Each of these takes a view of some memory on a GPU.

bool backlog_can_hold(const struct own_gpu *memory, const axf_view *view, const struct spec *spec);
// Whether what it holds must be launched before it takes this one.
bool backlog_is_full(const struct backlog *backlog, const struct own_gpu *memory,
                     const axf_view *view);
void backlog_add(struct backlog *backlog, const struct own_gpu *memory, const axf_view *view);

void backlog_clear(struct backlog *backlog);
