// The views given here lie inside a buffer, so no offset within one overflows.
#include "client/jobs/tiling.h"

#include "client/common/shape.h"
#include "client/jobs/lazy/lazy.h"
#include "client/lib/tensor.h"

#include <stdlib.h>

static bool axis_is_kept(const struct tiling *tiling, int axis)
{
    return tiling->kept >> axis & 1;
}

// `limit` counts elements over the kept axes.
static void tiling_cut(struct tiling *tiling, const axf_view *whole, unsigned kept, int64_t limit)
{
    *tiling = (struct tiling){.whole = *whole, .kept = kept, .cut = -1};
    for (int axis = 0; axis < whole->rank; axis++) {
        if (whole->shape[axis] > 0)
            continue;
        if (axis_is_kept(tiling, axis))
            return;
        // No tile has a byte, so none need come before another.
        for (int other = 0; other < whole->rank; other++)
            tiling->whole.strides[other] = 0;
    }
    for (int axis = (int)whole->rank - 1; axis >= 0 && tiling->cut < 0; axis--) {
        if (!axis_is_kept(tiling, axis))
            continue;
        if (whole->shape[axis] > limit) {
            tiling->cut = axis;
            tiling->step = limit;
        }
        limit /= whole->shape[axis];
    }
}

void tiling_init(struct tiling *tiling, const axf_view *whole, unsigned kept, int64_t width)
{
    tiling_cut(tiling, whole, kept, width < TILE_BYTES ? TILE_BYTES / width : 1);
}

void tiling_fit_chunks(struct tiling *tiling, const axf_tensor *tensor, int64_t width)
{
    enum {
        USUAL_BYTES = 8 * TILE_BYTES, // which have chunks for every core
        MOST_BYTES = 64 * TILE_BYTES
    };
    const axf_view whole = tiling->whole;
    if (!tensor_array(tensor) || view_count_elements(&whole) == 0 || width >= TILE_BYTES)
        return;
    int64_t slab = 1; // the fewest elements in C order that are whole chunks
    for (int axis = 0; axis < whole.rank; axis++)
        if (axis_is_kept(tiling, axis))
            slab *= slab > 1 ? whole.shape[axis] : tensor_grain(tensor, axis);
    const int64_t usual = USUAL_BYTES / width, most = MOST_BYTES / width;
    tiling_cut(tiling, &whole, tiling->kept,
               slab < usual  ? usual / slab * slab
               : slab < most ? slab
                             : most);
}

static int64_t axis_step(const struct tiling *tiling, int axis)
{
    return axis == tiling->cut ? tiling->step : 1;
}

// `whole` is a view of the tensor, in the tiling's shape.
static axf_status tile_cut(axf_tensor **tile, const struct tiling *tiling, axf_tensor *tensor,
                           axf_view whole)
{
    bool empty = false;
    for (int axis = 0; axis < whole.rank; axis++)
        empty |= whole.shape[axis] == 0;
    for (int axis = 0; axis <= tiling->cut; axis++) {
        if (!axis_is_kept(tiling, axis))
            continue;
        int64_t left = whole.shape[axis] - tiling->origin[axis];
        int64_t step = axis_step(tiling, axis);
        whole.shape[axis] = left < step ? left : step;
        // An empty view has no element to point at, and its offset must stay inside the buffer.
        whole.offset += empty ? 0 : tiling->origin[axis] * whole.strides[axis];
    }
    return axf_tensor_from_view(tile, tensor, &whole);
}

axf_status tiling_take(struct operands *tile, struct tiling *tiling, const struct operands *whole)
{
    *tile = (struct operands){0};
    axf_status status = AXF_OK;
    for (enum role role = ROLE_INPUT; role < ROLE_COUNT && status == AXF_OK; role++)
        if (whole->of[role])
            status =
                tile_cut(&tile->of[role], tiling, whole->of[role],
                         role == ROLE_INPUT ? tiling->whole : *axf_tensor_view(whole->of[role]));
    bool carry = true;
    for (int axis = tiling->cut; axis >= 0 && carry; axis--) {
        if (!axis_is_kept(tiling, axis))
            continue;
        int64_t step = axis_step(tiling, axis);
        carry = tiling->whole.shape[axis] - tiling->origin[axis] <= step;
        tiling->origin[axis] = carry ? 0 : tiling->origin[axis] + step;
    }
    tiling->ended = carry;
    return status;
}

bool tiling_ascends(const struct tiling *tiling)
{
    const axf_view *view = &tiling->whole;
    int64_t span = (int64_t)axf_dtype_size(view->dtype);
    for (int axis = 0; axis < view->rank; axis++)
        if ((axis > tiling->cut || !axis_is_kept(tiling, axis)) && view->shape[axis] > 0)
            span += (view->shape[axis] - 1) * llabs(view->strides[axis]);
    for (int axis = tiling->cut; axis >= 0; axis--) {
        if (!axis_is_kept(tiling, axis) || view->shape[axis] == 1)
            continue;
        if (view->strides[axis] < span)
            return false;
        span += (view->shape[axis] - 1) * view->strides[axis];
    }
    return true;
}

static bool tile_spool(struct input_file *spool, struct input_file *validity, axf_tensor *tile,
                       struct failure *failure)
{
    const size_t size = packed_bytes(axf_tensor_view(tile)),
                 count = validity ? (size_t)axf_tensor_count(tile) : 0;
    if (size == 0)
        return true;
    unsigned char *bytes = malloc(size + count);
    bool done = (bytes || failure_no_memory(failure)) &&
                failure_check(failure, tensor_client(tile),
                              validity ? tensor_download_valid(bytes, bytes + size, tile)
                                       : axf_download(bytes, size, tile, NULL)) &&
                file_append(spool, bytes, size, failure) &&
                (!validity || file_append(validity, bytes + size, count, failure));
    free(bytes);
    return done;
}

bool tensor_spool(struct input_file *spool, struct input_file *validity, axf_tensor *tensor,
                  struct failure *failure)
{
    const axf_view *view = axf_tensor_view(tensor);
    const int64_t width = (int64_t)axf_dtype_size(view->dtype);
    struct tiling tiling;
    tiling_init(&tiling, view, (1u << view->rank) - 1, width);
    tiling_fit_chunks(&tiling, tensor, width);
    bool done = true;
    while (done && !tiling.ended) {
        struct operands tile;
        done = failure_check(failure, tensor_client(tensor),
                             tiling_take(&tile, &tiling, &(struct operands){{tensor}})) &&
               tile_spool(spool, validity, tile.of[ROLE_INPUT], failure);
        operands_release(&tile);
    }
    return done;
}
