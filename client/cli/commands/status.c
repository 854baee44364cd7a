// axfold status
#include "client/cli/commands/command.h"
#include "client/cli/work/daemons.h"
#include "client/terminal/grid.h"
#include "client/terminal/progress.h"
#include "client/terminal/text.h"

#include <inttypes.h>

enum {
    CELL_BYTES = 64
};

static void headings_add(struct grid *grid, const char *const *headings)
{
    grid_add_headings(grid, headings);
    putchar('\n');
}

static void size_add(struct grid *grid, uint64_t bytes)
{
    char text[TEXT_SIZE_BYTES];
    grid_add(grid, COLOUR_PLAIN, text_size(text, bytes));
}

static void count_add(struct grid *grid, uint64_t count)
{
    grid_add_count(grid, COLOUR_PLAIN, (int64_t)count);
}

static bool devices_print(const axf_info *info)
{
    struct grid grid = {.left_columns = 2};
    headings_add(&grid, (const char *const[]){"device", "description", "used", "memory", "buffers",
                                              "jobs", NULL});
    for (size_t i = 0; i < info->device_count; i++) {
        const axf_device_info *device = info->devices[i];
        grid_add(&grid, COLOUR_PLAIN, device->name);
        grid_add(&grid, COLOUR_PLAIN, device->description);
        size_add(&grid, device->memory_used);
        size_add(&grid, device->memory_total);
        count_add(&grid, device->buffer_count);
        count_add(&grid, device->job_count);
    }
    return grid_print(&grid, "");
}

static bool omitted_print(uint64_t count)
{
    if (count > 0)
        printf("and %" PRIu64 " more\n", count);
    return true;
}

static bool users_print(const axf_info *info)
{
    struct grid grid = {.left_columns = 1};
    headings_add(&grid, (const char *const[]){"user", "requests", "refused", "jobs", "read", NULL});
    for (size_t i = 0; i < info->user_count; i++) {
        const axf_user_info *user = info->users[i];
        grid_add(&grid, COLOUR_PLAIN, user->user);
        count_add(&grid, user->request_count);
        count_add(&grid, user->refusal_count);
        count_add(&grid, user->ended_count);
        size_add(&grid, user->ended_bytes);
    }
    return grid_print(&grid, "") && omitted_print(info->users_omitted);
}

static void amount_add(struct grid *grid, const axf_quota_info *quota, uint64_t amount)
{
    if (amount == AXF_NO_LIMIT)
        grid_add(grid, COLOUR_PLAIN, "none");
    else if (quota->flags & AXF_QUOTA_BYTES)
        size_add(grid, amount);
    else
        count_add(grid, amount);
}

// Only those in use.
static bool quotas_print(const axf_info *info)
{
    struct grid grid = {.left_columns = 2};
    headings_add(&grid, (const char *const[]){"user", "holds", "used", "limit", NULL});
    for (size_t user = 0; user < info->user_count; user++) {
        for (size_t i = 0; i < info->users[user]->quota_count; i++) {
            const axf_quota_info *quota = info->users[user]->quotas[i];
            if (quota->used == 0)
                continue;
            char cell[CELL_BYTES];
            snprintf(cell, sizeof cell, "%s%s%s", quota->name, quota->device ? " on " : "",
                     quota->device ? quota->device : "");
            grid_add(&grid, COLOUR_PLAIN, info->users[user]->user);
            grid_add(&grid, COLOUR_PLAIN, cell);
            amount_add(&grid, quota, quota->used);
            amount_add(&grid, quota, quota->limit);
        }
    }
    return grid_print(&grid, "");
}

static const char *job_state(const axf_job_info *job)
{
    if (job->flags & AXF_JOB_STALLED)
        return "stalled";
    return job->flags & AXF_JOB_RUNNING ? "running" : "waiting";
}

static bool queue_print(const axf_info *info)
{
    if (info->job_count == 0)
        return true;
    struct grid grid = {.left_columns = 4};
    headings_add(&grid, (const char *const[]){"job", "state", "device", "user", "pid", "done",
                                              "size", "age", NULL});
    for (size_t i = 0; i < info->job_count; i++) {
        const axf_job_info *job = info->jobs[i];
        char age[CELL_BYTES];
        snprintf(age, sizeof age, "%.3f s", (double)job->age_ns / 1e9);
        grid_add(&grid, COLOUR_PLAIN, job->action);
        grid_add(&grid, COLOUR_PLAIN, job_state(job));
        grid_add(&grid, COLOUR_PLAIN, job->device);
        grid_add(&grid, COLOUR_PLAIN, job->user);
        grid_add_count(&grid, COLOUR_PLAIN, job->pid);
        size_add(&grid, job->progress.done);
        size_add(&grid, job->progress.total);
        grid_add(&grid, COLOUR_PLAIN, age);
    }
    return grid_print(&grid, "") && omitted_print(info->jobs_omitted);
}

