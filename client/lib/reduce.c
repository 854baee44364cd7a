// A reduction is one request wherever the daemon can see all the inputs at once. A stream, or much
// of the caller's memory, goes through a running state instead, unless no state can serve.
#include "client/lib/embedded.h"
#include "client/lib/gather.h"
#include "client/lib/groups.h"
#include "client/lib/lazy.h"
#include "client/lib/state.h"
#include "client/lib/stream.h"

#include <inttypes.h>
#include <string.h>

enum {
    // Up to here the caller's memory is staged whole, which saves the state's two round trips.
    LARGEST_WHOLE_BYTES = 4 * PIECE_BYTES
};

static bool reduce_whole(axf_result **result, struct spec *spec, struct inputs *inputs,
                         const axf_reduce_options *options, axf_request **request)
{
    struct sources sources;
    struct completion completion = {0};
    int64_t edge_bytes = spec->edges ? (spec->bin_count + 1) * (int64_t)sizeof *spec->edges : 0;
    if (!inputs_encode(&sources, &completion, inputs, PACKET_MAX_INLINE_BYTES - edge_bytes))
        return false;
    spec->input = view_import(inputs_view(inputs));
    struct operations operations;
    operations_encode(&operations, spec, options->device);
    Axfold__Reduce reduce = AXFOLD__REDUCE__INIT;
    reduce.input = sources.pointers[ROLE_INPUT];
    reduce.mask = sources.pointers[ROLE_MASK];
    reduce.other = sources.pointers[ROLE_OTHER];
    reduce.labels = sources.pointers[ROLE_LABELS];
    reduce.question = &operations.question;
    Axfold__Request message = REQUEST_OF(REDUCE, reduce, &reduce);
    return result_submit(result, inputs->client, spec, options->outputs, &message, &operations,
                         completion, request);
}

static bool input_is_large(const struct inputs *inputs, enum role which)
{
    const axf_tensor *tensor = &inputs->tensors[which];
    if (tensor_is_sparse(tensor))
        return tensor_gathered_bytes(tensor) > LARGEST_WHOLE_BYTES;
    int64_t largest = tensor->buffer->kind == BUFFER_LOCAL ? LARGEST_WHOLE_BYTES : PIECE_BYTES;
    return tensor_is_private(tensor) &&
           (view_is_endless(&tensor->view) || inputs_span(inputs, which) > largest);
}

static bool inputs_need_state(const struct inputs *inputs, const struct spec *spec)
{
    bool large = false;
    FOR_EACH (i, inputs)
        large |= input_is_large(inputs, i);
    if (!large || !state_is_worthwhile(spec) ||
        (view_is_endless(inputs_view(inputs)) && !(spec->axes & 1)))
        return false;
    struct pieces pieces;
    pieces_plan(&pieces, &inputs->tensors[feed_lead(inputs)].view);
    return pieces.cut_count > 0;
}

// The daemon learns of the tensors only after it has placed the state.
static const char *state_device(const struct spec *spec, const struct inputs *inputs,
                                const axf_reduce_options *options)
{
    if (options->device && options->device[0] && strcmp(options->device, "auto") != 0)
        return options->device;
    for (size_t i = 0; i < ROLE_COUNT + (options->outputs ? spec->op_count : 0); i++) {
        const char *device =
            axf_tensor_device(i < ROLE_COUNT ? inputs->given[i] : options->outputs[i - ROLE_COUNT]);
        if (device && strcmp(device, "cpu") != 0)
            return device;
    }
    return NULL;
}

static bool reduce_through_state(axf_result **result, struct spec *spec, struct buffer *state,
                                 struct inputs *inputs, const axf_reduce_options *options,
                                 axf_request **request)
{
    static const int64_t origin[AXF_MAX_RANK];
    struct feed feed = {.state = state, .origin = origin, .finish_follows = true};
    if (!feed_send(&feed, inputs, NULL))
        return false;
    spec->input = view_import(inputs_view(inputs));
    // A stream of no rows is an empty tensor, whose extremes are errors.
    if (view_elements(&spec->input) == 0)
        return reduce_whole(result, spec, inputs, options, request);
    return state_finish(result, state, spec, options->outputs, request);
}

