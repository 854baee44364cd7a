#include "daemon/server/shutdown_timer.h"

#include "daemon/monitor/log.h"
#include "daemon/server/server.h"

#include <errno.h>
#include <unistd.h>

enum {
    LIMIT_SECONDS = 10, // a chunk ends in milliseconds, unless a file system or a driver hangs
};

static void shutdown_timer_run(void *argument)
{
    struct shutdown_timer *timer = argument;
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += LIMIT_SECONDS;
    while (sem_clockwait(&timer->stopped, CLOCK_MONOTONIC, &deadline) != 0) {
        if (errno != EINTR) {
            log_error("work did not end within %d seconds: leaving without it", LIMIT_SECONDS);
            _exit(EXIT_FAILED);
        }
    }
}

void shutdown_timer_start(struct shutdown_timer *timer)
{
    timer->started = sem_init(&timer->stopped, 0, 0) == 0 &&
                     uv_thread_create(&timer->thread, shutdown_timer_run, timer) == 0;
    if (!timer->started)
        log_error("cannot start a thread: stopping has no time limit");
}

void shutdown_timer_stop(struct shutdown_timer *timer)
{
    if (!timer->started)
        return;
    sem_post(&timer->stopped);
    uv_thread_join(&timer->thread);
    sem_destroy(&timer->stopped);
}
