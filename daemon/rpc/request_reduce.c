// Reduce: its tensors, and where each result goes.
#include "daemon/rpc/request_parts.h"
#include "kernels/plan/arithmetic.h"

#include <inttypes.h>

enum {
    IN_REPLY = -1 // a result's output, until the reply's has been added
};

static bool destination_read(struct result *result, struct job *job, const struct view *input,
                             const Axfold__Tensor *message)
{
    struct view view;
    const char *name = op_name(result->op);
    if (!request_read_output(&view, job, input, message))
        return false;
    if (view.dtype != result->dtype)
        return error_set(
            &job->error, STATUS_INVALID, "%s of %s gives %s, but its destination's dtype is %s",
            name, dtype_name(input->dtype), dtype_name(result->dtype), dtype_name(view.dtype));
    if (view_bytes(&view) != result->bytes)
        return error_set(&job->error, STATUS_INVALID,
                         "%s gives %" PRId64 " elements, but its destination's shape has %" PRId64,
                         name, result->bytes / dtype_size(result->dtype), view_elements(&view));
    if (!view_is_contiguous(&view) || view.swapped || view.offset % dtype_size(view.dtype) != 0)
        return error_set(&job->error, STATUS_INVALID,
                         "the destination of %s must be contiguous in C order, aligned and "
                         "little-endian",
                         name);
    result->output = job->output_count - 1;
    return true;
}

static bool reply_reserve(struct result *result, struct reply_room *room, struct error *error)
{
    if (result->bytes > PACKET_MAX_INLINE_BYTES - room->bytes)
        return error_set(error, STATUS_INVALID,
                         "the results are too large for a reply, which takes %d bytes: name a "
                         "destination for %s",
                         PACKET_MAX_INLINE_BYTES, op_name(result->op));
    result->output = IN_REPLY;
    result->offset = round_up(room->padded_bytes, RESULT_ALIGNMENT);
    room->bytes += result->bytes;
    room->padded_bytes = result->offset + result->bytes;
    return true;
}

static bool histogram_measure(struct result *result, const struct view *outputs, int64_t bins,
                              struct error *error)
{
    if (outputs->rank == VIEW_MAX_RANK)
        return error_set(error, STATUS_INVALID,
                         "a histogram adds an axis of bins, but its result has %d axes already",
                         VIEW_MAX_RANK);
    struct view counts = *outputs;
    counts.shape[counts.rank] = bins;
    if (!view_init(&counts, result->dtype, counts.rank + 1, counts.shape, error))
        return false;
    result->bytes = view_bytes(&counts);
    return true;
}

bool request_read_result(struct job *job, struct reply_room *room, const struct question *question,
                         enum op op, const Axfold__Tensor *destination)
{
    const struct view *input = &question->input;
    struct result *result = &job->results[job->result_count++];
    *result = (struct result){.op = op, .dtype = op_result_dtype(op, input->dtype)};
    if (!view_init_result(&job->result_view, result->dtype, input, question->axes,
                          question->keepdims, &job->error))
        return false;
    result->bytes = view_bytes(&job->result_view);
    if (op == OP_HISTOGRAM && !histogram_measure(result, &job->result_view,
                                                 question->counting.histogram.bins, &job->error))
        return false;

    if (op_needs_elements(op) && result->bytes > 0 && view_elements(input) == 0)
        return error_set(&job->error, STATUS_INVALID,
                         "%s of no elements has no value: a reduced axis is empty", op_name(op));
    return destination ? destination_read(result, job, input, destination)
                       : reply_reserve(result, room, &job->error);
}

// The results for the reply share one output, so that they leave a GPU in one copy.
bool request_add_room(struct job *job, const struct reply_room *room)
{
    bool needed = false;
    for (int i = 0; i < job->result_count; i++) {
        if (job->results[i].output == IN_REPLY) {
            job->results[i].output = job->output_count;
            needed = true;
        }
    }
    return !needed || request_add_reply(job, room->padded_bytes);
}

bool request_read_reduce(struct job *job, struct packet *packet, const Axfold__Reduce *reduce)
{
    struct question question;
    struct companions companions;
    struct reply_room room = {0};
    job->kind = JOB_REDUCE;
    if (!request_check_fields(job, &reduce->base) ||
        !request_read_input(&question.input, job, packet, reduce->input) ||
        !request_read_question(&question, job, reduce->question) ||
        !request_adopt_question(job, &question) ||
        !request_read_companions(&companions, job, packet, &question.input, reduce->mask,
                                 reduce->other))
        return false;
    Axfold__Operation *const *operations = reduce->question->operations;
    for (size_t i = 0; i < reduce->question->n_operations; i++)
        if (!request_read_result(job, &room, &question, (enum op)operations[i]->op,
                                 operations[i]->destination))
            return false;

    plan_build_beside(&job->plan, &question.input, companions.views, question.axes,
                      job->reduction.indexed);
    return request_add_room(job, &room) && request_place(job, reduce->question->device);
}
