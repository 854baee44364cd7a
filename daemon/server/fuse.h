// Ends the process if stopping takes too long. It burns on a thread of its own, since what hangs
// may be the loop thread, in a driver that is being closed.
#pragma once

#include <stdbool.h>
#include <uv.h>

// All zeros is a fuse that is not lit.
struct fuse {
    bool lit;
    int exit_status;
    uv_thread_t thread;
    uv_mutex_t lock;
    uv_cond_t changed;
    bool put_out;
};

void fuse_light(struct fuse *fuse, int exit_status);
void fuse_put_out(struct fuse *fuse);
