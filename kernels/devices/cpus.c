#include "kernels/devices/cpus.h"

#include "kernels/plan/arithmetic.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool cpu_mask_read(struct cpu_mask *mask)
{
    return sched_getaffinity(getpid(), sizeof mask->sets, mask->sets) == 0;
}

// A file's first two numbers. Each is 0 if it is missing, or is a word such as "max".
static void numbers_read(long long numbers[2], const char *folder, const char *name)
{
    char path[PATH_MAX + NAME_MAX], line[64] = "", *rest;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file && !fgets(line, sizeof line, file))
        line[0] = '\0';
    if (file)
        fclose(file);
    numbers[0] = strtoll(line, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

static int64_t group_quota(const char *folder, bool unified)
{
    long long quota[2], period[2];
    numbers_read(quota, folder, unified ? "cpu.max" : "cpu.cfs_quota_us");
    if (!unified) {
        numbers_read(period, folder, "cpu.cfs_period_us");
        quota[1] = period[0];
    }
    return quota[0] > 0 && quota[1] > 0 ? divide_up(quota[0], quota[1]) : INT_MAX;
}

// A container may have its own group mounted at the top, which the walk comes to last.
static int64_t hierarchy_quota(const char *root, const char *group, bool unified)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s%s", root, unified ? "" : "/cpu", group);
    int64_t least = INT_MAX;
    for (char *end = folder + strlen(folder); end && end >= folder + strlen(root);
         end = strrchr(folder, '/')) {
        *end = '\0';
        least = lesser(least, group_quota(folder, unified));
    }
    return least;
}

static bool controllers_have_cpu(char *controllers)
{
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

int cpus_in_quota(const char *membership, const char *root)
{
    int64_t least = INT_MAX;
    FILE *file = fopen(membership, "re");
    for (char line[PATH_MAX]; file && fgets(line, sizeof line, file);) {
        char *rest = line; // NUMBER:CONTROLLERS:GROUP
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        const char *group = strsep(&rest, "\n");
        bool unified = group && !*controllers;
        if (unified || (group && controllers_have_cpu(controllers)))
            least = lesser(least, hierarchy_quota(root, group, unified));
    }
    if (file)
        fclose(file);
    return (int)least;
}

int cpus_available(void)
{
    struct cpu_mask mask;
    int allowed = cpu_mask_read(&mask) ? CPU_COUNT_S(sizeof mask.sets, mask.sets) : 1;
    return (int)lesser(allowed, cpus_in_quota("/proc/self/cgroup", "/sys/fs/cgroup"));
}
