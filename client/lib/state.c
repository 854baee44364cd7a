// Making running states, adding batches to them and finishing them. The library counts the rows so
// far itself, so that a batch can follow one that is still on its way.
#include "client/lib/state.h"

#include "client/lib/embedded.h"
#include "client/lib/groups.h"
#include "client/lib/lazy.h"
#include "proto/total.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct buffer *state_open(axf_client *client, const struct spec *spec, const char *device,
                          axf_request **request)
{
    struct operations operations;
    operations_encode(&operations, spec, device);
    Axfold__OpenState open = AXFOLD__OPEN_STATE__INIT;
    open.dtype = spec->input.dtype;
    open.n_shape = (size_t)spec->input.rank;
    open.shape = (int64_t *)spec->input.shape;
    open.question = &operations.question;
    Axfold__Request message = REQUEST_OF(OPEN_STATE, open_state, &open);
    return buffer_announce(buffer_create(client, BUFFER_STATE, 0, 0), &message, -1, request);
}

bool state_finish(axf_result **result, struct buffer *state, const struct spec *spec,
                  axf_tensor *const *outputs, axf_request **request)
{
    if (state->is_embedded) {
        axf_result *made = result_begin_embedded(state->client, spec, outputs);
        return result_end_embedded(result, made, made && embedded->state_finish(made, state),
                                   request);
    }
    struct operations operations;
    operations_encode(&operations, spec, NULL);
    Axfold__Finish finish = AXFOLD__FINISH__INIT;
    finish.state = state->handle;
    finish.n_operations = spec->op_count;
    finish.operations = operations.pointers;
    Axfold__Request message = REQUEST_OF(FINISH, finish, &finish);
    return result_submit(result, state->client, spec, outputs, &message, &operations,
                         (struct completion){.state = state}, request);
}

axf_state *state_create(axf_client *client, const struct spec *spec, const char *device,
                        axf_request **request)
{
    axf_state *state = malloc(sizeof *state);
    if (!state) {
        error_format(&client->error, STATUS_NO_MEMORY, "out of memory");
        return NULL;
    }
    *state = (axf_state){.spec = *spec};
    if (device && strcmp(device, "auto") != 0)
        snprintf(state->device, sizeof state->device, "%s", device);
    bool here = embedded && device_is_host(device);
    state->buffer =
        here ? embedded->state_open(client, spec, NULL) : state_open(client, spec, device, request);
    if (state->buffer && (!here || request_hand_over_ended(client, request)))
        return state;
    state_free(state);
    return NULL;
}

void state_free(axf_state *state)
{
    buffer_unreference(state->buffer);
    free(state);
}

axf_status axf_state_create(axf_state **state, axf_client *client, axf_dtype dtype, int rank,
                            const int64_t *shape, const axf_op *ops, size_t op_count,
                            const axf_reduce_options *options, axf_request **request)
{
    axf_reduce_options chosen;
    axf_view whole;
    struct spec spec;
    if (!call_begin_making((void *)state, client, request) ||
        !options_read(&chosen, sizeof chosen, options, &client->error) ||
        !view_init_whole(&whole, dtype, rank, shape, &client->error) ||
        !spec_import(&spec, &whole, ops, op_count, &chosen, &client->error))
        return call_end(client, false);
    if (chosen.outputs || chosen.mask || chosen.other || chosen.labels)
        return CALL_REFUSE(client, STATUS_INVALID, "a state takes %s",
                           chosen.outputs  ? "its outputs when it is finished"
                           : chosen.labels ? "labels with each batch, and a number of groups now"
                                           : "a mask or a second input with each batch");
    if (!spec_check_state(&spec, view_is_endless(&whole), &client->error))
        return call_end(client, false);
    *state = state_create(client, &spec, chosen.device, request);
    return call_end(client, *state != NULL);
}

axf_client *state_client(const axf_state *state)
{
    return state ? state->buffer->client : NULL;
}

