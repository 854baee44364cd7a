// Decides whose step a device runs next: in turn across users, in turn across each user's
// sessions, and in order within a session. It allocates nothing, so it cannot fail.
#pragma once

#include "daemon/schedule/job.h"

struct scheduler {
    struct job_list turns; // each session's oldest job; the rest hang from it as followers
};

void scheduler_init(struct scheduler *scheduler);
void scheduler_add(struct scheduler *scheduler, struct job *job);

// The job whose turn it is, or NULL. Those that wait for a file are passed over.
struct job *scheduler_current(struct scheduler *scheduler);
// Ends that turn. A job that is `finished` leaves the scheduler.
void scheduler_advance(struct scheduler *scheduler, bool finished);
