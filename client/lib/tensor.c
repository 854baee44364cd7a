// Making tensors. Every view is checked against its buffer here, before the library touches a byte
// through it; the daemon checks it again.
#include "client/lib/tensor.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

axf_client *tensor_client(const axf_tensor *tensor)
{
    return tensor ? tensor->buffer->client : NULL;
}

void tensor_move(axf_tensor *tensor, struct buffer *buffer, int64_t begin)
{
    buffer_unreference(tensor->buffer);
    tensor->buffer = buffer;
    tensor->view.offset -= begin;
}

static bool view_init_given(struct view *view, axf_dtype dtype, int rank, const int64_t *shape,
                            struct error *error)
{
    if (rank > 0 && !shape)
        return error_set(error, STATUS_INVALID, "the shape is NULL");
    return view_init(view, dtype, rank, shape, error);
}

axf_status axf_view_init(axf_view *view, axf_dtype dtype, int rank, const int64_t *shape)
{
    struct view packed;
    struct error error;
    if (!view || !view_init_given(&packed, dtype, rank, shape, &error))
        return AXF_ERROR_INVALID;
    view_export(view, &packed);
    return AXF_OK;
}

bool view_init_whole(axf_view *whole, axf_dtype dtype, int rank, const int64_t *shape,
                     struct error *error)
{
    int64_t known[AXF_MAX_RANK] = {0};
    for (int axis = 0; shape && axis < rank && axis < AXF_MAX_RANK; axis++)
        known[axis] = axis == 0 && shape[0] == AXF_UNKNOWN_EXTENT ? 1 : shape[axis];
    struct view view;
    if (!view_init_given(&view, dtype, rank, shape ? known : NULL, error))
        return false;
    view_export(whole, &view);
    if (shape && rank > 0)
        whole->shape[0] = shape[0];
    return true;
}

struct byte_range view_known_span(const axf_view *view)
{
    struct view known = view_import(view);
    if (view_is_endless(view))
        known.shape[0] = 1;
    return view_span(&known);
}

// Checks the first row, and that later ones follow it.
static bool view_check_endless(struct view row, struct error *error)
{
    row.shape[0] = 1;
    if (!view_check(&row, ENDLESS, error))
        return false;
    struct byte_range span = view_span(&row);
    if (span.begin == span.end || row.strides[0] < span.end - span.begin ||
        row.strides[0] > ENDLESS)
        return error_set(error, STATUS_INVALID,
                         "an unknown extent needs rows that have elements and follow one another");
    return true;
}

bool view_check_given(const axf_view *given, int64_t size, struct error *error)
{
    if (!given)
        return error_set(error, STATUS_INVALID, "the view is NULL");
    if (given->rank < 0 || given->rank > AXF_MAX_RANK)
        return error_set(error, STATUS_INVALID, "rank %lld is not from 0 to %d",
                         (long long)given->rank, AXF_MAX_RANK);
    if ((unsigned)given->byte_order > AXF_BIG_ENDIAN)
        return error_set(error, STATUS_INVALID, "%d is not a byte order", (int)given->byte_order);
    struct view view = view_import(given);
    if (size == ENDLESS && view_is_endless(given))
        return view_check_endless(view, error);
    return view_check(&view, size, error);
}

axf_status tensor_call_end(axf_tensor **tensor, axf_client *client, struct buffer *buffer,
                           const axf_view *view, axf_request **request)
{
    if (!buffer)
        return call_end(client, false);
    *tensor = malloc(sizeof **tensor);
    if (*tensor) {
        **tensor = (axf_tensor){buffer, *view};
        return call_end(client, true);
    }
    buffer_unreference(buffer);
    if (request) {
        axf_request_release(*request);
        *request = NULL;
    }
    return CALL_REFUSE(client, STATUS_NO_MEMORY, "out of memory");
}

