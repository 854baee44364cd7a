// The tensors in a request: their buffers, their views, and what may be written where.
#include "daemon/rpc/request_parts.h"

#include <inttypes.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "results go out in the host's order");

// The client's offset counts from the start of the grant, and the view's from that of the buffer.
static bool view_read(struct view *view, struct job *job, const struct grant *grant,
                      const Axfold__Tensor *message)
{
    if (!request_check_fields(job, &message->base) ||
        !view_init(view, message->dtype, (int64_t)message->n_shape, message->shape, &job->error))
        return false;
    if (message->n_strides != 0 && message->n_strides != message->n_shape)
        return error_set(&job->error, STATUS_INVALID, "a tensor of rank %zu has %zu strides",
                         message->n_shape, message->n_strides);
    // Where nothing is read, nothing has been checked: so such a layout is left behind.
    if (view_elements(view) == 0)
        return true;

    for (size_t axis = 0; axis < message->n_strides; axis++)
        if (view->shape[axis] > 1)
            view->strides[axis] = message->strides[axis];
    view->offset = message->offset;
    view->swapped = message->big_endian && dtype_size(view->dtype) > 1;
    if (!view_check(view, grant->bytes, &job->error))
        return false;
    view->offset += grant->begin;
    return true;
}

static bool grant_find(struct grant *grant, struct job *job, uint64_t handle)
{
    if (!handles_find(grant, &job->connection->handles, handle, &job->error))
        return false;
    return !grant->state ||
           error_set(&job->error, STATUS_INVALID,
                     "the handle %" PRIu64 " is a state's, not a buffer's", handle);
}

static bool descriptor_open(struct buffer **buffer, struct job *job, struct packet *packet,
                            uint32_t place)
{
    if (place >= (uint32_t)packet->descriptor_count)
        return error_set(&job->error, STATUS_INVALID,
                         "a tensor names descriptor %" PRIu32 ", but %d came with the packet",
                         place, packet->descriptor_count);
    if (packet->descriptors[place] < 0)
        return error_set(&job->error, STATUS_INVALID,
                         "two tensors name descriptor %" PRIu32 ": pass it once for each", place);
    if (!buffer_create_file(buffer, job->connection->account, packet->descriptors[place],
                            &job->error))
        return false;
    packet->descriptors[place] = -1;
    return true;
}

// Leaves a reference in `buffer`, even if the view is refused.
static bool source_read(struct view *view, struct buffer **buffer, struct job *job,
                        struct packet *packet, const Axfold__Tensor *message, const char *subject)
{
    struct grant grant;
    switch (message->buffer_case) {
    case AXFOLD__TENSOR__BUFFER_HANDLE:
        if (!grant_find(&grant, job, message->handle))
            return false;
        *buffer = buffer_hold(grant.buffer);
        return view_read(view, job, &grant, message);
    case AXFOLD__TENSOR__BUFFER_FILE:
        if (!descriptor_open(buffer, job, packet, message->file))
            return false;
        break;
    case AXFOLD__TENSOR__BUFFER_DATA:
        if (!buffer_create_inline(buffer, message->data.data, (int64_t)message->data.len,
                                  &job->error))
            return false;
        break;
    default:
        return error_set(&job->error, STATUS_INVALID, "%s names no buffer", subject);
    }
    grant = grant_whole(*buffer);
    return view_read(view, job, &grant, message);
}

bool request_read_input(struct view *view, struct job *job, struct packet *packet,
                        const Axfold__Tensor *message)
{
    if (!message)
        return error_set(&job->error, STATUS_INVALID, "the request has no input");
    if (!source_read(view, &job->input, job, packet, message, "the input"))
        return false;
    job->input_bytes = view_bytes(view);
    return true;
}

static const char *const companion_names[BESIDE_COUNT] = {
    [BESIDE_MASK] = "the mask", [BESIDE_OTHER] = "the second input"};

static bool companion_read(struct view *view, enum beside which, struct job *job,
                           struct packet *packet, const struct view *input,
                           const Axfold__Tensor *message)
{
    if (!agenda_open(job))
        return false;
    struct operand *operand = &job->agenda->operands[which];
    if (!source_read(view, &operand->buffer, job, packet, message, companion_names[which]) ||
        !view_broadcast(view, input, companion_names[which], &job->error))
        return false;
    if (which == BESIDE_MASK && view->dtype != DTYPE_BOOL && view->dtype != DTYPE_I8 &&
        view->dtype != DTYPE_U8)
        return error_set(&job->error, STATUS_INVALID, "the mask must be bool, i8 or u8, not %s",
                         dtype_name(view->dtype));
    operand->dtype = view->dtype;
    operand->swapped = view->swapped;
    view_span(&operand->begin, &operand->end, view);
    return true;
}

