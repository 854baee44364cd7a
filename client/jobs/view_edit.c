// The views given here lie inside a buffer, so no offset within one overflows.
#include "client/jobs/view_edit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    START,
    STOP,
    STEP,
    PARTS
};

struct slice {
    int colons; // 0 for an index
    bool given[PARTS];
    int64_t parts[PARTS];
};

struct slices {
    struct slice items[AXF_MAX_RANK];
    int count;
    int ellipsis; // how many items stand before it, or -1
};

static const char *space_skip(const char *text)
{
    return text + strspn(text, " ");
}

// Returns what follows the slice. Numbers past 64 bits saturate, which clamping makes harmless.
static const char *slice_parse(struct slice *slice, const char *text)
{
    *slice = (struct slice){.parts[STEP] = 1};
    for (;; slice->colons++, text++) {
        char *end;
        int64_t number = strtoll(text, &end, 10);
        if (end != text) {
            slice->given[slice->colons] = true;
            slice->parts[slice->colons] = number < -INT64_MAX ? -INT64_MAX : number;
        }
        text = space_skip(end);
        if (*text != ':' || slice->colons == STEP)
            return text;
    }
}

static int64_t bound_resolve(const struct slice *slice, int part, int64_t extent)
{
    bool forward = slice->parts[STEP] > 0;
    int64_t lowest = forward ? 0 : -1;
    int64_t highest = forward ? extent : extent - 1;
    if (!slice->given[part])
        return (part == START) == forward ? lowest : highest;
    int64_t bound = slice->parts[part] + (slice->parts[part] < 0 ? extent : 0);
    return bound < lowest ? lowest : bound > highest ? highest : bound;
}

static void axis_append(axf_view *view, int64_t extent, int64_t stride)
{
    view->shape[view->rank] = extent;
    view->strides[view->rank++] = stride;
}

static bool slice_apply(axf_view *result, const axf_view *view, int axis, const struct slice *slice,
                        struct failure *failure)
{
    int64_t extent = view->shape[axis];
    int64_t stride = view->strides[axis];
    if (slice->colons == 0) {
        int64_t index = slice->parts[START];
        if (index < -extent || index >= extent)
            return failure_set(failure, "index %" PRId64 " is outside axis %d, of extent %" PRId64,
                               index, axis, extent);
        result->offset += (index < 0 ? index + extent : index) * stride;
        return true;
    }
    int64_t step = slice->parts[STEP];
    int64_t start = bound_resolve(slice, START, extent);
    int64_t stop = bound_resolve(slice, STOP, extent);
    int64_t distance = step > 0 ? stop - start : start - stop;
    int64_t count = distance > 0 ? (distance - 1) / llabs(step) + 1 : 0;
    if (count > 0)
        result->offset += start * stride;
    axis_append(result, count, count > 1 ? step * stride : stride);
    return true;
}

static bool slices_parse(struct slices *slices, const char *text, int rank, struct failure *failure)
{
    slices->count = 0;
    slices->ellipsis = -1;
    for (const char *next = space_skip(text); *next; next = space_skip(next + (*next == ','))) {
        bool valid = true;
        if (slices->ellipsis < 0 && strncmp(next, "...", 3) == 0) {
            slices->ellipsis = slices->count;
            next = space_skip(next + 3);
        } else {
            struct slice item;
            next = slice_parse(&item, next);
            valid = item.colons > 0 || item.given[START];
            if (valid && slices->count == rank)
                return failure_set(failure, "slice '%s' has more parts than the tensor's %d axes",
                                   text, rank);
            if (item.parts[STEP] == 0)
                return failure_set(failure, "a slice's step cannot be 0");
            if (valid)
                slices->items[slices->count++] = item;
        }
        if (!valid || (*next && *next != ','))
            return failure_set(failure, "'%s' is not a slice; write one like '10:20,::2'", text);
    }
    return true;
}

bool view_edit_check_slice(const char *slices, struct failure *failure)
{
    struct slices parsed;
    return slices_parse(&parsed, slices, AXF_MAX_RANK, failure);
}

