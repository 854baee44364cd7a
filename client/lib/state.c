// A batch in the caller's memory or in a stream is fed a piece at a time, each at its own origin.
#include "client/lib/state.h"

#include "client/lib/pieces.h"
#include "client/lib/stream.h"

#include <inttypes.h>
#include <stdlib.h>

struct axf_state {
    struct buffer *buffer;
    struct reduction reduction;
    int64_t next_row; // just past the furthest batch
};

struct buffer *state_open(const struct reduction *reduction, const char *device,
                          axf_request **request)
{
    struct operations operations;
    operations_encode(&operations, reduction, device);
    Axfold__OpenState open = AXFOLD__OPEN_STATE__INIT;
    open.dtype = reduction->whole.dtype;
    open.n_shape = (size_t)reduction->whole.rank;
    open.shape = (int64_t *)reduction->whole.shape;
    open.question = &operations.question;
    Axfold__Request message = AXFOLD__REQUEST__INIT;
    message.kind_case = AXFOLD__REQUEST__KIND_OPEN_STATE;
    message.open_state = &open;
    return buffer_announce(buffer_create(reduction->client, BUFFER_STATE, 0, 0), &message, -1,
                           request);
}

static bool feed_submit(struct buffer *state, const axf_tensor *batch, const int64_t *origin,
                        struct completion completion, axf_request **request)
{
    Axfold__Tensor source;
    Axfold__Feed feed = AXFOLD__FEED__INIT;
    feed.state = state->handle;
    feed.batch = &source;
    feed.n_origin = (size_t)batch->view.rank;
    feed.origin = (int64_t *)origin;
    Axfold__Request message = AXFOLD__REQUEST__INIT;
    message.kind_case = AXFOLD__REQUEST__KIND_FEED;
    message.feed = &feed;
    bool submitted =
        tensor_encode_source(&source, &completion.staged_input, state->client, batch) &&
        request_submit(state->client, &message, -1, &completion, request);
    buffer_unreference(completion.staged_input);
    return submitted;
}

// With `finish_follows`, even the last piece is not the call's last request.
static bool feed_pieces(struct buffer *state, const axf_tensor *batch, const int64_t *origin,
                        bool finish_follows, axf_request **request)
{
    struct pieces pieces;
    for (pieces_begin(&pieces, batch);; pieces_advance(&pieces)) {
        axf_tensor piece = pieces_cut(&pieces, batch);
        int64_t piece_origin[AXF_MAX_RANK];
        for (int axis = 0; axis < pieces.whole.rank; axis++)
            piece_origin[axis] = origin[axis] + pieces.origin[axis];
        // To the daemon a piece is a batch, and one that never began leaves the state sound.
        struct completion completion = {.state = pieces.cut_count > 0 ? state : NULL};
        if (!pieces_prepare(&completion, &pieces, state->client))
            return false;
        bool last = !completion.pieces_follow;
        completion.pieces_follow |= finish_follows;
        if (!feed_submit(state, &piece, piece_origin, completion, request))
            return false;
        if (last)
            return true;
    }
}

// Feeds as much of the present piece as the stream holds.
static bool feed_endless_piece(struct buffer *state, axf_tensor *whole, const struct pieces *pieces)
{
    struct completion completion = {0};
    if (!pieces_prepare(&completion, pieces, state->client))
        return false;
    completion.pieces_follow = true;

    axf_tensor piece = pieces_cut(pieces, whole);
    struct view view;
    view_import(&view, &piece.view);
    int64_t begin;
    int64_t end;
    view_span(&begin, &end, &view);
    piece.buffer = stream_take(whole->buffer, begin, end);
    piece.view.offset -= begin;

    bool fed = piece.buffer != NULL;
    if (fed && stream_of(whole->buffer)->ended) {
        fed = stream_settle_extent(whole);
        piece.view.shape[0] = fed ? whole->view.shape[0] - pieces->origin[0] : 0;
        completion.piece_bytes = completion.piece_bytes / view.shape[0] * piece.view.shape[0];
    }
    if (fed && piece.view.shape[0] > 0)
        fed = feed_submit(state, &piece, pieces->origin, completion, NULL);
    buffer_unreference(piece.buffer);
    return fed;
}

bool state_feed_whole(struct buffer *state, axf_tensor *whole)
{
    if (!view_is_endless(&whole->view))
        return feed_pieces(state, whole, (int64_t[AXF_MAX_RANK]){0}, true, NULL);
    struct pieces pieces;
    for (pieces_begin(&pieces, whole); view_is_endless(&whole->view); pieces_advance(&pieces))
        if (!feed_endless_piece(state, whole, &pieces))
            return false;
    return true;
}

bool state_finish(axf_result **result, struct buffer *state, const struct reduction *reduction,
                  axf_tensor *const *outputs, axf_request **request)
{
    struct operations operations;
    operations_encode(&operations, reduction, NULL);
    Axfold__Finish finish = AXFOLD__FINISH__INIT;
    finish.state = state->handle;
    finish.n_operations = reduction->op_count;
    finish.operations = operations.pointers;
    Axfold__Request message = AXFOLD__REQUEST__INIT;
    message.kind_case = AXFOLD__REQUEST__KIND_FINISH;
    message.finish = &finish;
    return result_submit(result, reduction, outputs, &message, &operations, NULL, request);
}

