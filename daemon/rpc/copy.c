// Copy and Fill. A fill is a copy from one element with strides of 0.
#include "daemon/rpc/kinds.h"

#include <inttypes.h>

static bool copy_plan(struct copy_job *copy)
{
    pipeline_plan_copy(&copy->job.work->pipeline, &copy->destination);
    return true;
}

static bool fill_read(struct job *job, const struct request *request)
{
    const Axfold__Fill *fill = request->message->fill;
    struct copy_job *copy = (struct copy_job *)job;
    if (!output_read(&copy->destination, job, fill->destination))
        return false;
    struct view value = {.dtype = copy->destination.dtype, .rank = copy->destination.rank};
    for (int axis = 0; axis < value.rank; axis++)
        value.shape[axis] = copy->destination.shape[axis];
    int size = dtype_size(value.dtype);
    if (fill->value.len != (size_t)size)
        return error_set(&job->error, STATUS_INVALID,
                         "the value has %zu bytes, but an element of %s has %d", fill->value.len,
                         dtype_name(value.dtype), size);
    struct buffer *buffer;
    if (!buffer_create_inline(&buffer, fill->value.data, size, &job->error))
        return false;
    pipeline_set_operand(&job->work->pipeline, ROLE_INPUT, &buffer->storage, &value);
    return copy_plan(copy);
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

bool copy_to_reply(struct copy_job *copy)
{
    struct job *job = &copy->job;
    const struct view *source = &job->work->pipeline.operands[ROLE_INPUT].view;
    int64_t bytes = view_bytes(source);
    if (bytes > PACKET_MAX_INLINE_BYTES)
        return error_set(&job->error, STATUS_INVALID,
                         "%" PRId64 " bytes are too many for a reply, which takes %d: name a "
                         "destination",
                         bytes, PACKET_MAX_INLINE_BYTES);
    copy->has_result = true;
    return view_init(&copy->destination, source->dtype, source->rank, source->shape, &job->error) &&
           output_add_inline(job, bytes) && copy_plan(copy);
}

static bool copy_read(struct job *job, const struct request *request)
{
    const Axfold__Copy *message = request->message->copy;
    struct copy_job *copy = (struct copy_job *)job;
    if (!input_read(job, request->packet, message->source))
        return false;
    if (!message->destination)
        return copy_to_reply(copy);
    return output_read(&copy->destination, job, message->destination) &&
           views_check_alike(&job->work->pipeline.operands[ROLE_INPUT].view, &copy->destination,
                             &job->error) &&
           copy_plan(copy);
}

size_t copy_pack(uint8_t *bytes, Axfold__Reply reply, const struct job *job)
{
    const struct copy_job *copy = (const struct copy_job *)job;
    struct storage *storage = job->work->pipeline.outputs[0].storage;
    Axfold__Result result = AXFOLD__RESULT__INIT, *results = &result;
    result.dtype = copy->destination.dtype;
    result.n_shape = (size_t)copy->destination.rank;
    result.shape = (int64_t *)copy->destination.shape;
    if (buffer_of(storage)->kind == BUFFER_INLINE)
        result.data = (ProtobufCBinaryData){.len = (size_t)storage->bytes, .data = storage->data};
    reply.n_results = copy->has_result;
    reply.results = &results;
    return axfold__reply__pack(&reply, bytes);
}

#define COPY_CLASS                                                                             \
    .action = "copy", .size = sizeof(struct copy_job), .venue = JOB_PIPELINE, .is_work = true, \
    .place = pipeline_place

const struct request_kind fill_request = {.class = {COPY_CLASS}, .read = fill_read};
const struct request_kind copy_request = {
    .class = {COPY_CLASS}, .read = copy_read, .pack = copy_pack};
