// Reduce: its tensors, and where each result goes.
#include "daemon/rpc/kinds.h"
#include "kernels/plan/arithmetic.h"

#include <stdlib.h>
#include <string.h>

enum {
    IN_REPLY = -1 // a result's output, until the reply's has been added
};

// The results for the reply share one output, so that they leave a GPU in one copy.
bool results_read(struct reduce_job *reduce, Axfold__Operation *const *operations)
{
    struct job *job = &reduce->job;
    struct pipeline *pipeline = &job->work->pipeline;
    const struct spec *spec = &reduce->spec;
    int64_t reply_bytes = 0, padded_bytes = 0;
    for (size_t i = 0; i < spec->op_count; i++) {
        enum op op = spec->ops[i];
        const Axfold__Tensor *destination = operations ? operations[i]->destination : NULL;
        struct view view;
        if (!(destination ? output_read(&view, job, destination)
                          : spec_result_view(&view, spec, op, &job->error)) ||
            !spec_check_output(spec, op, destination ? &view : NULL, &job->error))
            return false;
        int64_t bytes = view_bytes(&view), offset = round_up(padded_bytes, RESULT_ALIGNMENT);
        if (destination) {
            pipeline_add_result(pipeline, op, pipeline->output_count - 1, 0, bytes);
            continue;
        }
        if (bytes > PACKET_MAX_INLINE_BYTES - reply_bytes)
            return error_set(&job->error, STATUS_INVALID,
                             "the results are too large for a reply, which takes %d bytes: name a "
                             "destination for %s",
                             PACKET_MAX_INLINE_BYTES, op_name(op));
        pipeline_add_result(pipeline, op, IN_REPLY, offset, bytes);
        reply_bytes += bytes;
        padded_bytes = offset + bytes;
    }
    for (int i = 0; i < pipeline->result_count; i++)
        if (pipeline->results[i].output == IN_REPLY)
            pipeline->results[i].output = pipeline->output_count;
    return pipeline->output_count == pipeline->result_count || output_add_inline(job, padded_bytes);
}

size_t results_pack(uint8_t *bytes, Axfold__Reply reply, const struct job *job)
{
    const struct pipeline *pipeline = &job->work->pipeline;
    Axfold__Result messages[SPEC_MAX_OPS], *pointers[SPEC_MAX_OPS];
    struct view views[SPEC_MAX_OPS];
    struct error none; // each view has been made before
    for (int i = 0; i < pipeline->result_count; i++) {
        const struct result *result = &pipeline->results[i];
        struct storage *storage = pipeline->outputs[result->output].storage;
        spec_result_view(&views[i], &((const struct reduce_job *)job)->spec, result->op, &none);
        Axfold__Result *message = pointers[i] = &messages[i];
        axfold__result__init(message);
        message->dtype = views[i].dtype;
        message->n_shape = (size_t)views[i].rank;
        message->shape = views[i].shape;
        if (buffer_of(storage)->kind == BUFFER_INLINE)
            message->data = (ProtobufCBinaryData){
                .len = (size_t)result->bytes, .data = (uint8_t *)storage->data + result->offset};
    }
    reply.n_results = (size_t)pipeline->result_count;
    reply.results = pointers;
    return axfold__reply__pack(&reply, bytes);
}

// They lie in the message, which the job outlasts.
static bool edges_keep(struct reduce_job *reduce)
{
    struct spec *spec = &reduce->spec;
    if (!spec->edges)
        return true;
    size_t bytes = (size_t)(spec->bin_count + 1) * sizeof *spec->edges;
    if (!(reduce->edges = malloc(bytes)))
        return host_memory_refuse(&reduce->job.error);
    spec->edges = memcpy(reduce->edges, spec->edges, bytes);
    return true;
}

static bool reduce_read(struct job *job, const struct request *request)
{
    const Axfold__Reduce *message = request->message->reduce;
    struct reduce_job *reduce = (struct reduce_job *)job;
    struct pipeline *pipeline = &job->work->pipeline;
    if (!input_read(job, request->packet, message->input))
        return false;
    reduce->spec.input = pipeline->operands[ROLE_INPUT].view;
    Axfold__Tensor *const operands[ROLE_COUNT] = {[ROLE_MASK] = message->mask,
                                                  [ROLE_OTHER] = message->other,
                                                  [ROLE_LABELS] = message->labels};
    if (!spec_read(&reduce->spec, job, message->question) || !edges_keep(reduce) ||
        !operands_read(job, request->packet, &reduce->spec, reduce->spec.axes, operands) ||
        !results_read(reduce, message->question->operations))
        return false;
    pipeline_plan_reduce(pipeline, &reduce->spec);
    return device_name_parse(&job->wanted, message->question->device, &job->error);
}

static void reduce_destroy(struct job *job)
{
    free(((struct reduce_job *)job)->edges);
}

const struct request_kind reduce_request = {.class = {.action = "reduce",
                                                      .size = sizeof(struct reduce_job),
                                                      .venue = JOB_PIPELINE,
                                                      .place = pipeline_place,
                                                      .is_work = true,
                                                      .destroy = reduce_destroy},
                                            .read = reduce_read,
                                            .pack = results_pack};