static bool whole_init(axf_view *whole, axf_dtype dtype, int rank, const int64_t *shape,
                       struct error *error)
{
    if (rank > 0 && !shape)
        return error_set(error, STATUS_INVALID_ARGUMENT, "the shape is NULL");
    int64_t known[AXF_MAX_RANK] = {0};
    for (int axis = 0; axis < rank && axis < AXF_MAX_RANK; axis++)
        known[axis] = axis == 0 && shape[0] == AXF_UNKNOWN_EXTENT ? 1 : shape[axis];
    struct view view;
    if (!view_init(&view, dtype, rank, known, error))
        return false;
    view_export(whole, &view);
    if (rank > 0)
        whole->shape[0] = shape[0];
    return true;
}

axf_status axf_state_create(axf_state **state, axf_client *client, axf_dtype dtype, int rank,
                            const int64_t *shape, const axf_op *ops, size_t op_count,
                            const axf_reduce_options *options, axf_request **request)
{
    if (state)
        *state = NULL;
    axf_reduce_options chosen;
    axf_view whole;
    struct reduction reduction;
    if (!call_begin(client, request) ||
        !options_read(&chosen, sizeof chosen, options, &client->error) ||
        !whole_init(&whole, dtype, rank, shape, &client->error) ||
        !reduction_read(&reduction, client, &whole, ops, op_count, &chosen))
        return call_end(client, false);
    const char *fault = !state           ? "the result is NULL"
                        : chosen.outputs ? "a state takes its outputs when it is finished"
                        : view_is_endless(&whole) && !(reduction.mask & 1)
                            ? "the extent of axis 0 may be unknown only if that axis is reduced"
                            : NULL;
    if (fault)
        return call_end(client, error_set(&client->error, STATUS_INVALID_ARGUMENT, "%s", fault));

    axf_state *made = malloc(sizeof *made);
    if (!made)
        return call_end(client, error_set(&client->error, STATUS_NO_MEMORY, "out of memory"));
    *made = (axf_state){.buffer = state_open(&reduction, chosen.device, request),
                        .reduction = reduction};
    if (made->buffer)
        *state = made;
    else
        free(made);
    return call_end(client, *state != NULL);
}

static axf_client *state_client(const axf_state *state)
{
    return state ? state->buffer->client : NULL;
}

static bool state_await(const axf_state *state)
{
    return buffer_await(state->buffer) &&
           (!state->buffer->spoilt ||
            error_set(&state_client(state)->error, STATUS_INVALID_ARGUMENT,
                      "the state is spoilt, because a batch failed midway"));
}

// Checked here too, so that a refused batch moves no later one, and none is taken in part.
static bool batch_check(const struct view *whole, const axf_view *batch, const int64_t *origin,
                        struct error *error)
{
    if ((enum dtype)batch->dtype != whole->dtype || batch->rank != whole->rank)
        return error_set(error, STATUS_INVALID_ARGUMENT,
                         "the batch is %s of rank %d, but the state takes %s of rank %d",
                         axf_dtype_name(batch->dtype), (int)batch->rank,
                         axf_dtype_name((axf_dtype)whole->dtype), whole->rank);
    for (int axis = 0; axis < whole->rank; axis++) {
        int64_t extent = whole->shape[axis] == AXF_UNKNOWN_EXTENT ? INT64_MAX : whole->shape[axis];
        if (origin[axis] < 0 || origin[axis] > extent - batch->shape[axis])
            return error_set(error, STATUS_INVALID_ARGUMENT,
                             "the batch lies outside the whole: on axis %d it has %" PRId64
                             " elements from %" PRId64,
                             axis, batch->shape[axis], origin[axis]);
    }
    return true;
}

axf_status axf_state_add(axf_state *state, axf_tensor *batch, const axf_batch_options *options,
                         axf_request **request)
{
    axf_client *client = state_client(state);
    axf_batch_options chosen;
    if (!call_begin(client, request) ||
        !options_read(&chosen, sizeof chosen, options, &client->error) || !state_await(state) ||
        !tensor_await(client, batch))
        return call_end(client, false);
    int64_t next[AXF_MAX_RANK] = {state->next_row};
    const int64_t *origin = chosen.origin ? chosen.origin : next;
    if (!batch_check(&state->reduction.whole, &batch->view, origin, &client->error))
        return call_end(client, false);

    bool submitted =
        tensor_is_private(batch)
            ? feed_pieces(state->buffer, batch, origin, false, request)
            : feed_submit(state->buffer, batch, origin, (struct completion){0}, request);
    if (!submitted)
        state->buffer->spoilt |= client->call.has_pieces ||
                                 client->error.status == STATUS_TIMEOUT ||
                                 client->error.status == STATUS_CANCELLED;
    else if (batch->view.rank > 0 && origin[0] + batch->view.shape[0] > state->next_row)
        state->next_row = origin[0] + batch->view.shape[0];
    return call_end(client, submitted);
}

axf_status axf_state_finish(axf_result **result, axf_state *state, axf_tensor *const *outputs,
                            axf_request **request)
{
    if (result)
        *result = NULL;
    axf_client *client = state_client(state);
    return call_end(client,
                    call_begin(client, request) && state_await(state) &&
                        outputs_check(&state->reduction, outputs, result != NULL) &&
                        state_finish(result, state->buffer, &state->reduction, outputs, request));
}

void axf_state_release(axf_state *state)
{
    if (!state)
        return;
    axf_client *client = state_client(state);
    client->references++;
    buffer_unreference(state->buffer);
    free(state);
    call_end_release(client);
}
