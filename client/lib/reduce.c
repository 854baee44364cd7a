// A reduction is one request wherever the daemon can see all the input at once. A stream, or much
// of the caller's memory, goes through a running state instead, unless the daemon refuses one so
// large.
#include "client/lib/pieces.h"
#include "client/lib/state.h"
#include "client/lib/stream.h"

#include <string.h>

enum {
    // Up to here the caller's memory is staged whole, which saves the state's two round trips.
    LARGEST_WHOLE_BYTES = 4 * PIECE_BYTES
};

static bool reduce_whole(axf_result **result, const struct reduction *reduction,
                         const axf_tensor *input, const axf_reduce_options *options,
                         axf_request **request)
{
    struct operations operations;
    operations_encode(&operations, reduction, options->device);
    Axfold__Tensor source;
    Axfold__Reduce reduce = AXFOLD__REDUCE__INIT;
    reduce.input = &source;
    reduce.question = &operations.question;
    Axfold__Request message = AXFOLD__REQUEST__INIT;
    message.kind_case = AXFOLD__REQUEST__KIND_REDUCE;
    message.reduce = &reduce;

    struct buffer *staged = NULL;
    bool submitted =
        tensor_encode_source(&source, &staged, reduction->client, input) &&
        result_submit(result, reduction, options->outputs, &message, &operations, staged, request);
    buffer_unreference(staged);
    return submitted;
}

static bool input_needs_state(const axf_tensor *input, const struct reduction *reduction)
{
    if (!tensor_is_private(input))
        return false;
    if (view_is_endless(&input->view)) {
        if (!(reduction->mask & 1))
            return false;
    } else {
        int64_t begin;
        int64_t end;
        view_span(&begin, &end, &reduction->whole);
        if (end - begin <=
            (input->buffer->kind == BUFFER_LOCAL ? LARGEST_WHOLE_BYTES : PIECE_BYTES))
            return false;
    }
    struct pieces pieces;
    pieces_plan(&pieces, &input->view);
    return pieces.cut_count > 0;
}

// The daemon learns of the outputs only at the end, too late to choose their GPU by itself.
static const char *state_device(const struct reduction *reduction,
                                const axf_reduce_options *options)
{
    if (options->device && options->device[0] && strcmp(options->device, "auto") != 0)
        return options->device;
    for (size_t i = 0; options->outputs && i < reduction->op_count; i++) {
        const char *device = axf_tensor_device(options->outputs[i]);
        if (device && strcmp(device, "cpu") != 0)
            return device;
    }
    return NULL;
}

static bool reduce_through_state(axf_result **result, struct reduction *reduction,
                                 struct buffer *state, axf_tensor *input,
                                 const axf_reduce_options *options, axf_request **request)
{
    if (!state_feed_whole(state, input))
        return false;
    view_import(&reduction->whole, &input->view);
    // A stream of no rows is an empty tensor, whose extremes are errors.
    if (view_elements(&reduction->whole) == 0)
        return reduce_whole(result, reduction, input, options, request);
    return state_finish(result, state, reduction, options->outputs, request);
}

static bool reduce_submit(axf_result **result, struct reduction *reduction, axf_tensor *input,
                          const axf_reduce_options *options, axf_request **request)
{
    if (input_needs_state(input, reduction)) {
        struct error *error = &reduction->client->error;
        struct error kept = *error;
        struct buffer *state = state_open(reduction, state_device(reduction, options), NULL);
        if (state) {
            bool submitted =
                reduce_through_state(result, reduction, state, input, options, request);
            buffer_unreference(state);
            return submitted;
        }
        if (error->status != STATUS_QUOTA)
            return false;
        *error = kept;
    }
    if (!view_is_endless(&input->view))
        return reduce_whole(result, reduction, input, options, request);

    axf_tensor spooled;
    if (!stream_spool_endless(&spooled, input))
        return false;
    view_import(&reduction->whole, &spooled.view);
    bool submitted = reduce_whole(result, reduction, &spooled, options, request);
    buffer_unreference(spooled.buffer);
    return submitted;
}

axf_status axf_reduce(axf_result **result, axf_tensor *input, const axf_op *ops, size_t op_count,
                      const axf_reduce_options *options, axf_request **request)
{
    if (result)
        *result = NULL;
    axf_client *client = tensor_client(input);
    axf_reduce_options chosen;
    struct reduction reduction;
    return call_end(client,
                    call_begin(client, request) &&
                        options_read(&chosen, sizeof chosen, options, &client->error) &&
                        (view_is_endless(&input->view) || tensor_await(client, input)) &&
                        reduction_read(&reduction, client, &input->view, ops, op_count, &chosen) &&
                        outputs_check(&reduction, chosen.outputs, result != NULL) &&
                        reduce_submit(result, &reduction, input, &chosen, request));
}
