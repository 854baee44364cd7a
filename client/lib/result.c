// The library works out the results' shapes itself, so that it can give them room before it asks:
// small ones come back in the reply, and large ones are written straight into a staging region,
// which the result then holds.
#include "client/lib/result.h"

#include <stdlib.h>
#include <string.h>

enum {
    RESULT_ALIGNMENT = 64,
    MOST_BINS = 1 << 24,
    KNOWN_FLAGS =
        AXF_REDUCE_KEEPDIMS | AXF_REDUCE_OMIT_NAN | AXF_REDUCE_MAGNITUDES | AXF_REDUCE_APPROXIMATE
};

struct axf_result {
    axf_request *request; // while it is pending
    bool in_reply;        // the elements come back in the reply
    bool ready;
    char device[DEVICE_NAME_BYTES];
    size_t count;
    axf_tensor tensors[];
};

static bool ops_read(struct reduction *reduction, const axf_op *ops, const double *parameters,
                     size_t count, struct error *error)
{
    if (!ops || count == 0 || count > PACKET_MAX_OPERATIONS)
        return error_set(error, STATUS_INVALID, "a reduction takes 1 to %d operations",
                         PACKET_MAX_OPERATIONS);
    for (size_t i = 0; i < count; i++) {
        if (!op_is_valid(ops[i]))
            return error_set(error, STATUS_INVALID, "%d is not an operation", (int)ops[i]);
        if (op_takes_other((enum op)ops[i]) != op_takes_other((enum op)ops[0]))
            return error_set(error, STATUS_INVALID,
                             "%s and %s cannot be mixed: only one of them takes two inputs",
                             axf_op_name(ops[0]), axf_op_name(ops[i]));
        reduction->ops[i] = ops[i];
        reduction->parameters[i] =
            parameters && op_takes_parameter((enum op)ops[i]) ? parameters[i] : 0;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (ops[earlier] == ops[i] &&
                (ops[i] != AXF_QUANTILE ||
                 reduction->parameters[earlier] == reduction->parameters[i]))
                return error_set(error, STATUS_INVALID, "operation %s is repeated%s",
                                 axf_op_name(ops[i]),
                                 ops[i] == AXF_QUANTILE ? " with the same fraction" : "");
    }
    reduction->op_count = count;
    return true;
}

static bool axes_read(struct reduction *reduction, const axf_reduce_options *options,
                      struct error *error)
{
    if (options->axis_count > 0 && !options->axes)
        return error_set(error, STATUS_INVALID, "axes are counted, but they are NULL");
    if (options->axis_count > AXF_MAX_RANK)
        return error_set(error, STATUS_INVALID, "%zu axes are more than any tensor has",
                         options->axis_count);
    reduction->axes_given = options->axes != NULL;
    reduction->axis_count = options->axis_count;
    for (size_t i = 0; i < options->axis_count; i++)
        reduction->axes[i] = options->axes[i];
    reduction->mask = view_all_axes(&reduction->whole);
    return !options->axes || view_axes_mask(&reduction->mask, reduction->whole.rank,
                                            reduction->axes, (int64_t)options->axis_count, error);
}

const double *reduction_find(const struct reduction *reduction, axf_op op)
{
    for (size_t i = 0; i < reduction->op_count; i++)
        if (reduction->ops[i] == op)
            return &reduction->parameters[i];
    return NULL;
}

int64_t reduction_most_rows(const struct reduction *reduction)
{
    const struct view *whole = &reduction->whole;
    if (whole->rank == 0)
        return 0;
    if (whole->shape[0] != AXF_UNKNOWN_EXTENT)
        return whole->shape[0];
    int64_t rows = INT64_MAX / dtype_size(whole->dtype);
    for (int axis = 1; axis < whole->rank; axis++)
        rows /= whole->shape[axis] > 0 ? whole->shape[axis] : 1;
    return rows;
}

// The daemon checks these. Here it is only what the results' shapes rest on.
static bool extras_read(struct reduction *reduction, const axf_reduce_options *options,
                        struct error *error)
{
    bool binned = reduction_find(reduction, AXF_HISTOGRAM);
    reduction->bin_count = binned ? options->bin_count : 0;
    reduction->range_low = binned ? options->range_low : 0;
    reduction->range_high = binned ? options->range_high : 0;
    bool tolerant = reduction_find(reduction, AXF_COUNT_MISMATCH) ||
                    reduction_find(reduction, AXF_FIRST_MISMATCH);
    reduction->atol = tolerant ? options->atol : 0;
    reduction->rtol = tolerant ? options->rtol : 0;
    if (!binned)
        return true;
    if (options->bin_count < 1 || options->bin_count > MOST_BINS)
        return error_set(error, STATUS_INVALID, "a histogram has 1 to %d bins", MOST_BINS);
    if (reduction->whole.rank == AXF_MAX_RANK &&
        (reduction->mask == 0 || reduction->flags & AXF_REDUCE_KEEPDIMS))
        return error_set(
            error, STATUS_INVALID,
            "a histogram's bins would be one more axis than the %d that a result may have",
            AXF_MAX_RANK);
    return true;
}

