// Waking a thread takes longer than a small request does, so whoever expects work soon looks for it
// for a moment before sleeping. Yielding between looks leaves a busy machine's cores to others.
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum {
    SPIN_BRIEFLY_NS = 100 * 1000,      // a client's next request, or the reply to a small one
    SPIN_FOR_GPU_NS = 2 * 1000 * 1000, // most steps on a GPU end within this
};

static inline int64_t spin_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

// Returns whether to look again. `*since` is when the wait began, or 0 if it begins now.
static inline bool spin_continues(int64_t *since, int64_t nanoseconds)
{
    int64_t now = spin_now();
    if (*since == 0)
        *since = now;
    if (now - *since >= nanoseconds)
        return false;
    sched_yield();
    return true;
}
