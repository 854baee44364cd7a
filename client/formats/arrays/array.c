// A slice or a transpose of an array is a box. Any other view is picked out of boxes around it.
#include "client/formats/arrays/array.h"

#include "client/formats/arrays/values.h"

#include <stdlib.h>

enum {
    BOUNDING_MAX_BYTES = 256 << 20
};

int array_find_axis(const struct array *array, const axf_view *view, int axis)
{
    const axf_view *whole = &array->whole;
    const int64_t pitch = llabs(view->strides[axis]);
    for (int own = 0; own < whole->rank; own++) {
        if (whole->shape[own] == 1 || whole->strides[own] > pitch)
            continue;
        const int64_t last = view->offset / whole->strides[own] % whole->shape[own] +
                             view->strides[axis] / whole->strides[own] * (view->shape[axis] - 1);
        return pitch % whole->strides[own] == 0 && last >= 0 && last < whole->shape[own] ? own : -1;
    }
    return -1;
}

// Also turns the target's strides into those of the array's axes.
static bool box_of_view(struct box *box, struct target *target, const struct array *array,
                        const axf_view *view)
{
    const axf_view *whole = &array->whole;
    const struct target given = *target;
    const size_t size = axf_dtype_size(whole->dtype);
    view_locate(box->start, whole, view->offset / (int64_t)size);
    for (int own = 0; own < whole->rank; own++)
        box->count[own] = box->step[own] = 1;
    for (int axis = 0; axis < view->rank; axis++) {
        if (view->shape[axis] == 1)
            continue;
        const int own = array_find_axis(array, view, axis);
        if (own < 0 || box->count[own] > 1)
            return false;
        box->count[own] = view->shape[axis];
        box->step[own] = llabs(view->strides[axis]) / whole->strides[own];
        target->strides[own] = view->strides[axis] < 0 ? -given.strides[axis] : given.strides[axis];
        if (view->strides[axis] < 0) {
            box->start[own] -= box->step[own] * (box->count[own] - 1);
            *target = target_advance(*target, given.strides[axis] * (box->count[own] - 1), size);
        }
    }
    return true;
}

// The least box that is a run in C order, and holds the view. Returns the bytes of that run.
static struct byte_range box_around(struct box *box, const axf_view *whole, const axf_view *view)
{
    const int64_t size = (int64_t)axf_dtype_size(whole->dtype);
    const struct byte_range reach = view_reach(view);
    int64_t last[AXF_MAX_RANK], begin = 0, count = 1;
    view_locate(box->start, whole, reach.begin / size);
    view_locate(last, whole, reach.end / size - 1);
    for (int axis = 0; axis < whole->rank; axis++) {
        box->start[axis] = count > 1 ? 0 : box->start[axis];
        box->count[axis] = count > 1 ? whole->shape[axis] : last[axis] - box->start[axis] + 1;
        box->step[axis] = 1;
        begin += box->start[axis] * whole->strides[axis];
        count *= box->count[axis];
    }
    return (struct byte_range){begin, begin + count * size};
}

static bool view_pick(struct array *array, const axf_view *view, const struct target *target,
                      const struct box *box, struct byte_range run, struct failure *failure)
{
    const int64_t size = (int64_t)axf_dtype_size(view->dtype), count = (run.end - run.begin) / size;
    struct target around = {.elements = malloc((size_t)(count * (size + 1)))};
    if (!around.elements)
        return failure_no_memory(failure);
    around.valid = target->valid ? around.elements + count * size : NULL;
    for (int axis = 0; axis < array->whole.rank; axis++)
        around.strides[axis] = array->whole.strides[axis] / size;
    const bool done = array->read(array, box, &around, failure);

    axf_view from = *view;
    from.offset -= run.begin;
    if (done)
        elements_copy(target->elements, target->strides, around.elements, &from);
    from.dtype = AXF_U8;
    from.offset /= size;
    for (int axis = 0; axis < from.rank; axis++)
        from.strides[axis] /= size;
    if (done && target->valid)
        elements_copy(target->valid, target->strides, around.valid, &from);
    free(around.elements);
    return done;
}

// NOLINTNEXTLINE(misc-no-recursion): each level halves an axis
bool array_read_view(struct array *array, const axf_view *view, const struct target *target,
                     struct failure *failure)
{
    struct box box;
    struct target turned = *target;
    if (box_of_view(&box, &turned, array, view))
        return array->read(array, &box, &turned, failure);
    const struct byte_range run = box_around(&box, &array->whole, view);
    if (run.end - run.begin <= BOUNDING_MAX_BYTES)
        return view_pick(array, view, target, &box, run, failure);

    int widest = 0;
    for (int axis = 1; axis < view->rank; axis++)
        if (llabs(view->strides[axis]) * (view->shape[axis] - 1) >
            llabs(view->strides[widest]) * (view->shape[widest] - 1))
            widest = axis;
    axf_view first = *view, second = *view;
    first.shape[widest] /= 2;
    second.shape[widest] -= first.shape[widest];
    second.offset += first.shape[widest] * view->strides[widest];
    turned = target_advance(*target, first.shape[widest] * target->strides[widest],
                            axf_dtype_size(view->dtype));
    return array_read_view(array, &first, target, failure) &&
           array_read_view(array, &second, &turned, failure);
}
