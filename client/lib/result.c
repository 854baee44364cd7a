// The library works out the results' shapes itself, so that it can give them room before it asks:
// small ones come back in the reply, and large ones are written straight into a staging region,
// which the result then holds.
#include "client/lib/result.h"

#include <stdlib.h>
#include <string.h>

enum {
    RESULT_ALIGNMENT = 64
};

bool outputs_check(axf_client *client, const struct spec *spec, axf_tensor *const *outputs,
                   bool result_wanted)
{
    if (!result_wanted && !outputs)
        return error_set(&client->error, STATUS_INVALID, "there is neither a result nor outputs");
    for (size_t i = 0; outputs && i < spec->op_count; i++) {
        if (tensor_client(outputs[i]) != client)
            return error_set(&client->error, STATUS_INVALID,
                             "the output for %s is NULL or another client's",
                             op_name(spec->ops[i]));
        Axfold__Tensor destination;
        if (!outputs[i]->buffer->writable &&
            !tensor_encode_destination(&destination, client, outputs[i]))
            return false;
        staging_withdraw(outputs[i]->buffer);
    }
    return true;
}

void operations_encode(struct operations *operations, const struct spec *spec, const char *device)
{
    Axfold__Question *question = &operations->question;
    axfold__question__init(question);
    question->n_operations = spec->op_count;
    question->operations = operations->pointers;
    question->axes_given = spec->axes != view_all_axes(&spec->input);
    question->axes = operations->axes;
    for (int axis = 0; question->axes_given && axis < spec->input.rank; axis++)
        if (spec->axes >> axis & 1)
            operations->axes[question->n_axes++] = axis;
    question->keepdims = (spec->flags & AXF_REDUCE_KEEPDIMS) != 0;
    question->ddof = spec->ddof;
    question->nan_policy = spec->flags & AXF_REDUCE_OMIT_NAN
                               ? AXFOLD__NAN_POLICY__NAN_POLICY_OMIT
                               : AXFOLD__NAN_POLICY__NAN_POLICY_PROPAGATE;
    question->magnitudes = (spec->flags & AXF_REDUCE_MAGNITUDES) != 0;
    question->approximate = (spec->flags & AXF_REDUCE_APPROXIMATE) != 0;
    question->f64 = (spec->flags & AXF_REDUCE_F64) != 0;
    question->f64_edges = (spec->flags & AXF_REDUCE_F64_EDGES) != 0;
    question->weighted = (spec->flags & AXF_REDUCE_WEIGHTED) != 0;
    question->group_count = spec->group_count;
    question->n_edges = spec->edges ? (size_t)spec->bin_count + 1 : 0;
    question->edges = (double *)spec->edges;
    question->bin_count = spec->bin_count;
    question->range_low = spec->range_low;
    question->range_high = spec->range_high;
    question->atol = spec->atol;
    question->rtol = spec->rtol;
    if (device)
        question->device = (char *)device;
    for (size_t i = 0; i < spec->op_count; i++) {
        operations->pointers[i] = &operations->items[i];
        axfold__operation__init(&operations->items[i]);
        operations->items[i].op = spec->ops[i];
        operations->items[i].parameter = spec->parameters[i];
    }
}

// Lays the results out one after another in a new buffer.
static bool result_place(axf_result *result, axf_client *client, const struct spec *spec,
                         bool local)
{
    const struct view *input = &spec->input;
    int64_t size = 0;
    for (size_t i = 0; i < result->count; i++) {
        struct view view;
        if (!spec_result_view(&view, spec, spec->ops[i], &client->error))
            return false;
        view.offset = (size + RESULT_ALIGNMENT - 1) / RESULT_ALIGNMENT * RESULT_ALIGNMENT;
        if (view_bytes(&view) > INT64_MAX / 2 - view.offset)
            return error_set(&client->error, STATUS_NO_MEMORY, "the results are too large");
        size = view.offset + view_bytes(&view);
        view_export(&result->tensors[i].view, &view);
    }
    // In a reply each result also carries its shape.
    int64_t shape_bytes = (int64_t)(result->count * (input->rank + 2) * sizeof(int64_t));
    result->in_reply = size + shape_bytes <= PACKET_MAX_INLINE_BYTES;
    struct buffer *buffer = result->in_reply || local ? buffer_create_local(client, (size_t)size)
                                                      : staging_acquire(client, size);
    for (size_t i = 0; i < result->count; i++)
        result->tensors[i].buffer = buffer_reference(buffer);
    buffer_unreference(buffer);
    return buffer != NULL;
}

static axf_result *result_create(axf_client *client, const struct spec *spec,
                                 axf_tensor *const *outputs, bool local)
{
    axf_result *result = malloc(sizeof *result + spec->op_count * sizeof result->tensors[0]);
    if (!result) {
        error_format(&client->error, STATUS_NO_MEMORY, "out of memory");
        return NULL;
    }
    *result = (axf_result){.count = spec->op_count};
    if (outputs) {
        for (size_t i = 0; i < result->count; i++) {
            result->tensors[i] = *outputs[i];
            buffer_reference(result->tensors[i].buffer);
        }
    } else if (!result_place(result, client, spec, local)) {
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

bool result_submit(axf_result **result, axf_client *client, const struct spec *spec,
                   axf_tensor *const *outputs, Axfold__Request *message,
                   struct operations *operations, struct completion completion,
                   axf_request **request)
{
    axf_result *made = result_create(client, spec, outputs, false);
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

axf_result *result_begin_embedded(axf_client *client, const struct spec *spec,
                                  axf_tensor *const *outputs)
{
    return result_create(client, spec, outputs, true);
}

bool result_end_embedded(axf_result **result, axf_result *made, bool done, axf_request **request)
{
    if (!made)
        return false;
    made->ready = done && request_hand_over_ended(tensor_client(made->tensors), request);
    done = made->ready;
    if (done && result)
        *result = made;
    else
        result_free(made);
    return done;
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
