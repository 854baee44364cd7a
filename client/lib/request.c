// Sends requests and matches replies to them.
//
// The daemon stops reading from a client that does not read its replies. So a send never blocks in
// the kernel: it polls for room and for replies together.
#include "client/lib/request.h"

#include "client/lib/buffer.h"
#include "proto/spin.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct axf_request {
    axf_client *client;
    axf_request *next;
    uint64_t id;
    bool pending; // it is in the client's queue
    bool owned;   // someone will release it
    struct completion completion;
    struct error outcome;
};

void request_drop_target(axf_request *request)
{
    if (request->completion.link)
        *request->completion.link = NULL;
    request->completion.link = NULL;
    request->completion.apply = NULL;
}

static void request_free(axf_request *request)
{
    // Never the last reference but in axf_request_release, which holds one more.
    request->client->references--;
    free(request);
}

static void request_disown(axf_request *request)
{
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
    return request;
}

// Ends a dequeued request, with its reply or else with a failure.
static void request_end(axf_request *request, const Axfold__Reply *reply,
                        const struct error *failure)
{
    request->pending = false;

    struct completion *completion = &request->completion;
    if (!reply)
        request->outcome = *failure;
    else if (reply->status != STATUS_OK)
        error_format(&request->outcome, (enum status)reply->status, "%s",
                     reply->message[0] ? reply->message : status_message(reply->status));
    else if (completion->apply)
        completion->apply(completion, reply, &request->outcome);
    if (completion->created)
        buffer_settle(completion->created, reply ? reply->handle : 0, &request->outcome);

    request_drop_target(request);
    buffer_unreference(completion->created);
    buffer_unreference(completion->staged_input);
    buffer_unreference(completion->staged_output);
    if (!request->owned)
        request_free(request);
}

void connection_end(axf_client *client, const struct error *cause)
{
    if (client->socket >= 0) {
        // Children hold copies of the socket, which would keep the connection alive.
        if (!client_is_forked(client))
            shutdown(client->socket, SHUT_RDWR);
        close(client->socket);
        client->socket = -1;
        client->ended = *cause;
    }
    while (client->oldest)
        request_end(request_dequeue(client, client->oldest->id), NULL, cause);
}

static bool connection_is_open(axf_client *client)
{
    if (client->socket < 0)
        client->error = client->ended;
    return client->socket >= 0;
}

static bool connection_fail(axf_client *client, enum status status, const char *cause)
{
    error_format(&client->error, status, "%s", cause);
    connection_end(client, &client->error);
    return false;
}

// Returns the events that came, or 0 if the deadline came first.
static int connection_poll(axf_client *client, short events)
{
    struct pollfd watch = {.fd = client->socket, .events = events};
    for (;;) {
        int remaining = deadline_remaining_ms(client->deadline);
        int ready = poll(&watch, 1, remaining);
        if (ready > 0)
            return watch.revents;
        if (ready < 0 && errno != EINTR)
            return error_set_errno(&client->error, errno, "cannot wait for the daemon");
        if (remaining == 0)
            return error_set(&client->error, STATUS_TIMEOUT, "timed out waiting for the daemon");
    }
}

static void *arena_allocate(void *context, size_t size)
{
    axf_client *client = context;
    size = (size + alignof(max_align_t) - 1) & -alignof(max_align_t);
    if (size > ARENA_BYTES - client->arena_used)
        return NULL;
    client->arena_used += size;
    return client->arena + client->arena_used - size;
}

static void arena_free(void *context, void *pointer)
{
    (void)context;
    (void)pointer;
}

static bool reply_handle(axf_client *client, const struct packet *packet)
{
    ProtobufCAllocator arena = {arena_allocate, arena_free, client};
    client->arena_used = 0;
    const Axfold__Reply *reply =
        packet->truncated ? NULL : axfold__reply__unpack(&arena, packet->size, client->incoming);
    if (!reply)
        return connection_fail(client, STATUS_PROTOCOL, "the daemon's reply cannot be read");
    if (reply->id == 0 && reply->status != STATUS_OK)
        return connection_fail(client, (enum status)reply->status, reply->message);
    axf_request *request = request_dequeue(client, reply->id);
    if (!request)
        return connection_fail(client, STATUS_PROTOCOL, "the daemon's reply answers no request");
    request_end(request, reply, NULL);
    return true;
}

