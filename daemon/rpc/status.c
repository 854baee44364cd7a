// Status. Users and jobs that do not fit in a packet are only counted.
#include "daemon/rpc/kinds.h"

#include <unistd.h>

enum {
    MAX_RESOURCES = QUOTA_END + DEVICES_MAX - 1,
    MAX_USERS = 256,
    MAX_JOBS = 100, // of under 90 bytes each
};

struct user_messages {
    Axfold__UserReport user;
    uint64_t used[MAX_RESOURCES];
    uint64_t limits[MAX_RESOURCES];
};

// A report and all that it points to. It is large, and only the parts in use are written.
struct report {
    struct service *service;
    uid_t viewer;
    uint64_t now_ns; // one time for all, so that ages give the order of arrival
    Axfold__Report report;
    uint64_t refusals[STATUS_END];
    struct job_tally ended[DEVICES_MAX];
    Axfold__DeviceReport devices[DEVICES_MAX], *device_pointers[DEVICES_MAX];
    Axfold__Resource resources[MAX_RESOURCES], *resource_pointers[MAX_RESOURCES];
    Axfold__JobReport jobs[MAX_JOBS], *job_pointers[MAX_JOBS];
    struct user_messages users[MAX_USERS];
    Axfold__UserReport *user_pointers[MAX_USERS];
};

static bool user_is_visible(const struct report *parts, uid_t user)
{
    return parts->report.all_users || user == parts->viewer;
}

static void devices_describe(struct report *parts)
{
    const struct devices *devices = &parts->service->devices;
    for (int i = 0; i < devices->count; i++) {
        struct job_tally *ended = &parts->ended[i];
        *ended = (struct job_tally){0};
        for (const struct tally *tally = LIST_FIRST(&parts->service->events.tallies.users); tally;
             tally = LIST_NEXT(tally, link))
            if (user_is_visible(parts, tally->user))
                job_tally_add(ended, &tally->devices[i]);

        struct device *device = devices->all[i];
        Axfold__DeviceReport *message = parts->device_pointers[i] = &parts->devices[i];
        axfold__device_report__init(message);
        message->name = device->name;
        message->description = device->description;
        message->uuid =
            (ProtobufCBinaryData){device->discrete ? sizeof device->uuid : 0, device->uuid};
        message->total_bytes = (uint64_t)device->total_bytes;
        message->used_bytes = (uint64_t)parts->service->store.usage[i].bytes;
        message->buffers = (uint64_t)parts->service->store.usage[i].buffer_count;
        message->jobs_ended = ended->ended;
        message->jobs_failed = ended->failed;
        message->job_bytes = ended->bytes;
        message->job_time_ns = ended->time_ns;
        message->n_jobs_within = TALLY_BOUNDS;
        message->jobs_within = ended->within;
    }
    parts->report.n_devices = (size_t)devices->count;
    parts->report.devices = parts->device_pointers;
    parts->report.n_time_bounds_ns = TALLY_BOUNDS;
    parts->report.time_bounds_ns = (uint64_t *)tally_bounds_ns;
}

// The message for a job of that age, or NULL. In a full queue it displaces the youngest.
static Axfold__JobReport *queue_admit(struct report *parts, uint64_t age_ns)
{
    Axfold__Report *report = &parts->report;
    if (report->n_queue < MAX_JOBS) {
        parts->job_pointers[report->n_queue] = &parts->jobs[report->n_queue];
        return parts->job_pointers[report->n_queue++];
    }
    report->queue_omitted++;
    Axfold__JobReport *youngest = parts->jobs;
    for (int i = 1; i < MAX_JOBS; i++)
        if (parts->jobs[i].age_ns < youngest->age_ns)
            youngest = &parts->jobs[i];
    return age_ns > youngest->age_ns ? youngest : NULL;
}

static void jobs_describe(struct report *parts, const struct job_list *jobs, bool running)
{
    for (const struct job *job = TAILQ_FIRST(jobs); job; job = TAILQ_NEXT(job, session_link)) {
        if (!job_is_work(job))
            continue;
        for (size_t i = 0; i < parts->report.n_devices; i++)
            parts->devices[i].jobs += parts->service->devices.all[i] == job->device;
        uint64_t age_ns = parts->now_ns - job->arrived_ns;
        Axfold__JobReport *message = queue_admit(parts, age_ns);
        if (!message)
            continue;
        axfold__job_report__init(message);
        message->user = job->user;
        message->pid = (uint32_t)job->session->pid;
        message->action = (char *)job->class->action;
        message->device = job->device->name;
        message->running = running;
        message->stalled = job_is_stalled(job);
        message->done_bytes = (uint64_t)job->done_bytes;
        message->total_bytes = (uint64_t)job->total_bytes;
        message->age_ns = age_ns;
    }
}

