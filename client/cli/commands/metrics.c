// axfold metrics, in version 0.0.4 of Prometheus's text format. A family's samples stay together.
#include "client/cli/commands/command.h"
#include "client/terminal/text.h"

#include <inttypes.h>
#include <string.h>

enum {
    LABEL_BYTES = 512
};

// A family with a sample for each device or user, from a uint64_t at `offset` in its structure.
struct family {
    const char *name;
    const char *type;
    size_t offset;
    const char *help;
};

static const struct family device_families[] = {
    {"device_memory_bytes", "gauge", offsetof(axf_device_info, memory_total),
     "All of the device's memory."},
    {"device_memory_used_bytes", "gauge", offsetof(axf_device_info, memory_used),
     "Memory in the daemon's buffers on the device."},
    {"device_buffers", "gauge", offsetof(axf_device_info, buffer_count), "Buffers on the device."},
    {"device_jobs", "gauge", offsetof(axf_device_info, job_count), "Jobs waiting or running."},
    {"jobs_total", "counter", offsetof(axf_device_info, ended_count), "Jobs that have ended."},
    {"job_failures_total", "counter", offsetof(axf_device_info, failed_count),
     "Jobs that failed or were cancelled."},
    {"job_bytes_total", "counter", offsetof(axf_device_info, ended_bytes),
     "Input of the jobs that have ended."},
};

static const struct family user_families[] = {
    {"user_requests_total", "counter", offsetof(axf_user_info, request_count),
     "The user's requests that were answered."},
    {"user_refusals_total", "counter", offsetof(axf_user_info, refusal_count),
     "The user's requests that were refused."},
    {"user_jobs_total", "counter", offsetof(axf_user_info, ended_count),
     "The user's jobs that have ended."},
    {"user_job_bytes_total", "counter", offsetof(axf_user_info, ended_bytes),
     "Input of the user's jobs that have ended."},
};

static void family_open(const char *name, const char *type, const char *help)
{
    printf("# HELP axfold_%s %s\n# TYPE axfold_%s %s\n", name, help, name, type);
}

// `before` is "{" for the first label, and "," for the others.
static void label_print(const char *before, const char *name, const char *value)
{
    char shown[LABEL_BYTES];
    text_escape(shown, sizeof shown, value);
    printf("%s%s=\"", before, name);
    for (const char *next = shown; *next; next++)
        printf("%s%c", *next == '"' || *next == '\\' ? "\\" : "", *next);
    putchar('"');
}

static void sample_open(const char *name, const char *label, const char *value)
{
    printf("axfold_%s", name);
    label_print("{", label, value);
}

static void sample_close(uint64_t value)
{
    printf("} %" PRIu64 "\n", value);
}

static void field_print(const struct family *family, const void *structure, const char *label,
                        const char *value)
{
    uint64_t field;
    memcpy(&field, (const char *)structure + family->offset, sizeof field);
    sample_open(family->name, label, value);
    sample_close(field);
}

static void daemon_print(const axf_info *info)
{
    family_open("build_info", "gauge", "The daemon's version.");
    sample_open("build_info", "version", info->version);
    sample_close(1);
    family_open("uptime_seconds", "gauge", "The time since the daemon started.");
    printf("axfold_uptime_seconds %.3f\n", (double)info->uptime_ms / 1e3);
    family_open("all_users", "gauge", "1 if these figures cover every user, and 0 for one.");
    printf("axfold_all_users %d\n", (info->flags & AXF_INFO_ALL_USERS) != 0);
    family_open("clients", "gauge", "Open connections.");
    printf("axfold_clients %" PRIu64 "\n", info->client_count);
    family_open("requests_total", "counter", "Requests that were answered.");
    printf("axfold_requests_total %" PRIu64 "\n", info->request_count);
    family_open("refusals_total", "counter", "Requests that were refused.");
    for (size_t i = 0; i < info->refusal_count; i++) {
        char number[16];
        const char *name = axf_status_name(info->refusals[i]->status);
        snprintf(number, sizeof number, "%d", (int)info->refusals[i]->status);
        sample_open("refusals_total", "status", name ? name : number);
        sample_close(info->refusals[i]->count);
    }
}

