#include "proto/view.h"

#include <inttypes.h>

static bool shape_check(long long dtype, int64_t rank, const int64_t *shape, struct error *error)
{
    if (!dtype_is_valid(dtype))
        return error_set(error, STATUS_INVALID, "%lld is not a dtype", dtype);
    if (rank < 0 || rank > VIEW_MAX_RANK)
        return error_set(error, STATUS_INVALID, "rank %" PRId64 " is outside 0 to %d", rank,
                         VIEW_MAX_RANK);

    // Extents of 0 are left out, so that no product of some of the extents can overflow later.
    int64_t bytes = dtype_size((enum dtype)dtype);
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 0)
            return error_set(error, STATUS_INVALID, "axis %d has the negative extent %" PRId64,
                             axis, shape[axis]);
        if (shape[axis] > 0 && __builtin_mul_overflow(bytes, shape[axis], &bytes))
            return error_set(error, STATUS_INVALID,
                             "the shape is too large: its size overflows 64 bits");
    }
    return true;
}

// For a view with elements. Returns false on overflow.
static bool span_find(int64_t *begin, int64_t *end, const struct view *view)
{
    *begin = view->offset;
    if (__builtin_add_overflow(view->offset, dtype_size(view->dtype), end))
        return false;
    for (int axis = 0; axis < view->rank; axis++) {
        int64_t reach;
        int64_t *edge = view->strides[axis] < 0 ? begin : end;
        if (__builtin_mul_overflow(view->shape[axis] - 1, view->strides[axis], &reach) ||
            __builtin_add_overflow(*edge, reach, edge))
            return false;
    }
    return true;
}

bool view_init(struct view *view, long long dtype, int64_t rank, const int64_t *shape,
               struct error *error)
{
    if (!shape_check(dtype, rank, shape, error))
        return false;

    // Built apart, because `shape` may be the view's own.
    struct view made = {.dtype = (enum dtype)dtype, .rank = (int)rank};
    int64_t stride = dtype_size(made.dtype);
    for (int axis = made.rank - 1; axis >= 0; axis--) {
        made.shape[axis] = shape[axis];
        made.strides[axis] = stride;
        if (shape[axis] > 0)
            stride *= shape[axis];
    }
    *view = made;
    return true;
}

bool view_check(const struct view *view, int64_t buffer_bytes, struct error *error)
{
    if (!shape_check(view->dtype, view->rank, view->shape, error))
        return false;
    if (view_elements(view) == 0)
        return true;

    int64_t begin;
    int64_t end;
    if (!span_find(&begin, &end, view))
        return error_set(error, STATUS_INVALID,
                         "the view lies outside its buffer: its strides overflow 64 bits");
    if (begin < 0 || end > buffer_bytes)
        return error_set(error, STATUS_INVALID,
                         "the view lies outside its buffer: it spans bytes %" PRId64 " to %" PRId64
                         " of %" PRId64,
                         begin, end, buffer_bytes);
    return true;
}

bool view_axes_mask(uint32_t *mask, int rank, const int64_t *axes, int64_t count,
                    struct error *error)
{
    *mask = 0;
    for (int64_t i = 0; i < count; i++) {
        if (axes[i] < -rank || axes[i] >= rank)
            return error_set(error, STATUS_INVALID,
                             "axis %" PRId64 " is out of range for a tensor of rank %d", axes[i],
                             rank);
        int axis = (int)(axes[i] < 0 ? axes[i] + rank : axes[i]);
        if (*mask >> axis & 1)
            return error_set(error, STATUS_INVALID, "axis %d is repeated", (int)axes[i]);
        *mask |= UINT32_C(1) << axis;
    }
    return true;
}

int64_t view_elements(const struct view *view)
{
    int64_t elements = 1;
    for (int axis = 0; axis < view->rank; axis++)
        elements *= view->shape[axis];
    return elements;
}

int64_t view_bytes(const struct view *view)
{
    return view_elements(view) * dtype_size(view->dtype);
}

struct byte_range view_span(const struct view *view)
{
    struct byte_range span;
    return view_elements(view) > 0 && span_find(&span.begin, &span.end, view)
               ? span
               : (struct byte_range){0};
}

bool view_is_contiguous(const struct view *view)
{
    if (view_elements(view) == 0)
        return true;
    int64_t stride = dtype_size(view->dtype);
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        if (view->shape[axis] > 1 && view->strides[axis] != stride)
            return false;
        stride *= view->shape[axis];
    }
    return true;
}

bool view_is_dense(const struct view *view)
{
    if (view_elements(view) == 0)
        return true;
    // An axis adds no gap once the bytes that others cover reach as far as its stride.
    int64_t covered = dtype_size(view->dtype);
    uint32_t left = view_all_axes(view);
    for (uint32_t before = 0; left != before;) {
        before = left;
        for (int axis = 0; axis < view->rank; axis++) {
            int64_t stride = view->shape[axis] > 1 ? imaxabs(view->strides[axis]) : 0;
            if (left >> axis & 1 && stride <= covered) {
                covered += (view->shape[axis] - 1) * stride;
                left &= ~(UINT32_C(1) << axis);
            }
        }
    }
    return left == 0;
}

uint32_t view_all_axes(const struct view *view)
{
    return (UINT32_C(1) << view->rank) - 1;
}

bool view_init_result(struct view *result, enum dtype dtype, const struct view *input,
                      uint32_t mask, bool keepdims, struct error *error)
{
    int64_t shape[VIEW_MAX_RANK] = {0};
    int rank = 0;
    for (int axis = 0; axis < input->rank; axis++) {
        if (!(mask >> axis & 1))
            shape[rank++] = input->shape[axis];
        else if (keepdims)
            shape[rank++] = 1;
    }
    return view_init(result, dtype, rank, shape, error);
}

bool view_broadcast(struct view *view, const struct view *input, const char *subject,
                    struct error *error)
{
    int added = input->rank - view->rank;
    if (added < 0)
        return error_set(error, STATUS_INVALID,
                         "%s cannot be broadcast: it has %d axes, and the input only %d", subject,
                         view->rank, input->rank);
    struct view wide;
    if (!view_init(&wide, view->dtype, input->rank, input->shape, error))
        return false;
    wide.swapped = view->swapped;
    wide.offset = view->offset;
    for (int axis = 0; axis < input->rank; axis++) {
        int64_t extent = axis < added ? 1 : view->shape[axis - added];
        if (extent != 1 && extent != input->shape[axis])
            return error_set(error, STATUS_INVALID,
                             "%s cannot be broadcast: it has %" PRId64
                             " places where the input has %" PRId64 ", on the input's axis %d",
                             subject, extent, input->shape[axis], axis);
        wide.strides[axis] = extent == 1 ? 0 : view->strides[axis - added];
    }
    *view = wide;
    return true;
}
