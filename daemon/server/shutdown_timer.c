#include "daemon/server/shutdown_timer.h"

#include "daemon/monitor/log.h"

#include <unistd.h>

enum {
    LIMIT_SECONDS = 10, // a chunk ends in milliseconds, unless a file system or a driver hangs
};

static void shutdown_timer_run(void *argument)
{
    struct shutdown_timer *timer = argument;
    uv_mutex_lock(&timer->lock);
    while (!timer->stopped) {
        if (uv_cond_timedwait(&timer->changed, &timer->lock,
                              LIMIT_SECONDS * UINT64_C(1000000000))) {
            log_error("work did not end within %d seconds: leaving without it", LIMIT_SECONDS);
            _exit(timer->exit_status);
        }
    }
    uv_mutex_unlock(&timer->lock);
}

void shutdown_timer_start(struct shutdown_timer *timer, int exit_status)
{
    timer->exit_status = exit_status;
    timer->started = uv_mutex_init(&timer->lock) == 0 && uv_cond_init(&timer->changed) == 0 &&
                     uv_thread_create(&timer->thread, shutdown_timer_run, timer) == 0;
    if (!timer->started)
        log_error("cannot start a thread: stopping has no time limit");
}

void shutdown_timer_stop(struct shutdown_timer *timer)
{
    if (!timer->started)
        return;
    uv_mutex_lock(&timer->lock);
    timer->stopped = true;
    uv_cond_signal(&timer->changed);
    uv_mutex_unlock(&timer->lock);
    uv_thread_join(&timer->thread);
    uv_cond_destroy(&timer->changed);
    uv_mutex_destroy(&timer->lock);
    *timer = (struct shutdown_timer){0};
}