static int packet_take(struct packet *packet, axf_client *client, int flags)
{
    int number = packet_receive(packet, client->incoming, client->socket, flags);
    for (int i = 0; i < packet->descriptor_count; i++)
        close(packet->descriptors[i]);
    return number;
}

bool connection_receive(axf_client *client)
{
    if (!connection_is_open(client))
        return false;
    for (int64_t waiting_since = 0;;) {
        struct packet packet;
        int number = packet_take(&packet, client, MSG_DONTWAIT);
        // A reset is reported ahead of the replies that were sent before it.
        if (number == ECONNRESET && packet_take(&packet, client, MSG_DONTWAIT) == 0)
            number = 0;
        if (number == 0)
            return reply_handle(client, &packet);
        if (number != EAGAIN && number != EINTR)
            return connection_fail(client, STATUS_DISCONNECTED, "the daemon ended the connection");
        if (deadline_remaining_ms(client->deadline) != 0 &&
            spin_continues(&waiting_since, SPIN_BRIEFLY_NS))
            continue;
        if (!connection_poll(client, POLLIN))
            return false;
    }
}

static bool connection_send(axf_client *client, size_t size, int descriptor)
{
    for (;;) {
        int number = packet_send(client->socket, client->outgoing, size, &descriptor,
                                 descriptor >= 0, MSG_DONTWAIT);
        if (number == 0)
            return true;
        if (number == EPIPE || number == ECONNRESET) {
            // What the daemon said before it went may end earlier requests, or give its reason.
            while (connection_receive(client)) {
            }
            return false;
        }
        if (number == ETOOMANYREFS && client->oldest) {
            // Too many descriptors are in flight; each reply means that the daemon took a packet.
            if (!connection_receive(client))
                return false;
            continue;
        }
        if (number != EAGAIN && number != EINTR)
            return error_set_errno(&client->error, number, "cannot send to the daemon");
        int events = connection_poll(client, POLLIN | POLLOUT);
        if (!events || ((events & POLLIN) && !connection_receive(client)))
            return false;
    }
}

static axf_request *request_send(axf_client *client, Axfold__Request *message, int descriptor,
                                 const struct completion *completion)
{
    if (!connection_is_open(client))
        return NULL;
    message->id = ++client->last_id;
    if (axfold__request__get_packed_size(message) > PACKET_MAX_BYTES) {
        error_format(&client->error, STATUS_INVALID_ARGUMENT, "the request is too long to send");
        return NULL;
    }
    axf_request *request = malloc(sizeof *request);
    if (!request) {
        error_format(&client->error, STATUS_NO_MEMORY, "out of memory");
        return NULL;
    }
    if (!connection_send(client, axfold__request__pack(message, client->outgoing), descriptor)) {
        free(request);
        return NULL;
    }

    *request = (axf_request){
        .client = client, .id = message->id, .pending = true, .completion = *completion};
    client->references++;
    buffer_reference(completion->created);
    buffer_reference(completion->staged_input);
    buffer_reference(completion->staged_output);
    if (completion->link)
        *completion->link = request;
    *(client->newest ? &client->newest->next : &client->oldest) = request;
    client->newest = request;
    return request;
}

// Replies may overtake each other, but callers see requests end in order.
static bool request_await(axf_request *request)
{
    axf_client *client = request->client;
    while (client->oldest && client->oldest->id <= request->id)
        if (!connection_receive(client) && client->socket >= 0)
            return false;
    if (request->outcome.status != STATUS_OK)
        client->error = request->outcome;
    return request->outcome.status == STATUS_OK;
}

bool request_post(axf_client *client, Axfold__Request *message)
{
    return request_send(client, message, -1, &(struct completion){0}) != NULL;
}

bool request_submit(axf_client *client, Axfold__Request *message, int descriptor,
                    const struct completion *completion, axf_request **request)
{
    axf_request *sent = request_send(client, message, descriptor, completion);
    if (!sent)
        return false;
    sent->owned = true;
    if (request) {
        *request = sent;
        return true;
    }
    bool succeeded = request_await(sent);
    request_disown(sent);
    return succeeded;
}

axf_status axf_wait(axf_request *request, int64_t timeout_ms)
{
    if (!request)
        return AXF_ERROR_INVALID;
    axf_client *client = request->client;
    if (!call_begin(client, NULL))
        return call_end(client, false);
    client->deadline = deadline_after(timeout_ms);
    return call_end(client, request_await(request));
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
