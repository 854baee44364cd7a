// Making lazy tensors, and copying them.
#include "client/jobs/lazy/slot.h"

#include <stdlib.h>
#include <string.h>

struct array *tensor_array(const axf_tensor *tensor)
{
    return lazy_calls_of(tensor) ? ((const struct lazy *)tensor->buffer->storage)->array : NULL;
}

bool tensor_has_gaps(const axf_tensor *tensor)
{
    return tensor_array(tensor) && tensor_array(tensor)->gapped;
}

static bool slot_copy(struct slot *slot, struct filling *filling, const axf_tensor *to)
{
    if (!slot_await(slot) || !slot_fill(slot, filling))
        return false;
    if (slot_operand(slot, ROLE_MASK) && !dtype_is_float(to->view.dtype))
        return error_set(
            &filling->call.client->error, STATUS_INVALID,
            "it has missing values, which a copy of %s cannot mark; %s gives the stored numbers",
            dtype_word((enum dtype)to->view.dtype), SPELLED("{raw}"));
    axf_tensor part = blocks_cut(&filling->blocks, to);
    return block_store(&part, &slot->tensors[ROLE_INPUT], &slot->request);
}

static bool lazy_copy(const axf_tensor *to, const axf_tensor *from)
{
    struct array *array = tensor_array(from);
    const struct inputs inputs = {.tensors = {*from}};
    struct filling filling = {
        .call = lazy_call_begin(from), .inputs = &inputs, .in_process = to->buffer->data};
    struct slot slots[SLOTS] = {0};
    bool done = true;
    if (to->buffer->data && (!array->gapped || dtype_is_float(from->view.dtype))) {
        done = tensor_decode(to, NULL, from, &filling.call, true);
    } else {
        blocks_plan(&filling.blocks, from, 1, 0, 0);
        for (int next = 0; done && !filling.blocks.ended;
             blocks_advance(&filling.blocks), next = (next + 1) % SLOTS)
            done = slot_copy(&slots[next], &filling, to);
    }
    for (int i = 0; i < SLOTS; i++) {
        done = done && slot_await(&slots[i]);
        slot_release(&slots[i]);
    }
    array->rest(array);
    return done;
}

axf_status tensor_download_valid(void *elements, unsigned char *valid, axf_tensor *tensor)
{
    const size_t size = packed_bytes(&tensor->view);
    if (!tensor_has_gaps(tensor)) {
        memset(valid, 1, (size_t)axf_tensor_count(tensor));
        return axf_download(elements, size, tensor, NULL);
    }
    axf_client *client = tensor_client(tensor);
    if (!call_begin(client, NULL))
        return call_end(client, false);
    struct lazy_call call = lazy_call_begin(tensor);
    axf_tensor to = {.buffer = buffer_borrow(client, elements, (int64_t)size)};
    axf_view_init(&to.view, tensor->view.dtype, (int)tensor->view.rank, tensor->view.shape);
    const bool done = to.buffer && tensor_decode(&to, valid, tensor, &call, true);
    buffer_unreference(to.buffer);
    tensor_array(tensor)->rest(tensor_array(tensor));
    return call_end(client, done);
}

axf_status lazy_tensor_create(axf_tensor **tensor, axf_client *client, struct array *array,
                              const axf_view *view, char **cause)
{
    static const struct lazy_calls calls = {lazy_reduce, lazy_state_add, lazy_copy};
    const int64_t size = (int64_t)packed_bytes(&array->whole);
    if (!call_begin_making((void *)tensor, client, NULL) ||
        !view_check_given(view, size, &client->error))
        return call_end(client, false);
    struct buffer *buffer = buffer_create(client, BUFFER_LAZY, size, sizeof(struct lazy));
    if (buffer)
        *(struct lazy *)buffer->storage = (struct lazy){&calls, array, cause};
    return tensor_call_end(tensor, client, buffer, view, NULL);
}
