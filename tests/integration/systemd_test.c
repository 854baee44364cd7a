// The daemon under a service manager, and its units. None of this needs a booted systemd.
#include "tests/integration/cli_support.h"
#include "tests/integration/support/manager.h"
#include "tests/integration/support/service.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(systemd, .init = sandbox_open, .fini = sandbox_close, .timeout = 180);

static void tool_require(const char *name)
{
    if (program_run(ARGUMENTS(name, "--version")).status == 127)
        cr_skip_test("%s is not installed", name);
}

#define ACTIVATE(...) activate(ARGUMENTS("systemd-socket-activate", __VA_ARGS__))

static pid_t activate(const char *const *arguments)
{
    tool_require(arguments[0]);
    file_write(".daemon", "", 0);
    pid_t program = program_start(arguments, NULL, ".daemon");
    log_await("Listening on ");
    return program;
}

Test(systemd, the_first_client_starts_the_daemon)
{
    pid_t daemon = ACTIVATE("--seqpacket", "-l", getenv("AXFOLD_SOCKET"), "axfoldd", "--device=cpu",
                            "--socket=ignored.sock");
    npy_write("x.npy", "<f4", "2,", (float[]){1, 2}, 2 * sizeof(float));
    EXPECT_OUTPUT("3\n", "reduce", "sum", "x.npy");
    cr_expect_neq(access("ignored.sock", F_OK), 0);
    SHELL_REFUSAL("another daemon is already running", "axfoldd --device cpu");
    EXPECT_OUTPUT("", "stop");
    cr_expect_eq(program_wait(daemon), 0, "%s", daemon_log());
    cr_expect_eq(access("test.sock", F_OK), 0, "the manager's socket was removed");
}

static void activation_expect_refusal(pid_t daemon, int type, const char *cause)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "test.sock"};
    int client = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    cr_assert(client >= 0 && connect(client, (struct sockaddr *)&address, sizeof address) == 0);
    cr_expect_eq(program_wait(daemon), 2);
    cr_expect(strstr(daemon_log(), cause), "%s", daemon_log());
    close(client);
    unlink("test.sock");
}

Test(systemd, a_wrong_socket_unit_is_explained)
{
    const char *path = getenv("AXFOLD_SOCKET");
    char other[PATH_MAX];
    snprintf(other, sizeof other, "%s/other.sock", sandbox_folder());
    activation_expect_refusal(ACTIVATE("-l", path, "axfoldd"), SOCK_STREAM,
                              "ListenSequentialPacket");
    activation_expect_refusal(ACTIVATE("--seqpacket", "-l", path, "-l", other, "axfoldd"),
                              SOCK_SEQPACKET, "2 sockets");
}

static void failure_expect_told(const char *option, const char *cause)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", getenv("AXFOLD_SYSTEM_SOCKET"));
    const pid_t daemon = ACTIVATE("--seqpacket", "-l", path, "axfoldd", option);
    EXPECT_REFUSAL(cause, "status");
    cr_expect_eq(program_wait(daemon), 2);
    cr_expect_neq(access("axfold/axfold.sock", F_OK), 0, "it started a daemon of its own");
    unlink(path);
}

Test(systemd, a_service_that_cannot_start_tells_its_clients_why)
{
    unsetenv("AXFOLD_SOCKET");
    failure_expect_told("--device=cuda:63", "the daemon could not start: cuda:63 is not available");
    file_write("bad.conf", "nonsense\n", 9);
    failure_expect_told("--config=bad.conf", "the daemon could not start: bad.conf:1");
}

Test(systemd, tells_each_change_of_state)
{
    manager_open(NULL);
    pid_t daemon = daemon_start_with(&(struct daemon_options){.config = ""});
    cr_expect_str_eq(manager_await(""), "STATUS=Opening the devices");
    cr_expect_str_eq(manager_await(""), "READY=1\nSTATUS=Serving on cpu");

    cr_assert_not(daemon_reload("nonsense\n"));
    cr_expect(strstr(manager_await(""), "RELOADING=1\nMONOTONIC_USEC="));
    cr_expect(strstr(manager_await(""),
                     "READY=1\nSTATUS=Serving with the old settings: axfoldd.conf:1:"));
    cr_assert(daemon_reload(""));
    cr_expect(strstr(manager_await(""), "RELOADING=1\n"));
    cr_expect_str_eq(manager_await(""), "READY=1\nSTATUS=Serving on cpu");

    cr_assert_eq(kill(daemon, SIGTERM), 0);
    daemon_finish(false);
    cr_expect_str_eq(manager_await(""), "STOPPING=1\nSTATUS=Stopping: SIGTERM");
    cr_expect_null(manager_receive(0));
}

