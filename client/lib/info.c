// Asking the daemon for its state.
#include "client/lib/snapshot.h"

#include <stdlib.h>
#include <string.h>

static void device_read(axf_device_info *device, struct snapshot *snapshot,
                        const Axfold__DeviceReport *given, const Axfold__Report *report)
{
    size_t count = given->n_jobs_within == report->n_time_bounds_ns ? given->n_jobs_within : 0;
    axf_time_bucket *buckets = snapshot_take(snapshot, count, sizeof *buckets);
    for (size_t i = 0; buckets && i < count; i++)
        buckets[i] = (axf_time_bucket){report->time_bounds_ns[i], given->jobs_within[i]};
    *device = (axf_device_info){.name = snapshot_text(snapshot, given->name),
                                .description = snapshot_text(snapshot, given->description),
                                .memory_total = given->total_bytes,
                                .memory_used = given->used_bytes,
                                .buffer_count = given->buffers,
                                .job_count = given->jobs,
                                .ended_count = given->jobs_ended,
                                .failed_count = given->jobs_failed,
                                .ended_bytes = given->job_bytes,
                                .ended_time_ns = given->job_time_ns,
                                .bucket_count = count,
                                .buckets = buckets};
    if (given->uuid.len == sizeof device->uuid)
        memcpy(device->uuid, given->uuid.data, sizeof device->uuid);
}

static void devices_read(axf_info *info, struct snapshot *snapshot, const Axfold__Report *report)
{
    size_t count = report->n_devices;
    axf_device_info *devices =
        snapshot_items((void *)&info->devices, snapshot, count, sizeof *devices);
    for (size_t i = 0; devices && i < count; i++) {
        device_read(&devices[i], snapshot, report->devices[i], report);
        info->buffer_count += devices[i].buffer_count;
    }
    info->device_count = count;
}

static void quotas_read(axf_user_info *user, struct snapshot *snapshot,
                        const Axfold__UserReport *given, const Axfold__Report *report)
{
    size_t count = report->n_resources;
    if (given->n_used != count || given->n_limits != count)
        return;
    axf_quota_info *quotas = snapshot_items((void *)&user->quotas, snapshot, count, sizeof *quotas);
    for (size_t i = 0; quotas && i < count; i++) {
        const Axfold__Resource *resource = report->resources[i];
        quotas[i] = (axf_quota_info){
            .name = snapshot_text(snapshot, resource->name),
            .device = resource->device[0] ? snapshot_text(snapshot, resource->device) : NULL,
            .used = given->used[i],
            .limit = given->limits[i],
            .flags = resource->in_bytes ? AXF_QUOTA_BYTES : 0};
    }
    user->quota_count = count;
}

static int users_compare(const void *first, const void *second)
{
    const axf_user_info *a = first, *b = second;
    return (a->uid > b->uid) - (a->uid < b->uid);
}

static void users_read(axf_info *info, struct snapshot *snapshot, const Axfold__Report *report)
{
    size_t count = report->n_users;
    axf_user_info *users = snapshot_items((void *)&info->users, snapshot, count, sizeof *users);
    if (!users)
        return;
    for (size_t i = 0; i < count; i++) {
        const Axfold__UserReport *given = report->users[i];
        users[i] = (axf_user_info){.user = snapshot_login(snapshot, given->user),
                                   .uid = given->user,
                                   .request_count = given->requests,
                                   .refusal_count = given->refusals,
                                   .ended_count = given->jobs_ended,
                                   .ended_bytes = given->job_bytes};
        quotas_read(&users[i], snapshot, given, report);
    }
    qsort(users, count, sizeof *users, users_compare);
    info->user_count = count;
}

static int jobs_compare(const void *first, const void *second)
{
    const axf_job_info *a = first, *b = second;
    return (a->age_ns < b->age_ns) - (a->age_ns > b->age_ns);
}

static void jobs_read(axf_info *info, struct snapshot *snapshot, const Axfold__Report *report)
{
    size_t count = report->n_queue;
    axf_job_info *jobs = snapshot_items((void *)&info->jobs, snapshot, count, sizeof *jobs);
    if (!jobs)
        return;
    for (size_t i = 0; i < count; i++) {
        const Axfold__JobReport *given = report->queue[i];
        jobs[i] = (axf_job_info){.user = snapshot_login(snapshot, given->user),
                                 .uid = given->user,
                                 .pid = given->pid,
                                 .action = snapshot_text(snapshot, given->action),
                                 .device = snapshot_text(snapshot, given->device),
                                 .progress = {given->done_bytes, given->total_bytes},
                                 .age_ns = given->age_ns,
                                 .flags = (given->running ? AXF_JOB_RUNNING : 0) |
                                          (given->stalled ? AXF_JOB_STALLED : 0)};
    }
    qsort(jobs, count, sizeof *jobs, jobs_compare);
    info->job_count = count;
}

static void refusals_read(axf_info *info, struct snapshot *snapshot, const Axfold__Report *report)
{
    size_t count = report->n_refusals;
    axf_refusal_info *refusals =
        snapshot_items((void *)&info->refusals, snapshot, count, sizeof *refusals);
    for (size_t i = 0; refusals && i < count; i++)
        if (report->refusals[i] > 0)
            refusals[info->refusal_count++] =
                (axf_refusal_info){(axf_status)i, report->refusals[i]};
}

static bool report_apply(const struct completion *completion, const Axfold__Reply *reply,
                         struct error *error)
{
    struct snapshot *snapshot = completion->target;
    const axf_client *client = snapshot->request->client;
    const Axfold__Report *given = reply->report;
    if (!given || given->n_devices == 0)
        return error_set(error, STATUS_PROTOCOL, "the daemon sent no report");

    axf_info info = {.version = snapshot_text(snapshot, given->release),
                     .socket = snapshot_text(snapshot, client->address.sun_path),
                     .pid = given->pid,
                     .uptime_ms = given->uptime_ms,
                     .client_count = given->connections,
                     .request_count = given->requests,
                     .instance = given->instance,
                     .flags = given->all_users ? AXF_INFO_ALL_USERS : 0,
                     .users_omitted = given->users_omitted,
                     .jobs_omitted = given->queue_omitted};
    devices_read(&info, snapshot, given);
    users_read(&info, snapshot, given);
    jobs_read(&info, snapshot, given);
    refusals_read(&info, snapshot, given);
    if (!snapshot_check(snapshot, error))
        return false;
    *(axf_info *)snapshot->handed = info;
    return true;
}

axf_status axf_info_get(axf_info **info, axf_client *client, axf_request **request)
{
    Axfold__Status status = AXFOLD__STATUS__INIT;
    Axfold__Request message = REQUEST_OF(STATUS, status, &status);
    axf_info empty = {0};
    return call_end(client,
                    call_begin_making((void *)info, client, request) &&
                        snapshot_submit((void *)info, &empty, sizeof empty, client, &message,
                                        (struct completion){.apply = report_apply}, request));
}

void axf_info_release(axf_info *info)
{
    snapshot_release(info);
}
