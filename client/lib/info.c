// Asking the daemon for its state. Each list is an array of pointers, so that its items can grow.
#include "client/lib/answer.h"

#include <stdlib.h>

struct report {
    axf_info info; // first, so that the caller's pointer leads back here
    struct answer answer;
    struct sockaddr_un address;
};

static void device_read(axf_device_info *device, struct answer *answer,
                        const Axfold__DeviceReport *given, const Axfold__Report *report)
{
    size_t count = given->n_jobs_within == report->n_time_bounds_ns ? given->n_jobs_within : 0;
    axf_time_bucket *buckets = answer_take(answer, count, sizeof *buckets);
    for (size_t i = 0; buckets && i < count; i++)
        buckets[i] = (axf_time_bucket){report->time_bounds_ns[i], given->jobs_within[i]};
    *device = (axf_device_info){.name = answer_text(answer, given->name),
                                .description = answer_text(answer, given->description),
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
}

static void devices_read(axf_info *info, struct answer *answer, const Axfold__Report *report)
{
    size_t count = report->n_devices;
    axf_device_info *devices = answer_take(answer, count, sizeof *devices);
    const axf_device_info **list =
        (const axf_device_info **)answer_take(answer, count, sizeof(void *));
    for (size_t i = 0; devices && list && i < count; i++) {
        device_read(&devices[i], answer, report->devices[i], report);
        list[i] = &devices[i];
        info->buffer_count += devices[i].buffer_count;
    }
    info->device_count = count;
    info->devices = list;
}

static void quotas_read(axf_user_info *user, struct answer *answer, const Axfold__UserReport *given,
                        const Axfold__Report *report)
{
    size_t count = report->n_resources;
    if (given->n_used != count || given->n_limits != count)
        return;
    axf_quota_info *quotas = answer_take(answer, count, sizeof *quotas);
    const axf_quota_info **list =
        (const axf_quota_info **)answer_take(answer, count, sizeof(void *));
    for (size_t i = 0; quotas && list && i < count; i++) {
        const Axfold__Resource *resource = report->resources[i];
        quotas[i] = (axf_quota_info){
            .name = answer_text(answer, resource->name),
            .device = resource->device[0] ? answer_text(answer, resource->device) : NULL,
            .used = given->used[i],
            .limit = given->limits[i],
            .flags = resource->in_bytes ? AXF_QUOTA_BYTES : 0};
        list[i] = &quotas[i];
    }
    user->quota_count = count;
    user->quotas = list;
}

static int users_compare(const void *first, const void *second)
{
    const axf_user_info *a = first, *b = second;
    return (a->uid > b->uid) - (a->uid < b->uid);
}

static void users_read(axf_info *info, struct answer *answer, const Axfold__Report *report)
{
    size_t count = report->n_users;
    axf_user_info *users = answer_take(answer, count, sizeof *users);
    const axf_user_info **list = (const axf_user_info **)answer_take(answer, count, sizeof(void *));
    if (!users || !list)
        return;
    for (size_t i = 0; i < count; i++) {
        const Axfold__UserReport *given = report->users[i];
        users[i] = (axf_user_info){.user = answer_login(answer, given->user),
                                   .uid = given->user,
                                   .request_count = given->requests,
                                   .refusal_count = given->refusals,
                                   .ended_count = given->jobs_ended,
                                   .ended_bytes = given->job_bytes};
        quotas_read(&users[i], answer, given, report);
        list[i] = &users[i];
    }
    qsort(users, count, sizeof *users, users_compare);
    info->user_count = count;
    info->users = list;
}

static int jobs_compare(const void *first, const void *second)
{
    const axf_job_info *a = first, *b = second;
    return (a->age_ns < b->age_ns) - (a->age_ns > b->age_ns);
}

static void jobs_read(axf_info *info, struct answer *answer, const Axfold__Report *report)
{
    size_t count = report->n_queue;
    axf_job_info *jobs = answer_take(answer, count, sizeof *jobs);
    const axf_job_info **list = (const axf_job_info **)answer_take(answer, count, sizeof(void *));
    if (!jobs || !list)
        return;
    for (size_t i = 0; i < count; i++) {
        const Axfold__JobReport *given = report->queue[i];
        jobs[i] = (axf_job_info){.user = answer_login(answer, given->user),
                                 .uid = given->user,
                                 .pid = given->pid,
                                 .action = answer_text(answer, given->action),
                                 .device = answer_text(answer, given->device),
                                 .progress = {given->done_bytes, given->total_bytes},
                                 .age_ns = given->age_ns,
                                 .flags = given->running ? AXF_JOB_RUNNING : 0};
        list[i] = &jobs[i];
    }
    qsort(jobs, count, sizeof *jobs, jobs_compare);
    info->job_count = count;
    info->jobs = list;
}

static void refusals_read(axf_info *info, struct answer *answer, const Axfold__Report *report)
{
    size_t count = report->n_refusals;
    axf_refusal_info *refusals = answer_take(answer, count, sizeof *refusals);
    const axf_refusal_info **list =
        (const axf_refusal_info **)answer_take(answer, count, sizeof(void *));
    for (size_t i = 0; refusals && list && i < count; i++) {
        refusals[i] = (axf_refusal_info){(axf_status)i, report->refusals[i]};
        if (refusals[i].count > 0)
            list[info->refusal_count++] = &refusals[i];
    }
    info->refusals = list;
}

static bool report_apply(const struct completion *completion, const Axfold__Reply *reply,
                         struct error *error)
{
    struct report *report = completion->target;
    struct answer *answer = &report->answer;
    const Axfold__Report *given = reply->report;
    if (!given || given->n_devices == 0)
        return error_set(error, STATUS_PROTOCOL, "the daemon sent no report");

    axf_info info = {.version = answer_text(answer, given->release),
                     .socket = report->address.sun_path,
                     .pid = given->pid,
                     .uptime_ms = given->uptime_ms,
                     .client_count = given->connections,
                     .request_count = given->requests,
                     .instance = given->instance,
                     .flags = given->all_users ? AXF_INFO_ALL_USERS : 0,
                     .users_omitted = given->users_omitted,
                     .jobs_omitted = given->queue_omitted};
    devices_read(&info, answer, given);
    users_read(&info, answer, given);
    jobs_read(&info, answer, given);
    refusals_read(&info, answer, given);
    if (!answer_check(answer, error))
        return false;
    report->info = info;
    return true;
}

axf_status axf_info_get(axf_info **info, axf_client *client, axf_request **request)
{
    if (info)
        *info = NULL;
    if (!call_begin(client, request))
        return call_end(client, false);
    if (!info)
        return call_end(client,
                        error_set(&client->error, STATUS_INVALID_ARGUMENT, "the result is NULL"));
    struct report *report = calloc(1, sizeof *report);
    if (!report)
        return call_end(client, error_set(&client->error, STATUS_NO_MEMORY, "out of memory"));
    report->address = client->address;

    Axfold__Status status = AXFOLD__STATUS__INIT;
    Axfold__Request message = AXFOLD__REQUEST__INIT;
    message.kind_case = AXFOLD__REQUEST__KIND_STATUS;
    message.status = &status;
    struct completion completion = {
        .apply = report_apply, .target = report, .link = &report->answer.request};
    bool submitted = request_submit(client, &message, -1, &completion, request);
    if (submitted)
        *info = &report->info;
    else
        axf_info_release(&report->info);
    return call_end(client, submitted);
}

void axf_info_release(axf_info *info)
{
    struct report *report = (struct report *)info;
    if (report)
        answer_clear(&report->answer);
    free(report);
}
