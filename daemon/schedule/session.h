// A session is one client's handles and jobs. Its requests take effect in the order sent: a job
// waits until the earlier ones have ended, or starts at once if they run on its own queue, which
// keeps their order.
//
// What needs no device, or takes the CPU less time than a hand-off would, runs on the loop thread.
#pragma once

#include "daemon/schedule/service.h"

struct session {
    struct service *service;
    LIST_ENTRY(session) link;
    uid_t user;
    pid_t pid;
    struct account *account;
    uint32_t version; // of the protocol; 0 before the handshake
    struct handles handles;
    struct job_list waiting;
    struct job_list running;
    int64_t turn_bytes;  // that the loop has worked through for it since it last came to it
    struct error ending; // why it is ending; success until then
};

static inline bool session_is_ending(const struct session *session)
{
    return session->ending.status != STATUS_OK;
}

// Takes a job that has been read, or refused. It may have been answered when this returns.
void session_add(struct session *session, struct job *job);
// Starts the jobs whose turn has come, or refuses all that wait if the session is ending.
void session_advance(struct session *session);
// Completes and answers a job that an executor has handed back.
void session_retire(struct session *session, struct job *job);
// Cancels its jobs, which are then answered with `ending`.
void session_end(struct session *session, const struct error *ending);

// Whether the device has one of its jobs, or will.
bool session_uses(const struct session *session, const struct device *device);
// The unanswered job with that id, or NULL.
const struct job *session_find(const struct session *session, uint64_t id);
void session_cancel(struct session *session, uint64_t id);
// Once for each job that is stalled.
void session_log_stalls(struct session *session);

// Gives the job's session a new handle, and puts it in the job for the reply.
bool session_grant(struct job *job, const struct grant *grant);
