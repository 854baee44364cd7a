#include "client/embedded/backlog.h"

enum {
    FIRST_LAUNCH_COUNT = 32
};

bool tensor_is_segment(const axf_tensor *tensor, const struct spec *spec)
{
    if (tensor->buffer->kind != BUFFER_GPU)
        return false;
    struct view view = view_import(&tensor->view);
    view.offset +=
        (int64_t)((uintptr_t)tensor->buffer->gpu.data % (unsigned)dtype_size(view.dtype));
    return view_is_segment(&view, spec);
}

bool backlog_is_full(const struct backlog *backlog, const axf_tensor *next)
{
    const struct own_gpu *place = &next->buffer->gpu;
    return backlog->count > 0 &&
           (backlog->count == BACKLOG_MAX_COUNT ||
            backlog->count >= FIRST_LAUNCH_COUNT + 2 * backlog->launched ||
            backlog->elements + axf_tensor_count(next) > SEGMENTS_MAX_ELEMENTS ||
            place->ordinal != backlog->place.ordinal || place->stream != backlog->place.stream);
}

void backlog_add(struct backlog *backlog, const axf_tensor *tensor)
{
    const int64_t length = axf_tensor_count(tensor);
    backlog->place = tensor->buffer->gpu;
    backlog->segments[backlog->count] =
        (struct segment){{tensor->buffer->gpu.data, tensor->view.offset}, length};
    backlog->buffers[backlog->count++] = buffer_reference(tensor->buffer);
    backlog->elements += length;
}

void backlog_clear(struct backlog *backlog)
{
    for (int i = 0; i < backlog->count; i++)
        buffer_unreference(backlog->buffers[i]);
    backlog->launched += backlog->launched < BACKLOG_MAX_COUNT ? backlog->count : 0;
    backlog->count = 0;
    backlog->elements = 0;
}
