#include "daemon/server/connection.h"

#include "daemon/monitor/log.h"
#include "daemon/rpc/request.h"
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

static void connection_lose(struct connection *connection)
{
    static const struct error gone = {STATUS_DISCONNECTED, "the client has gone"};
    connection->unreachable = true;
    session_end(&connection->session, &gone);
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
            defer_close(connection->session.account, reply->descriptor);
        charge_refund(&reply->request_charge);
        charge_refund(&reply->descriptor_charge);
        STAILQ_REMOVE_HEAD(&connection->unsent, link);
        free(reply);
        connection->open_requests--;
    }
}

// The reply goes when the connection settles, with the others of its batch.
void connection_answer(struct job *job)
{
    struct connection *connection = (struct connection *)job->session;
    struct server *server = connection->server;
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

// Whether it is within its user's limit by now. If not it ends, once it has been told so.
static bool connection_admit(struct connection *connection, struct error *error)
{
    struct account *account = connection->session.account;
    if (connection->charge.meter)
        return true;
    if (!charge_take(&connection->charge, &account->meters[QUOTA_CONNECTIONS], 1, error)) {
        session_end(&connection->session, error);
        return false;
    }
    account->unadmitted_count--;
    return true;
}

static void job_add(struct connection *connection, struct job *job)
{
    if (job) {
        connection->open_requests++;
        session_add(&connection->session, job);
    } else {
        connection_lose(connection);
    }
}

static void packet_serve(struct connection *connection, struct packet *packet, const uint8_t *bytes)
{
    struct error refusal;
    refusal.status = STATUS_OK;
    connection_admit(connection, &refusal);
    server_spin(connection->server);
    job_add(connection, request_read(&connection->session, &connection->server->arena, packet,
                                     bytes, &refusal));
}

static bool connection_may_read(const struct connection *connection)
{
    int most = MAX_OPEN_REQUESTS + (connection->next_must_wait ? 0 : MAX_PROMPT_REQUESTS);
    return !session_is_ending(&connection->session) && connection->open_requests < most &&
           !deferred_is_behind(connection->session.account);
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
                defer_close(connection->session.account, packets[i].descriptors[place]);
    }
}

static void connection_note(const struct connection *connection, const char *action)
{
    const struct session *session = &connection->session;
    events_note(&session->service->events,
                (struct event){
                    .kind = "client", .action = action, .user = session->user, .pid = session->pid},
                NULL);
}

static void connection_closed(uv_handle_t *handle)
{
    struct connection *connection = handle->data;
    connection_note(connection, "disconnect");
    defer_close_socket(connection->session.account, connection->socket);
    account_drop(connection->session.account);
    server_remove(connection->server, &connection->session);
    free(connection);
}

static void connection_close(struct connection *connection)
{
    connection->unreachable = true;
    connection_flush(connection); // drops what the socket had no room for
    handles_clear(&connection->session.handles);
    shutdown(connection->socket, SHUT_RDWR); // the client need not wait for the deferred close
    TAILQ_REMOVE(&connection->session.account->connections, connection, account_link);
    connection->session.account->unadmitted_count -= !connection->charge.meter;
    charge_refund(&connection->charge);
    uv_close((uv_handle_t *)&connection->poll, connection_closed);
}

static void connection_ready(uv_poll_t *poll, int status, int events);

// Every way into a connection ends here, with whatever has become due.
static void connection_settle(struct connection *connection)
{
    session_advance(&connection->session);
    connection_flush(connection);
    if (session_is_ending(&connection->session)) // as a failed send may just have shown
        session_advance(&connection->session);
    if (session_is_ending(&connection->session) && TAILQ_EMPTY(&connection->session.running)) {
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
    connection->session.turn_bytes = 0;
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
    if (!session_is_ending(&oldest->session) && !connection_admit(oldest, &refusal))
        job_add(oldest, request_refuse(&oldest->session, 0, &refusal));
    connection_settle(oldest);
}

void connection_open(struct server *server, int socket)
{
    struct ucred peer;
    socklen_t length = sizeof peer;
    struct account *account = NULL;
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection || getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0 ||
        !(account = account_open(&server->service.quotas, peer.uid)) ||
        uv_poll_init(&server->service.loop, &connection->poll, socket) != 0) {
        log_warning("a client was turned away: %s", strerror(errno));
        account_drop(account);
        free(connection);
        close(socket);
        return;
    }
    account->deferred.loop = &server->service.loop;
    account->deferred.caught_up = connections_resume;
    if (account->unadmitted_count == MAX_UNADMITTED)
        connections_shed(account);
    struct meter *meter = &account->meters[QUOTA_CONNECTIONS];
    if (meter_has_room(meter, 1))
        charge_force(&connection->charge, meter, 1);
    else
        account->unadmitted_count++;

    connection->server = server;
    connection->session.service = &server->service;
    connection->socket = socket;
    connection->poll.data = connection;
    connection->session.user = peer.uid;
    connection->session.pid = peer.pid;
    connection->session.account = account;
    TAILQ_INIT(&connection->session.waiting);
    TAILQ_INIT(&connection->session.running);
    STAILQ_INIT(&connection->unsent);
    TAILQ_INSERT_TAIL(&account->connections, connection, account_link);
    server_add(server, &connection->session);
    connection_note(connection, "connect");
    connection_settle(connection);
}

void connection_wake(struct session *session)
{
    struct connection *connection = (struct connection *)session;
    if (!uv_is_closing((uv_handle_t *)&connection->poll))
        connection_settle(connection);
}

void connection_job_ended(struct job *job)
{
    struct connection *connection = (struct connection *)job->session;
    server_spin(connection->server);
    session_retire(&connection->session, job);
    connection_settle(connection);
}

void connection_end(struct session *session, const struct error *ending)
{
    session_end(session, ending);
    connection_wake(session);
}

bool connection_is_idle(const struct session *session)
{
    const struct job *next = TAILQ_FIRST(&session->waiting);
    return TAILQ_EMPTY(&session->running) && (!next || next->placed) &&
           STAILQ_EMPTY(&((const struct connection *)session)->unsent);
}
