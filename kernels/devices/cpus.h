// How many CPUs this process may keep busy.
#pragma once

#include <sched.h>
#include <stdbool.h>

struct cpu_mask {
    cpu_set_t sets[8]; // room for 8192
};

// The process's affinity, which is that of its first thread.
bool cpu_mask_read(struct cpu_mask *mask);

// The least CPU quota of the process's control groups and those above them, rounded up; or INT_MAX.
// `membership` is a file like /proc/self/cgroup, and `root` is where the groups are mounted.
int cpus_in_quota(const char *membership, const char *root);

// Those of the affinity, within the quota.
int cpus_available(void);