bool reduction_read(struct reduction *reduction, axf_client *client, const axf_view *whole,
                    const axf_op *ops, size_t op_count, const axf_reduce_options *options)
{
    if (!flags_check(options->flags, KNOWN_FLAGS, "the reduction", &client->error))
        return false;
    reduction->client = client;
    view_import(&reduction->whole, whole);
    reduction->flags = options->flags;
    reduction->ddof = options->ddof;
    return ops_read(reduction, ops, options->parameters, op_count, &client->error) &&
           axes_read(reduction, options, &client->error) &&
           extras_read(reduction, options, &client->error);
}

bool outputs_check(const struct reduction *reduction, axf_tensor *const *outputs,
                   bool result_wanted)
{
    axf_client *client = reduction->client;
    if (!result_wanted && !outputs)
        return error_set(&client->error, STATUS_INVALID, "there is neither a result nor outputs");
    for (size_t i = 0; outputs && i < reduction->op_count; i++) {
        if (tensor_client(outputs[i]) != client)
            return error_set(&client->error, STATUS_INVALID,
                             "the output for %s is NULL or another client's",
                             axf_op_name(reduction->ops[i]));
        Axfold__Tensor destination;
        if (!tensor_encode_destination(&destination, client, outputs[i]))
            return false;
        staging_withdraw(outputs[i]->buffer);
    }
    return true;
}

void operations_encode(struct operations *operations, const struct reduction *reduction,
                       const char *device)
{
    Axfold__Question *question = &operations->question;
    axfold__question__init(question);
    question->n_operations = reduction->op_count;
    question->operations = operations->pointers;
    question->axes_given = reduction->axes_given;
    question->n_axes = reduction->axis_count;
    question->axes = (int64_t *)reduction->axes;
    question->keepdims = (reduction->flags & AXF_REDUCE_KEEPDIMS) != 0;
    question->ddof = reduction->ddof;
    question->nan_policy = reduction->flags & AXF_REDUCE_OMIT_NAN
                               ? AXFOLD__NAN_POLICY__NAN_POLICY_OMIT
                               : AXFOLD__NAN_POLICY__NAN_POLICY_PROPAGATE;
    question->magnitudes = (reduction->flags & AXF_REDUCE_MAGNITUDES) != 0;
    question->approximate = (reduction->flags & AXF_REDUCE_APPROXIMATE) != 0;
    question->bin_count = reduction->bin_count;
    question->range_low = reduction->range_low;
    question->range_high = reduction->range_high;
    question->atol = reduction->atol;
    question->rtol = reduction->rtol;
    if (device)
        question->device = (char *)device;
    for (size_t i = 0; i < reduction->op_count; i++) {
        operations->pointers[i] = &operations->items[i];
        axfold__operation__init(&operations->items[i]);
        operations->items[i].op = reduction->ops[i];
        operations->items[i].parameter = reduction->parameters[i];
    }
}

static bool result_view_init(struct view *view, const struct reduction *reduction, axf_op op)
{
    struct error *error = &reduction->client->error;
    const struct view *input = &reduction->whole;
    if (!view_init_result(view, op_result_dtype((enum op)op, input->dtype), input, reduction->mask,
                          reduction->flags & AXF_REDUCE_KEEPDIMS, error))
        return false;
    if (op != AXF_HISTOGRAM)
        return true;
    struct view outputs = *view;
    outputs.shape[outputs.rank] = reduction->bin_count;
    return view_init(view, outputs.dtype, outputs.rank + 1, outputs.shape, error);
}

