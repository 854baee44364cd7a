// Reductions and their results. The library works out the results' shapes itself, so that it can
// give them room before it asks: small ones come back in the reply, and large ones are written
// straight into a staging region, which the result then holds.
#include "client/lib/request.h"
#include "client/lib/tensor.h"
#include "proto/op.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    RESULT_ALIGNMENT = 64,
    KNOWN_FLAGS = AXF_REDUCE_KEEPDIMS | AXF_REDUCE_OMIT_NAN
};

struct axf_result {
    axf_request *request; // while it is pending
    bool in_reply;        // the elements come back in the reply
    bool ready;
    char device[32];
    size_t count;
    axf_tensor tensors[];
};

// A call's arguments, checked.
struct reduction {
    axf_client *client;
    const axf_tensor *input;
    const axf_op *ops;
    size_t op_count;
    axf_reduce_options options;
    int64_t axes[AXF_MAX_RANK];
};

static bool reduction_check(struct reduction *reduction, bool result_wanted)
{
    struct error *error = &reduction->client->error;
    const axf_reduce_options *options = &reduction->options;
    if (!result_wanted && !options->outputs)
        return error_set(error, STATUS_INVALID_ARGUMENT, "there is neither a result nor outputs");
    if (options->flags & ~(uint64_t)KNOWN_FLAGS)
        return error_set(error, STATUS_UNSUPPORTED, "a flag of the reduction is unknown");
    if (!reduction->ops || reduction->op_count == 0 || reduction->op_count > PACKET_MAX_OPERATIONS)
        return error_set(error, STATUS_INVALID_ARGUMENT, "a reduction takes 1 to %d operations",
                         PACKET_MAX_OPERATIONS);
    for (size_t i = 0; i < reduction->op_count; i++) {
        axf_op op = reduction->ops[i];
        if (!op_is_valid(op))
            return error_set(error, STATUS_INVALID_ARGUMENT, "%d is not an operation", (int)op);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (reduction->ops[earlier] == op)
                return error_set(error, STATUS_INVALID_ARGUMENT, "operation %s is repeated",
                                 axf_op_name(op));
        if (options->outputs && tensor_client(options->outputs[i]) != reduction->client)
            return error_set(error, STATUS_INVALID_ARGUMENT,
                             "the output for %s is NULL or another client's", axf_op_name(op));
    }
    if (options->axis_count > 0 && !options->axes)
        return error_set(error, STATUS_INVALID_ARGUMENT, "axes are counted, but they are NULL");
    if (options->axis_count > AXF_MAX_RANK)
        return error_set(error, STATUS_INVALID_ARGUMENT, "%zu axes are more than any tensor has",
                         options->axis_count);
    for (size_t i = 0; i < options->axis_count; i++)
        reduction->axes[i] = options->axes[i];
    return true;
}

// Lays the results out one after another in a new buffer.
static bool result_place(axf_result *result, const struct reduction *reduction)
{
    axf_client *client = reduction->client;
    const axf_reduce_options *options = &reduction->options;
    struct view input;
    view_import(&input, &reduction->input->view);
    uint32_t mask = view_all_axes(&input);
    if (options->axes && !view_axes_mask(&mask, input.rank, reduction->axes,
                                         (int64_t)options->axis_count, &client->error))
        return false;

    int64_t size = 0;
    for (size_t i = 0; i < result->count; i++) {
        struct view view;
        if (!view_init_result(&view, op_result_dtype((enum op)reduction->ops[i], input.dtype),
                              &input, mask, options->flags & AXF_REDUCE_KEEPDIMS, &client->error))
            return false;
        view.offset = (size + RESULT_ALIGNMENT - 1) / RESULT_ALIGNMENT * RESULT_ALIGNMENT;
        if (view_bytes(&view) > INT64_MAX / 2 - view.offset)
            return error_set(&client->error, STATUS_NO_MEMORY, "the results are too large");
        size = view.offset + view_bytes(&view);
        view_export(&result->tensors[i].view, &view);
    }
    // In a reply each result also carries its shape.
    int64_t shape_bytes = (int64_t)(result->count * input.rank * sizeof(int64_t));
    result->in_reply = size + shape_bytes <= PACKET_MAX_INLINE_BYTES;
    struct buffer *buffer = result->in_reply ? buffer_create_local(client, (size_t)size)
                                             : staging_acquire(client, size);
    for (size_t i = 0; i < result->count; i++)
        result->tensors[i].buffer = buffer_reference(buffer);
    buffer_unreference(buffer);
    return buffer != NULL;
}

