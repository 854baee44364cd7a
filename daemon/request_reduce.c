// Reduce: its options, its operations, and where each result goes.
#include "daemon/request_parts.h"
#include "kernels/arithmetic.h"

#include <inttypes.h>
#include <math.h>

enum {
    IN_REPLY = -1,         // a result's output, until the reply's has been added
    RESULT_ALIGNMENT = 16, // within that output
};

static bool options_read(struct question *question, const Axfold__Question *message,
                         struct error *error)
{
    if (!message || message->n_operations == 0)
        return error_set(error, STATUS_INVALID_ARGUMENT, "the request names no operation");
    if (!isfinite(message->ddof))
        return error_set(error, STATUS_INVALID_ARGUMENT, "ddof is not a finite number");
    bool omit_nan = message->nan_policy == AXFOLD__NAN_POLICY__NAN_POLICY_OMIT;
    if (!omit_nan && message->nan_policy != AXFOLD__NAN_POLICY__NAN_POLICY_PROPAGATE)
        return error_set(error, STATUS_INVALID_ARGUMENT, "%d is not a NaN policy",
                         (int)message->nan_policy);
    question->options = (struct reduction_options){.omit_nan = omit_nan, .ddof = message->ddof};
    question->keepdims = message->keepdims;

    if (message->axes_given)
        return view_axes_mask(&question->axes, question->input.rank, message->axes,
                              (int64_t)message->n_axes, error);
    question->axes = view_all_axes(&question->input);
    return message->n_axes == 0 ||
           error_set(error, STATUS_INVALID_ARGUMENT, "axes are listed, but axes_given is false");
}

static bool parameter_read(struct reduction_options *options, enum op op, double parameter,
                           struct error *error)
{
    if (!op_takes_parameter(op))
        return parameter == 0 ||
               error_set(error, STATUS_INVALID_ARGUMENT, "%s takes no parameter", op_name(op));
    if (!(parameter >= 0))
        return error_set(error, STATUS_INVALID_ARGUMENT,
                         "the limit of %s must be 0 or more, not %g", op_name(op), parameter);
    if (options->ops & (OP_BIT(OP_COUNT_BEYOND) | OP_BIT(OP_FIRST_BEYOND)) &&
        parameter != options->limit.real)
        return error_set(error, STATUS_INVALID_ARGUMENT,
                         "count_beyond and first_beyond must have one limit in a request");
    options->limit = limit_of(parameter);
    return true;
}

static bool op_check(struct question *question, const Axfold__Operation *operation,
                     struct error *error)
{
    if (!op_is_valid(operation->op))
        return error_set(error, STATUS_INVALID_ARGUMENT, "%" PRIu32 " is not an operation",
                         operation->op);
    enum op op = (enum op)operation->op;
    if (!parameter_read(&question->options, op, operation->parameter, error))
        return false;
    if (question->options.ops & OP_BIT(op))
        return error_set(error, STATUS_INVALID_ARGUMENT, "%s is repeated", op_name(op));
    question->options.ops |= OP_BIT(op);
    return true;
}

bool request_read_question(struct question *question, struct job *job,
                           const Axfold__Question *message)
{
    if (!options_read(question, message, &job->error) || !request_check_fields(job, &message->base))
        return false;
    for (size_t i = 0; i < message->n_operations; i++)
        if (!request_check_fields(job, &message->operations[i]->base) ||
            !op_check(question, message->operations[i], &job->error))
            return false;
    return true;
}

static bool destination_read(struct result *result, struct job *job, const struct view *input,
                             const Axfold__Tensor *message)
{
    struct view view;
    const char *name = op_name(result->op);
    if (!request_read_output(&view, job, input, message))
        return false;
    if (view.dtype != result->dtype)
        return error_set(&job->error, STATUS_INVALID_ARGUMENT,
                         "%s of %s gives %s, but its destination's dtype is %s", name,
                         dtype_name(input->dtype), dtype_name(result->dtype),
                         dtype_name(view.dtype));
    if (view_bytes(&view) != result->bytes)
        return error_set(&job->error, STATUS_INVALID_ARGUMENT,
                         "%s gives %" PRId64 " elements, but its destination's shape has %" PRId64,
                         name, view_elements(&job->result_view), view_elements(&view));
    if (!view_is_contiguous(&view) || view.swapped || view.offset % dtype_size(view.dtype) != 0)
        return error_set(&job->error, STATUS_INVALID_ARGUMENT,
                         "the destination of %s must be contiguous in C order, aligned and "
                         "little-endian",
                         name);
    result->output = job->output_count - 1;
    return true;
}

static bool reply_reserve(struct result *result, struct reply_room *room, struct error *error)
{
    if (result->bytes > PACKET_MAX_INLINE_BYTES - room->bytes)
        return error_set(error, STATUS_INVALID_ARGUMENT,
                         "the results are too large for a reply, which takes %d bytes: name a "
                         "destination for %s",
                         PACKET_MAX_INLINE_BYTES, op_name(result->op));
    result->output = IN_REPLY;
    result->offset = round_up(room->padded_bytes, RESULT_ALIGNMENT);
    room->bytes += result->bytes;
    room->padded_bytes = result->offset + result->bytes;
    return true;
}

// No operation is taken twice, so the job has room for every result.
bool request_read_result(struct job *job, struct reply_room *room, const struct question *question,
                         enum op op, const Axfold__Tensor *destination)
{
    const struct view *input = &question->input;
    struct result *result = &job->results[job->result_count++];
    result->op = op;
    result->dtype = op_result_dtype(op, input->dtype);
    if (!view_init_result(&job->result_view, result->dtype, input, question->axes,
                          question->keepdims, &job->error))
        return false;
    result->bytes = view_bytes(&job->result_view);

    if (op_needs_elements(op) && result->bytes > 0 && view_elements(input) == 0)
        return error_set(&job->error, STATUS_INVALID_ARGUMENT,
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
    struct reply_room room = {0};
    job->kind = JOB_REDUCE;
    if (!request_check_fields(job, &reduce->base) ||
        !request_read_input(&question.input, job, packet, reduce->input) ||
        !request_read_question(&question, job, reduce->question))
        return false;
    Axfold__Operation *const *operations = reduce->question->operations;
    for (size_t i = 0; i < reduce->question->n_operations; i++)
        if (!request_read_result(job, &room, &question, (enum op)operations[i]->op,
                                 operations[i]->destination))
            return false;

    reduction_init(&job->reduction, &question.options);
    plan_build(&job->plan, &question.input, question.axes, job->reduction.indexed);
    return request_add_room(job, &room) && request_place(job, reduce->question->device);
}
