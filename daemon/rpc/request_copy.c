// Copy and Fill. A fill is a copy from one element with strides of 0.
#include "daemon/rpc/request_parts.h"
#include "kernels/devices/transfer.h"

#include <inttypes.h>

static bool copy_plan(struct job *job, const struct view *source, const struct view *destination)
{
    transfer_build(&job->plan, source, destination);
    return request_place(job, "auto");
}

bool request_read_fill(struct job *job, const Axfold__Fill *fill)
{
    struct view destination;
    job->kind = JOB_COPY;
    if (!request_check_fields(job, &fill->base) ||
        !request_read_output(&destination, job, NULL, fill->destination))
        return false;
    int size = dtype_size(destination.dtype);
    if (fill->value.len != (size_t)size)
        return error_set(&job->error, STATUS_INVALID,
                         "the value has %zu bytes, but an element of %s has %d", fill->value.len,
                         dtype_name(destination.dtype), size);
    if (!buffer_create_inline(&job->input, fill->value.data, size, &job->error))
        return false;

    job->input_bytes = view_bytes(&destination);
    struct view value = {.dtype = destination.dtype, .rank = destination.rank};
    for (int axis = 0; axis < value.rank; axis++)
        value.shape[axis] = destination.shape[axis];
    return copy_plan(job, &value, &destination);
}

static bool views_check_alike(const struct view *source, const struct view *destination,
                              struct error *error)
{
    if (source->dtype != destination->dtype)
        return error_set(error, STATUS_INVALID,
                         "the source's dtype is %s, but the destination's is %s",
                         dtype_name(source->dtype), dtype_name(destination->dtype));
    if (source->rank != destination->rank)
        return error_set(error, STATUS_INVALID,
                         "the shapes differ: the source has rank %d and the destination %d",
                         source->rank, destination->rank);
    for (int axis = 0; axis < source->rank; axis++)
        if (source->shape[axis] != destination->shape[axis])
            return error_set(error, STATUS_INVALID,
                             "the shapes differ: axis %d is %" PRId64 " in the source and %" PRId64
                             " in the destination",
                             axis, source->shape[axis], destination->shape[axis]);
    return true;
}

bool request_copy_to_reply(struct job *job, const struct view *source)
{
    int64_t bytes = view_bytes(source);
    if (bytes > PACKET_MAX_INLINE_BYTES)
        return error_set(&job->error, STATUS_INVALID,
                         "%" PRId64 " bytes are too many for a reply, which takes %d: name a "
                         "destination",
                         bytes, PACKET_MAX_INLINE_BYTES);
    job->results[job->result_count++] = (struct result){.dtype = source->dtype, .bytes = bytes};
    return view_init(&job->result_view, source->dtype, source->rank, source->shape, &job->error) &&
           request_add_reply(job, bytes) && copy_plan(job, source, &job->result_view);
}

bool request_read_copy(struct job *job, struct packet *packet, const Axfold__Copy *copy)
{
    struct view source;
    struct view destination;
    job->kind = JOB_COPY;
    if (!request_check_fields(job, &copy->base) ||
        !request_read_input(&source, job, packet, copy->source))
        return false;
    if (!copy->destination)
        return request_copy_to_reply(job, &source);
    return request_read_output(&destination, job, &source, copy->destination) &&
           views_check_alike(&source, &destination, &job->error) &&
           copy_plan(job, &source, &destination);
}