bool view_edit_slice(axf_view *view, const char *slices, struct failure *failure)
{
    struct slices parsed;
    if (!slices_parse(&parsed, slices, (int)view->rank, failure))
        return false;
    int count = parsed.count;
    int before = parsed.ellipsis < 0 ? count : parsed.ellipsis;
    int whole = (int)view->rank - count;
    axf_view result = *view;
    result.rank = 0;
    for (int axis = 0, item = 0; axis < view->rank; axis++) {
        if ((axis >= before && axis < before + whole) || item == count)
            axis_append(&result, view->shape[axis], view->strides[axis]);
        else if (!slice_apply(&result, view, axis, &parsed.items[item++], failure))
            return false;
    }
    // An empty view has no element to point at, and its offset must stay inside the buffer.
    if (view_count_elements(&result) == 0)
        result.offset = view->offset;
    *view = result;
    return true;
}

// From the last axis up, each new axis is cut from a run of evenly spaced elements. The run takes
// in old axes as it needs them, which works only where they continue it.
static bool strides_derive(axf_view *result, const axf_view *view)
{
    int64_t run = 1;
    int64_t stride = 0;
    int64_t old = view->rank;
    for (int64_t axis = result->rank - 1; axis >= 0; axis--) {
        int64_t extent = result->shape[axis];
        while (run % extent != 0) {
            old--;
            if (view->shape[old] == 1)
                continue;
            int64_t next; // one step past the run, which may lie outside any buffer
            if (run == 1)
                stride = view->strides[old];
            else if (__builtin_mul_overflow(stride, run, &next) || view->strides[old] != next)
                return false;
            run *= view->shape[old];
        }
        result->strides[axis] = stride;
        run /= extent;
        if (run > 1)
            stride *= extent;
    }
    return true;
}

bool view_edit_reshape(axf_view *view, int rank, const int64_t *shape, struct failure *failure)
{
    int64_t extents[AXF_MAX_RANK] = {0};
    int unknown = -1;
    for (int axis = 0; axis < rank && axis < AXF_MAX_RANK; axis++) {
        if (shape[axis] == -1 && unknown < 0)
            unknown = axis;
        extents[axis] = axis == unknown ? 1 : shape[axis];
    }
    axf_view result;
    if (axf_view_init(&result, view->dtype, rank, extents) != AXF_OK)
        return failure_set(failure, "the new shape is too large, or negative beyond a single -1");

    int64_t count = view_count_elements(view);
    int64_t known = view_count_elements(&result);
    if (unknown < 0 ? known != count : known == 0 || count % known != 0)
        return failure_set(failure, "the new shape does not fit the tensor's %" PRId64 " elements",
                           count);
    if (unknown >= 0)
        result.shape[unknown] = count / known;
    if (count > 0 && !strides_derive(&result, view))
        return failure_set(failure, "the new shape joins axes whose elements are not evenly spaced "
                                    "(after a slice, or in Fortran order); keep them apart");
    result.byte_order = view->byte_order;
    result.offset = view->offset;
    *view = result;
    return true;
}

bool view_edit_stack(axf_view *view, struct failure *failure)
{
    if (view->rank == AXF_MAX_RANK)
        return failure_set(failure, "a stack of it would have more than %d axes", AXF_MAX_RANK);
    const axf_view one = *view;
    view->rank = 0;
    axis_append(view, 1, 0);
    for (int axis = 0; axis < one.rank; axis++)
        axis_append(view, one.shape[axis], one.strides[axis]);
    return true;
}

bool view_edit_columns(int64_t *first, int64_t *step, const axf_view *view, const axf_view *table)
{
    if (table->rank != 2 || view->rank == 0)
        return false;
    int64_t last = view->rank - 1;
    int64_t columns = table->shape[1];
    int64_t size = (int64_t)axf_dtype_size(table->dtype);
    for (int axis = 0; axis <= last; axis++) {
        // An empty view does not keep its place.
        if (view->shape[axis] == 0 && memcmp(view, table, sizeof *view) != 0)
            return false;
        if (axis < last && view->shape[axis] > 1 && view->strides[axis] % (columns * size) != 0)
            return false;
    }
    *first = (view->offset - table->offset) / size % columns;
    *step = view->strides[last] / size;
    int64_t end = *first + (view->shape[last] - 1) * *step;
    return view->shape[last] > 0 && end >= 0 && end < columns;
}