static bool reduce_submit(axf_result **result, struct spec *spec, struct inputs *inputs,
                          const axf_reduce_options *options, axf_request **request)
{
    if (inputs_need_state(inputs, spec)) {
        FOR_EACH (i, inputs)
            if (inputs->tensors[i].buffer->kind == BUFFER_DEVICE &&
                !buffer_await(inputs->tensors[i].buffer))
                return false;
        struct error *error = &inputs->client->error;
        struct error kept = *error;
        struct buffer *state =
            state_open(inputs->client, spec, state_device(spec, inputs, options), NULL);
        if (state) {
            bool submitted = reduce_through_state(result, spec, state, inputs, options, request);
            buffer_unreference(state);
            return submitted;
        }
        if (error->status != STATUS_LIMIT)
            return false;
        *error = kept;
    }
    if (view_is_endless(inputs_view(inputs)) && !inputs_take_stream(inputs, ROLE_INPUT))
        return false;
    // Without quantiles, what no state can serve has results that are large themselves.
    FOR_EACH (i, inputs)
        if (inputs->tensors[i].buffer->kind == BUFFER_LOCAL && input_is_large(inputs, i) &&
            spec_traits(spec) & OP_RANKED && !tensor_copy_whole(&inputs->tensors[i]))
            return false;
    return reduce_whole(result, spec, inputs, options, request);
}

// Host memory for which a GPU is named goes to the daemon, so that this process needs no context.
static bool reduce_is_embedded(const struct spec *spec, const struct inputs *inputs,
                               const axf_reduce_options *options)
{
    bool on_gpu = false;
    for (size_t i = 0; i < ROLE_COUNT + (options->outputs ? spec->op_count : 0); i++) {
        const axf_tensor *tensor =
            i < ROLE_COUNT ? inputs->given[i] : options->outputs[i - ROLE_COUNT];
        if (tensor && !tensor_is_own(tensor))
            return false;
        on_gpu |= tensor && tensor->buffer->kind == BUFFER_GPU;
    }
    return embedded && (on_gpu || device_is_host(options->device));
}

static bool reduce_embedded(axf_result **result, const struct spec *spec,
                            const struct inputs *inputs, const axf_reduce_options *options,
                            axf_request **request)
{
    axf_result *made = result_begin_embedded(inputs->client, spec, options->outputs);
    return result_end_embedded(
        result, made, made && embedded->reduce(made, spec, inputs, options->device), request);
}

// An empty axis has a message of its own, and an unknown one may be long enough.
static bool k_check(const struct spec *spec, struct error *error)
{
    const int64_t k = spec_k(spec);
    int64_t length = 1;
    for (int axis = 0; k > 0 && axis < spec->input.rank; axis++)
        if (spec->axes >> axis & 1)
            length *= spec->input.shape[axis];
    return length <= 0 || k <= length ||
           error_set(error, STATUS_INVALID,
                     "k is %" PRId64 ", but the reduced axes have only %" PRId64 " elements", k,
                     length);
}

axf_status axf_reduce(axf_result **result, axf_tensor *input, const axf_op *ops, size_t op_count,
                      const axf_reduce_options *options, axf_request **request)
{
    if (result)
        *result = NULL;
    axf_client *client = tensor_client(input);
    axf_reduce_options chosen;
    struct spec spec;
    if (!call_begin(client, request) ||
        !options_read(&chosen, sizeof chosen, options, &client->error) ||
        !tensor_await_source(client, input) ||
        (chosen.labels && chosen.group_count == 0 &&
         !groups_count(&chosen.group_count, client, chosen.labels)) ||
        !spec_import(&spec, &input->view, ops, op_count, &chosen, &client->error) ||
        !k_check(&spec, &client->error) ||
        !outputs_check(client, &spec, chosen.outputs, result != NULL))
        return call_end(client, false);
    struct inputs inputs;
    bool submitted = inputs_init(&inputs, &spec, spec.axes,
                                 (axf_tensor *[]){input, chosen.mask, chosen.other, chosen.labels});
    const struct lazy_calls *lazy = lazy_calls_among(&inputs);
    if (submitted && lazy)
        submitted = lazy->reduce(result, &spec, &inputs, ops, &chosen) &&
                    request_hand_over_ended(client, request);
    else if (submitted && reduce_is_embedded(&spec, &inputs, &chosen))
        submitted = reduce_embedded(result, &spec, &inputs, &chosen, request);
    else if (submitted)
        submitted = reduce_submit(result, &spec, &inputs, &chosen, request);
    inputs_clear(&inputs);
    return call_end(client, submitted);
}
