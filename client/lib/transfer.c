// Filling and copying. An upload is a copy from the caller's memory, and a download a copy into the
// reply or into a staging region. Both go in pieces if they are large.
#include "client/lib/embedded.h"
#include "client/lib/lazy.h"
#include "client/lib/stream.h"

#include <inttypes.h>
#include <string.h>

axf_status axf_fill(axf_tensor *tensor, const void *element, axf_request **request)
{
    axf_client *client = tensor_client(tensor);
    Axfold__Tensor destination;
    if (!call_begin(client, request) || !tensor_encode_destination(&destination, client, tensor))
        return call_end(client, false);
    if (!element)
        return CALL_REFUSE(client, STATUS_INVALID, "the element is NULL");
    staging_withdraw(tensor->buffer);

    Axfold__Fill fill = AXFOLD__FILL__INIT;
    fill.destination = &destination;
    fill.value = (ProtobufCBinaryData){axf_dtype_size(tensor->view.dtype), (uint8_t *)element};
    Axfold__Request message = REQUEST_OF(FILL, fill, &fill);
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
    Axfold__Request message = REQUEST_OF(COPY, copy, &copy);

    axf_tensor staged = {buffer_reference(from->buffer), from->view};
    bool submitted = (!to || tensor_encode_destination(&destination, client, to)) &&
                     tensor_stage(&staged, PACKET_MAX_INLINE_BYTES) &&
                     tensor_encode_source(&source, &completion.staged_inputs[0], client, &staged) &&
                     request_submit(client, &message, -1, &completion, request);
    buffer_unreference(staged.buffer);
    return submitted;
}

static bool tensor_copy(axf_client *client, const axf_tensor *to, const axf_tensor *from,
                        axf_request **request)
{
    if (!tensor_await(client, to) || !tensor_await(client, from))
        return false;
    staging_withdraw(to->buffer);
    if (!tensor_is_private(from))
        return copy_submit(client, to, from, (struct completion){0}, request);
    if (to->view.dtype != from->view.dtype || !shapes_agree(&to->view, &from->view))
        return error_set(&client->error, STATUS_INVALID,
                         "the two tensors of a copy differ in dtype or shape");

    if (lazy_calls_of(from))
        return lazy_calls_of(from)->copy(to, from) && request_hand_over_ended(client, request);
    if (to->buffer->writable && tensor_is_own(from))
        return embedded->copy(to, from) && request_hand_over_ended(client, request);
    if (from->buffer->kind == BUFFER_STREAM)
        stream_of(from->buffer)->expected = view_known_span(&from->view).end;
    struct pieces pieces;
    pieces_plan(&pieces, &from->view);
    for (pieces_announce(&pieces, &from->view, client);; pieces_advance(&pieces)) {
        axf_tensor target = pieces_cut(&pieces, to);
        axf_tensor source = pieces_cut(&pieces, from);
        struct completion completion = {0};
        if (!pieces_prepare(&completion, &pieces, client) ||
            !copy_submit(client, &target, &source, completion, request))
            return false;
        if (!completion.pieces_follow)
            return true;
    }
}

axf_status axf_copy(axf_tensor *to, axf_tensor *from, axf_request **request)
{
    axf_client *client = tensor_client(to);
    return call_end(client, call_begin(client, request) && tensor_copy(client, to, from, request));
}

// Describes the caller's bytes: the tensor's elements, packed.
static bool view_init_packed(axf_view *view, const axf_tensor *tensor, const void *data,
                             size_t size)
{
    struct error *error = &tensor_client(tensor)->error;
    if (!tensor_await(tensor_client(tensor), tensor))
        return false;
    int64_t needed = axf_tensor_count(tensor) * (int64_t)axf_dtype_size(tensor->view.dtype);
    if (size != (uint64_t)needed)
        return error_set(error, STATUS_INVALID, "the tensor holds %" PRId64 " bytes, not %zu",
                         needed, size);
    if (!data && size > 0)
        return error_set(error, STATUS_INVALID, "the data is NULL");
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
    bool submitted = from.buffer && tensor_copy(client, to, &from, request);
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

// `packed` is the layout of `data`.
static bool download_pieces(unsigned char *data, const axf_view *packed, const axf_tensor *from,
                            axf_request **request)
{
    axf_client *client = tensor_client(from);
    axf_tensor whole = {from->buffer, *packed};
    struct pieces pieces;
    pieces_plan(&pieces, packed);
    for (pieces_announce(&pieces, packed, client);; pieces_advance(&pieces)) {
        axf_tensor source = pieces_cut(&pieces, from);
        axf_tensor target = pieces_cut(&pieces, &whole);
        struct completion completion = {.apply = download_apply,
                                        .target = data + target.view.offset};
        if (!pieces_prepare(&completion, &pieces, client))
            return false;
        completion.target_size = completion.piece_bytes;
        target.view.offset = 0;
        target.buffer = completion.staged_output =
            staging_borrow(client, (int64_t)completion.piece_bytes);
        bool submitted =
            target.buffer && copy_submit(client, &target, &source, completion, request);
        buffer_unreference(target.buffer);
        if (!submitted || !completion.pieces_follow)
            return submitted;
    }
}

axf_status axf_download(void *data, size_t size, axf_tensor *from, axf_request **request)
{
    axf_client *client = tensor_client(from);
    axf_view packed;
    if (!call_begin(client, request) || !view_init_packed(&packed, from, data, size))
        return call_end(client, false);
    const struct lazy_calls *lazy = lazy_calls_of(from);
    if (lazy || (embedded && tensor_is_own(from))) {
        axf_tensor to = {buffer_borrow(client, data, (int64_t)size), packed};
        bool copied = to.buffer && (lazy ? lazy->copy(&to, from) : embedded->copy(&to, from));
        buffer_unreference(to.buffer);
        return call_end(client, copied && request_hand_over_ended(client, request));
    }
    if (size <= PACKET_MAX_INLINE_BYTES) {
        struct completion completion = {
            .apply = download_apply, .target = data, .target_size = size};
        return call_end(client, copy_submit(client, NULL, from, completion, request));
    }
    struct view source = view_import(&from->view);
    axf_tensor staged = {buffer_reference(from->buffer), from->view};
    // Unless the source is contiguous, each piece might need bytes from all over it.
    bool submitted =
        (view_is_contiguous(&source) || tensor_stage(&staged, PACKET_MAX_INLINE_BYTES)) &&
        download_pieces(data, &packed, &staged, request);
    buffer_unreference(staged.buffer);
    return call_end(client, submitted);
}