bool request_read_companions(struct companions *companions, struct job *job, struct packet *packet,
                             const struct view *input, const Axfold__Tensor *mask,
                             const Axfold__Tensor *other)
{
    if (job->reduction.paired != (other != NULL))
        return error_set(&job->error, STATUS_INVALID, "%s",
                         other ? "there is a second input, but the operations take only one"
                               : "the operations take a second input, but there is none");
    for (enum beside which = 0; which < BESIDE_COUNT; which++) {
        const Axfold__Tensor *message = which == BESIDE_MASK ? mask : other;
        struct view *view = &companions->storage[which];
        companions->views[which] = message ? view : NULL;
        if (message && !companion_read(view, which, job, packet, input, message))
            return false;
    }
    return true;
}

bool request_read_owned(struct view *view, struct job *job, const Axfold__Tensor *message,
                        const char *purpose)
{
    struct grant grant = {0};
    if (!message)
        return error_set(&job->error, STATUS_INVALID, "the request has no tensor");
    if (message->buffer_case == AXFOLD__TENSOR__BUFFER_HANDLE &&
        !grant_find(&grant, job, message->handle))
        return false;
    if (!grant.buffer || grant.buffer->kind != BUFFER_DEVICE)
        return error_set(&job->error, STATUS_INVALID,
                         "a tensor that is not resident cannot be %s: copy it to a device first",
                         purpose);
    if (grant.foreign)
        return error_set(&job->error, STATUS_PERMISSION,
                         "another user's tensor cannot be %s: copy it first", purpose);
    job->input = buffer_hold(grant.buffer);
    job->device = grant.buffer->device;
    return view_read(view, job, &grant, message);
}

static bool output_is_apart(const struct output *output, const struct buffer *buffer, int64_t begin,
                            int64_t end)
{
    return output->buffer != buffer || end <= output->offset ||
           output->offset + output->bytes <= begin;
}

static bool output_check_apart(struct job *job, const struct output *output,
                               const struct view *input)
{
    int64_t begin = 0;
    int64_t end = 0;
    if (input)
        view_span(&begin, &end, input);
    if (!output_is_apart(output, job->input, begin, end))
        return error_set(&job->error, STATUS_INVALID, "the destination overlaps the input");
    for (int which = 0; which < BESIDE_COUNT && job->agenda; which++) {
        const struct operand *operand = &job->agenda->operands[which];
        if (!output_is_apart(output, operand->buffer, operand->begin, operand->end))
            return error_set(&job->error, STATUS_INVALID, "the destination overlaps %s",
                             companion_names[which]);
    }
    for (const struct output *other = job->outputs; other < output; other++)
        if (!output_is_apart(output, other->buffer, other->offset, other->offset + other->bytes))
            return error_set(&job->error, STATUS_INVALID, "two destinations overlap");
    return true;
}

bool request_read_output(struct view *view, struct job *job, const struct view *input,
                         const Axfold__Tensor *message)
{
    if (!message)
        return error_set(&job->error, STATUS_INVALID, "the request has no destination");
    struct grant grant = {0};
    if (message->buffer_case == AXFOLD__TENSOR__BUFFER_HANDLE &&
        !grant_find(&grant, job, message->handle))
        return false;
    if (grant.foreign)
        return error_set(&job->error, STATUS_PERMISSION,
                         "the destination is another user's tensor, which may only be read");
    if (!grant.buffer || !grant.buffer->writable)
        return error_set(&job->error, STATUS_INVALID,
                         "a destination must be in device memory or in writable shared memory");
    if (!view_read(view, job, &grant, message))
        return false;

    int64_t begin;
    int64_t end;
    view_span(&begin, &end, view);
    if (view_bytes(view) > end - begin)
        return error_set(&job->error, STATUS_INVALID,
                         "the destination's elements overlap each other");
    int index = job_add_output(job, buffer_hold(grant.buffer), begin, end - begin);
    return output_check_apart(job, &job->outputs[index], input);
}

bool request_add_reply(struct job *job, int64_t bytes)
{
    struct buffer *buffer;
    if (!buffer_create_inline(&buffer, NULL, bytes, &job->error))
        return false;
    job_add_output(job, buffer, 0, bytes);
    return true;
}