// Lays the results out one after another in a new buffer.
static bool result_place(axf_result *result, const struct reduction *reduction)
{
    axf_client *client = reduction->client;
    const struct view *input = &reduction->whole;
    int64_t size = 0;
    for (size_t i = 0; i < result->count; i++) {
        struct view view;
        if (!result_view_init(&view, reduction, reduction->ops[i]))
            return false;
        view.offset = (size + RESULT_ALIGNMENT - 1) / RESULT_ALIGNMENT * RESULT_ALIGNMENT;
        if (view_bytes(&view) > INT64_MAX / 2 - view.offset)
            return error_set(&client->error, STATUS_NO_MEMORY, "the results are too large");
        size = view.offset + view_bytes(&view);
        view_export(&result->tensors[i].view, &view);
    }
    // In a reply each result also carries its shape.
    int64_t shape_bytes = (int64_t)(result->count * (input->rank + 1) * sizeof(int64_t));
    result->in_reply = size + shape_bytes <= PACKET_MAX_INLINE_BYTES;
    struct buffer *buffer = result->in_reply ? buffer_create_local(client, (size_t)size)
                                             : staging_acquire(client, size);
    for (size_t i = 0; i < result->count; i++)
        result->tensors[i].buffer = buffer_reference(buffer);
    buffer_unreference(buffer);
    return buffer != NULL;
}

static axf_result *result_create(const struct reduction *reduction, axf_tensor *const *outputs)
{
    axf_result *result = malloc(sizeof *result + reduction->op_count * sizeof result->tensors[0]);
    if (!result) {
        error_format(&reduction->client->error, STATUS_NO_MEMORY, "out of memory");
        return NULL;
    }
    *result = (axf_result){.count = reduction->op_count};
    if (outputs) {
        for (size_t i = 0; i < result->count; i++) {
            result->tensors[i] = *outputs[i];
            buffer_reference(result->tensors[i].buffer);
        }
    } else if (!result_place(result, reduction)) {
        free(result);
        return NULL;
    }
    return result;
}

static void result_free(axf_result *result)
{
    if (result->request)
        request_drop_target(result->request);
    for (size_t i = 0; i < result->count; i++)
        buffer_unreference(result->tensors[i].buffer);
    free(result);
}

static bool result_apply(const struct completion *completion, const Axfold__Reply *reply,
                         struct error *error)
{
    axf_result *result = completion->target;
    if (reply->n_results != result->count)
        return error_set(error, STATUS_PROTOCOL, "the daemon sent the wrong number of results");
    for (size_t i = 0; result->in_reply && i < result->count; i++) {
        const axf_tensor *tensor = &result->tensors[i];
        const ProtobufCBinaryData *data = &reply->results[i]->data;
        if (reply->results[i]->dtype != tensor->view.dtype ||
            data->len != (size_t)axf_tensor_count(tensor) * axf_dtype_size(tensor->view.dtype))
            return error_set(error, STATUS_PROTOCOL, "the daemon sent a result of the wrong form");
        if (data->len > 0)
            memcpy(tensor->buffer->data + tensor->view.offset, data->data, data->len);
    }
    memcpy(result->device, reply->device, strnlen(reply->device, sizeof result->device - 1));
    result->ready = true;
    return true;
}

bool result_submit(axf_result **result, const struct reduction *reduction,
                   axf_tensor *const *outputs, Axfold__Request *message,
                   struct operations *operations, struct completion completion,
                   axf_request **request)
{
    axf_client *client = reduction->client;
    axf_result *made = result_create(reduction, outputs);
    if (!made)
        return false;
    bool submitted = true;
    for (size_t i = 0; submitted && !made->in_reply && i < made->count; i++) {
        operations->items[i].destination = &operations->destinations[i];
        submitted =
            tensor_encode_destination(&operations->destinations[i], client, &made->tensors[i]);
    }
    completion.apply = result_apply;
    completion.target = made;
    completion.link = &made->request;
    // Were the result released early, its region must not be reused while the daemon writes.
    completion.staged_output = outputs ? NULL : made->tensors[0].buffer;
    submitted = submitted && request_submit(client, message, -1, &completion, request);
    if (submitted && result)
        *result = made;
    else
        result_free(made);
    return submitted;
}

axf_tensor *axf_result_tensor(const axf_result *result, size_t index)
{
    bool present = result && result->ready && index < result->count;
    return present ? (axf_tensor *)&result->tensors[index] : NULL;
}

const void *axf_result_data(const axf_result *result, size_t index)
{
    return axf_tensor_data(axf_result_tensor(result, index));
}

const char *axf_result_device(const axf_result *result)
{
    return result && result->ready ? result->device : NULL;
}

void axf_result_release(axf_result *result)
{
    if (!result)
        return;
    axf_client *client = tensor_client(&result->tensors[0]);
    client->references++;
    result_free(result);
    call_end_release(client);
}
