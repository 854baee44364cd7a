#include "daemon/order.h"

#include "daemon/pipeline.h"

#include <inttypes.h>

static bool job_may_start(const struct connection *connection, const struct job *job)
{
    const struct job *previous = TAILQ_LAST(&connection->running, job_list);
    if (!previous)
        return true;
    // An allocation waits too, for the memory that earlier jobs hold and the client has released.
    bool queues = job->kind == JOB_COPY || job->kind == JOB_REDUCE || job->kind == JOB_STATE_ADD ||
                  job->kind == JOB_STATE_FINISH;
    return queues && job->device == previous->device && previous->pin_count == 0 &&
           !job_writes_host(previous);
}

static void job_pin(uv_work_t *work)
{
    struct job *job = work->data;
    for (int i = 0; i < job->pin_count && !job->cancelled; i++)
        buffer_pin(job->pins[i], job->device);
}

static void job_pinned(uv_work_t *work, int status)
{
    (void)status;
    struct job *job = work->data;
    executor_submit(job->device->executor, job);
}

static void job_look_up(struct job *job, const struct names *names)
{
    const struct named_tensor *tensor;
    if (!names_find(&tensor, names, &job->naming->key, job->user, &job->error))
        return;
    *job->naming = *tensor;
    job->naming->grant.foreign = tensor->key.user != job->user;
    job->device = tensor->grant.buffer->device;
    connection_grant(job, &job->naming->grant);
}

// Does the loop thread's part of a job whose turn has come, and returns whether that was all.
static bool job_run_here(struct connection *connection, struct job *job)
{
    struct server *server = connection->server;
    switch (job->kind) {
    case JOB_STATUS:
    case JOB_LIST:
        return true; // their work is to write the reply
    case JOB_STOP:
        server_stop(server, "a client asked");
        return true;
    case JOB_PUT:
        names_put(&server->names, job->naming, &job->error);
        return true;
    case JOB_LOOKUP:
        job_look_up(job, &server->names);
        return true;
    case JOB_REMOVE:
        names_remove(&server->names, &job->naming->key, &job->error);
        return true;
    case JOB_ALLOCATE:
    case JOB_STATE_OPEN:
        if (!buffer_create_device(&job->input, &server->store, job->device, job->size, &job->error))
            return true;
        job->input->exportable = job->exportable;
        return false;
    default:
        if (!TAILQ_EMPTY(&connection->running) || !pipeline_is_brief(job))
            return false;
        pipeline_run(job);
        return true;
    }
}

static void job_start(struct connection *connection, struct job *job)
{
    struct server *server = connection->server;
    if (job_run_here(connection, job)) {
        connection_answer(connection, job);
        return;
    }

    TAILQ_INSERT_TAIL(&connection->running, job, connection_link);
    job->device->job_count++;
    if (job_claim_pins(job)) {
        job->pinning.data = job;
        uv_queue_work(&server->loop, &job->pinning, job_pin, job_pinned);
    } else {
        executor_submit(job->device->executor, job);
    }
}

void order_advance(struct connection *connection)
{
    struct job *job = TAILQ_FIRST(&connection->waiting);
    while (job && (connection_is_ending(connection) || job_may_start(connection, job))) {
        struct job *next = TAILQ_NEXT(job, connection_link);
        TAILQ_REMOVE(&connection->waiting, job, connection_link);
        if (connection_is_ending(connection)) {
            job->error = connection->ending;
            connection_answer(connection, job);
        } else {
            job_start(connection, job);
        }
        job = next;
    }
}

static struct job *jobs_find(const struct job_list *jobs, uint64_t id)
{
    struct job *job = TAILQ_FIRST(jobs);
    while (job && job->id != id)
        job = TAILQ_NEXT(job, connection_link);
    return job;
}

static void job_cancel_subject(struct connection *connection, const struct job *job)
{
    struct job *subject = jobs_find(&connection->running, job->subject);
    if (subject) {
        subject->cancelled = true;
    } else if ((subject = jobs_find(&connection->waiting, job->subject))) {
        TAILQ_REMOVE(&connection->waiting, subject, connection_link);
        error_format(&subject->error, STATUS_CANCELLED, "cancelled");
        connection_answer(connection, subject);
    }
}

static void job_measure_subject(const struct connection *connection, struct job *job)
{
    const struct job *subject = jobs_find(&connection->running, job->subject);
    if (!subject)
        subject = jobs_find(&connection->waiting, job->subject);
    if (!subject) {
        error_format(&job->error, STATUS_NOT_FOUND, "no unanswered request has the id %" PRIu64,
                     job->subject);
        return;
    }
    job->device = subject->device;
    job->done_bytes = subject->done_bytes;
    job->input_bytes = subject->input_bytes;
}

void order_add(struct connection *connection, struct job *job)
{
    if (job->kind == JOB_CANCEL)
        job_cancel_subject(connection, job);
    if (job->kind == JOB_PROGRESS)
        job_measure_subject(connection, job);
    if (job->kind < JOB_STATUS)
        connection_answer(connection, job);
    else
        TAILQ_INSERT_TAIL(&connection->waiting, job, connection_link);
    order_advance(connection);
}

void order_retire(struct connection *connection, struct job *job)
{
    TAILQ_REMOVE(&connection->running, job, connection_link);
    job->device->job_count--;
    if (job->error.status == STATUS_CANCELLED && connection_is_ending(connection))
        job->error = connection->ending;
    if (job->error.status == STATUS_OK &&
        (job->kind == JOB_ALLOCATE || job->kind == JOB_STATE_OPEN)) {
        struct grant grant = grant_whole(job->input);
        grant.state = job->state;
        if (connection_grant(job, &grant))
            job->state = NULL;
    }
    connection_answer(connection, job);
}
