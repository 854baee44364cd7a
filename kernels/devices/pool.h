// A pool of threads that run numbered tasks. An idle pool uses no CPU.
#pragma once

#include <stdint.h>

struct pool;
typedef void pool_task(void *context, int64_t number);

// `threads` counts the caller of pool_run; 0 means one for each CPU in the process's affinity.
// Returns NULL with errno set.
struct pool *pool_create(int threads);
void pool_destroy(struct pool *pool);
int pool_threads(const struct pool *pool);

// Runs tasks 0 to count - 1, some of them on the calling thread, and returns when all have ended.
// Several threads may call it at once. With a NULL pool the caller runs them all.
void pool_run(struct pool *pool, int64_t count, pool_task *task, void *context);

// For the next second the pool leaves a few CPUs to other threads. One that wakes on a busy CPU may
// otherwise wait for a whole time slice, which is milliseconds.
void pool_make_room(struct pool *pool);
