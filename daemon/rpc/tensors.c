// The tensors in a request: their buffers, their views, and what may be written where.
#include "daemon/rpc/kinds.h"

#include <inttypes.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "results go out in the host's order");

// The client's offset counts from the start of the grant, and the view's from that of the buffer.
static bool view_read(struct view *view, struct job *job, const struct grant *grant,
                      const Axfold__Tensor *message)
{
    if (!fields_check(job, &message->base) ||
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
    if (!handles_find(grant, &job->session->handles, handle, &job->error))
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
    if (!buffer_create_file(buffer, job->session->account, packet->descriptors[place], &job->error))
        return false;
    packet->descriptors[place] = -1;
    return true;
}

// Gives the caller a reference to the buffer, even if the view is refused.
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

// The input has no spec.
static bool operand_read(struct job *job, struct packet *packet, const struct spec *spec,
                         uint32_t axes, enum role role, const Axfold__Tensor *message)
{
    struct pipeline *pipeline = &job->work->pipeline;
    struct buffer *buffer = NULL;
    struct view view;
    if (source_read(&view, &buffer, job, packet, message,
                    role_name(role, spec && spec->flags & SPEC_WEIGHTED)) &&
        (!spec || spec_fit_operand(&view, spec, role, &pipeline->operands[ROLE_INPUT].view, axes,
                                   &job->error))) {
        pipeline_set_operand(pipeline, role, &buffer->storage, &view);
        return true;
    }
    buffer_drop(buffer);
    return false;
}

bool input_read(struct job *job, struct packet *packet, const Axfold__Tensor *message)
{
    return message ? operand_read(job, packet, NULL, 0, ROLE_INPUT, message)
                   : error_set(&job->error, STATUS_INVALID, "the request has no input");
}

bool operands_read(struct job *job, struct packet *packet, const struct spec *spec, uint32_t axes,
                   Axfold__Tensor *const messages[ROLE_COUNT])
{
    for (enum role role = ROLE_INPUT + 1; role < ROLE_COUNT; role++) {
        const struct view *view = &job->work->pipeline.operands[role].view;
        if ((messages[role] && !operand_read(job, packet, spec, axes, role, messages[role])) ||
            !spec_check_operand(spec, role, messages[role] ? view->dtype : DTYPE_NONE, &job->error))
            return false;
    }
    return true;
}

bool owned_read(struct view *view, struct job *job, const Axfold__Tensor *message,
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
    job->buffer = buffer_hold(grant.buffer);
    job->device = grant.buffer->storage.device;
    return view_read(view, job, &grant, message);
}

bool output_read(struct view *view, struct job *job, const Axfold__Tensor *message)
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
    return view_read(view, job, &grant, message) &&
           pipeline_add_destination(&job->work->pipeline, &buffer_hold(grant.buffer)->storage,
                                    view);
}

bool output_add_inline(struct job *job, int64_t bytes)
{
    struct buffer *buffer;
    if (!buffer_create_inline(&buffer, NULL, bytes, &job->error))
        return false;
    pipeline_add_output(&job->work->pipeline, &buffer->storage, 0, bytes);
    return true;
}

void view_describe(Axfold__Tensor *message, const struct view *view)
{
    axfold__tensor__init(message);
    message->dtype = view->dtype;
    message->n_shape = message->n_strides = (size_t)view->rank;
    message->shape = (int64_t *)view->shape;
    message->strides = (int64_t *)view->strides;
    message->offset = view->offset;
    message->big_endian = view->swapped;
}
