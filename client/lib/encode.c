// Tensors in messages. The daemon cannot reach the caller's memory or a stream, so their bytes go
// in the message, in a staging region or in a file.
#include "client/lib/bulk.h"
#include "client/lib/gather.h"
#include "client/lib/stream.h"
#include "client/lib/tensor.h"

bool tensor_await(axf_client *client, const axf_tensor *tensor)
{
    if (tensor_client(tensor) != client)
        return error_set(&client->error, STATUS_INVALID, "a tensor %s",
                         tensor ? "belongs to another client" : "is NULL");
    if (view_is_endless(&tensor->view))
        return error_set(&client->error, STATUS_INVALID,
                         "a stream of unknown length can only be reduced; give its whole shape");
    return tensor->view.dtype || buffer_await(tensor->buffer);
}

bool tensor_await_source(axf_client *client, const axf_tensor *tensor)
{
    return (tensor_client(tensor) == client && view_is_endless(&tensor->view)) ||
           tensor_await(client, tensor);
}

bool tensor_is_private(const axf_tensor *tensor)
{
    return tensor_is_own(tensor) || tensor->buffer->kind == BUFFER_STREAM ||
           tensor->buffer->kind == BUFFER_LAZY;
}

static bool stream_stage(axf_tensor *tensor, struct byte_range span)
{
    struct buffer *taken = stream_take(tensor->buffer, span.begin, span.end);
    if (!taken)
        return false;
    bool complete = stream_check_reached(tensor->buffer, span.end);
    tensor_move(tensor, taken, span.begin);
    return complete;
}

bool tensor_stage(axf_tensor *tensor, int64_t room)
{
    if (!tensor_is_private(tensor))
        return true;
    if (tensor_is_sparse(tensor))
        return tensor_gather(tensor);

    struct byte_range span = view_known_span(&tensor->view);
    int64_t size = span.end - span.begin;
    if (size == 0)
        tensor->view.offset = 0;
    // What is read of a stream may be in local memory, and still too large for the room.
    if (tensor->buffer->kind == BUFFER_STREAM)
        return stream_stage(tensor, span) && tensor_stage(tensor, room);
    if (size <= room)
        return true;

    struct buffer *region = staging_borrow(tensor_client(tensor), size);
    if (!region)
        return false;
    bulk_copy(region->data, tensor->buffer->data + span.begin, (size_t)size);
    tensor_move(tensor, region, span.begin);
    return true;
}

static bool layout_encode(Axfold__Tensor *message, axf_client *client, const axf_tensor *tensor)
{
    if (!tensor_await(client, tensor))
        return false;
    const axf_view *view = &tensor->view;
    axfold__tensor__init(message);
    message->dtype = view->dtype;
    message->big_endian = view->byte_order == AXF_BIG_ENDIAN;
    message->offset = view->offset;
    message->n_shape = message->n_strides = (size_t)view->rank;
    message->shape = (int64_t *)view->shape;
    message->strides = (int64_t *)view->strides;
    return true;
}

static bool handle_encode(Axfold__Tensor *message, struct buffer *buffer)
{
    if (!buffer_await(buffer))
        return false;
    message->buffer_case = AXFOLD__TENSOR__BUFFER_HANDLE;
    message->handle = buffer->handle;
    return true;
}

bool tensor_encode_source(Axfold__Tensor *message, struct buffer **region, axf_client *client,
                          const axf_tensor *tensor)
{
    if (!layout_encode(message, client, tensor))
        return false;
    struct buffer *buffer = tensor->buffer;
    *region = buffer->is_staging ? buffer : NULL;
    if (buffer->kind != BUFFER_LOCAL)
        return handle_encode(message, buffer);

    struct byte_range span = view_known_span(&tensor->view);
    message->buffer_case = AXFOLD__TENSOR__BUFFER_DATA;
    message->offset -= span.begin;
    message->data.len = (size_t)(span.end - span.begin);
    message->data.data = span.end > span.begin ? buffer->data + span.begin : (uint8_t *)"";
    return true;
}

bool tensor_encode_destination(Axfold__Tensor *message, axf_client *client,
                               const axf_tensor *tensor)
{
    if (!layout_encode(message, client, tensor))
        return false;
    if (tensor->buffer->writable)
        return error_set(&client->error, STATUS_INVALID,
                         "the daemon has this work, and cannot write to the caller's memory");
    if (tensor->buffer->kind != BUFFER_SHARED && tensor->buffer->kind != BUFFER_DEVICE)
        return error_set(&client->error, STATUS_INVALID,
                         "the tensor is read-only; write to shared memory or to a device");
    return handle_encode(message, tensor->buffer);
}

bool tensor_encode_resident(Axfold__Tensor *message, const axf_tensor *tensor, const char *purpose)
{
    axf_client *client = tensor_client(tensor);
    if (tensor->buffer->kind != BUFFER_DEVICE)
        return error_set(&client->error, STATUS_INVALID,
                         "only a tensor on a device can be %s; copy it to one", purpose);
    return layout_encode(message, client, tensor) && handle_encode(message, tensor->buffer);
}
