#include "daemon/connection.h"

#include "daemon/janitor.h"
#include "daemon/log.h"
#include "daemon/order.h"
#include "daemon/reply.h"
#include "daemon/request.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_OPEN_REQUESTS = 256, // each holds two packets' worth of memory at most
    READS_PER_WAKE = 32,     // so that one busy client cannot keep the loop to itself
};

struct unsent_reply {
    STAILQ_ENTRY(unsent_reply) link;
    int descriptor; // that goes with it, or -1
    size_t size;
    uint8_t bytes[];
};

bool connection_is_ending(const struct connection *connection)
{
    return connection->ending.status != STATUS_OK;
}

static void connection_cancel(struct connection *connection, const struct error *ending)
{
    if (connection_is_ending(connection))
        return;
    connection->ending = *ending;
    for (struct job *job = TAILQ_FIRST(&connection->running); job;
         job = TAILQ_NEXT(job, connection_link))
        job->cancelled = true;
}

static void connection_lose(struct connection *connection)
{
    static const struct error gone = {STATUS_DISCONNECTED, "the client has gone"};
    connection->unreachable = true;
    connection_cancel(connection, &gone);
}

// Returns false if the packet must wait for room in the socket.
static bool connection_send(struct connection *connection, const uint8_t *bytes, size_t size,
                            int descriptor)
{
    if (!connection->unreachable) {
        int failure = packet_send(connection->socket, bytes, size, &descriptor, descriptor >= 0,
                                  MSG_DONTWAIT);
        if (failure == EAGAIN || failure == EINTR)
            return false;
        if (failure)
            connection_lose(connection);
    }
    connection->open_requests--;
    return true;
}

static void connection_flush(struct connection *connection)
{
    struct unsent_reply *reply;
    while ((reply = STAILQ_FIRST(&connection->unsent)) &&
           connection_send(connection, reply->bytes, reply->size, reply->descriptor)) {
        if (reply->descriptor >= 0)
            janitor_close(&connection->server->loop, reply->descriptor);
        STAILQ_REMOVE_HEAD(&connection->unsent, link);
        free(reply);
    }
}

void connection_answer(struct connection *connection, struct job *job)
{
    struct server *server = connection->server;
    uint8_t *bytes = server->packet_bytes;
    size_t size = reply_pack(bytes, job);
    int descriptor = job->error.status == STATUS_OK ? job->descriptor : -1;
    server->reply_count++;
    if (!STAILQ_EMPTY(&connection->unsent) ||
        !connection_send(connection, bytes, size, descriptor)) {
        struct unsent_reply *reply = malloc(sizeof *reply + size);
        if (reply) {
            reply->descriptor = descriptor;
            if (descriptor >= 0)
                job->descriptor = -1;
            reply->size = size;
            memcpy(reply->bytes, bytes, size);
            STAILQ_INSERT_TAIL(&connection->unsent, reply, link);
        } else {
            connection_lose(connection); // or the client would wait for ever
        }
    }
    job_destroy(job);
}

bool connection_grant(struct job *job, const struct grant *grant)
{
    struct connection *connection = job->connection;
    return handles_add(&job->handle, &connection->handles, grant,
                       ++connection->server->handle_serial, &job->error);
}

static void packet_serve(struct connection *connection, struct packet *packet)
{
    struct job *job = job_create(connection, connection->user);
    if (!job) {
        connection_lose(connection);
        return;
    }
    connection->open_requests++;
    server_spin(connection->server);
    if (request_read(job, packet, connection->server->packet_bytes))
        order_add(connection, job);
    else
        connection_answer(connection, job);
}

static bool connection_may_read(const struct connection *connection)
{
    return !connection_is_ending(connection) && connection->open_requests < MAX_OPEN_REQUESTS;
}

static void connection_read(struct connection *connection)
{
    struct server *server = connection->server;
    int failure = 0;
    for (int i = 0; i < READS_PER_WAKE && !failure && connection_may_read(connection); i++) {
        struct packet packet;
        failure = packet_receive(&packet, server->packet_bytes, connection->socket, MSG_DONTWAIT);
        if (!failure)
            packet_serve(connection, &packet);
        else if (failure != EAGAIN && failure != EINTR)
            connection_lose(connection);
        for (int place = 0; place < packet.descriptor_count; place++)
            if (packet.descriptors[place] >= 0)
                janitor_close(&server->loop, packet.descriptors[place]);
    }
}

static void connection_closed(uv_handle_t *handle)
{
    struct connection *connection = handle->data;
    // Packets that were never read can hold descriptors, so even this close can be slow.
    janitor_close(handle->loop, connection->socket);
    server_remove(connection->server, connection);
    free(connection);
}

static void connection_close(struct connection *connection)
{
    connection_flush(connection); // what the socket has room for
    connection->unreachable = true;
    connection_flush(connection); // and the rest is dropped
    handles_clear(&connection->handles);
    uv_close((uv_handle_t *)&connection->poll, connection_closed);
}

static void connection_ready(uv_poll_t *poll, int status, int events);

// Every way into a connection ends here, with whatever has become due.
static void connection_settle(struct connection *connection)
{
    order_advance(connection);
    if (connection_is_ending(connection) && TAILQ_EMPTY(&connection->running)) {
        connection_close(connection);
        return;
    }
    int events = 0;
    if (!connection->unreachable)
        events = UV_DISCONNECT | (connection_may_read(connection) ? UV_READABLE : 0) |
                 (STAILQ_EMPTY(&connection->unsent) ? 0 : UV_WRITABLE);
    if (events != connection->events)
        uv_poll_start(&connection->poll, events, connection_ready);
    connection->events = events;
}

static void connection_ready(uv_poll_t *poll, int status, int events)
{
    struct connection *connection = poll->data;
    // A peer that closes with replies unread shows as an error. While packets can still be read,
    // end of file comes after them.
    if (status < 0 || (events & UV_DISCONNECT && !(events & UV_READABLE)))
        connection_lose(connection);
    if (events & UV_WRITABLE)
        connection_flush(connection);
    if (events & UV_READABLE)
        connection_read(connection);
    connection_settle(connection);
}

void connection_open(struct server *server, int socket)
{
    struct ucred peer;
    socklen_t length = sizeof peer;
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection || getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0 ||
        uv_poll_init(&server->loop, &connection->poll, socket) != 0) {
        log_line("a client was turned away: %s", strerror(errno));
        free(connection);
        janitor_close(&server->loop, socket);
        return;
    }
    connection->server = server;
    connection->socket = socket;
    connection->poll.data = connection;
    connection->user = peer.uid;
    TAILQ_INIT(&connection->waiting);
    TAILQ_INIT(&connection->running);
    STAILQ_INIT(&connection->unsent);
    server_add(server, connection);
    connection_settle(connection);
}

void connection_job_ended(struct connection *connection, struct job *job)
{
    server_spin(connection->server);
    order_retire(connection, job);
    connection_settle(connection);
}

void connection_end(struct connection *connection, const struct error *ending)
{
    if (uv_is_closing((uv_handle_t *)&connection->poll))
        return;
    connection_cancel(connection, ending);
    connection_settle(connection);
}
