// Reduce: its options, its operations, and where each result goes.
#include "daemon/request_parts.h"
#include "kernels/arithmetic.h"

#include <inttypes.h>
#include <math.h>

enum {
    IN_REPLY = -1,         // a result's output, until the reply's has been added
    RESULT_ALIGNMENT = 16, // within that output
};

// What has been read of one request.
struct reading {
    struct view input;
    uint32_t axes;
    struct reduction_options options;
    int64_t reply_bytes;  // of the results that go back in the reply
    int64_t padded_bytes; // the same, each aligned
};

static bool options_read(struct reading *reading, const Axfold__Reduce *reduce, struct error *error)
{
    if (reduce->n_operations == 0)
        return error_set(error, STATUS_INVALID_ARGUMENT, "the request names no operation");
    if (!isfinite(reduce->ddof))
        return error_set(error, STATUS_INVALID_ARGUMENT, "ddof is not a finite number");
    reading->options.ddof = reduce->ddof;
    reading->options.omit_nan = reduce->nan_policy == AXFOLD__NAN_POLICY__NAN_POLICY_OMIT;
    if (!reading->options.omit_nan &&
        reduce->nan_policy != AXFOLD__NAN_POLICY__NAN_POLICY_PROPAGATE)
        return error_set(error, STATUS_INVALID_ARGUMENT, "%d is not a NaN policy",
                         (int)reduce->nan_policy);

    if (reduce->axes_given)
        return view_axes_mask(&reading->axes, reading->input.rank, reduce->axes,
                              (int64_t)reduce->n_axes, error);
    reading->axes = view_all_axes(&reading->input);
    return reduce->n_axes == 0 ||
           error_set(error, STATUS_INVALID_ARGUMENT, "axes are listed, but axes_given is false");
}

static bool op_check(struct reading *reading, const Axfold__Operation *operation,
                     struct error *error)
{
    if (!op_is_valid(operation->op))
        return error_set(error, STATUS_INVALID_ARGUMENT, "%" PRIu32 " is not an operation",
                         operation->op);
    enum op op = (enum op)operation->op;
    if (operation->parameter != 0)
        return error_set(error, STATUS_INVALID_ARGUMENT, "%s takes no parameter", op_name(op));
    if (reading->options.ops & OP_BIT(op))
        return error_set(error, STATUS_INVALID_ARGUMENT, "%s is repeated", op_name(op));
    reading->options.ops |= OP_BIT(op);
    return true;
}

static bool destination_read(struct result *result, struct job *job, const struct reading *reading,
                             const Axfold__Tensor *message)
{
    struct view view;
    const char *name = op_name(result->op);
    if (!request_read_output(&view, job, &reading->input, message))
        return false;
    if (view.dtype != result->dtype)
        return error_set(&job->error, STATUS_INVALID_ARGUMENT,
                         "%s of %s gives %s, but its destination's dtype is %s", name,
                         dtype_name(reading->input.dtype), dtype_name(result->dtype),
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

static bool reply_reserve(struct result *result, struct reading *reading, struct error *error)
{
    if (result->bytes > PACKET_MAX_INLINE_BYTES - reading->reply_bytes)
        return error_set(error, STATUS_INVALID_ARGUMENT,
                         "the results are too large for a reply, which takes %d bytes: name a "
                         "destination for %s",
                         PACKET_MAX_INLINE_BYTES, op_name(result->op));
    result->output = IN_REPLY;
    result->offset = round_up(reading->padded_bytes, RESULT_ALIGNMENT);
    reading->reply_bytes += result->bytes;
    reading->padded_bytes = result->offset + result->bytes;
    return true;
}

// No operation is taken twice, so the job has room for every result.
static bool operation_read(struct job *job, struct reading *reading,
                           const Axfold__Operation *operation, bool keepdims)
{
    if (!request_check_fields(job, &operation->base) || !op_check(reading, operation, &job->error))
        return false;
    struct result *result = &job->results[job->result_count++];
    result->op = (enum op)operation->op;
    result->dtype = op_result_dtype(result->op, reading->input.dtype);
    if (!view_init_result(&job->result_view, result->dtype, &reading->input, reading->axes,
                          keepdims, &job->error))
        return false;
    result->bytes = view_bytes(&job->result_view);

    if (op_needs_elements(result->op) && result->bytes > 0 && view_elements(&reading->input) == 0)
        return error_set(&job->error, STATUS_INVALID_ARGUMENT,
                         "%s of no elements has no value: a reduced axis is empty",
                         op_name(result->op));
    return operation->destination ? destination_read(result, job, reading, operation->destination)
                                  : reply_reserve(result, reading, &job->error);
}

// The results for the reply share one output, so that they leave a GPU in one copy.
static bool reply_add(struct job *job, const struct reading *reading)
{
    bool needed = false;
    for (int i = 0; i < job->result_count; i++) {
        if (job->results[i].output == IN_REPLY) {
            job->results[i].output = job->output_count;
            needed = true;
        }
    }
    return !needed || request_add_reply(job, reading->padded_bytes);
}

bool request_read_reduce(struct job *job, struct packet *packet, const Axfold__Reduce *reduce)
{
    struct reading reading = {0};
    job->kind = JOB_REDUCE;
    if (!request_check_fields(job, &reduce->base) ||
        !request_read_input(&reading.input, job, packet, reduce->input) ||
        !options_read(&reading, reduce, &job->error))
        return false;
    for (size_t i = 0; i < reduce->n_operations; i++)
        if (!operation_read(job, &reading, reduce->operations[i], reduce->keepdims))
            return false;
    if (!reply_add(job, &reading) || !request_place(job, reduce->device))
        return false;

    reduction_init(&job->reduction, &reading.options);
    plan_build(&job->plan, &reading.input, reading.axes, job->reduction.indexed);
    return true;
}
