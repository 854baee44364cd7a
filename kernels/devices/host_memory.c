#include "kernels/devices/host_memory.h"

#include "kernels/devices/cgroup.h"
#include "kernels/plan/arithmetic.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int64_t meminfo_read(const char *label)
{
    int64_t bytes = INT64_MAX;
    FILE *table = fopen("/proc/meminfo", "re");
    for (char line[128]; table && fgets(line, sizeof line, table);)
        if (strncmp(line, label, strlen(label)) == 0)
            bytes = strtoll(line + strlen(label), NULL, 10) * 1024;
    if (table)
        fclose(table);
    return bytes;
}

static int64_t group_limit(const char *folder, bool unified)
{
    long long limit[2];
    cgroup_read(limit, folder, unified ? "memory.max" : "memory.limit_in_bytes");
    return limit[0] > 0 ? limit[0] : INT64_MAX;
}

int64_t host_memory_total(void)
{
    return meminfo_read("MemTotal:");
}

int64_t host_memory_available(void)
{
    return lesser(meminfo_read("MemAvailable:"),
                  cgroup_least(CGROUP_MEMBERSHIP, CGROUP_ROOT, "memory", group_limit));
}
