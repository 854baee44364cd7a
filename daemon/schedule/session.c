#include "daemon/schedule/session.h"

#include "daemon/monitor/log.h"
#include "kernels/engine/placement.h"

enum {
    // Of input, times the passes over it, that the loop takes for one session in one turn.
    INLINE_TURN_BYTES = 1 << 20,
    // Scratch memory that is not charged, so that a user at the limit can still reduce.
    FREE_SCRATCH_BYTES = 1 << 20,
};

// ---- Answering ----------------------------------------------------------------------------------

// The other failures cut short a request that the daemon had agreed to.
static bool job_is_refused(const struct job *job)
{
    switch (job->error.status) {
    case STATUS_OK:
    case STATUS_CANCELLED:
    case STATUS_DISCONNECTED:
    case STATUS_DEVICE_LOST:
    case STATUS_IO:
    case STATUS_INTERNAL:
        return false;
    case STATUS_NOT_FOUND:
        return !job->class->may_miss;
    default:
        return true;
    }
}

// Every request is counted. Work and refusals become events too.
static void answer_note(struct events *events, const struct job *job)
{
    struct tally *tally = tallies_get(&events->tallies, job->user);
    if (!tally)
        return;
    tally->requests++;
    bool refused = job_is_refused(job), failed = job->error.status != STATUS_OK;
    if (!refused && !job_is_work(job))
        return;
    struct event event = {.time_ns = uv_hrtime(),
                          .kind = refused ? "refusal" : "job",
                          .action = job->class->action ? job->class->action : "request",
                          .device = job->device ? job->device->name : NULL,
                          .user = job->user,
                          .pid = job->session->pid,
                          .status = job->error.status};
    if (refused) {
        tally->refusals[event.status]++;
    } else {
        event.bytes = failed ? job->done_bytes : job->total_bytes;
        event.duration_ns = event.time_ns - job->arrived_ns;
        job_tally_count(&tally->devices[job->device->index], failed, (uint64_t)event.bytes,
                        event.duration_ns);
    }
    bool hidden = job->class->has_name && event.status != STATUS_LIMIT;
    events_note(events, event,
                !failed  ? NULL
                : hidden ? status_message(event.status)
                         : job->error.message);
}

static void job_answer(struct job *job)
{
    struct service *service = job->session->service;
    answer_note(&service->events, job);
    service->answer(job);
}

// ---- Starting -----------------------------------------------------------------------------------

// Returns false while it waits for the GPUs.
static bool job_place(struct job *job)
{
    if (!job->placed && job->error.status == STATUS_OK)
        job->placed = !job->class->place || job->class->place(job);
    job->queue = job->queue ? job->queue : job->device;
    return job->placed || job->error.status != STATUS_OK;
}

static bool job_may_start(const struct session *session, struct job *job)
{
    if (!job_place(job))
        return false;
    if (job->error.status != STATUS_OK)
        return true;
    const struct job *previous = TAILQ_LAST(&session->running, job_list);
    if (!previous)
        return !job->class->is_due || job->class->is_due(job);
    // An allocation waits too, for the memory that earlier jobs hold and the client has released.
    if (!job->class->is_work || (previous->work && previous->work->pin_count > 0) ||
        previous->scratch_charge.meter || job_writes_host(previous))
        return false;
    // A small job must wait for its session's large one anyway, and behind it leaves no gap.
    if (previous->queue == job->device)
        job->queue = job->device;
    return job->queue == previous->queue;
}

// Returns whether the loop has done all of it.
static bool job_run_inline(struct session *session, struct job *job)
{
    if (job->class->start)
        job->class->start(job);
    if (job->class->venue == JOB_ON_LOOP || job->error.status != STATUS_OK)
        return true;
    if (!job->work || !TAILQ_EMPTY(&session->running) || session->turn_bytes >= INLINE_TURN_BYTES ||
        !pipeline_is_tiny(&job->work->pipeline))
        return false;
    session->turn_bytes += job->total_bytes * pipeline_sweeps(&job->work->pipeline);
    while (job_step(job)) {
    }
    job_end(job);
    return true;
}

static bool job_charge_scratch(struct session *session, struct job *job)
{
    int64_t bytes = job->work ? pipeline_working_bytes(&job->work->pipeline) : 0;
    return bytes <= FREE_SCRATCH_BYTES ||
           charge_take(&job->scratch_charge, account_device_meter(session->account, job->device),
                       (uint64_t)bytes, &job->error);
}

static void job_pin(uv_work_t *pinning)
{
    struct job *job = pinning->data;
    for (int i = 0; i < job->work->pin_count && !job->cancelled; i++)
        buffer_pin(job->work->pins[i]);
}

static void job_submit(struct job *job)
{
    executor_submit(service_executor(job->session->service, job->queue), job);
}

