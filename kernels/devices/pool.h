// A pool of threads that run numbered tasks. They start when first needed, and use no CPU while
// idle.
#pragma once

#include <stdint.h>

struct pool;
typedef void pool_task(void *context, int64_t number);

// `threads` counts the caller of pool_run; 0 stands for cpus_available. Returns NULL with errno
// set.
struct pool *pool_create(int threads);
void pool_destroy(struct pool *pool);

// Later calls use so many threads, or all that it was made with if that is fewer.
void pool_limit(struct pool *pool, int threads);
int pool_threads(const struct pool *pool);

// Runs tasks 0 to count - 1, some of them on the calling thread, and returns when all have ended.
// Several threads may call it at once. The caller runs them all if the pool is NULL, or if no
// thread can be started.
void pool_run(struct pool *pool, int64_t count, pool_task *task, void *context);

// For the next second the pool leaves a few CPUs to other threads. One that wakes on a busy CPU may
// otherwise wait for a whole time slice, which is milliseconds.
void pool_make_room(struct pool *pool);
