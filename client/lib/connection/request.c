// The queue of requests that await replies, in the order of their ids.
#include "client/lib/connection/request.h"

#include "client/lib/connection/buffer.h"
#include "client/lib/connection/progress.h"

#include <stdlib.h>
#include <sys/socket.h>

enum {
    // The daemon stops reading at 256 unanswered requests. Below that it still hears a cancel.
    MOST_QUEUED = 240,
    SHORT_MESSAGE_BYTES = 64
};

void request_drop_target(axf_request *request)
{
    if (request->completion.link)
        *request->completion.link = NULL;
    request->completion.link = NULL;
    request->completion.apply = NULL;
    request->has_pages = false;
}

static void request_free(axf_request *request)
{
    // Never the last reference but in axf_request_release, which holds one more.
    request->client->references--;
    free(request);
}

static void request_disown(axf_request *request)
{
    if (request->has_pieces)
        for (axf_request *piece = request->client->oldest; piece; piece = piece->next)
            if (piece->call == request->call && piece->completion.pieces_follow)
                request_drop_target(piece);
    request_drop_target(request);
    request->owned = false;
    if (!request->pending)
        request_free(request);
}

// Takes a request off the queue, or returns NULL. It is nearly always the oldest.
static axf_request *request_dequeue(axf_client *client, uint64_t id)
{
    axf_request *previous = NULL;
    axf_request *request = client->oldest;
    for (; request && request->id != id; request = request->next)
        previous = request;
    if (!request)
        return NULL;
    *(previous ? &previous->next : &client->oldest) = request->next;
    if (client->newest == request)
        client->newest = previous;
    client->queued -= !request->prompt;
    return request;
}

// Passes a piece's failure to the last piece, or to the call if that is yet to be sent.
static void piece_fail(const axf_request *piece)
{
    axf_client *client = piece->client;
    if (client->call.number == piece->call && client->call.piece_failure.status == STATUS_OK)
        client->call.piece_failure = piece->outcome;
    for (axf_request *last = client->oldest; last; last = last->next)
        if (last->call == piece->call && last->has_pieces && last->outcome.status == STATUS_OK)
            last->outcome = piece->outcome;
}

static void outcome_settle(axf_request *request, const Axfold__Reply *reply,
                           const struct error *failure)
{
    if (!reply)
        request->outcome = *failure;
    else if (reply->status != STATUS_OK)
        error_format(&request->outcome, (enum status)reply->status, "%s",
                     reply->message[0] ? reply->message : status_message(reply->status));
    else if (request->completion.apply)
        request->completion.apply(&request->completion, reply, &request->outcome);
    // The name may well be on another daemon.
    const axf_client *client = request->client;
    if (reply && reply->status == STATUS_NOT_FOUND && client->has_address &&
        client->choice >= CHOICE_OWN)
        error_format(&request->outcome, STATUS_NOT_FOUND, "%.120s; this daemon is %s",
                     reply->message, axf_daemon_reason(client));
}

// Ends a dequeued request, with its reply or else with a failure.
static void request_end(axf_request *request, const Axfold__Reply *reply,
                        const struct error *failure)
{
    request->pending = false;

    struct completion *completion = &request->completion;
    if (request->outcome.status == STATUS_OK && reply && reply->status == STATUS_OK &&
        completion->state)
        buffer_check_sound(completion->state, request->call, &request->outcome);
    if (request->outcome.status == STATUS_OK)
        outcome_settle(request, reply, failure);
    if (completion->created)
        buffer_settle(completion->created, reply, &request->outcome);
    bool succeeded = request->outcome.status == STATUS_OK;
    if (completion->pieces_follow && !succeeded)
        piece_fail(request);
    if (completion->spoils && !succeeded)
        buffer_spoil(completion->state, request->call);

    request->has_pages =
        succeeded && reply && reply->more && completion->apply && completion->turn_page;
    if (request->has_pages)
        return;
    request_drop_target(request);
    buffer_unreference(completion->created);
    for (int i = 0; i < COMPLETION_INPUTS; i++)
        buffer_unreference(completion->staged_inputs[i]);
    buffer_unreference(completion->staged_output);
    buffer_unreference(completion->state);
    if (!request->owned)
        request_free(request);
}

bool requests_answer(axf_client *client, const Axfold__Reply *reply)
{
    axf_request *request = request_dequeue(client, reply->id);
    if (request)
        request_end(request, reply, NULL);
    return request != NULL;
}

void requests_fail(axf_client *client, const struct error *cause)
{
    while (client->oldest)
        request_end(request_dequeue(client, client->oldest->id), NULL, cause);
}

static bool message_is_prompt(const Axfold__Request *message)
{
    return message->kind_case == AXFOLD__REQUEST__KIND_RELEASE ||
           message->kind_case == AXFOLD__REQUEST__KIND_CANCEL ||
           message->kind_case == AXFOLD__REQUEST__KIND_INQUIRE;
}

static bool message_send(axf_client *client, Axfold__Request *message, int descriptor)
{
    if (!client_reach(client))
        return false;
    while (client->queued >= MOST_QUEUED && !message_is_prompt(message))
        if (!connection_receive(client))
            return false;
    message->id = ++client->last_id;
    if (axfold__request__get_packed_size(message) > PACKET_MAX_BYTES)
        return error_set(&client->error, STATUS_INVALID, "the request is too long to send");
    return connection_send(client, axfold__request__pack(message, client->outgoing), descriptor);
}

