// How the daemon gets its socket, how it rests, and how it stops.
#include "tests/integration/cli_support.h"
#include "tests/integration/support/service.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(lifetime, .init = sandbox_open, .fini = sandbox_close, .timeout = 120);

Test(lifetime, a_live_socket_is_never_taken)
{
    service_open("cpu");
    SHELL_REFUSAL("another daemon is already running", "axfoldd --device cpu");
    cr_assert_eq(unlink("test.sock.lock"), 0);
    SHELL_REFUSAL("another daemon is already running", "axfoldd --device cpu");
    service_reconnect(NULL);
    service_close();
    cr_expect(access("test.sock", F_OK) != 0 && access("test.sock.lock", F_OK) != 0);
}

Test(lifetime, a_daemon_whose_socket_has_gone_ends_with_its_last_client)
{
    service_open("cpu");
    SHELL_OUTPUT("", "seq 3 | axfold put x -");
    cr_assert_eq(unlink("test.sock"), 0);
    log_await("was removed or replaced; the daemon ends with its last client, and so do its 1");
    while (access("test.sock.lock", F_OK) == 0)
        usleep(1000);
    pid_t successor = program_start(ARGUMENTS("axfoldd", "--device", "cpu"), "out", "errors");
    while (connection_try() != AXF_OK)
        usleep(1000);
    axf_tensor *tensor;
    cr_expect_eq(axf_tensor_from_name(&tensor, service.client, "x", NULL), AXF_OK);
    axf_tensor_release(tensor);
    axf_disconnect(service.client);
    daemon_finish(false);
    cr_expect_eq(access("test.sock.lock", F_OK), 0);
    EXPECT_OUTPUT("", "stop");
    cr_expect_eq(program_wait(successor), 0);
}

Test(lifetime, a_stale_socket_is_replaced_and_a_file_is_not)
{
    cr_assert_eq(kill(daemon_start("cpu"), SIGKILL), 0);
    cr_assert_eq(daemon_wait(), 128 + SIGKILL);
    cr_assert_eq(access("test.sock", F_OK), 0);
    service_open("cpu");
    service_close();

    file_write("test.sock", "precious", 8);
    SHELL_REFUSAL("is not a socket", "axfoldd --device cpu");
    SHELL_OUTPUT("precious", "cat test.sock");
}

Test(lifetime, a_user_who_is_barred_from_the_systems_daemon_is_told_so)
{
    if (geteuid() != 0)
        cr_skip_test("only root can be another user");
    daemon_start_with(&(struct daemon_options){.config = "[daemon]\nsocket_mode = 600\n"});
    char folder[PATH_MAX];
    cr_assert(chmod(".", 0755) == 0 && mkdir("own", 0700) == 0 &&
              chown("own", USER_FIRST, 0) == 0 && realpath("own", folder));
    setenv("XDG_RUNTIME_DIR", folder, 1);
    setenv("AXFOLD_SYSTEM_SOCKET", "test.sock", 1);
    unsetenv("AXFOLD_SOCKET");
    axf_client *client;
    cr_assert_eq(seteuid(USER_FIRST), 0);
    axf_status status = axf_connect(&client, NULL);
    cr_assert_eq(seteuid(0), 0);
    cr_expect_eq(status, AXF_ERROR_NO_DAEMON);
    cr_expect(strstr(axf_message(client), "no permission to use test.sock"), "%s",
              axf_message(client));
    axf_disconnect(client);
    daemon_finish(true);
}

static axf_status connect_as(uid_t user, gid_t group)
{
    cr_assert(setegid(group) == 0 && seteuid(user) == 0);
    axf_status status = connection_try();
    cr_assert(seteuid(0) == 0 && setegid(0) == 0);
    return status;
}

Test(lifetime, the_sockets_group_decides_who_connects)
{
    if (getuid() != 0)
        cr_skip_test("only root can act as other users");
    daemon_start_with(
        &(struct daemon_options){.config = "[daemon]\nsocket_mode = 0660\nsocket_group = 61005\n"});
    cr_assert_eq(chmod(".", 0711), 0);
    cr_expect_eq(connect_as(USER_FIRST, 61005), AXF_OK);
    cr_expect_eq(connect_as(USER_FIRST, 61006), AXF_ERROR_PERMISSION);
}

Test(lifetime, raises_its_limit_on_open_files)
{
    struct rlimit limit;
    cr_assert_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, limit.rlim_max}), 0);
    cr_assert_eq(prlimit(daemon_start("cpu"), RLIMIT_NOFILE, NULL, &limit), 0);
    cr_expect_eq(limit.rlim_cur, limit.rlim_max);
}

static int log_count(const char *text)
{
    int count = 0;
    for (const char *next = daemon_log(); (next = strstr(next, text)); next++)
        count++;
    return count;
}

Test(lifetime, out_of_descriptors_new_clients_wait_and_the_log_stays_short)
{
    service_open("cpu");
    axf_tensor *tensor = tensor_filled(5, 2);
    struct rlimit limit;
    cr_assert_eq(prlimit(service.daemon, RLIMIT_NOFILE, NULL, &limit), 0);
    cr_assert_eq(prlimit(service.daemon, RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}, NULL),
                 0);
    pid_t waiting = program_start(ARGUMENTS("axfold", "status"), "status", NULL);
    log_await("Too many open files (no more of these");
    usleep(200000); // it tries again meanwhile
    cr_expect_eq(daemon_buffer_count(), 1);
    cr_expect_eq(log_count("new clients must wait"), 5);

    cr_assert_eq(prlimit(service.daemon, RLIMIT_NOFILE, &limit, NULL), 0);
    cr_expect_eq(program_wait(waiting), 0);
    axf_tensor_release(tensor);
    service_close();
}

