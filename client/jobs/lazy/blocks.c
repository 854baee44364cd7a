#include "client/jobs/lazy/blocks.h"

#include "client/formats/arrays/values.h"
#include "client/lib/connection/progress.h"
#include "proto/spin.h"

#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_MIN_BYTES = 32 << 20, // which hides a request's cost
    BLOCK_CHUNKS = 32           // which keep the cores busy
};

// ---- Cuts

static int64_t axis_most(const struct block_axis *axis)
{
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a step is at least 1
    const int64_t most = (axis->period - 1) / axis->step + 1;
    return most < axis->extent ? most : axis->extent;
}

static void axis_make_whole(struct block_axis *axis)
{
    *axis = (struct block_axis){axis->extent, 0, 1, axis->extent};
}

// With the period of one chunk of the outermost axis of the array that it runs along. After a
// reshape it may run through the inner ones too, and its period is then a slab of chunks.
static struct block_axis axis_of(const axf_tensor *tensor, int axis)
{
    const axf_view *view = &tensor->view;
    const struct array *array = tensor_array(tensor);
    const struct block_axis anywhere = {view->shape[axis], 0, 1, 1};
    const int64_t step = llabs(view->strides[axis]);
    if (!array || view->shape[axis] <= 1 || step == 0)
        return anywhere;
    const axf_view *whole = &array->whole;
    int own = 0;
    double outer = 1; // elements of a chunk, on the axes before that one
    for (; whole->shape[own] == 1 || whole->strides[own] > step * (view->shape[axis] - 1); own++)
        outer *= (double)array->chunk[own];
    const int64_t pitch = whole->strides[own], extent = whole->shape[own];
    const int64_t period = (array->chunk[own] < extent ? array->chunk[own] : extent) * pitch;
    const int64_t inside = view->offset % (extent * pitch) % period;
    if (step >= period || (step < pitch && outer * (double)period > BLOCK_MAX_BYTES))
        return anywhere;
    return (struct block_axis){
        view->shape[axis], view->strides[axis] < 0 ? period - 1 - inside : inside, step, period};
}

int64_t tensor_grain(const axf_tensor *tensor, int axis)
{
    const struct block_axis own = axis_of(tensor, axis);
    return own.extent > 0 ? axis_most(&own) : 1;
}

static void block_locate(struct blocks *blocks)
{
    for (int number = 0; number < blocks->rank; number++) {
        const struct block_axis *axis = &blocks->axes[number];
        const int64_t place = axis->phase + blocks->origin[number] * axis->step;
        const int64_t room = (axis->period - place % axis->period - 1) / axis->step + 1;
        const int64_t left = axis->extent - blocks->origin[number];
        blocks->shape[number] = room < left ? room : left;
    }
}

static int64_t blocks_measure(const struct blocks *blocks, int64_t size)
{
    for (int axis = 0; axis < blocks->rank; axis++)
        size *= axis_most(&blocks->axes[axis]);
    return size;
}

// The innermost of these axes first.
static void blocks_grow(struct blocks *blocks, unsigned axes, int64_t size, int64_t target)
{
    for (int number = blocks->rank - 1; number >= 0; number--) {
        struct block_axis *axis = &blocks->axes[number];
        const int64_t bytes = blocks_measure(blocks, size), most = axis_most(axis);
        if (!(axes >> number & 1) || bytes > target)
            continue;
        if (axis->extent <= target / (bytes / most))
            axis_make_whole(axis);
        else
            axis->period *= target / bytes;
    }
}

void blocks_plan(struct blocks *blocks, const axf_tensor *tensors, int count, unsigned first,
                 unsigned whole)
{
    *blocks = (struct blocks){.rank = (int)tensors->view.rank};
    if (view_count_elements(&tensors->view) == 0) {
        memcpy(blocks->shape, tensors->view.shape, sizeof blocks->shape);
        return;
    }
    int64_t size = 1;
    for (const axf_tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        for (int axis = 0; tensor->buffer && axis < blocks->rank; axis++) {
            const struct block_axis own = axis_of(tensor, axis);
            if (tensor == tensors || axis_most(&own) > axis_most(&blocks->axes[axis]))
                blocks->axes[axis] = own;
        }
        if (tensor_array(tensor) && (int64_t)axf_dtype_size(tensor->view.dtype) > size)
            size = (int64_t)axf_dtype_size(tensor->view.dtype);
    }
    const int64_t chunk = blocks_measure(blocks, size);
    const int64_t target = chunk > BLOCK_MAX_BYTES / BLOCK_CHUNKS   ? BLOCK_MAX_BYTES
                           : chunk > BLOCK_MIN_BYTES / BLOCK_CHUNKS ? chunk * BLOCK_CHUNKS
                                                                    : BLOCK_MIN_BYTES;
    for (int axis = 0; axis < blocks->rank; axis++)
        if (whole >> axis & 1)
            axis_make_whole(&blocks->axes[axis]);
    blocks_grow(blocks, first, size, target);
    blocks_grow(blocks, ~first, size, target);
    blocks->elements = blocks_measure(blocks, 1);
    blocks->bytes = blocks->elements * size;
    block_locate(blocks);
}