static void sessions_describe(struct report *parts)
{
    parts->report.queue = parts->job_pointers;
    for (const struct session *session = LIST_FIRST(&parts->service->sessions); session;
         session = LIST_NEXT(session, link)) {
        if (!user_is_visible(parts, session->user))
            continue;
        parts->report.connections++;
        jobs_describe(parts, &session->running, true);
        jobs_describe(parts, &session->waiting, false);
    }
}

// All accounts have the same meters.
static void resources_describe(struct report *parts, const struct account *account)
{
    for (int i = 0; account && i < account->meter_count; i++) {
        const struct meter *meter = &account->meters[i];
        Axfold__Resource *message = parts->resource_pointers[i] = &parts->resources[i];
        axfold__resource__init(message);
        message->name = (char *)quota_key(meter->quota);
        message->in_bytes = quota_unit(meter->quota) == UNIT_BYTES;
        if (meter->device)
            message->device = (char *)meter->device->name;
        parts->report.n_resources++;
    }
    parts->report.resources = parts->resource_pointers;
}

static Axfold__UserReport *user_describe(struct user_messages *messages, const struct tally *tally,
                                         const struct service *service)
{
    Axfold__UserReport *user = &messages->user;
    axfold__user_report__init(user);
    user->user = tally->user;
    user->requests = tally->requests;
    for (int status = 0; status < STATUS_END; status++)
        user->refusals += tally->refusals[status];
    for (int i = 0; i < service->devices.count; i++) {
        user->jobs_ended += tally->devices[i].ended;
        user->job_bytes += tally->devices[i].bytes;
    }
    const struct account *account = account_find(&service->quotas, tally->user);
    user->n_used = user->n_limits = account ? (size_t)account->meter_count : 0;
    user->used = messages->used;
    user->limits = messages->limits;
    for (size_t i = 0; i < user->n_used; i++) {
        const struct meter *meter = &account->meters[i];
        user->used[i] = (uint64_t)meter->used;
        user->limits[i] = meter->limit == INT64_MAX ? UINT64_MAX : (uint64_t)meter->limit;
    }
    return user;
}

// Comes last, and takes the room that is left. The most lately active users come first.
static void users_describe(struct report *parts)
{
    Axfold__Report *report = &parts->report;
    size_t size = axfold__report__get_packed_size(report);
    for (int status = 0; status < STATUS_END; status++)
        parts->refusals[status] = 0;
    for (const struct tally *tally = LIST_FIRST(&parts->service->events.tallies.users); tally;
         tally = LIST_NEXT(tally, link)) {
        if (!user_is_visible(parts, tally->user))
            continue;
        report->requests += tally->requests;
        for (int status = 0; status < STATUS_END; status++)
            parts->refusals[status] += tally->refusals[status];

        Axfold__UserReport *user = NULL;
        if (report->n_users < MAX_USERS && size <= PACKET_MAX_INLINE_BYTES) {
            user = user_describe(&parts->users[report->n_users], tally, parts->service);
            size += FIELD_FRAME_BYTES + axfold__user_report__get_packed_size(user);
        }
        if (user && size <= PACKET_MAX_INLINE_BYTES)
            parts->user_pointers[report->n_users++] = user;
        else
            report->users_omitted++;
    }
    report->users = parts->user_pointers;
    report->n_refusals = STATUS_END;
    report->refusals = parts->refusals;
}

static size_t status_pack(uint8_t *bytes, Axfold__Reply reply, const struct job *job)
{
    struct service *service = job->session->service;
    struct report parts;
    parts.service = service;
    parts.viewer = job->user;
    parts.now_ns = uv_hrtime();
    Axfold__Report *report = reply.report = &parts.report;
    axfold__report__init(report);
    report->release = AXFOLD_RELEASE;
    report->pid = (uint32_t)getpid();
    report->uptime_ms = (parts.now_ns - service->started_ns) / 1000000;
    report->instance = service->events.instance;
    report->all_users = events_show_all(&service->events, job->user);
    devices_describe(&parts);
    sessions_describe(&parts);
    resources_describe(&parts, account_find(&service->quotas, job->user));
    users_describe(&parts);
    return axfold__reply__pack(&reply, bytes);
}

static bool status_place(struct job *job)
{
    return gpus_list(job->session->service);
}

const struct request_kind status_request = {
    .class = {.venue = JOB_ON_LOOP, .is_free = true, .place = status_place}, .pack = status_pack};
