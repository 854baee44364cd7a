#include "daemon/connection.h"

#include "daemon/janitor.h"
#include "daemon/log.h"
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
    size_t size;
    uint8_t bytes[];
};

static bool connection_is_ending(const struct connection *connection)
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
static bool connection_send(struct connection *connection, const uint8_t *bytes, size_t size)
{
    if (!connection->unreachable) {
        int failure = packet_send(connection->socket, bytes, size, NULL, 0, MSG_DONTWAIT);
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
           connection_send(connection, reply->bytes, reply->size)) {
        STAILQ_REMOVE_HEAD(&connection->unsent, link);
        free(reply);
    }
}

static void job_answer(struct connection *connection, struct job *job)
{
    struct server *server = connection->server;
    uint8_t *bytes = server->packet_bytes;
    size_t size = reply_pack(bytes, job);
    server->reply_count++;
    if (!STAILQ_EMPTY(&connection->unsent) || !connection_send(connection, bytes, size)) {
        struct unsent_reply *reply = malloc(sizeof *reply + size);
        if (reply) {
            reply->size = size;
            memcpy(reply->bytes, bytes, size);
            STAILQ_INSERT_TAIL(&connection->unsent, reply, link);
        } else {
            connection_lose(connection); // or the client would wait for ever
        }
    }
    job_destroy(job);
}

static bool job_may_start(const struct connection *connection, const struct job *job)
{
    const struct job *previous = TAILQ_LAST(&connection->running, job_list);
    if (!previous)
        return true;
    // An allocation waits too, for the memory that earlier jobs hold and the client has released.
    return (job->kind == JOB_COPY || job->kind == JOB_REDUCE) && job->device == previous->device &&
           previous->pin_count == 0 && !job_writes_host(previous);
}

static void job_pin(uv_work_t *work)
{
    struct job *job = work->data;
    for (int i = 0; i < job->pin_count && !job->cancelled; i++)
        buffer_pin(job->pins[i], job->device);
}

static void job_pinned(uv_work_t *work, int status)
{
    (void)status;
    struct job *job = work->data;
    executor_submit(job->device->executor, job);
}

static void job_start(struct connection *connection, struct job *job)
{
    struct server *server = connection->server;
    if (job->kind == JOB_STOP)
        server_stop(server, "a client asked");
    if (job->kind == JOB_STOP || job->kind == JOB_STATUS ||
        (job->kind == JOB_ALLOCATE &&
         !buffer_create_device(&job->input, &server->store, job->device, job->size, &job->error))) {
        job_answer(connection, job);
        return;
    }

    TAILQ_INSERT_TAIL(&connection->running, job, connection_link);
    job->device->job_count++;
    if (job_claim_pins(job)) {
        job->pinning.data = job;
        uv_queue_work(&server->loop, &job->pinning, job_pin, job_pinned);
    } else {
        executor_submit(job->device->executor, job);
    }
}

static void jobs_advance(struct connection *connection)
{
    struct job *job = TAILQ_FIRST(&connection->waiting);
    while (job && (connection_is_ending(connection) || job_may_start(connection, job))) {
        struct job *next = TAILQ_NEXT(job, connection_link);
        TAILQ_REMOVE(&connection->waiting, job, connection_link);
        if (connection_is_ending(connection)) {
            job->error = connection->ending;
            job_answer(connection, job);
        } else {
            job_start(connection, job);
        }
        job = next;
    }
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
    if (!request_read(job, packet, connection->server->packet_bytes) || job->kind < JOB_STATUS) {
        job_answer(connection, job);
        return;
    }
    TAILQ_INSERT_TAIL(&connection->waiting, job, connection_link);
    jobs_advance(connection);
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
    jobs_advance(connection);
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
    TAILQ_REMOVE(&connection->running, job, connection_link);
    job->device->job_count--;
    server_spin(connection->server);
    if (job->error.status == STATUS_CANCELLED && connection_is_ending(connection))
        job->error = connection->ending;
    if (job->error.status == STATUS_OK && job->kind == JOB_ALLOCATE)
        handles_add(&job->handle, &connection->handles, job->input,
                    ++connection->server->handle_serial, &job->error);
    job_answer(connection, job);
    connection_settle(connection);
}

void connection_end(struct connection *connection, const struct error *ending)
{
    if (uv_is_closing((uv_handle_t *)&connection->poll))
        return;
    connection_cancel(connection, ending);
    connection_settle(connection);
}
