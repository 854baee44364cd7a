// Saving fetches a state's words a piece at a time, and packs each piece as its reply comes.
#include "client/lib/embedded.h"
#include "client/lib/state.h"
#include "client/lib/state/state_file.h"
#include "client/lib/state/window.h"

#include <stdlib.h>
#include <string.h>

struct saving {
    axf_saved_state saved; // first, since the caller holds its address
    axf_client *client;    // a reference
    struct state_writer writer;
    int64_t words_left;
};

static bool words_take(struct saving *saving, const unsigned char *words, size_t count,
                       struct error *error)
{
    if (!state_writer_add(&saving->writer, words, count, error))
        return false;
    saving->words_left -= (int64_t)count;
    if (saving->words_left == 0) {
        state_writer_end(&saving->writer);
        saving->saved = (axf_saved_state){saving->writer.bytes, saving->writer.size};
    }
    return true;
}

static bool words_apply(const struct completion *completion, const Axfold__Reply *reply,
                        struct error *error)
{
    if (!completion->staged_output &&
        (reply->n_results != 1 || reply->results[0]->data.len != completion->piece_bytes))
        return error_set(error, STATUS_PROTOCOL, "the daemon sent the wrong number of words");
    const unsigned char *words =
        completion->staged_output ? completion->staged_output->data : reply->results[0]->data.data;
    return words_take(completion->target, words, completion->piece_bytes / WORD_BYTES, error);
}

static bool piece_save_embedded(struct saving *saving, const axf_state *state,
                                const struct window *window, axf_request **request)
{
    axf_client *client = saving->client;
    axf_tensor room = {.buffer = buffer_create_local(client, (size_t)window->count * WORD_BYTES)};
    axf_view_init(&room.view, AXF_I64, 1, &window->count);
    bool saved = room.buffer &&
                 embedded->state_save(&room, state->buffer, window->part, window->first) &&
                 words_take(saving, room.buffer->data, (size_t)window->count, &client->error);
    buffer_unreference(room.buffer);
    return saved && (window->later > 0 || request_hand_over_ended(client, request));
}

static bool piece_save(struct saving *saving, const axf_state *state, const struct window *window,
                       axf_request **request)
{
    axf_client *client = saving->client;
    Axfold__Save save = AXFOLD__SAVE__INIT;
    save.state = state->buffer->handle;
    save.part = (Axfold__StatePart)window->part;
    save.first_word = window->first;
    save.word_count = window->count;
    save.version = STATE_VERSION;
    Axfold__Request message = REQUEST_OF(SAVE, save, &save);
    struct completion completion = {.apply = words_apply, .target = saving, .state = state->buffer};
    if (!window_prepare(&completion, window, client))
        return false;
    if (state->buffer->is_embedded)
        return piece_save_embedded(saving, state, window, request);
    // A reply's result also carries its shape.
    if (completion.piece_bytes + WORD_BYTES <= PACKET_MAX_INLINE_BYTES)
        return request_submit(client, &message, -1, &completion, request);

    axf_tensor room = {.buffer = staging_borrow(client, (int64_t)completion.piece_bytes)};
    axf_view_init(&room.view, AXF_I64, 1, &window->count);
    Axfold__Tensor destination;
    save.destination = &destination;
    completion.staged_output = room.buffer;
    bool submitted = room.buffer && tensor_encode_destination(&destination, client, &room) &&
                     request_submit(client, &message, -1, &completion, request);
    buffer_unreference(room.buffer);
    return submitted;
}

static bool state_save(struct saving *saving, const axf_state *state, axf_request **request)
{
    struct state_header header = {.spec = state->spec, .row_count = state->row_count};
    if (header.spec.axes & 1)
        header.spec.input.shape[0] = AXF_UNKNOWN_EXTENT;
    for (int part = 0; part < STATE_PARTS; part++)
        header.part_words[part] = state->buffer->part_words[part];
    memcpy(header.field_words, state->buffer->field_words, sizeof header.field_words);
    if (!state_check_fields(state) ||
        !state_writer_begin(&saving->writer, &header, &saving->client->error))
        return false;

    struct window window;
    window_begin(&window, state, state_header_outputs(&header));
    saving->words_left = window.count + window.later;
    for (; piece_save(saving, state, &window, request); window_advance(&window))
        if (window.later == 0)
            return true;
    return false;
}

static void saving_free(struct saving *saving)
{
    for (axf_request *piece = saving->client->oldest; piece; piece = piece->next)
        if (piece->completion.target == saving)
            request_drop_target(piece);
    free(saving->writer.bytes);
    free(saving);
}

axf_status axf_state_save(axf_saved_state **saved, axf_state *state, axf_request **request)
{
    axf_client *client = state_client(state);
    if (!call_begin_making((void *)saved, client, request) || !state_await(state))
        return call_end(client, false);
    struct saving *saving = malloc(sizeof *saving);
    if (!saving)
        return CALL_REFUSE(client, STATUS_NO_MEMORY, "out of memory");
    *saving = (struct saving){.client = client};
    if (!state_save(saving, state, request)) {
        saving_free(saving);
        return call_end(client, false);
    }
    client->references++;
    *saved = &saving->saved;
    return call_end(client, true);
}

void axf_saved_state_release(axf_saved_state *saved)
{
    if (!saved)
        return;
    struct saving *saving = (struct saving *)saved;
    axf_client *client = saving->client;
    saving_free(saving);
    client_unreference(client);
}
