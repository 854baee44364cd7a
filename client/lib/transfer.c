// Filling and copying. An upload is a copy from the caller's memory, and a download a copy into the
// reply or into a staging region.
#include "client/lib/request.h"
#include "client/lib/tensor.h"

#include <inttypes.h>
#include <string.h>

axf_status axf_fill(axf_tensor *tensor, const void *element, axf_request **request)
{
    axf_client *client = tensor_client(tensor);
    Axfold__Tensor destination;
    if (!call_begin(client, request) || !tensor_encode_destination(&destination, client, tensor))
        return call_end(client, false);
    if (!element)
        return call_end(client,
                        error_set(&client->error, STATUS_INVALID_ARGUMENT, "the element is NULL"));

    Axfold__Fill fill = AXFOLD__FILL__INIT;
    fill.destination = &destination;
    fill.value = (ProtobufCBinaryData){axf_dtype_size(tensor->view.dtype), (uint8_t *)element};
    Axfold__Request message = AXFOLD__REQUEST__INIT;
    message.kind_case = AXFOLD__REQUEST__KIND_FILL;
    message.fill = &fill;
    return call_end(client, request_submit(client, &message, -1, &(struct completion){0}, request));
}

// Without `to`, the elements come back in the reply.
static bool copy_submit(axf_client *client, const axf_tensor *to, const axf_tensor *from,
                        struct completion completion, axf_request **request)
{
    Axfold__Tensor destination;
    Axfold__Tensor source;
    Axfold__Copy copy = AXFOLD__COPY__INIT;
    copy.destination = to ? &destination : NULL;
    copy.source = &source;
    Axfold__Request message = AXFOLD__REQUEST__INIT;
    message.kind_case = AXFOLD__REQUEST__KIND_COPY;
    message.copy = &copy;

    bool submitted = (!to || tensor_encode_destination(&destination, client, to)) &&
                     tensor_encode_source(&source, &completion.staged_input, client, from) &&
                     request_submit(client, &message, -1, &completion, request);
    buffer_unreference(completion.staged_input);
    return submitted;
}

axf_status axf_copy(axf_tensor *to, axf_tensor *from, axf_request **request)
{
    axf_client *client = tensor_client(to);
    return call_end(client, call_begin(client, request) &&
                                copy_submit(client, to, from, (struct completion){0}, request));
}

// Describes the caller's bytes: the tensor's elements, packed.
static bool view_init_packed(axf_view *view, const axf_tensor *tensor, const void *data,
                             size_t size)
{
    struct error *error = &tensor_client(tensor)->error;
    int64_t needed = axf_tensor_count(tensor) * (int64_t)axf_dtype_size(tensor->view.dtype);
    if (size != (uint64_t)needed)
        return error_set(error, STATUS_INVALID_ARGUMENT,
                         "the tensor holds %" PRId64 " bytes, not %zu", needed, size);
    if (!data && size > 0)
        return error_set(error, STATUS_INVALID_ARGUMENT, "the data is NULL");
    axf_view_init(view, tensor->view.dtype, (int)tensor->view.rank, tensor->view.shape);
    return true;
}

axf_status axf_upload(axf_tensor *to, const void *data, size_t size, axf_request **request)
{
    axf_client *client = tensor_client(to);
    axf_tensor from;
    if (!call_begin(client, request) || !view_init_packed(&from.view, to, data, size))
        return call_end(client, false);
    from.buffer = buffer_borrow(client, data, (int64_t)size);
    bool submitted = from.buffer && copy_submit(client, to, &from, (struct completion){0}, request);
    buffer_unreference(from.buffer);
    return call_end(client, submitted);
}

static bool download_apply(const struct completion *completion, const Axfold__Reply *reply,
                           struct error *error)
{
    size_t size = completion->target_size;
    if (completion->staged_output) {
        memcpy(completion->target, completion->staged_output->data, size);
        return true;
    }
    if (reply->n_results != 1 || reply->results[0]->data.len != size)
        return error_set(error, STATUS_PROTOCOL, "the daemon sent the wrong number of bytes");
    if (size > 0)
        memcpy(completion->target, reply->results[0]->data.data, size);
    return true;
}

axf_status axf_download(void *data, size_t size, axf_tensor *from, axf_request **request)
{
    axf_client *client = tensor_client(from);
    axf_tensor to;
    if (!call_begin(client, request) || !view_init_packed(&to.view, from, data, size))
        return call_end(client, false);
    struct completion completion = {.apply = download_apply, .target = data, .target_size = size};
    if (size <= PACKET_MAX_INLINE_BYTES)
        return call_end(client, copy_submit(client, NULL, from, completion, request));

    to.buffer = completion.staged_output = staging_acquire(client, (int64_t)size);
    bool submitted = to.buffer && copy_submit(client, &to, from, completion, request);
    buffer_unreference(to.buffer);
    return call_end(client, submitted);
}