Test(systemd, a_missing_gpu_is_a_failure_and_never_ready)
{
    manager_open(NULL);
    static const char text[] = "[daemon]\ndevice = cpu cuda:63\n";
    file_write("gpu.conf", text, strlen(text));
    struct finished run = program_run(ARGUMENTS("axfoldd", "--config", "gpu.conf"));
    cr_expect(run.status == 2 && strstr(run.errors, "cuda:63 is not available"), "%s", run.errors);
    cr_expect_neq(access("test.sock", F_OK), 0);
    cr_expect_str_eq(manager_await(""), "STATUS=Opening the devices");
    cr_expect(strstr(manager_await(""), "STATUS=Could not start: cuda:63"));
    cr_expect_null(manager_receive(0));
}

Test(systemd, only_the_journal_gets_priorities)
{
    static const char script[] =
        "export JOURNAL_STREAM=$(stat -c %d:%i $0); exec axfoldd --device cpu \"$1\"";
    const char *errors =
        program_run(ARGUMENTS("sh", "-c", script, ".errors", "--what\n<0>")).errors;
    cr_expect_str_eq(errors, "<3>'--what?<0>' is not an option: see axfoldd --help\n");
    errors = program_run(ARGUMENTS("sh", "-c", script, ".errors", "--idle-exit=.001")).errors;
    cr_expect(strstr(errors, "\n<6>listening on "), "%s", errors);
    errors = program_run(ARGUMENTS("sh", "-c", script, ".output", "--what")).errors;
    cr_expect_str_eq(errors, "axfoldd: '--what' is not an option: see axfoldd --help\n");
}

struct threads {
    int count;
    pid_t ids[1024];
};

static bool thread_awaits_events(pid_t thread)
{
    char text[64];
    snprintf(text, sizeof text, "/proc/%d/task/%d/syscall", service.daemon, thread);
    FILE *file = fopen(text, "re");
    if (!file || !fgets(text, sizeof text, file))
        cr_skip_test("cannot trace the daemon: %s", strerror(errno));
    fclose(file);
    long call = strtol(text, NULL, 10);
#ifdef SYS_epoll_wait
    if (call == SYS_epoll_wait)
        return true;
#endif
    return call == SYS_epoll_pwait;
}

// All of the daemon's threads but the loop's.
static void workers_find(struct threads *workers)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", service.daemon);
    for (bool loop_seen = false; !loop_seen; usleep(1000)) {
        DIR *folder = opendir(path);
        cr_assert_not_null(folder);
        workers->count = 0;
        for (struct dirent *entry; (entry = readdir(folder)) && workers->count < 1024;) {
            pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
            if (thread == 0 || thread == service.daemon)
                continue;
            if (thread_awaits_events(thread))
                loop_seen = true;
            else
                workers->ids[workers->count++] = thread;
        }
        closedir(folder);
    }
}

// As a debugger would.
static void threads_freeze(const struct threads *threads)
{
    for (int i = 0; i < threads->count; i++) {
        if (ptrace(PTRACE_SEIZE, threads->ids[i], NULL, NULL) != 0)
            cr_skip_test("cannot trace the daemon: %s", strerror(errno));
        cr_assert_eq(ptrace(PTRACE_INTERRUPT, threads->ids[i], NULL, NULL), 0);
        cr_assert_eq(waitpid(threads->ids[i], NULL, __WALL), threads->ids[i]);
    }
}

static void threads_thaw(const struct threads *threads)
{
    for (int i = 0; i < threads->count; i++)
        cr_assert_eq(ptrace(PTRACE_DETACH, threads->ids[i], NULL, NULL), 0);
}

// On a busy machine a worker can seem stuck for a moment, so only lasting silence counts.
static void silence_await(void)
{
    for (int tries = 0;; tries++) {
        cr_assert_lt(tries, 200, "the watchdog is still fed:\n%s", daemon_log());
        if (!manager_receive(400) && strstr(strrchr(daemon_log(), '\n'), "a worker is stuck"))
            return;
    }
}

static void pings_await(int count)
{
    while (count-- > 0)
        manager_await("WATCHDOG=1");
}

