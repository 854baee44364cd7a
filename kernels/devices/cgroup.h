// The limits that a process's control groups set, in either version of their hierarchy.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CGROUP_MEMBERSHIP "/proc/self/cgroup"
#define CGROUP_ROOT "/sys/fs/cgroup"

// One group's limit, or INT64_MAX. `unified` is true for version 2.
typedef int64_t cgroup_limit_function(const char *folder, bool unified);

// The least limit of the process's groups for this controller, and of those above them.
// `membership` is a file like CGROUP_MEMBERSHIP, and `root` is where the groups are mounted.
int64_t cgroup_least(const char *membership, const char *root, const char *controller,
                     cgroup_limit_function *limit);

// A file's first two numbers. Each is 0 if it is missing, or is a word such as "max".
void cgroup_read(long long numbers[2], const char *folder, const char *name);
