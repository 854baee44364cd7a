#include "client/common/shape.h"

#include "proto/dtype.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

bool dtype_is_float(axf_dtype dtype)
{
    return dtype_kind((enum dtype)dtype) == KIND_FLOAT;
}

int64_t view_count_elements(const axf_view *view)
{
    uint64_t count = 1;
    for (int axis = 0; axis < view->rank; axis++)
        count *= (uint64_t)view->shape[axis];
    return (int64_t)count;
}

uint64_t packed_bytes(const axf_view *view)
{
    return (uint64_t)view_count_elements(view) * axf_dtype_size(view->dtype);
}

struct byte_range view_reach(const axf_view *view)
{
    struct byte_range reach = {view->offset, view->offset + (int64_t)axf_dtype_size(view->dtype)};
    for (int axis = 0; axis < view->rank; axis++)
        if (view->shape[axis] <= 0)
            return (struct byte_range){0, view->shape[axis] == 0 ? 0 : INT64_MAX};
    for (int axis = 0; axis < view->rank; axis++)
        *(view->strides[axis] > 0 ? &reach.end : &reach.begin) +=
            (view->shape[axis] - 1) * view->strides[axis];
    return reach;
}

void view_locate(int64_t coordinates[AXF_MAX_RANK], const axf_view *view, int64_t index)
{
    for (int64_t axis = view->rank - 1; axis >= 0; axis--) {
        coordinates[axis] = index % view->shape[axis];
        index /= view->shape[axis];
    }
}

const char *shape_format(char text[SHAPE_TEXT_BYTES], const int64_t *numbers, int64_t count)
{
    char *end = stpcpy(text, "[");
    for (int64_t i = 0; i < count; i++)
        end += numbers[i] == AXF_UNKNOWN_EXTENT
                   ? sprintf(end, "?")
                   : sprintf(end, "%s%" PRId64, i ? "," : "", numbers[i]);
    memcpy(end, "]", sizeof "]");
    return text;
}
