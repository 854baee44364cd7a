// The daemon stops reading from a client that does not read its replies. So a send never blocks in
// the kernel: it polls for room and for replies together.
#include "client/lib/connection/connection.h"

#include "client/lib/connection/progress.h"
#include "client/lib/connection/request.h"
#include "proto/arena.h"
#include "proto/spin.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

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
    requests_fail(client, cause);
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

// Waits for an event on one of `count` descriptors.
static bool connection_poll(struct pollfd *watches, int count, axf_client *client, const char *what)
{
    struct call *call = &client->call;
    for (;;) {
        if (!progress_report(client))
            return false;
        int remaining = deadline_remaining_ms(call->deadline);
        int ready = poll(watches, count,
                         call->report_at < call->deadline ? deadline_remaining_ms(call->report_at)
                                                          : remaining);
        if (ready > 0)
            return true;
        if (ready < 0 && errno != EINTR)
            return error_set_errno(&client->error, errno, "cannot wait for %s", what);
        if (ready < 0 && !progress_report_now(client))
            return false;
        if (remaining == 0)
            return error_set(&client->error, STATUS_TIMEOUT, "timed out waiting for %s", what);
    }
}

static bool reply_handle(axf_client *client, const struct packet *packet)
{
    struct arena arena = {.bytes = client->arena, .capacity = sizeof client->arena};
    ProtobufCAllocator allocator = arena_reset(&arena);
    const Axfold__Reply *reply =
        packet->truncated ? NULL
                          : axfold__reply__unpack(&allocator, packet->size, client->incoming);
    if (!reply)
        return connection_fail(client, STATUS_PROTOCOL, "the daemon's reply cannot be read");
    if (reply->id == 0 && reply->status != STATUS_OK)
        return connection_fail(client, (enum status)reply->status, reply->message);
    if (reply->status == STATUS_DEVICE_LOST)
        error_format(&client->fault, STATUS_DEVICE_LOST, "%s", reply->message);
    return requests_answer(client, reply) ||
           connection_fail(client, STATUS_PROTOCOL, "the daemon's reply answers no request");
}

static bool hangup_handle(axf_client *client)
{
    if (client->fault.status == STATUS_OK)
        return connection_fail(client, STATUS_DISCONNECTED, "the daemon ended the connection");
    error_prefix(&client->fault, "the daemon ended the connection after a fault");
    return connection_fail(client, STATUS_DISCONNECTED, client->fault.message);
}

// Closes every descriptor of the packet but one that the reply's completion takes.
static bool packet_handle(axf_client *client, const struct packet *packet)
{
    for (int i = 1; i < packet->descriptor_count; i++)
        close(packet->descriptors[i]);
    client->received_descriptor = packet->descriptor_count > 0 ? packet->descriptors[0] : -1;
    bool handled = packet->size > 0 ? reply_handle(client, packet) : hangup_handle(client);
    if (client->received_descriptor >= 0)
        close(client->received_descriptor);
    client->received_descriptor = -1;
    return handled;
}

// Looks with poll, which takes none of the locks that the daemon needs to send the reply.
static bool reply_comes_soon(const axf_client *client, struct pollfd *watch)
{
    if (deadline_remaining_ms(client->call.deadline) == 0)
        return false;
    for (int64_t since = 0; spin_continues(&since, client->spin_ns);)
        if (poll(watch, 1, 0) > 0)
            return true;
    return false;
}

bool connection_receive(axf_client *client)
{
    if (!connection_is_open(client))
        return false;
    for (;;) {
        struct packet packet;
        int number = packet_receive(&packet, client->incoming, client->socket, MSG_DONTWAIT);
        // A reset is reported ahead of the replies that were sent before it.
        if (number == ECONNRESET && packet.descriptor_count == 0)
            packet_receive(&packet, client->incoming, client->socket, MSG_DONTWAIT);
        if (number != EAGAIN && number != EINTR)
            return packet_handle(client, &packet);
        struct pollfd watch = {.fd = client->socket, .events = POLLIN};
        if (!reply_comes_soon(client, &watch) && !connection_poll(&watch, 1, client, "the daemon"))
            return false;
    }
}

bool connection_await_input(axf_client *client, int descriptor)
{
    if (!client_reach(client))
        return false;
    for (;;) {
        struct pollfd watches[] = {{.fd = descriptor, .events = POLLIN},
                                   {.fd = client->socket, .events = POLLIN}};
        if (!connection_is_open(client) || !connection_poll(watches, 2, client, "the stream") ||
            (watches[1].revents && !connection_receive(client)) || !call_check_pieces(client))
            return false;
        if (watches[0].revents)
            return true;
    }
}

bool connection_send(axf_client *client, size_t size, int descriptor)
{
    if (!connection_is_open(client))
        return false;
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
        struct pollfd watch = {.fd = client->socket, .events = POLLIN | POLLOUT};
        if (!connection_poll(&watch, 1, client, "the daemon") ||
            ((watch.revents & POLLIN) && !connection_receive(client)))
            return false;
    }
}
