#include "kernels/devices/cpus.h"

#include "kernels/devices/cgroup.h"
#include "kernels/plan/arithmetic.h"

#include <limits.h>
#include <unistd.h>

bool cpu_mask_read(struct cpu_mask *mask)
{
    return sched_getaffinity(getpid(), sizeof mask->sets, mask->sets) == 0;
}

static int64_t group_quota(const char *folder, bool unified)
{
    long long quota[2], period[2];
    cgroup_read(quota, folder, unified ? "cpu.max" : "cpu.cfs_quota_us");
    if (!unified) {
        cgroup_read(period, folder, "cpu.cfs_period_us");
        quota[1] = period[0];
    }
    return quota[0] > 0 && quota[1] > 0 ? divide_up(quota[0], quota[1]) : INT_MAX;
}

int cpus_in_quota(const char *membership, const char *root)
{
    return (int)lesser(INT_MAX, cgroup_least(membership, root, "cpu", group_quota));
}

int cpus_available(void)
{
    struct cpu_mask mask;
    int allowed = cpu_mask_read(&mask) ? CPU_COUNT_S(sizeof mask.sets, mask.sets) : 1;
    return (int)lesser(allowed, cpus_in_quota(CGROUP_MEMBERSHIP, CGROUP_ROOT));
}
