// The CPU quota of a container, from made-up files of control groups.
#include "kernels/devices/cpus.h"
#include "tests/support/sandbox.h"

#include <criterion/criterion.h>
#include <limits.h>
#include <string.h>

TestSuite(cpus, .init = sandbox_open, .fini = sandbox_close);

static void text_write(const char *path, const char *text)
{
    file_write(path, text, strlen(text));
}

static int quota_of(const char *membership)
{
    text_write("membership", membership);
    return cpus_in_quota("membership", "groups");
}

Test(cpus, the_least_quota_above_a_group_counts_and_is_rounded_up)
{
    program_run(ARGUMENTS("mkdir", "-p", "groups/pod/job", "groups/free"));
    text_write("groups/pod/cpu.max", "250000 100000\n");
    text_write("groups/pod/job/cpu.max", "max 100000\n");
    cr_expect_eq(quota_of("0::/pod/job\n"), 3);
    cr_expect_eq(quota_of("0::/free\n"), INT_MAX);
    text_write("groups/cpu.max", "10000 100000\n");
    cr_expect_eq(quota_of("0::/not/mounted/here\n"), 1);
}

Test(cpus, version_1_has_a_hierarchy_for_the_controller)
{
    program_run(ARGUMENTS("mkdir", "-p", "groups/cpu/job"));
    text_write("groups/cpu/cpu.cfs_quota_us", "-1\n");
    text_write("groups/cpu/job/cpu.cfs_quota_us", "400000\n");
    text_write("groups/cpu/job/cpu.cfs_period_us", "100000\n");
    cr_expect_eq(quota_of("5:memory:/other\n4:cpu,cpuacct:/job\n"), 4);
    cr_expect_eq(quota_of("4:cpuset:/job\n"), INT_MAX);
    cr_expect_eq(cpus_in_quota("absent", "groups"), INT_MAX);
}