static void durations_print(const axf_device_info *device)
{
    for (size_t i = 0; i < device->bucket_count; i++) {
        sample_open("job_duration_seconds_bucket", "device", device->name);
        printf(",le=\"%g\"", (double)device->buckets[i].bound_ns / 1e9);
        sample_close(device->buckets[i].count);
    }
    sample_open("job_duration_seconds_bucket", "device", device->name);
    fputs(",le=\"+Inf\"", stdout);
    sample_close(device->ended_count);
    sample_open("job_duration_seconds_sum", "device", device->name);
    printf("} %.9f\n", (double)device->ended_time_ns / 1e9);
    sample_open("job_duration_seconds_count", "device", device->name);
    sample_close(device->ended_count);
}

static void devices_print(const axf_info *info)
{
    family_open("device_info", "gauge", "What the device is.");
    for (size_t i = 0; i < info->device_count; i++) {
        sample_open("device_info", "device", info->devices[i]->name);
        label_print(",", "description", info->devices[i]->description);
        sample_close(1);
    }
    for (size_t row = 0; row < sizeof device_families / sizeof device_families[0]; row++) {
        const struct family *family = &device_families[row];
        family_open(family->name, family->type, family->help);
        for (size_t i = 0; i < info->device_count; i++)
            field_print(family, info->devices[i], "device", info->devices[i]->name);
    }
    family_open("job_duration_seconds", "histogram", "From a job's arrival to its answer.");
    for (size_t i = 0; i < info->device_count; i++)
        durations_print(info->devices[i]);
}

// `unit` is AXF_QUOTA_BYTES or 0.
static void quotas_print(const axf_info *info, const char *name, uint64_t unit, bool limits)
{
    family_open(name, "gauge",
                limits ? "The most that the user may hold." : "What the user holds.");
    for (size_t user = 0; user < info->user_count; user++) {
        for (size_t i = 0; i < info->users[user]->quota_count; i++) {
            const axf_quota_info *quota = info->users[user]->quotas[i];
            if ((quota->flags & AXF_QUOTA_BYTES) != unit)
                continue;
            sample_open(name, "user", info->users[user]->user);
            label_print(",", "quota", quota->name);
            if (quota->device)
                label_print(",", "device", quota->device);
            if (limits && quota->limit == AXF_NO_LIMIT)
                puts("} +Inf");
            else
                sample_close(limits ? quota->limit : quota->used);
        }
    }
}

static void users_print(const axf_info *info)
{
    for (size_t row = 0; row < sizeof user_families / sizeof user_families[0]; row++) {
        const struct family *family = &user_families[row];
        family_open(family->name, family->type, family->help);
        for (size_t i = 0; i < info->user_count; i++)
            field_print(family, info->users[i], "user", info->users[i]->user);
    }
    quotas_print(info, "quota_used_bytes", AXF_QUOTA_BYTES, false);
    quotas_print(info, "quota_limit_bytes", AXF_QUOTA_BYTES, true);
    quotas_print(info, "quota_used", 0, false);
    quotas_print(info, "quota_limit", 0, true);
}

static int metrics_run(struct work *work)
{
    axf_connect_options options = {.size = sizeof options, .socket = work->options->socket};
    axf_status status = axf_connect(&work->job.client, &options);
    axf_info *info = NULL;
    if (!job_check(&work->job, status) ||
        !job_check(&work->job, axf_info_get(&info, work->job.client, NULL)))
        return EXIT_TROUBLE;
    daemon_print(info);
    devices_print(info);
    users_print(info);
    axf_info_release(info);
    return EXIT_DONE;
}

const struct command metrics_command = {
    .name = "metrics",
    .operands = "",
    .summary = "Print the daemon's counters in Prometheus's text format",
    .details = "It never starts a daemon. The daemon's own user and root get every user's\n"
               "figures, and others their own.\n\n"
               "Examples:\n"
               "  axfold metrics\n"
               "  axfold metrics --timeout 5 > axfold.new && mv axfold.new axfold.prom\n",
    .options = OPTIONS_COMMON,
    .run = metrics_run,
};
