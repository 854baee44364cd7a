#include "client/lib/gather.h"

#include "client/lib/embedded.h"
#include "proto/packet.h"

#include <string.h>

enum {
    // Up to this many times its elements' bytes, copying a span is quicker than gathering.
    LARGEST_SPREAD = 4
};

static struct view view_without_repeats(const axf_view *given)
{
    struct view view = view_import(given);
    for (int axis = 0; axis < view.rank; axis++)
        if (view.strides[axis] == 0 && view.shape[axis] > 1)
            view.shape[axis] = 1;
    return view;
}

int64_t tensor_gathered_bytes(const axf_tensor *tensor)
{
    struct view distinct = view_without_repeats(&tensor->view);
    return view_bytes(&distinct);
}

bool tensor_is_sparse(const axf_tensor *tensor)
{
    if (tensor->buffer->kind != BUFFER_LOCAL)
        return tensor->buffer->kind == BUFFER_GPU;
    struct byte_range span = view_known_span(&tensor->view);
    return span.end - span.begin > PACKET_MAX_INLINE_BYTES &&
           (span.end - span.begin) / LARGEST_SPREAD > tensor_gathered_bytes(tensor);
}

// Each caller's `size` is a constant, so that an element is one load and one store.
static inline unsigned char *row_gather(unsigned char *to, const unsigned char *from, int64_t count,
                                        int64_t stride, size_t size)
{
    if (stride == (int64_t)size)
        return mempcpy(to, from, size * (size_t)count);
    for (int64_t i = 0; i < count; i++)
        to = mempcpy(to, from + i * stride, size);
    return to;
}

// Goes through the first `count` of `axes`, the last of them quickest.
static unsigned char *axes_gather(unsigned char *to, const unsigned char *from,
                                  const struct view *view, const int *axes, int count)
{
    const int64_t extent = view->shape[axes[0]];
    const int64_t stride = view->strides[axes[0]];
    if (count > 1) {
        for (int64_t row = 0; row < extent; row++)
            to = axes_gather(to, from + row * stride, view, axes + 1, count - 1);
        return to;
    }
    switch (dtype_size(view->dtype)) {
    case 1:
        return row_gather(to, from, extent, stride, 1);
    case 2:
        return row_gather(to, from, extent, stride, 2);
    case 4:
        return row_gather(to, from, extent, stride, 4);
    default:
        return row_gather(to, from, extent, stride, 8);
    }
}

bool tensor_gather(axf_tensor *tensor)
{
    const struct view distinct = view_without_repeats(&tensor->view);
    struct buffer *region = staging_borrow(tensor_client(tensor), view_bytes(&distinct));
    if (!region)
        return false;
    int axes[VIEW_MAX_RANK];
    const int count = axes_sort(axes, &distinct);
    axf_tensor from = {.buffer = tensor->buffer}, to = {.buffer = region};
    view_export(&from.view, &distinct);
    to.view = from.view;
    to.view.offset = 0;
    memset(to.view.strides, 0, sizeof to.view.strides);
    int64_t stride = dtype_size(distinct.dtype);
    for (int place = count - 1; place >= 0; place--) {
        to.view.strides[axes[place]] = stride;
        stride *= distinct.shape[axes[place]];
    }

    bool gathered = true;
    if (from.buffer->kind == BUFFER_GPU)
        gathered = embedded->copy(&to, &from);
    else // it is sparse, so it has an axis that is longer than 1
        axes_gather(region->data, from.buffer->data + distinct.offset, &distinct, axes, count);
    tensor_move(tensor, region, distinct.offset);
    memcpy(tensor->view.strides, to.view.strides, sizeof to.view.strides);
    return gathered;
}
