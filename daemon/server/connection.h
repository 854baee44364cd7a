// One client's socket, over its session.
//
// What a client can make the daemon hold is bounded: while too many of its requests are unanswered
// or their replies unread, nothing more is read from it but a cancellation and its like.
#pragma once

#include "daemon/server/server.h"

struct connection {
    struct session session; // first, so that either stands for the other
    struct server *server;
    int socket;
    uv_poll_t poll;
    int events; // that `poll` waits for
    TAILQ_ENTRY(connection) account_link;
    struct charge charge; // none while it is beyond the user's limit

    STAILQ_HEAD(, unsent_reply) unsent;
    int open_requests;   // read, and their replies not yet sent
    bool next_must_wait; // the next packet has been seen, and needs room among those
    bool unreachable;    // replies are dropped
};

// Takes the socket, and closes it on failure. The connection frees itself after it has ended.
void connection_open(struct server *server, int socket);

// Queues the job's reply, and destroys it.
void connection_answer(struct job *job);
// Does whatever has become due, such as a watch.
void connection_wake(struct session *session);
// Answers a job that an executor has handed back, and destroys it.
void connection_job_ended(struct job *job);
// Cancels its jobs, answers them with `ending`, and closes when the last has come back.
void connection_end(struct session *session, const struct error *ending);
// Whether it has all its answers.
bool connection_is_idle(const struct session *session);
