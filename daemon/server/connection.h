// One client: its socket, its handles, and its jobs, which order.h takes in turn.
//
// What a client can make the daemon hold is bounded: while too many of its requests are unanswered
// or their replies unread, nothing more is read from it but a cancellation and its like.
#pragma once

#include "daemon/memory/handles.h"
#include "daemon/server/server.h"

struct connection {
    struct server *server;
    LIST_ENTRY(connection) link;
    int socket;
    uv_poll_t poll;
    int events; // that `poll` waits for
    uid_t user;
    pid_t pid;
    struct account *account;
    TAILQ_ENTRY(connection) account_link;
    struct charge charge; // none while it is beyond the user's limit
    uint32_t version;     // of the protocol; 0 before the handshake
    struct handles handles;

    struct job_list waiting;
    struct job_list running;
    STAILQ_HEAD(, unsent_reply) unsent;
    int open_requests;   // read, and their replies not yet sent
    bool next_must_wait; // the next packet has been seen, and needs room among those
    int64_t turn_bytes;  // that the loop has worked through for it since it last came to it

    struct error ending; // why it is ending; success until then
    bool unreachable;    // replies are dropped
};

// Takes the socket, and closes it on failure. The connection frees itself after it has ended.
void connection_open(struct server *server, int socket);

// Whether it is within its user's limit by now. If not it ends, once it has been told so.
bool connection_admit(struct connection *connection, struct error *error);

bool connection_is_ending(const struct connection *connection);

// Sends or queues the job's reply, and destroys it. It is in neither list.
void connection_answer(struct connection *connection, struct job *job);

// Gives the job's connection a new handle, and puts it in the job for the reply.
bool connection_grant(struct job *job, const struct grant *grant);

// Does whatever has become due, such as a watch.
void connection_wake(struct connection *connection);

// Answers a job that an executor has handed back, and destroys it.
void connection_job_ended(struct connection *connection, struct job *job);

// Cancels its jobs, answers them with `ending`, and closes when the last has come back.
void connection_end(struct connection *connection, const struct error *ending);