static void request_enqueue(axf_request *request, const Axfold__Request *message)
{
    axf_client *client = request->client;
    request->next = NULL;
    request->id = message->id;
    request->pending = true;
    request->has_pages = false;
    request->prompt = message_is_prompt(message);
    client->queued += !request->prompt;
    *(client->newest ? &client->newest->next : &client->oldest) = request;
    client->newest = request;
}

// For a message that has been sent.
static void request_init(axf_request *request, axf_client *client, const Axfold__Request *message,
                         const struct completion *completion)
{
    *request = (axf_request){.client = client,
                             .generation = client->generation,
                             .call = client->call.number,
                             .completion = *completion};
    client->references++;
    buffer_reference(completion->created);
    for (int i = 0; i < COMPLETION_INPUTS; i++)
        buffer_reference(completion->staged_inputs[i]);
    buffer_reference(completion->staged_output);
    buffer_reference(completion->state);
    if (completion->link)
        *completion->link = request;
    request_enqueue(request, message);
}

static axf_request *request_send(axf_client *client, Axfold__Request *message, int descriptor,
                                 const struct completion *completion)
{
    axf_request *request = malloc(sizeof *request);
    if (!request) {
        error_format(&client->error, STATUS_NO_MEMORY, "out of memory");
        return NULL;
    }
    if (!message_send(client, message, descriptor)) {
        free(request);
        return NULL;
    }
    request_init(request, client, message, completion);
    return request;
}

bool request_post(axf_client *client, Axfold__Request *message, const struct completion *completion)
{
    return request_send(client, message, -1, completion) != NULL;
}

bool request_try_post(axf_client *client, Axfold__Request *message,
                      const struct completion *completion)
{
    unsigned char bytes[SHORT_MESSAGE_BYTES];
    message->id = ++client->last_id;
    axf_request *request = malloc(sizeof *request);
    if (!request || axfold__request__get_packed_size(message) > sizeof bytes ||
        packet_send(client->socket, bytes, axfold__request__pack(message, bytes), NULL, 0,
                    MSG_DONTWAIT) != 0) {
        free(request);
        return false;
    }
    request_init(request, client, message, completion);
    return true;
}

// Replies may overtake each other, but callers see requests end in order.
static bool replies_await(axf_client *client, uint64_t last_id)
{
    bool ended = true;
    client->call.awaited = last_id;
    while (ended && client->oldest && client->oldest->id <= last_id)
        ended = connection_receive(client) || client->socket < 0;
    client->call.awaited = 0;
    return ended;
}

static bool request_await(axf_request *request)
{
    axf_client *client = request->client;
    if (!replies_await(client, request->id))
        return false;
    while (request->has_pages) {
        if (request->generation != client->generation)
            return error_set(&client->error, STATUS_STALE,
                             "the client reconnected before the request had ended");
        Axfold__Request message = AXFOLD__REQUEST__INIT;
        request->completion.turn_page(&request->completion, &message);
        if (!message_send(client, &message, -1))
            return false;
        request_enqueue(request, &message);
        if (!replies_await(client, request->id))
            return false;
    }
    if (request->outcome.status != STATUS_OK)
        client->error = request->outcome;
    return request->outcome.status == STATUS_OK;
}

bool request_submit(axf_client *client, Axfold__Request *message, int descriptor,
                    const struct completion *completion, axf_request **request)
{
    axf_request *sent = request_send(client, message, descriptor, completion);
    if (!sent)
        return false;
    struct call *call = &client->call;
    if (call->counts_progress)
        call->progress.done += completion->piece_bytes;
    if (completion->pieces_follow) {
        call->has_pieces = true;
        return call_check_pieces(client);
    }
    // A region that is made between two pieces is no part of them.
    if (call->has_pieces && !completion->created) {
        sent->has_pieces = true;
        sent->progress = call->progress;
        sent->outcome = call->piece_failure;
    }
    sent->owned = true;
    if (request) {
        *request = sent;
        return true;
    }
    bool succeeded = request_await(sent);
    request_disown(sent);
    return succeeded;
}

bool request_hand_over_ended(axf_client *client, axf_request **request)
{
    if (!request)
        return true;
    if (!(*request = malloc(sizeof **request)))
        return error_set(&client->error, STATUS_NO_MEMORY, "out of memory");
    **request = (axf_request){.client = client,
                              .id = client->last_id,
                              .generation = client->generation,
                              .call = client->call.number,
                              .owned = true};
    client->references++;
    return true;
}

axf_status axf_wait(axf_request *request, int64_t timeout_ms)
{
    if (!request)
        return AXF_ERROR_INVALID;
    axf_client *client = request->client;
    if (!call_begin(client, NULL))
        return call_end(client, false);
    client->call.deadline = deadline_after(timeout_ms);
    bool succeeded = request_await(request);
    if (!succeeded && request->pending && client->error.status == STATUS_CANCELLED)
        call_cancel(client, request->call);
    return call_end(client, succeeded);
}

void axf_request_release(axf_request *request)
{
    if (!request)
        return;
    axf_client *client = request->client;
    client->references++;
    request_disown(request);
    client_unreference(client);
}