static bool info_print_text(const axf_info *info, const char *reason)
{
    uint64_t seconds = info->uptime_ms / 1000;
    fputs("axfoldd ", stdout);
    text_print(stdout, info->version);
    fputs(" at ", stdout);
    text_print(stdout, info->socket);
    printf(" (%s)", reason);
    printf("\npid %" PRId64 ", up %" PRIu64 ":%02d:%02d, clients %" PRIu64 ", requests %" PRIu64
           "%s\n",
           info->pid, seconds / 3600, (int)(seconds / 60 % 60), (int)(seconds % 60),
           info->client_count, info->request_count,
           info->flags & AXF_INFO_ALL_USERS ? "" : " (only your own activity is shown)");
    return devices_print(info) && users_print(info) && quotas_print(info) && queue_print(info);
}

static void device_print_json(const axf_device_info *device)
{
    json_print_text("{\"name\":", device->name);
    json_print_text(",\"description\":", device->description);
    printf(",\"memory_total\":%" PRIu64 ",\"memory_used\":%" PRIu64 ",\"buffers\":%" PRIu64
           ",\"jobs\":%" PRIu64 ",\"jobs_ended\":%" PRIu64 ",\"jobs_failed\":%" PRIu64
           ",\"job_bytes\":%" PRIu64 "}",
           device->memory_total, device->memory_used, device->buffer_count, device->job_count,
           device->ended_count, device->failed_count, device->ended_bytes);
}

static void user_print_json(const axf_user_info *user)
{
    json_print_text("{\"user\":", user->user);
    printf(",\"uid\":%" PRId64 ",\"requests\":%" PRIu64 ",\"refusals\":%" PRIu64
           ",\"jobs_ended\":%" PRIu64 ",\"job_bytes\":%" PRIu64 ",\"quotas\":[",
           user->uid, user->request_count, user->refusal_count, user->ended_count,
           user->ended_bytes);
    for (size_t i = 0; i < user->quota_count; i++) {
        const axf_quota_info *quota = user->quotas[i];
        json_print_text(i ? ",{\"name\":" : "{\"name\":", quota->name);
        json_print_text(",\"device\":", quota->device);
        printf(",\"used\":%" PRIu64, quota->used);
        if (quota->limit == AXF_NO_LIMIT)
            fputs(",\"limit\":null}", stdout);
        else
            printf(",\"limit\":%" PRIu64 "}", quota->limit);
    }
    fputs("]}", stdout);
}

static void job_print_json(const axf_job_info *job)
{
    json_print_text("{\"action\":", job->action);
    json_print_text(",\"state\":", job_state(job));
    json_print_text(",\"device\":", job->device);
    json_print_text(",\"user\":", job->user);
    printf(",\"uid\":%" PRId64 ",\"pid\":%" PRId64 ",\"done_bytes\":%" PRIu64 ",\"bytes\":%" PRIu64
           ",\"age_ns\":%" PRIu64 "}",
           job->uid, job->pid, job->progress.done, job->progress.total, job->age_ns);
}

static void info_print_json(const axf_info *info, const char *reason)
{
    json_print_text("{\"version\":", info->version);
    json_print_text(",\"socket\":", info->socket);
    json_print_text(",\"reason\":", reason);
    printf(",\"pid\":%" PRId64 ",\"instance\":\"%016" PRIx64 "\",\"uptime_ms\":%" PRIu64
           ",\"all_users\":%s,\"clients\":%" PRIu64 ",\"requests\":%" PRIu64 ",\"devices\":[",
           info->pid, info->instance, info->uptime_ms,
           info->flags & AXF_INFO_ALL_USERS ? "true" : "false", info->client_count,
           info->request_count);
    for (size_t i = 0; i < info->device_count; i++) {
        fputs(i ? "," : "", stdout);
        device_print_json(info->devices[i]);
    }
    fputs("],\"users\":[", stdout);
    for (size_t i = 0; i < info->user_count; i++) {
        fputs(i ? "," : "", stdout);
        user_print_json(info->users[i]);
    }
    printf("],\"users_omitted\":%" PRIu64 ",\"queue\":[", info->users_omitted);
    for (size_t i = 0; i < info->job_count; i++) {
        fputs(i ? "," : "", stdout);
        job_print_json(info->jobs[i]);
    }
    printf("],\"queue_omitted\":%" PRIu64 "}\n", info->jobs_omitted);
}

static int status_run(struct work *work)
{
    axf_info *info = NULL;
    bool done = job_connect(&work->job) &&
                job_check(&work->job, axf_info_get(&info, work->job.client, NULL));
    progress_erase();
    if (done && (work->options->given & OPTION_BIT(JSON)))
        info_print_json(info, axf_daemon_reason(work->job.client));
    else if (done)
        done = info_print_text(info, axf_daemon_reason(work->job.client));
    axf_info_release(info);
    other_daemons_mention(work->job.client);
    return done ? EXIT_DONE : EXIT_TROUBLE;
}

const struct command status_command = {
    .name = "status",
    .operands = "",
    .summary = "Show the daemon's devices, memory, users and queue",
    .details = "The daemon's own user and root see every user's activity, and others their own.\n"
               "If no socket is named and no daemon answers, it starts one.\n\n"
               "Examples:\n"
               "  axfold status\n"
               "  axfold status --json --timeout 2\n",
    .options = OPTIONS_COMMON | OPTION_BIT(JSON),
    .run = status_run,
};