static axf_result *result_create(const struct reduction *reduction)
{
    axf_result *result = malloc(sizeof *result + reduction->op_count * sizeof result->tensors[0]);
    if (!result) {
        error_format(&reduction->client->error, STATUS_NO_MEMORY, "out of memory");
        return NULL;
    }
    *result = (axf_result){.count = reduction->op_count};
    if (reduction->options.outputs) {
        for (size_t i = 0; i < result->count; i++) {
            result->tensors[i] = *reduction->options.outputs[i];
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
    snprintf(result->device, sizeof result->device, "%s", reply->device);
    result->ready = true;
    return true;
}

static bool reduction_submit(axf_result *result, const struct reduction *reduction,
                             axf_request **request)
{
    axf_client *client = reduction->client;
    const axf_reduce_options *options = &reduction->options;
    bool in_reply = result->in_reply;

    Axfold__Tensor destinations[PACKET_MAX_OPERATIONS];
    Axfold__Operation operations[PACKET_MAX_OPERATIONS];
    Axfold__Operation *pointers[PACKET_MAX_OPERATIONS];
    for (size_t i = 0; i < result->count; i++) {
        pointers[i] = &operations[i];
        axfold__operation__init(&operations[i]);
        operations[i].op = reduction->ops[i];
        operations[i].destination = in_reply ? NULL : &destinations[i];
        if (!in_reply && !tensor_encode_destination(&destinations[i], client, &result->tensors[i]))
            return false;
    }

    Axfold__Tensor input;
    Axfold__Reduce reduce = AXFOLD__REDUCE__INIT;
    reduce.input = &input;
    reduce.n_operations = result->count;
    reduce.operations = pointers;
    reduce.axes_given = options->axes != NULL;
    reduce.n_axes = options->axis_count;
    reduce.axes = (int64_t *)reduction->axes;
    reduce.keepdims = (options->flags & AXF_REDUCE_KEEPDIMS) != 0;
    reduce.ddof = options->ddof;
    if (options->flags & AXF_REDUCE_OMIT_NAN)
        reduce.nan_policy = AXFOLD__NAN_POLICY__NAN_POLICY_OMIT;
    if (options->device)
        reduce.device = (char *)options->device;
    Axfold__Request message = AXFOLD__REQUEST__INIT;
    message.kind_case = AXFOLD__REQUEST__KIND_REDUCE;
    message.reduce = &reduce;

    struct completion completion = {
        .apply = result_apply,
        .target = result,
        .link = &result->request,
        // Were the result released early, its region must not be reused while the daemon writes.
        .staged_output = options->outputs ? NULL : result->tensors[0].buffer,
    };
    bool submitted =
        tensor_encode_source(&input, &completion.staged_input, client, reduction->input) &&
        request_submit(client, &message, -1, &completion, request);
    buffer_unreference(completion.staged_input);
    return submitted;
}

axf_status axf_reduce(axf_result **result, axf_tensor *input, const axf_op *ops, size_t op_count,
                      const axf_reduce_options *options, axf_request **request)
{
    if (result)
        *result = NULL;
    axf_client *client = tensor_client(input);
    struct reduction reduction = {
        .client = client, .input = input, .ops = ops, .op_count = op_count};
    if (!call_begin(client, request) ||
        !options_read(&reduction.options, sizeof reduction.options, options, &client->error) ||
        !reduction_check(&reduction, result != NULL))
        return call_end(client, false);

    axf_result *made = result_create(&reduction);
    bool submitted = made && reduction_submit(made, &reduction, request);
    if (submitted && result)
        *result = made;
    else if (made)
        result_free(made);
    return call_end(client, submitted);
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
