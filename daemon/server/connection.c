#include "daemon/server/connection.h"

#include "daemon/monitor/log.h"
#include "daemon/rpc/reply.h"
#include "daemon/rpc/request.h"
#include "daemon/schedule/order.h"
#include "kernels/plan/arithmetic.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_OPEN_REQUESTS = 256,  // each holds two packets' worth of memory at most
    MAX_PROMPT_REQUESTS = 16, // beyond those, so that a client can always cancel
    PROMPT_MAX_BYTES = 64,
    MAX_UNADMITTED = 32, // of a user's connections that wait to be told of the limit
};

struct unsent_reply {
    STAILQ_ENTRY(unsent_reply) link;
    int descriptor; // that goes with it, or -1
    struct charge request_charge;
    struct charge descriptor_charge;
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

// Sends the first replies, and returns how many are done with: none if the socket has no room.
static int connection_send(struct connection *connection)
{
    struct iovec packets[PACKET_BATCH];
    int count = 0;
    struct unsent_reply *first = STAILQ_FIRST(&connection->unsent);
    for (struct unsent_reply *reply = first; reply && reply->descriptor < 0 && count < PACKET_BATCH;
         reply = STAILQ_NEXT(reply, link))
        packets[count++] = (struct iovec){reply->bytes, reply->size};

    int failure;
    if (count > 0) {
        count = packets_send(connection->socket, packets, count);
        failure = count < 0 ? errno : 0;
    } else {
        count = 1;
        failure = packet_send(connection->socket, first->bytes, first->size, &first->descriptor, 1,
                              MSG_DONTWAIT);
    }
    if (failure == EAGAIN || failure == EINTR)
        return 0;
    if (failure)
        connection_lose(connection);
    return failure ? 1 : count;
}

// Replies to a client that cannot be reached are dropped.
static void connection_flush(struct connection *connection)
{
    int done = 0;
    for (struct unsent_reply *reply; (reply = STAILQ_FIRST(&connection->unsent)); done--) {
        if (done == 0)
            done = connection->unreachable ? 1 : connection_send(connection);
        if (done == 0)
            return;
        if (reply->descriptor >= 0)
            defer_close(connection->account, reply->descriptor);
        charge_refund(&reply->request_charge);
        charge_refund(&reply->descriptor_charge);
        STAILQ_REMOVE_HEAD(&connection->unsent, link);
        free(reply);
        connection->open_requests--;
    }
}

// The reply goes when the connection settles, with the others of its batch.
void connection_answer(struct connection *connection, struct job *job)
{
    struct server *server = connection->server;
    events_note_answer(&server->events, job);
    size_t size = reply_pack(server->reply_bytes, job);
    struct unsent_reply *reply = malloc(sizeof *reply + size);
    if (reply) {
        reply->descriptor = job->error.status == STATUS_OK ? job->descriptor : -1;
        if (reply->descriptor >= 0)
            job->descriptor = -1;
        reply->request_charge = charge_move(&job->request_charge);
        reply->descriptor_charge = charge_move(&job->descriptor_charge);
        reply->size = size;
        memcpy(reply->bytes, server->reply_bytes, size);
        STAILQ_INSERT_TAIL(&connection->unsent, reply, link);
    } else {
        connection_lose(connection); // or the client would wait for ever
    }
    job_destroy(job);
}

bool connection_grant(struct job *job, const struct grant *grant)
{
    struct connection *connection = job->connection;
    return handles_add(&job->handle, &connection->handles, connection->account, grant,
                       ++connection->server->handle_serial, &job->error);
}

bool connection_admit(struct connection *connection, struct error *error)
{
    struct account *account = connection->account;
    if (connection->charge.meter)
        return true;
    if (!charge_take(&connection->charge, &account->meters[QUOTA_CONNECTIONS], 1, error)) {
        connection_cancel(connection, error);
        return false;
    }
    account->unadmitted_count--;
    return true;
}

static void packet_serve(struct connection *connection, struct packet *packet, const uint8_t *bytes)
{
    struct job *job = job_create(connection, connection->user);
    if (!job) {
        connection_lose(connection);
        return;
    }
    connection->open_requests++;
    server_spin(connection->server);
    if (request_read(job, packet, bytes))
        order_add(connection, job);
    else
        connection_answer(connection, job);
}

static bool connection_may_read(const struct connection *connection)
{
    int most = MAX_OPEN_REQUESTS + (connection->next_must_wait ? 0 : MAX_PROMPT_REQUESTS);
    return !connection_is_ending(connection) && connection->open_requests < most &&
           !deferred_is_behind(connection->account);
}

// How many packets to read now.
static int connection_room(struct connection *connection)
{
    connection->next_must_wait = false;
    if (connection->open_requests < MAX_OPEN_REQUESTS)
        return (int)lesser(MAX_OPEN_REQUESTS - connection->open_requests, PACKET_BATCH);

    uint8_t bytes[PROMPT_MAX_BYTES];
    ssize_t size =
        recv(connection->socket, bytes, sizeof bytes, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);
    if (size < 0)
        return 0;
    connection->next_must_wait =
        size > PROMPT_MAX_BYTES ||
        !request_is_prompt(&connection->server->arena, bytes, (size_t)size);
    return !connection->next_must_wait;
}

// One batch only, so that a busy client cannot keep the loop to itself.
static void connection_read(struct connection *connection)
{
    struct server *server = connection->server;
    struct packet packets[PACKET_BATCH];
    int room = connection_room(connection);
    if (room == 0)
        return;
    int count = packets_receive(packets, server->request_bytes, room, connection->socket);
    if (count < 0 && errno != EAGAIN && errno != EINTR)
        connection_lose(connection);
    for (int i = 0; i < count; i++) {
        if (packets[i].size == 0) {
            connection_flush(connection);
            connection_lose(connection);
        }
        if (!connection->unreachable)
            packet_serve(connection, &packets[i], server->request_bytes[i]);
        for (int place = 0; place < packets[i].descriptor_count; place++)
            if (packets[i].descriptors[place] >= 0)
                defer_close(connection->account, packets[i].descriptors[place]);
    }
}

static void connection_closed(uv_handle_t *handle)
{
    struct connection *connection = handle->data;
    events_note_client(&connection->server->events, "disconnect", connection->user,
                       connection->pid);
    defer_close_socket(connection->account, connection->socket);
    account_drop(connection->account);
    server_remove(connection->server, connection);
    free(connection);
}

static void connection_close(struct connection *connection)
{
    connection->unreachable = true;
    connection_flush(connection); // drops what the socket had no room for
    handles_clear(&connection->handles);
    shutdown(connection->socket, SHUT_RDWR); // the client need not wait for the deferred close
    TAILQ_REMOVE(&connection->account->connections, connection, account_link);
    connection->account->unadmitted_count -= !connection->charge.meter;
    charge_refund(&connection->charge);
    uv_close((uv_handle_t *)&connection->poll, connection_closed);
}

static void connection_ready(uv_poll_t *poll, int status, int events);

// Every way into a connection ends here, with whatever has become due.
static void connection_settle(struct connection *connection)
{
    order_advance(connection);
    connection_flush(connection);
    if (connection_is_ending(connection)) // as a failed send may just have shown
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
    connection->turn_bytes = 0;
}

static void connection_ready(uv_poll_t *poll, int status, int events)
{
    struct connection *connection = poll->data;
    // A peer that closes with replies unread shows as an error. While packets can still be read,
    // end of file comes after them.
    if (status < 0 || (events & UV_DISCONNECT && !(events & UV_READABLE)))
        connection_lose(connection);
    if (events & UV_READABLE && connection_may_read(connection))
        connection_read(connection);
    connection_settle(connection);
}

static void connections_resume(struct account *account)
{
    for (struct connection *connection = TAILQ_FIRST(&account->connections), *next; connection;
         connection = next) {
        next = TAILQ_NEXT(connection, account_link);
        connection_settle(connection);
    }
}

// Refuses the oldest connection beyond the limit: by answering its Hello, or else with the id 0.
static void connections_shed(struct account *account)
{
    struct connection *oldest = NULL;
    struct connection *connection = TAILQ_LAST(&account->connections, connection_list);
    for (int left = account->unadmitted_count; left > 0;
         connection = TAILQ_PREV(connection, connection_list, account_link)) {
        if (!connection->charge.meter) {
            oldest = connection;
            left--;
        }
    }
    if (!oldest)
        return;
    if (connection_may_read(oldest))
        connection_read(oldest);
    struct error refusal;
    if (!connection_is_ending(oldest) && !connection_admit(oldest, &refusal)) {
        struct job *job = job_create(oldest, oldest->user);
        if (job) {
            job->error = refusal;
            oldest->open_requests++;
            connection_answer(oldest, job);
        }
    }
    connection_settle(oldest);
}

void connection_open(struct server *server, int socket)
{
    struct ucred peer;
    socklen_t length = sizeof peer;
    struct account *account = NULL;
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection || getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0 ||
        !(account = account_open(&server->quotas, peer.uid)) ||
        uv_poll_init(&server->loop, &connection->poll, socket) != 0) {
        log_warning("a client was turned away: %s", strerror(errno));
        account_drop(account);
        free(connection);
        close(socket);
        return;
    }
    account->deferred.loop = &server->loop;
    account->deferred.caught_up = connections_resume;
    if (account->unadmitted_count == MAX_UNADMITTED)
        connections_shed(account);
    struct meter *meter = &account->meters[QUOTA_CONNECTIONS];
    if (meter_has_room(meter, 1))
        charge_force(&connection->charge, meter, 1);
    else
        account->unadmitted_count++;

    connection->server = server;
    connection->socket = socket;
    connection->poll.data = connection;
    connection->user = peer.uid;
    connection->pid = peer.pid;
    connection->account = account;
    TAILQ_INIT(&connection->waiting);
    TAILQ_INIT(&connection->running);
    STAILQ_INIT(&connection->unsent);
    TAILQ_INSERT_TAIL(&account->connections, connection, account_link);
    server_add(server, connection);
    events_note_client(&server->events, "connect", connection->user, connection->pid);
    connection_settle(connection);
}

void connection_wake(struct connection *connection)
{
    if (!uv_is_closing((uv_handle_t *)&connection->poll))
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