axf_status axf_tensor_create(axf_tensor **tensor, axf_client *client, axf_dtype dtype, int rank,
                             const int64_t *shape, const axf_tensor_options *options,
                             axf_request **request)
{
    axf_tensor_options chosen;
    struct view packed;
    if (!call_begin_making((void *)tensor, client, request) ||
        !options_read(&chosen, sizeof chosen, options, &client->error) ||
        !flags_check(chosen.flags, AXF_TENSOR_EXPORTABLE, "the tensor", &client->error) ||
        !view_init_given(&packed, dtype, rank, shape, &client->error))
        return call_end(client, false);
    bool exportable = chosen.flags & AXF_TENSOR_EXPORTABLE;
    if (exportable && !chosen.device)
        return CALL_REFUSE(client, STATUS_INVALID,
                           "an exportable tensor must be on a GPU; name one as its device");

    axf_view view;
    view_export(&view, &packed);
    int64_t size = view_bytes(&packed);
    struct buffer *buffer =
        chosen.device ? buffer_create_on_device(client, size, chosen.device, exportable, request)
                      : buffer_create_shared(client, size, request);
    return tensor_call_end(tensor, client, buffer, &view, request);
}

static bool file_measure(int64_t *size, int descriptor, struct error *error)
{
    struct stat file;
    if (fstat(descriptor, &file) != 0)
        return error_set(error, STATUS_INVALID, "descriptor %d is not open", descriptor);
    if (!S_ISREG(file.st_mode))
        return error_set(error, STATUS_INVALID, "the descriptor is not a regular file");
    *size = file.st_size < ENDLESS ? file.st_size : ENDLESS - 1;
    return true;
}

axf_status axf_tensor_from_file(axf_tensor **tensor, axf_client *client, int descriptor,
                                const axf_view *view, axf_request **request)
{
    int64_t size = 0;
    if (!call_begin_making((void *)tensor, client, request) ||
        !file_measure(&size, descriptor, &client->error) ||
        !view_check_given(view, size, &client->error))
        return call_end(client, false);
    struct buffer *buffer = buffer_create_over_file(client, size, descriptor, request);
    return tensor_call_end(tensor, client, buffer, view, request);
}

axf_status axf_tensor_from_memory(axf_tensor **tensor, axf_client *client, const void *data,
                                  size_t size, const axf_view *view)
{
    return axf_tensor_wrap(tensor, client, (void *)data, size, view, NULL);
}

axf_status axf_tensor_from_view(axf_tensor **tensor, axf_tensor *base, const axf_view *view)
{
    axf_client *client = tensor_client(base);
    if (!call_begin_making((void *)tensor, client, NULL) ||
        (!base->view.dtype && !buffer_await(base->buffer)) ||
        !view_check_given(view, base->buffer->size, &client->error))
        return call_end(client, false);
    return tensor_call_end(tensor, client, buffer_reference(base->buffer), view, NULL);
}

void axf_tensor_release(axf_tensor *tensor)
{
    if (!tensor)
        return;
    axf_client *client = tensor_client(tensor);
    client->references++;
    if (tensor->buffer->unknown_view == &tensor->view)
        tensor->buffer->unknown_view = NULL;
    buffer_unreference(tensor->buffer);
    free(tensor);
    call_end_release(client);
}

const axf_view *axf_tensor_view(const axf_tensor *tensor)
{
    return tensor ? &tensor->view : NULL;
}

int64_t axf_tensor_count(const axf_tensor *tensor)
{
    if (!tensor || !tensor->view.dtype || view_is_endless(&tensor->view))
        return 0;
    int64_t count = 1;
    for (int axis = 0; axis < tensor->view.rank; axis++)
        count *= tensor->view.shape[axis];
    return count;
}

void *axf_tensor_data(const axf_tensor *tensor)
{
    if (!tensor || !tensor->buffer->data)
        return NULL;
    // An empty view fits any buffer, whatever its offset.
    return tensor->buffer->data + (axf_tensor_count(tensor) > 0 ? tensor->view.offset : 0);
}

const char *axf_tensor_device(const axf_tensor *tensor)
{
    return tensor && tensor->buffer->device[0] ? tensor->buffer->device : NULL;
}
