#include "client/embedded/backlog.h"

enum {
    FIRST_LAUNCH_COUNT = 24
};

static int64_t elements_count(const axf_view *view)
{
    int64_t count = 1;
    for (int axis = 0; axis < view->rank; axis++)
        count *= view->shape[axis];
    return count;
}

bool backlog_can_hold(const struct own_gpu *memory, const axf_view *view, const struct spec *spec)
{
    struct view placed = view_import(view);
    placed.offset += (int64_t)((uintptr_t)memory->data % sizeof(int64_t));
    return view_is_segment(&placed, spec);
}

bool backlog_is_full(const struct backlog *backlog, const struct own_gpu *memory,
                     const axf_view *view)
{
    return backlog->count > 0 &&
           (backlog->count == BACKLOG_MAX_COUNT ||
            backlog->count >= FIRST_LAUNCH_COUNT + backlog->launched ||
            backlog->elements + elements_count(view) > SEGMENTS_MAX_ELEMENTS ||
            memory->ordinal != backlog->place.ordinal || memory->stream != backlog->place.stream);
}

void backlog_add(struct backlog *backlog, const struct own_gpu *memory, const axf_view *view)
{
    const int64_t length = elements_count(view);
    backlog->place = *memory;
    backlog->segments[backlog->count++] = (struct segment){{memory->data, view->offset}, length};
    backlog->elements += length;
}

void backlog_clear(struct backlog *backlog)
{
    backlog->launched += backlog->launched < BACKLOG_MAX_COUNT ? backlog->count : 0;
    backlog->count = 0;
    backlog->elements = 0;
}