static struct pending busy_open(const char *config)
{
    service_open_with(&(struct daemon_options){.config = config});
    struct pending pending = endless_start();
    progress_await(pending, 0);
    return pending;
}

static void busy_expect_cancelled(struct pending pending, const char *cause)
{
    REFUSED(axf_wait(pending.request, -1), AXF_ERROR_CANCELLED, "the daemon is stopping");
    pending_release(pending);
    axf_disconnect(service.client);
    daemon_finish(false);
    cr_expect(strstr(daemon_log(), cause), "%s", daemon_log());
}

Test(lifetime, sigterm_lets_work_in_flight_finish)
{
    service_open_with(&(struct daemon_options){.config = "[daemon]\nstop_grace = 60\n"});
    axf_tensor *tensor = tensor_make(NULL, AXF_I32, SHAPE(2));
    memcpy(axf_tensor_data(tensor), (int32_t[]){40, 2}, 2 * sizeof(int32_t));
    // The endless job holds the short one back until the signal has been taken.
    struct pending endless = endless_start();
    struct pending brief = sum_start(tensor);
    progress_await(endless, 0);
    axf_client *idle;
    cr_assert_eq(axf_connect(&idle, NULL), AXF_OK);

    cr_assert_eq(kill(service.daemon, SIGTERM), 0);
    while (access("test.sock", F_OK) == 0)
        usleep(1000);
    progress_await(endless, progress_await(endless, 0));
    endless_cancel(endless);
    cr_expect(sum_finish(brief) == 42);

    daemon_finish(false);
    cr_expect(strstr(daemon_log(), "no work is left"), "%s", daemon_log());
    axf_tensor_release(tensor);
    axf_disconnect(idle);
    axf_disconnect(service.client);
}

Test(lifetime, sigterm_cancels_what_outlasts_the_grace)
{
    struct pending pending = busy_open("[daemon]\nstop_grace = 0.05\n");
    cr_assert_eq(kill(service.daemon, SIGTERM), 0);
    busy_expect_cancelled(pending, "stop_grace has passed");
}

Test(lifetime, a_second_sigterm_cancels_at_once)
{
    struct pending pending = busy_open("[daemon]\nstop_grace = 60\n");
    cr_assert_eq(kill(service.daemon, SIGTERM), 0);
    log_await("stopping: SIGTERM");
    cr_assert_eq(kill(service.daemon, SIGTERM), 0);
    busy_expect_cancelled(pending, "SIGTERM again");
}

Test(lifetime, sigint_cancels_at_once)
{
    struct pending pending = busy_open("[daemon]\nstop_grace = 60\n");
    cr_assert_eq(kill(service.daemon, SIGINT), 0);
    busy_expect_cancelled(pending, "stopping: SIGINT");
}

static void stop_try(uid_t stopper)
{
    service_open_with(&(struct daemon_options){.user = USER_FIRST});
    user_become(USER_SECOND);
    REFUSED(axf_stop(service.client, NULL), AXF_ERROR_PERMISSION, "own user and root");
    user_become(stopper);
    MUST(axf_stop(service.client, NULL));
    user_become(0);
    daemon_finish(false);
}

Test(lifetime, its_own_user_may_stop_the_daemon)
{
    stop_try(USER_FIRST);
}

Test(lifetime, root_may_stop_another_users_daemon)
{
    stop_try(0);
}

// In clock ticks, over all the daemon's threads.
static long daemon_cpu_time(void)
{
    char line[1024];
    snprintf(line, sizeof line, "/proc/%d/stat", service.daemon);
    FILE *file = fopen(line, "re");
    cr_assert(file && fgets(line, sizeof line, file));
    fclose(file);
    char *field = strrchr(line, ')');
    for (int number = 2; number < 14; number++) // to the space before utime
        field = strchr(field + 1, ' ');
    long user = strtol(field, &field, 10);
    return user + strtol(field, NULL, 10);
}

SERVICE_TEST(an_idle_daemon_uses_no_cpu)
{
    axf_tensor *tensor = tensor_filled(1 << 20, 2);
    axf_name_options hour = {.size = sizeof hour, .ttl_ms = 3600000};
    MUST(axf_name_set(tensor, "x", &hour, NULL));
    long before = daemon_cpu_time();
    struct pending pending = endless_start();
    progress_await(pending, 1 << 30);
    endless_cancel(pending);
    cr_expect(tensor_sum(tensor) == 2 << 20);
    cr_expect_gt(daemon_cpu_time(), before);

    // Work in the background may take a while to settle, but then a whole second must cost nothing.
    int tries = 0;
    do {
        cr_assert_lt(tries++, 20, "the daemon never rests");
        before = daemon_cpu_time();
        sleep(1);
    } while (daemon_cpu_time() != before);
    axf_tensor_release(tensor);
}
