// What the daemon holds, as the kernel, the GPU's driver and the daemon itself see it.
#include "tests/bench/soak/soak.h"

#include <dirent.h>
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SETTLE_MICROSECONDS = 40 * 1000,
    SETTLE_READINGS = 3, // that must agree
    SETTLE_TRIES = 250,
};

// Allocators keep what their busiest moment needed, so two of these may grow a little.
static const struct {
    const char *name;
    int64_t allowance;
} table[GAUGE_COUNT] = {
    [GAUGE_DESCRIPTORS] = {"descriptors", 0},
    [GAUGE_THREADS] = {"threads", 0},
    [GAUGE_SHARED_MAPPINGS] = {"mappings of shared memory", 0},
    [GAUGE_CLIENTS] = {"clients, by status", 0},
    [GAUGE_JOBS] = {"jobs, by status", 0},
    [GAUGE_BUFFERS] = {"buffers, by status", 0},
    [GAUGE_STATUS_CPU] = {"cpu bytes, by status", 0},
    [GAUGE_STATUS_GPU] = {"GPU bytes, by status", 0},
    [GAUGE_HOST_MEMORY] = {"host MiB, resident", 32},
    [GAUGE_DRIVER_GPU] = {"GPU MiB, by nvidia-smi", 32},
};

static int64_t entries_count(pid_t process, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)process, name);
    DIR *folder = opendir(path);
    if (!folder)
        err(2, "%s", path);
    int64_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

static int64_t shared_mappings_count(pid_t process)
{
    char path[64], line[512];
    snprintf(path, sizeof path, "/proc/%d/maps", (int)process);
    FILE *file = fopen(path, "re");
    if (!file)
        err(2, "%s", path);
    int64_t count = 0;
    while (fgets(line, sizeof line, file))
        count += strstr(line, "memfd:") != NULL;
    fclose(file);
    return count;
}

// Over all GPUs and all their processes, since a container's process ids mean nothing to the
// driver.
static int64_t driver_mebibytes(void)
{
    static const char query[] =
        "nvidia-smi --query-gpu=memory.used --format=csv,noheader,nounits 2>/dev/null";
    FILE *answer = popen(query, "re"); // NOLINT(cert-env33-c): the command is a constant
    if (!answer)
        return -1;
    int64_t total = 0;
    for (char line[64]; fgets(line, sizeof line, answer);)
        total += strtoll(line, NULL, 10);
    return pclose(answer) == 0 ? total : -1;
}

static struct gauges gauges_read(const struct daemon *daemon)
{
    struct gauges gauges = {0};
    int64_t *values = gauges.values;
    axf_info *info;
    must(daemon->client, axf_info_get(&info, daemon->client, NULL));
    values[GAUGE_CLIENTS] = (int64_t)info->client_count;
    values[GAUGE_BUFFERS] = (int64_t)info->buffer_count;
    for (size_t i = 0; i < info->device_count; i++) {
        values[GAUGE_JOBS] += (int64_t)info->devices[i]->job_count;
        values[i ? GAUGE_STATUS_GPU : GAUGE_STATUS_CPU] += (int64_t)info->devices[i]->memory_used;
    }
    axf_info_release(info);
    values[GAUGE_DESCRIPTORS] = entries_count(daemon->pid, "fd");
    values[GAUGE_THREADS] = entries_count(daemon->pid, "task");
    values[GAUGE_SHARED_MAPPINGS] = shared_mappings_count(daemon->pid);
    double resident = daemon_mebibytes(daemon, "VmRSS:");
    values[GAUGE_HOST_MEMORY] = resident >= 0 ? (int64_t)resident : -1;
    return gauges;
}

struct gauges gauges_settle(const struct daemon *daemon)
{
    struct gauges last = gauges_read(daemon);
    for (int tries = 0, agreeing = 1; tries < SETTLE_TRIES && agreeing < SETTLE_READINGS; tries++) {
        usleep(SETTLE_MICROSECONDS);
        struct gauges next = gauges_read(daemon);
        bool at_rest = next.values[GAUGE_CLIENTS] == 1 && next.values[GAUGE_SHARED_MAPPINGS] == 0;
        agreeing = at_rest && memcmp(&last, &next, sizeof last) == 0 ? agreeing + 1 : 1;
        last = next;
    }
    last.values[GAUGE_DRIVER_GPU] = daemon->has_gpu ? driver_mebibytes() : -1;
    return last;
}

bool gauges_compare(const struct gauges *fresh, const struct gauges *before,
                    const struct gauges *after, bool judges_memory)
{
    bool all_back = true;
    printf("%-26s %10s %10s %10s\n", "the daemon's", "fresh", "warm", "after");
    for (int i = 0; i < GAUGE_COUNT; i++) {
        if (after->values[i] < 0)
            continue;
        bool back = after->values[i] <= before->values[i] + table[i].allowance ||
                    (i == GAUGE_HOST_MEMORY && !judges_memory);
        printf("%-26s %10" PRId64 " %10" PRId64 " %10" PRId64 "%s\n", table[i].name,
               fresh->values[i], before->values[i], after->values[i], back ? "" : "  NOT BACK");
        all_back &= back;
    }
    return all_back;
}