static void job_pinned(uv_work_t *pinning, int status)
{
    (void)status;
    job_submit(pinning->data);
}

static void jobs_count(struct service *service, const struct job *job, int64_t change)
{
    service->main_jobs += job->queue == job->device ? change : 0;
    service->gpu_jobs += job->device->discrete ? change : 0;
}

static void job_start(struct session *session, struct job *job)
{
    struct service *service = session->service;
    // A small job beside another client's large one, and more are likely to follow.
    if (job->queue != job->device && service->main_jobs > 0 && TAILQ_EMPTY(&session->running))
        pool_make_room(service->devices.pool);
    if (job_run_inline(session, job) || !job_charge_scratch(session, job)) {
        job_answer(job);
        return;
    }
    TAILQ_INSERT_TAIL(&session->running, job, session_link);
    jobs_count(service, job, 1);
    if (job_claim_pins(job)) {
        job->work->pinning.data = job;
        uv_queue_work(&service->loop, &job->work->pinning, job_pin, job_pinned);
    } else {
        job_submit(job);
    }
}

void session_advance(struct session *session)
{
    struct job *job = TAILQ_FIRST(&session->waiting);
    while (job && (session_is_ending(session) || job_may_start(session, job))) {
        struct job *next = TAILQ_NEXT(job, session_link);
        TAILQ_REMOVE(&session->waiting, job, session_link);
        if (session_is_ending(session))
            job->error = session->ending;
        if (job->error.status == STATUS_OK)
            job_start(session, job);
        else
            job_answer(job);
        job = next;
    }
}

void session_add(struct session *session, struct job *job)
{
    struct meter *requests = &session->account->meters[QUOTA_REQUESTS];
    job_place(job);
    if (job->error.status != STATUS_OK || job->class->venue == JOB_AT_ONCE ||
        !(job->class->is_free || charge_take(&job->request_charge, requests, 1, &job->error)))
        job_answer(job);
    else
        TAILQ_INSERT_TAIL(&session->waiting, job, session_link);
    session_advance(session);
}

// ---- Ending -------------------------------------------------------------------------------------

void session_retire(struct session *session, struct job *job)
{
    TAILQ_REMOVE(&session->running, job, session_link);
    jobs_count(session->service, job, -1);
    if (job->error.status == STATUS_CANCELLED && session_is_ending(session))
        job->error = session->ending;
    if (job->error.status == STATUS_OK && job->class->finish)
        job->class->finish(job);
    job_answer(job);
}

static void job_cancel(struct job *job)
{
    job->cancelled = true;
    executor_wake(service_executor(job->session->service, job->queue));
}

void session_log_stalls(struct session *session)
{
    for (struct job *job = TAILQ_FIRST(&session->running); job;
         job = TAILQ_NEXT(job, session_link)) {
        const bool stalled = job_is_stalled(job);
        if (stalled && !job->stall_logged)
            log_warning("a %s of user %u, process %d, is stalled: its file does not answer",
                        job->class->action, (unsigned)job->user, (int)session->pid);
        job->stall_logged |= stalled;
    }
}

void session_end(struct session *session, const struct error *ending)
{
    if (session_is_ending(session))
        return;
    session->ending = *ending;
    for (struct job *job = TAILQ_FIRST(&session->running); job; job = TAILQ_NEXT(job, session_link))
        job_cancel(job);
}

static struct job *jobs_find(const struct job_list *jobs, uint64_t id)
{
    struct job *job = TAILQ_FIRST(jobs);
    while (job && job->id != id)
        job = TAILQ_NEXT(job, session_link);
    return job;
}

static bool jobs_use(const struct job_list *jobs, const struct device *device)
{
    const struct job *job = TAILQ_FIRST(jobs);
    while (job && job->device != device)
        job = TAILQ_NEXT(job, session_link);
    return job;
}

bool session_uses(const struct session *session, const struct device *device)
{
    return jobs_use(&session->running, device) || jobs_use(&session->waiting, device);
}

const struct job *session_find(const struct session *session, uint64_t id)
{
    const struct job *job = jobs_find(&session->running, id);
    return job ? job : jobs_find(&session->waiting, id);
}

void session_cancel(struct session *session, uint64_t id)
{
    struct job *job = jobs_find(&session->running, id);
    if (job) {
        job_cancel(job);
    } else if ((job = jobs_find(&session->waiting, id))) {
        TAILQ_REMOVE(&session->waiting, job, session_link);
        error_format(&job->error, STATUS_CANCELLED, "cancelled");
        job_answer(job);
    }
}

bool session_grant(struct job *job, const struct grant *grant)
{
    struct session *session = job->session;
    return handles_add(&job->handle, &session->handles, session->account, grant,
                       ++session->service->handle_serial, &job->error);
}
