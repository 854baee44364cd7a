// Waking a thread takes longer than a small request does, so whoever expects work soon looks for it
// for a moment before sleeping. It never yields meanwhile: on a busy machine that would give away
// a whole time slice, where a sleeper is woken ahead of the others.
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum {
    SPIN_BRIEFLY_NS = 100 * 1000, // a client's next request, or the reply to a small one
    SPIN_MIN_CPUS = 4,            // with fewer, a spinner holds up the thread that it waits for
};

// The CPUs in this thread's affinity.
static inline int cpus_allowed(void)
{
    cpu_set_t sets[8]; // room for 8192
    return sched_getaffinity(0, sizeof sets, sets) == 0 ? CPU_COUNT_S(sizeof sets, sets) : 1;
}

// How long to spin on this machine, of the time that would be useful.
static inline int64_t spin_allowance(int64_t nanoseconds)
{
    return cpus_allowed() >= SPIN_MIN_CPUS ? nanoseconds : 0;
}

static inline int64_t monotonic_ns(void)
{
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    return clock.tv_sec * INT64_C(1000000000) + clock.tv_nsec;
}

// Returns whether to look again. `*since` is when the wait began, or 0 if it begins now.
static inline bool spin_continues(int64_t *since, int64_t nanoseconds)
{
    int64_t now = monotonic_ns();
    if (*since == 0)
        *since = now;
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
    return now - *since < nanoseconds;
}
