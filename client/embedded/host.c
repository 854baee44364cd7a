#include "client/embedded/host.h"

#include "kernels/devices/cpus.h"
#include "kernels/plan/arithmetic.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

extern const struct backend cpu_backend;

// The devices last as long as the process.
static struct {
    pthread_mutex_t lock;
    struct device *_Atomic devices[2]; // by whether it is pooled
    struct pool *pool;
    int threads; // as they were set; 0 for the default
} host = {.lock = PTHREAD_MUTEX_INITIALIZER};

// A child has none of the pool's threads, and may have been forked in the middle of a round. It
// leaves that pool behind, and counts its own CPUs.
static void host_forget_parent(void)
{
    pthread_mutex_init(&host.lock, NULL);
    host.devices[true] = NULL;
    host.pool = NULL;
}

__attribute__((constructor)) static void host_watch_forks(void)
{
    pthread_atfork(NULL, NULL, host_forget_parent);
}

static int threads_wanted(void)
{
    static const char *const variables[] = {"AXFOLD_NUM_THREADS", "OMP_NUM_THREADS"};
    long wanted = host.threads;
    for (size_t i = 0; i < sizeof variables / sizeof *variables && wanted <= 0; i++) {
        const char *text = getenv(variables[i]);
        wanted = text ? strtol(text, NULL, 10) : 0; // of OpenMP's list, the first
    }
    return wanted > 0 && wanted < INT_MAX ? (int)wanted : INT_MAX;
}

static bool device_create(bool pooled, struct error *error)
{
    if (pooled && !host.pool) {
        if (!(host.pool = pool_create(0)))
            return host_memory_refuse(error);
        pool_limit(host.pool, threads_wanted());
    }
    struct device *device;
    if (!cpu_backend.open(&device, pooled ? host.pool : NULL, 0, QUEUE_GUEST, error))
        return false;
    host.devices[pooled] = device;
    return true;
}

bool host_open(struct device **device, bool pooled, struct error *error)
{
    if ((*device = host.devices[pooled]))
        return true;
    pthread_mutex_lock(&host.lock);
    bool open = host.devices[pooled] || device_create(pooled, error);
    pthread_mutex_unlock(&host.lock);
    *device = host.devices[pooled];
    return open;
}

int host_threads_get(void)
{
    pthread_mutex_lock(&host.lock);
    int threads =
        host.pool ? pool_threads(host.pool) : (int)lesser(threads_wanted(), cpus_available());
    pthread_mutex_unlock(&host.lock);
    return threads;
}

void host_threads_set(int count)
{
    pthread_mutex_lock(&host.lock);
    host.threads = count;
    if (host.pool)
        pool_limit(host.pool, threads_wanted());
    pthread_mutex_unlock(&host.lock);
}

// ---- The caller's stack -------------------------------------------------------------------------

enum {
    AMPLE_STACK_BYTES = PIPELINE_STACK_BYTES / 2
};

// A fiber's stack lies outside its thread's, and counts as small.
static bool stack_is_ample(void)
{
    static _Thread_local struct {
        void *lowest;
        size_t size;
    } stack;
    pthread_attr_t attributes;
    if (!stack.lowest && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &stack.lowest, &stack.size);
        pthread_attr_destroy(&attributes);
    }
    size_t room = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack.lowest;
    return room >= AMPLE_STACK_BYTES && room <= stack.size;
}

static void *step_run(void *pipeline)
{
    return pipeline_step(pipeline) ? pipeline : NULL;
}

bool host_step(struct pipeline *pipeline)
{
    if (stack_is_ample())
        return pipeline_step(pipeline);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PIPELINE_STACK_BYTES);
    pthread_t thread;
    int failure = pthread_create(&thread, &attributes, step_run, pipeline);
    pthread_attr_destroy(&attributes);
    if (failure) {
        error_format_errno(pipeline->error, failure,
                           "this thread's stack is small, and no other thread can be started");
        return pipeline_step(pipeline); // which only takes note of the failure
    }
    void *continues;
    pthread_join(thread, &continues);
    return continues;
}
