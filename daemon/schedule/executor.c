#include "daemon/schedule/executor.h"

#include "daemon/schedule/scheduler.h"
#include "proto/spin.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum {
    // Most steps end within this, and a nap adds to their latency.
    SPIN_FOR_STEP_NS = 2 * 1000 * 1000,
    NAP_NANOSECONDS = 50 * 1000,
};

STAILQ_HEAD(buffer_list, buffer);

struct step {
    struct job *job;
    int64_t done_bytes; // of the job, once this step has ended
    bool last;
};

struct executor {
    struct device *device;
    executor_callback *callback;
    void *context;
    uv_thread_t thread;

    // What other threads hand over.
    pthread_mutex_t lock;
    pthread_cond_t arrival;
    atomic_bool has_mail; // spares the lock while the thread polls
    struct job_list new_jobs;
    struct buffer_list dropped_buffers;
    bool stopping;

    _Atomic uint64_t moved_ns; // when it last got somewhere, or 0 while it has no work

    // The thread's own.
    struct scheduler scheduler;
    struct step steps[DEVICE_MAX_DEPTH]; // a ring of the unfinished ones
    int oldest_step;
    int step_count;
};

static void mail_collect(struct executor *executor)
{
    if (!executor->has_mail)
        return;
    struct job_list jobs = TAILQ_HEAD_INITIALIZER(jobs);
    struct buffer_list buffers = STAILQ_HEAD_INITIALIZER(buffers);
    pthread_mutex_lock(&executor->lock);
    TAILQ_CONCAT(&jobs, &executor->new_jobs, executor_link);
    STAILQ_CONCAT(&buffers, &executor->dropped_buffers);
    executor->has_mail = false;
    pthread_mutex_unlock(&executor->lock);

    for (struct buffer *buffer = STAILQ_FIRST(&buffers), *next; buffer; buffer = next) {
        next = STAILQ_NEXT(buffer, link);
        buffer_dispose(buffer);
        executor->moved_ns = uv_hrtime();
    }
    for (struct job *job = TAILQ_FIRST(&jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, executor_link);
        scheduler_add(&executor->scheduler, job);
    }
}

// Returns false when it is time to stop.
static bool mail_await(struct executor *executor)
{
    pthread_mutex_lock(&executor->lock);
    if (!executor->has_mail)
        executor->moved_ns = 0;
    while (!executor->has_mail && !executor->stopping)
        pthread_cond_wait(&executor->arrival, &executor->lock);
    bool has_mail = executor->has_mail;
    pthread_mutex_unlock(&executor->lock);
    return has_mail;
}

// Returns whether there was a step to queue, and room for it.
static bool step_queue(struct executor *executor)
{
    struct device *device = executor->device;
    struct job *job = scheduler_current(&executor->scheduler);
    if (!job || executor->step_count == device->depth)
        return false;

    bool last = !job_step(job);
    if (device->discrete)
        device->class->step_end(device);
    int place = (executor->oldest_step + executor->step_count++) % DEVICE_MAX_DEPTH;
    executor->steps[place] =
        (struct step){.job = job,
                      .done_bytes = job->work ? pipeline_queued_bytes(&job->work->pipeline) : 0,
                      .last = last};

    // Jobs that came during this step go before its successor.
    if (!last)
        mail_collect(executor);
    scheduler_advance(&executor->scheduler, last);
    return true;
}

// Returns whether the oldest step had ended.
static bool step_retire(struct executor *executor)
{
    struct device *device = executor->device;
    if (executor->step_count == 0)
        return false;
    struct step step = executor->steps[executor->oldest_step];
    if (device->discrete && !device->class->step_poll(device, &step.job->error))
        return false;

    executor->oldest_step = (executor->oldest_step + 1) % DEVICE_MAX_DEPTH;
    executor->step_count--;
    step.job->done_bytes = step.done_bytes;
    if (step.last) {
        job_end(step.job);
        executor->callback(executor->context, step.job);
    }
    executor->moved_ns = uv_hrtime();
    return true;
}

static void executor_run(void *argument)
{
    struct executor *executor = argument;
    if (executor->device->discrete)
        executor->device->class->enter(executor->device);

    const int64_t for_step = spin_allowance(SPIN_FOR_STEP_NS);
    const int64_t for_mail = spin_allowance(SPIN_BRIEFLY_NS);
    int64_t waiting_since = 0;
    for (;;) {
        mail_collect(executor);
        bool queued = step_queue(executor);
        bool retired = step_retire(executor);
        if (queued || retired)
            waiting_since = 0;
        else if (spin_continues(&waiting_since, executor->step_count > 0 ? for_step : for_mail))
            continue;
        else if (executor->step_count > 0)
            nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
        else if (!mail_await(executor))
            return;
    }
}

static void executor_free(struct executor *executor)
{
    pthread_cond_destroy(&executor->arrival);
    pthread_mutex_destroy(&executor->lock);
    free(executor);
}

bool executor_create(struct executor **executor, struct device *device, executor_callback *callback,
                     void *context, struct error *error)
{
    struct executor *made = calloc(1, sizeof *made);
    if (!made)
        return host_memory_refuse(error);
    made->device = device;
    made->callback = callback;
    made->context = context;
    pthread_mutex_init(&made->lock, NULL);
    pthread_cond_init(&made->arrival, NULL);
    made->moved_ns = uv_hrtime();
    TAILQ_INIT(&made->new_jobs);
    STAILQ_INIT(&made->dropped_buffers);
    scheduler_init(&made->scheduler);

    uv_thread_options_t options = {.flags = UV_THREAD_HAS_STACK_SIZE,
                                   .stack_size = PIPELINE_STACK_BYTES};
    int failure = uv_thread_create_ex(&made->thread, &options, executor_run, made);
    if (failure) {
        executor_free(made);
        return error_set_errno(error, -failure, "cannot start a thread for %s", device->name);
    }
    *executor = made;
    return true;
}

void executor_destroy(struct executor *executor)
{
    if (!executor)
        return;
    pthread_mutex_lock(&executor->lock);
    executor->stopping = true;
    pthread_mutex_unlock(&executor->lock);
    pthread_cond_signal(&executor->arrival);
    uv_thread_join(&executor->thread);
    executor_free(executor);
}

// Gives up the lock.
static void mail_announce(struct executor *executor)
{
    executor->has_mail = true;
    if (executor->moved_ns == 0)
        executor->moved_ns = uv_hrtime();
    pthread_mutex_unlock(&executor->lock);
    pthread_cond_signal(&executor->arrival);
}

void executor_wake(void *executor)
{
    pthread_mutex_lock(&((struct executor *)executor)->lock);
    mail_announce(executor);
}

void executor_submit(struct executor *executor, struct job *job)
{
    if (job->work) {
        job->work->pipeline.wake = executor_wake;
        job->work->pipeline.wake_context = executor;
    }
    pthread_mutex_lock(&executor->lock);
    TAILQ_INSERT_TAIL(&executor->new_jobs, job, executor_link);
    mail_announce(executor);
}

void executor_dispose(struct executor *executor, struct buffer *buffer)
{
    pthread_mutex_lock(&executor->lock);
    STAILQ_INSERT_TAIL(&executor->dropped_buffers, buffer, link);
    mail_announce(executor);
}

bool executor_is_moving(const struct executor *executor, uint64_t patience_ns)
{
    uint64_t moved_ns = executor->moved_ns;
    return moved_ns == 0 || uv_hrtime() - moved_ns < patience_ns;
}
