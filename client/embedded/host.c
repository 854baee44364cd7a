#include "client/embedded/host.h"

#include "kernels/devices/process_pool.h"

#include <pthread.h>

extern const struct backend cpu_backend;

// The devices last as long as the process.
static struct {
    pthread_mutex_t lock;
    struct device *_Atomic devices[2]; // by whether it is pooled
} host = {.lock = PTHREAD_MUTEX_INITIALIZER};

// A child has a pool of its own.
static void host_forget_parent(void)
{
    pthread_mutex_init(&host.lock, NULL);
    host.devices[true] = NULL;
}

__attribute__((constructor)) static void host_watch_forks(void)
{
    pthread_atfork(NULL, NULL, host_forget_parent);
}

static bool device_create(bool pooled, struct error *error)
{
    struct pool *pool = pooled ? process_pool() : NULL;
    if (pooled && !pool)
        return host_memory_refuse(error);
    struct device *device;
    if (!cpu_backend.create(&device, pool, 0, QUEUE_GUEST, error))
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