bool state_await(const axf_state *state)
{
    axf_client *client = state_client(state);
    return buffer_await(state->buffer) &&
           buffer_check_sound(state->buffer, client->call.number, &client->error);
}

bool state_is_flat(const axf_state *state)
{
    return state->spec.input.rank == 1 && state->spec.axes == 1;
}

static bool extent_check(struct error *error, const char *subject, int axis, int64_t origin,
                         int64_t count, int64_t extent)
{
    return (origin >= 0 && origin <= extent - count) ||
           error_set(error, STATUS_INVALID,
                     "%s lies outside the whole: on axis %d it has %" PRId64
                     " elements from %" PRId64 ", and there is room for %" PRId64,
                     subject, axis, count, origin, extent);
}

bool state_check_rows(const axf_state *state, int64_t origin, int64_t rows, const char *subject)
{
    return extent_check(&state_client(state)->error, subject, 0, origin, rows,
                        spec_most_rows(&state->spec));
}

bool state_is_worthwhile(const struct spec *spec)
{
    enum {
        SMALL_STATE_BYTES = 256 << 20,
        USUAL_SLOT_BYTES = 64, // of one output's accumulators
        TOP_ENTRY_BYTES = 16
    };
    const int size = dtype_size(spec->input.dtype);
    const int counter_words = spec->flags & SPEC_WEIGHTED ? TOTAL_MAX_WORDS : 1;
    double tables = (double)spec->bin_count * counter_words * sizeof(int64_t), outputs = 1,
           length = 1;
    tables += (double)spec_k(spec) * TOP_ENTRY_BYTES;
    if (spec_traits(spec) & OP_RANKED)
        tables += (size == 1 ? 1 << 8 : size == 8 ? 1 << 19 : 1 << 16) * (double)sizeof(int64_t);
    for (int axis = 0; axis < spec->input.rank; axis++)
        if (spec->input.shape[axis] != AXF_UNKNOWN_EXTENT)
            *(spec->axes >> axis & 1 ? &length : &outputs) *= (double)spec->input.shape[axis];
    const bool endless = spec->input.rank > 0 && spec->input.shape[0] == AXF_UNKNOWN_EXTENT;
    const double each =
        (USUAL_SLOT_BYTES + tables) * (spec->group_count ? (double)spec->group_count : 1);
    return spec_is_mergeable(spec) &&
           (outputs * each <= SMALL_STATE_BYTES || each <= length * size ||
            (endless && !(spec_traits(spec) & OP_RANKED)));
}

bool state_check_fields(const axf_state *state)
{
    int64_t words = 0;
    for (enum op tag = 0; tag < OP_END; tag++)
        words += state->buffer->field_words[tag];
    return words == state->buffer->part_words[AXFOLD__STATE_PART__STATE_PART_ACCUMULATORS] ||
           error_set(&state_client(state)->error, STATUS_UNSUPPORTED,
                     "the daemon is older than this client; restart it");
}

axf_status state_call_end(axf_state *state, bool submitted, int64_t end)
{
    axf_client *client = state_client(state);
    state->used |= submitted;
    if (submitted && end > state->row_count)
        state->row_count = end;
    if (!submitted && (client->call.has_pieces || client->error.status == STATUS_TIMEOUT ||
                       client->error.status == STATUS_CANCELLED))
        buffer_spoil(state->buffer, client->call.number);
    return call_end(client, submitted);
}

// The rows that a batch takes in the state; none while its extent is unknown.
static int64_t batch_rows(const axf_tensor *batch, bool flat)
{
    if (flat)
        return axf_tensor_count(batch);
    return batch->view.rank == 0 || view_is_endless(&batch->view) ? 0 : batch->view.shape[0];
}