bool blocks_span(const struct blocks *blocks, unsigned axes)
{
    for (int number = 0; blocks->elements > 0 && number < blocks->rank; number++) {
        const struct block_axis *axis = &blocks->axes[number];
        if (axes >> number & 1 && axis->phase + (axis->extent - 1) * axis->step >= axis->period)
            return false;
    }
    return true;
}

void blocks_advance(struct blocks *blocks)
{
    int axis = blocks->elements > 0 ? blocks->rank - 1 : -1;
    for (; axis >= 0 && (blocks->origin[axis] += blocks->shape[axis]) == blocks->axes[axis].extent;
         axis--)
        blocks->origin[axis] = 0;
    blocks->ended = axis < 0;
    if (!blocks->ended)
        block_locate(blocks);
}

axf_tensor blocks_cut(const struct blocks *blocks, const axf_tensor *tensor)
{
    axf_tensor block = *tensor;
    for (int axis = 0; axis < blocks->rank; axis++) {
        block.view.shape[axis] = blocks->shape[axis];
        block.view.offset += blocks->origin[axis] * tensor->view.strides[axis];
    }
    return block;
}

// ---- Decoding

struct lazy_call lazy_call_begin(const axf_tensor *input)
{
    axf_client *client = tensor_client(input);
    return (struct lazy_call){
        client, client->call.deadline, client->call.report_at, {0, packed_bytes(&input->view)}};
}

// Counts bytes of the input as done. Fails if the call is to give up.
static bool lazy_call_advance(struct lazy_call *call, uint64_t bytes)
{
    axf_client *client = call->client;
    call->progress.done += bytes;
    if (deadline_remaining_ms(call->deadline) == 0)
        return error_set(&client->error, STATUS_TIMEOUT, "timed out decoding the input");
    if (!client->progress || monotonic_ns() < call->report_at)
        return true;
    call->report_at = deadline_after(REPORT_INTERVAL_MS);
    return client->progress(client->progress_context, &call->progress) == 0 ||
           error_set(&client->error, STATUS_CANCELLED, "cancelled");
}

static bool block_decode(const axf_tensor *to, unsigned char *valid, const axf_tensor *block)
{
    const struct lazy *lazy = (const struct lazy *)block->buffer->storage;
    const int64_t size = (int64_t)axf_dtype_size(block->view.dtype);
    struct target target = {.elements = to->buffer->data + to->view.offset, .valid = valid};
    for (int axis = 0; axis < to->view.rank; axis++)
        target.strides[axis] = to->view.strides[axis] / size;
    struct failure failure;
    if (array_read_view(lazy->array, &block->view, &target, &failure))
        return true;
    if (lazy->cause && !*lazy->cause)
        *lazy->cause = strdup(failure.text);
    return error_set(&tensor_client(block)->error, STATUS_IO, "%.250s", failure.text);
}

bool tensor_decode(const axf_tensor *to, unsigned char *valid, const axf_tensor *tensor,
                   struct lazy_call *call, bool counts)
{
    if (view_count_elements(&tensor->view) == 0)
        return true;
    const int64_t size = (int64_t)axf_dtype_size(tensor->view.dtype);
    struct blocks blocks;
    for (blocks_plan(&blocks, tensor, 1, 0, 0); !blocks.ended; blocks_advance(&blocks)) {
        const axf_tensor part = blocks_cut(&blocks, to), block = blocks_cut(&blocks, tensor);
        if (!block_decode(&part, valid ? valid + (part.view.offset - to->view.offset) / size : NULL,
                          &block) ||
            !lazy_call_advance(call, counts ? packed_bytes(&block.view) : 0))
            return false;
    }
    return true;
}

bool block_store(axf_tensor *to, axf_tensor *from, axf_request **request)
{
    if (!to->buffer->data)
        return axf_copy(to, from, request) == AXF_OK;
    int64_t strides[AXF_MAX_RANK];
    for (int axis = 0; axis < to->view.rank; axis++)
        strides[axis] = to->view.strides[axis] / (int64_t)axf_dtype_size(to->view.dtype);
    elements_copy(to->buffer->data + to->view.offset, strides, from->buffer->data, &from->view);
    return true;
}