Test(systemd, the_watchdog_is_fed_only_while_workers_move)
{
    manager_open("200000");
    service_open("cpu");
    pings_await(6); // a worker without work is not stuck
    struct pending pending = endless_start();
    progress_await(pending, 0);
    pings_await(6); // nor is one whose job outlasts the period

    struct threads workers;
    workers_find(&workers);
    threads_freeze(&workers);
    silence_await();
    threads_thaw(&workers);
    manager_await("STATUS=Serving on cpu");
    pings_await(1);

    endless_cancel(pending);
    axf_disconnect(service.client);
    cr_assert_eq(kill(service.daemon, SIGTERM), 0);
    manager_await("STOPPING=1");
    daemon_finish(false);
}

// It takes the daemon's full 10 seconds, nearly all of them asleep.
Test(systemd, a_worker_that_hangs_cannot_keep_the_daemon_from_stopping)
{
    service_open("cpu");
    struct pending pending = endless_start();
    progress_await(pending, 0);
    struct threads workers;
    workers_find(&workers);
    threads_freeze(&workers);
    cr_assert_eq(kill(service.daemon, SIGINT), 0);
    for (int i = 0; i < workers.count; i++) // a tracer must see each of them end
        cr_assert_eq(waitpid(workers.ids[i], NULL, __WALL), workers.ids[i]);
    cr_expect_eq(daemon_wait(), 1);
    cr_expect(strstr(daemon_log(), "leaving without it"), "%s", daemon_log());
    cr_expect_eq(axf_wait(pending.request, -1), AXF_ERROR_DISCONNECTED);
    pending_release(pending);
    axf_disconnect(service.client);
}

// Copies the units into the sandbox, with the paths of the programs under test.
static void units_copy(const char *scope)
{
    tool_require("systemd-analyze");
    static const char script[] =
        "cp \"$0/$1\"/* . && folder=$(dirname \"$(command -v axfoldd)\") && "
        "sed -i \"s|/usr/bin/axfold|$folder/axfold|\" *.service";
    cli_expect_output("", ARGUMENTS("sh", "-c", script, project_path("systemd"), scope));
}

// A misspelt directive is only a warning, so there must be no output either.
#define VERIFY "systemd-analyze verify --recursive-errors=no --man=no ./*.service ./*.socket"

Test(systemd, the_system_units_are_valid_and_confined)
{
    units_copy("system");
    SHELL_OUTPUT("", VERIFY);
    const char *const units[] = {"./axfoldd.service", "./axfold-events.service"};
    for (int i = 0; i < 2; i++) {
        struct finished run = program_run(
            ARGUMENTS("systemd-analyze", "security", "--offline=true", "--threshold=25", units[i]));
        cr_expect(run.status == 0 && strstr(run.output, "Overall exposure"), "%s%s", run.output,
                  run.errors);
    }
}

Test(systemd, the_user_units_are_valid)
{
    units_copy("user");
    SHELL_OUTPUT("", VERIFY " --user");
}

Test(systemd, the_sandbox_leaves_what_cuda_and_clients_need)
{
    char *unit = file_read(NULL, project_path("systemd/system/axfoldd.service"));
    const char *const harmful[] = {"\nPrivateDevices", "\nProcSubset", "\nMemoryDenyWriteExecute",
                                   "\nPrivateUsers", "\nDynamicUser"};
    for (size_t i = 0; i < sizeof harmful / sizeof *harmful; i++)
        cr_expect_null(strstr(unit, harmful[i]), "the unit has%s", harmful[i]);
    cr_expect(strstr(unit, "\nDeviceAllow=char-nvidia* rwm\n"));
    cr_expect(strstr(unit, "\nCacheDirectory=axfold\n") &&
              strstr(unit, "CUDA_CACHE_PATH=%C/axfold\n"));
    free(unit);
}

Test(systemd, sysusers_makes_the_user_and_the_group)
{
    tool_require("systemd-sysusers");
    SHELL_OUTPUT("", "mkdir etc");
    struct finished run =
        program_run(ARGUMENTS("systemd-sysusers", "--dry-run", "--root", sandbox_folder(),
                              project_path("systemd/axfold.sysusers")));
    cr_expect(run.status == 0 && strstr(run.errors, "group 'axfold'") &&
                  strstr(run.errors, "user 'axfold'"),
              "%s", run.errors);
}
