#include "daemon/server/fuse.h"

#include "daemon/monitor/log.h"

#include <unistd.h>

enum {
    FUSE_SECONDS = 10, // a chunk ends in milliseconds, unless a file system or a driver hangs
};

static void fuse_burn(void *argument)
{
    struct fuse *fuse = argument;
    uv_mutex_lock(&fuse->lock);
    while (!fuse->put_out) {
        if (uv_cond_timedwait(&fuse->changed, &fuse->lock, FUSE_SECONDS * UINT64_C(1000000000))) {
            log_error("work did not end within %d seconds: leaving without it", FUSE_SECONDS);
            _exit(fuse->exit_status);
        }
    }
    uv_mutex_unlock(&fuse->lock);
}

void fuse_light(struct fuse *fuse, int exit_status)
{
    fuse->exit_status = exit_status;
    fuse->lit = uv_mutex_init(&fuse->lock) == 0 && uv_cond_init(&fuse->changed) == 0 &&
                uv_thread_create(&fuse->thread, fuse_burn, fuse) == 0;
    if (!fuse->lit)
        log_error("cannot start a thread: stopping has no time limit");
}

void fuse_put_out(struct fuse *fuse)
{
    if (!fuse->lit)
        return;
    uv_mutex_lock(&fuse->lock);
    fuse->put_out = true;
    uv_cond_signal(&fuse->changed);
    uv_mutex_unlock(&fuse->lock);
    uv_thread_join(&fuse->thread);
    uv_cond_destroy(&fuse->changed);
    uv_mutex_destroy(&fuse->lock);
    *fuse = (struct fuse){0};
}
