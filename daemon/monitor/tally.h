// What each user has done since the daemon started. Unlike an account, a tally stays when its user
// has gone, so that no count ever falls. All of it is the loop thread's.
#pragma once

#include "kernels/devices/registry.h"

#include <stdint.h>
#include <sys/queue.h>
#include <sys/types.h>

enum {
    TALLY_BOUNDS = 7
};

extern const uint64_t tally_bounds_ns[TALLY_BOUNDS];

// Of the jobs that have ended on one device.
struct job_tally {
    uint64_t ended;
    uint64_t failed;
    uint64_t bytes;
    uint64_t time_ns;
    uint64_t within[TALLY_BOUNDS]; // that took no longer than each bound
};

struct tally {
    LIST_ENTRY(tally) link;
    uid_t user;
    uint64_t events;
    uint64_t requests;
    uint64_t refusals[STATUS_END];
    struct job_tally devices[DEVICES_MAX]; // in the order of the daemon's
};

// All zeros is empty.
struct tallies {
    LIST_HEAD(, tally) users; // the most lately active first
};

// Finds the user's tally, or makes it. NULL when out of memory.
struct tally *tallies_get(struct tallies *tallies, uid_t user);
void tallies_clear(struct tallies *tallies);

void job_tally_count(struct job_tally *tally, bool failed, uint64_t bytes, uint64_t time_ns);
void job_tally_add(struct job_tally *sum, const struct job_tally *part);
