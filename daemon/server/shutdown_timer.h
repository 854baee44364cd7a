// Ends the process if stopping takes too long. It runs on a thread of its own, since what hangs
// may be the loop thread, in a driver that is being closed.
#pragma once

#include <semaphore.h>
#include <stdbool.h>
#include <uv.h>

// All zeros is a timer that has not started.
struct shutdown_timer {
    bool started;
    uv_thread_t thread;
    sem_t stopped;
};

void shutdown_timer_start(struct shutdown_timer *timer);
void shutdown_timer_stop(struct shutdown_timer *timer);
