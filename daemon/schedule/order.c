#include "daemon/schedule/order.h"

#include "daemon/schedule/pipeline.h"
#include "daemon/schedule/placement.h"
#include "kernels/devices/pool.h"
#include "kernels/plan/arithmetic.h"

#include <inttypes.h>

enum {
    // Of input, times the passes over it, that the loop takes for one connection in one turn.
    BRIEF_TURN_BYTES = 1 << 20,
    // Scratch memory that is not charged, so that a user at the limit can still reduce.
    FREE_SCRATCH_BYTES = 1 << 20,
};

static bool job_may_start(const struct connection *connection, struct job *job)
{
    const struct job *previous = TAILQ_LAST(&connection->running, job_list);
    if (job->kind == JOB_WATCH)
        return !previous && events_are_due(&connection->server->events, job);
    if (!previous)
        return true;
    // An allocation waits too, for the memory that earlier jobs hold and the client has released.
    if (!job_has_chunks(job) || previous->pin_count > 0 || previous->scratch_charge.meter ||
        job_writes_host(previous))
        return false;
    // A small job must wait for its connection's large one anyway, and behind it leaves no gap.
    if (previous->lane == job->device)
        job->lane = job->device;
    return job->lane == previous->lane;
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
    executor_submit(job->lane->executor, job);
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
    case JOB_WATCH:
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
        return !meter_check(&connection->account->meters[QUOTA_HANDLES], 1, &job->error) ||
               !buffer_create_device(&job->input, &server->store, connection->account, job->device,
                                     job->size, job->exportable, &job->error);
    default:
        if (!TAILQ_EMPTY(&connection->running) || connection->turn_bytes >= BRIEF_TURN_BYTES ||
            !pipeline_is_brief(job))
            return false;
        connection->turn_bytes += job->input_bytes * greater(job->reduction.pass_count, 1);
        pipeline_run(job);
        return true;
    }
}

static bool job_charge_scratch(struct connection *connection, struct job *job)
{
    int64_t bytes = job_scratch_bytes(job);
    return bytes <= FREE_SCRATCH_BYTES ||
           charge_take(&job->scratch_charge, account_device_meter(connection->account, job->device),
                       (uint64_t)bytes, &job->error);
}

static void job_start(struct connection *connection, struct job *job)
{
    struct server *server = connection->server;
    // A small job beside another client's large one, and more are likely to follow.
    if (job->lane != job->device && server->devices.main_jobs > 0 &&
        TAILQ_EMPTY(&connection->running))
        pool_make_room(server->devices.pool);
    if (job_run_here(connection, job) || !job_charge_scratch(connection, job)) {
        connection_answer(connection, job);
        return;
    }

    TAILQ_INSERT_TAIL(&connection->running, job, connection_link);
    job->device->job_count++;
    server->devices.main_jobs += job->lane == job->device;
    if (job_claim_pins(job)) {
        job->pinning.data = job;
        uv_queue_work(&server->loop, &job->pinning, job_pin, job_pinned);
    } else {
        executor_submit(job->lane->executor, job);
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

// A user at the limit can still see why, and the daemon's own can still stop it.
static bool job_charge_request(struct connection *connection, struct job *job)
{
    return job->kind == JOB_STATUS || job->kind == JOB_STOP ||
           charge_take(&job->request_charge, &connection->account->meters[QUOTA_REQUESTS], 1,
                       &job->error);
}

void order_add(struct connection *connection, struct job *job)
{
    if (job->kind == JOB_CANCEL)
        job_cancel_subject(connection, job);
    if (job->kind == JOB_PROGRESS)
        job_measure_subject(connection, job);
    if (job->kind < JOB_STATUS || !job_charge_request(connection, job)) {
        connection_answer(connection, job);
    } else {
        job->lane = placement_lane(job);
        TAILQ_INSERT_TAIL(&connection->waiting, job, connection_link);
    }
    order_advance(connection);
}

void order_retire(struct connection *connection, struct job *job)
{
    TAILQ_REMOVE(&connection->running, job, connection_link);
    job->device->job_count--;
    connection->server->devices.main_jobs -= job->lane == job->device;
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