// Checked here too, so that a refused batch moves no later one, and none is taken in part.
static bool batch_check(const axf_state *state, const axf_tensor *batch, const struct feed *feed)
{
    struct error *error = &state_client(state)->error;
    const struct view *whole = &state->spec.input;
    const axf_view *view = &batch->view;
    if (feed->flat && !state_is_flat(state))
        return error_set(error, STATUS_INVALID,
                         "a flat batch needs a state of one axis, which is reduced");
    if ((enum dtype)view->dtype != whole->dtype || (!feed->flat && view->rank != whole->rank))
        return error_set(error, STATUS_INVALID,
                         "the batch is %s of rank %d, but the state takes %s of rank %d",
                         dtype_word((enum dtype)view->dtype), (int)view->rank,
                         dtype_word(whole->dtype), whole->rank);
    for (int axis = 1; axis < whole->rank; axis++)
        if (!extent_check(error, "the batch", axis, feed->origin[axis], view->shape[axis],
                          whole->shape[axis]))
            return false;
    return whole->rank == 0 ||
           state_check_rows(state, feed->origin[0], batch_rows(batch, feed->flat), "the batch");
}

axf_status axf_state_add(axf_state *state, axf_tensor *batch, const axf_batch_options *options,
                         axf_request **request)
{
    axf_client *client = state_client(state);
    axf_batch_options chosen;
    if (!call_begin(client, request) ||
        !options_read(&chosen, sizeof chosen, options, &client->error) ||
        !flags_check(chosen.flags, AXF_BATCH_FLAT | AXF_BATCH_MORE, "the batch", &client->error) ||
        !state_await(state) || !tensor_await_source(client, batch))
        return call_end(client, false);
    int64_t next[AXF_MAX_RANK] = {state->row_count};
    struct feed feed = {.origin =
                            chosen.origin && state->spec.input.rank > 0 ? chosen.origin : next,
                        .flat = chosen.flags & AXF_BATCH_FLAT,
                        .more = chosen.flags & AXF_BATCH_MORE};
    axf_tensor *const operands[ROLE_COUNT] = {batch, chosen.mask, chosen.other, chosen.labels};
    // The engine would find a label that is too large only midway, and so spoil the state.
    if (!batch_check(state, batch, &feed) ||
        (chosen.labels && state->spec.group_count &&
         !groups_check(state->spec.group_count, client, chosen.labels)) ||
        !state_follow(state, operands, ROLE_COUNT))
        return call_end(client, false);
    feed.state = state->buffer;

    struct inputs inputs;
    bool submitted =
        inputs_init(&inputs, &state->spec,
                    feed.flat ? (1u << batch->view.rank) - 1 : state->spec.axes, operands);
    const struct lazy_calls *lazy = lazy_calls_among(&inputs);
    if (submitted && (lazy || feed.state->is_embedded))
        submitted =
            (lazy ? lazy->state_add(state, &feed, &inputs) : embedded->state_add(&feed, &inputs)) &&
            request_hand_over_ended(client, request);
    else if (submitted)
        submitted = feed_send(&feed, &inputs, request);
    inputs_clear(&inputs);
    int64_t rows = batch_rows(batch, feed.flat);
    // The daemon refuses the pieces of a stream that overruns the whole.
    int64_t room = spec_most_rows(&state->spec) - feed.origin[0];
    return state_call_end(state, submitted, feed.origin[0] + (rows < room ? rows : room));
}

axf_status axf_state_finish(axf_result **result, axf_state *state, axf_tensor *const *outputs,
                            axf_request **request)
{
    if (result)
        *result = NULL;
    axf_client *client = state_client(state);
    return call_end(client,
                    call_begin(client, request) && state_await(state) &&
                        outputs_check(client, &state->spec, outputs, result != NULL) &&
                        (!outputs || state_follow(state, outputs, state->spec.op_count)) &&
                        state_finish(result, state->buffer, &state->spec, outputs, request));
}

void axf_state_release(axf_state *state)
{
    if (!state)
        return;
    axf_client *client = state_client(state);
    client->references++;
    state_free(state);
    call_end_release(client);
}
