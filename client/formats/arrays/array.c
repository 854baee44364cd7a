// A slice or a transpose of an array is a box. Any other view is picked out of boxes around it.
#include "client/formats/arrays/array.h"

#include "client/formats/arrays/values.h"

#include <stdlib.h>
#include <string.h>

enum {
    BOUNDING_MAX_BYTES = 256 << 20
};

// The array's axis that an axis of a view runs along, or -1.
static int axis_find(const struct array *array, const axf_view *view, int axis)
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
        const int own = axis_find(array, view, axis);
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

// A box that holds the view, and the view as it lies in a packed copy of that box. Where the view
// runs on from one of the array's axes to the next, the box has the inner one whole.
static void box_around(struct box *box, axf_view *within, const axf_view *whole,
                       const axf_view *view)
{
    const int64_t size = (int64_t)axf_dtype_size(whole->dtype);
    int64_t first[AXF_MAX_RANK], last[AXF_MAX_RANK], steps[AXF_MAX_RANK][AXF_MAX_RANK];
    view_locate(first, whole, view_reach(view).begin / size);
    memcpy(last, first, sizeof last);
    for (int axis = 0; axis < view->rank; axis++) {
        view_locate(steps[axis], whole,
                    view->shape[axis] > 1 ? llabs(view->strides[axis]) / size : 0);
        for (int own = 0; own < whole->rank; own++)
            last[own] += steps[axis][own] * (view->shape[axis] - 1);
    }
    *within = (axf_view){.dtype = view->dtype, .rank = view->rank};
    int64_t pitch = size, carry = 0;
    for (int own = (int)whole->rank - 1; own >= 0; pitch *= box->count[own--]) {
        const int64_t end = last[own] + carry;
        carry = end / whole->shape[own];
        box->start[own] = carry ? 0 : first[own];
        box->count[own] = carry ? whole->shape[own] : end - first[own] + 1;
        box->step[own] = 1;
        within->offset += (first[own] - box->start[own]) * pitch;
        for (int axis = 0; axis < view->rank; axis++)
            within->strides[axis] += steps[axis][own] * pitch;
    }
    for (int axis = 0; axis < view->rank; axis++) {
        within->shape[axis] = view->shape[axis];
        if (view->strides[axis] < 0) {
            within->offset += within->strides[axis] * (view->shape[axis] - 1);
            within->strides[axis] = -within->strides[axis];
        }
    }
}

// `flags` is the box as packed bytes.
static bool view_pick(struct array *array, axf_view within, const struct target *target,
                      const struct box *box, const axf_view *flags, struct failure *failure)
{
    const int64_t size = (int64_t)axf_dtype_size(within.dtype), count = view_count_elements(flags);
    struct target around = {.elements = malloc((size_t)(count * (size + 1)))};
    if (!around.elements)
        return failure_no_memory(failure);
    around.valid = target->valid ? around.elements + count * size : NULL;
    memcpy(around.strides, flags->strides, sizeof around.strides);
    const bool done = array->read(array, box, &around, failure);
    if (done)
        elements_copy(target->elements, target->strides, around.elements, &within);
    within.dtype = AXF_U8;
    within.offset /= size;
    for (int axis = 0; axis < within.rank; axis++)
        within.strides[axis] /= size;
    if (done && target->valid)
        elements_copy(target->valid, target->strides, around.valid, &within);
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
    axf_view within, flags;
    box_around(&box, &within, &array->whole, view);
    axf_view_init(&flags, AXF_U8, (int)array->whole.rank, box.count);
    if (view_count_elements(&flags) <= BOUNDING_MAX_BYTES / (int64_t)axf_dtype_size(view->dtype))
        return view_pick(array, within, target, &box, &flags, failure);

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
