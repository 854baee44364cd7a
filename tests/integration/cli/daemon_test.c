// Finding, starting and stopping the daemon from the command line.
#include "tests/integration/cli_support.h"

#include <fcntl.h>
#include <json-c/json.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

// No socket is named, so axfold falls back on the user's own, inside the sandbox.
static void unnamed_open(void)
{
    sandbox_open();
    unsetenv("AXFOLD_SOCKET");
    npy_write("x.npy", "<f4", "2,", (float[]){1, 2}, 2 * sizeof(float));
}

static void unnamed_close(void)
{
    program_run(ARGUMENTS("axfold", "stop"));
    sandbox_close();
}

TestSuite(cli_start, .init = unnamed_open, .fini = unnamed_close, .timeout = 120);
TestSuite(cli_daemon, .init = cli_open, .fini = sandbox_close, .timeout = 120);

static int64_t status_field(const char *status, const char *key)
{
    json_object *object = json_tokener_parse(status);
    json_object *field;
    cr_assert(json_object_object_get_ex(object, key, &field), "no %s in '%s'", key, status);
    int64_t value = json_object_get_int64(field);
    json_object_put(object);
    return value;
}

static int64_t daemon_pid(void)
{
    return status_field(program_run(ARGUMENTS("axfold", "status", "--json")).output, "pid");
}

Test(cli_start, starts_a_daemon_keeps_it_and_stops_it)
{
    EXPECT_OUTPUT("", "stop");
    EXPECT_OUTPUT("3\n", "reduce", "sum", "x.npy");
    int64_t first = daemon_pid();
    cr_expect_eq(daemon_pid(), first);
    EXPECT_OUTPUT("", "stop");
    cr_expect_neq(daemon_pid(), first);
}

Test(cli_start, many_at_once_share_one_daemon)
{
    pid_t programs[12];
    char outputs[12][16];
    for (int i = 0; i < 12; i++) {
        snprintf(outputs[i], sizeof outputs[i], "status-%d", i);
        programs[i] = program_start(ARGUMENTS("axfold", "status", "--json"), outputs[i], NULL);
    }
    for (int i = 0; i < 12; i++) {
        cr_assert_eq(program_wait(programs[i]), 0);
        char *status = file_read(NULL, outputs[i]);
        cr_expect_eq(status_field(status, "pid"), daemon_pid());
        free(status);
    }
}

Test(cli_start, replaces_a_daemon_that_was_killed)
{
    cr_assert_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0); // so that the daemon can be waited for
    int64_t killed = daemon_pid();
    cr_assert(killed > 1 && kill((pid_t)killed, SIGKILL) == 0);
    cr_assert_eq(program_wait((pid_t)killed), 128 + SIGKILL); // until then it holds its socket
    EXPECT_OUTPUT("3\n", "reduce", "sum", "x.npy");
}

Test(cli_start, the_daemon_holds_none_of_the_callers_pipes)
{
    int ends[2];
    cr_assert_eq(pipe2(ends, O_NONBLOCK), 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[1]);
    pid_t program = program_start(ARGUMENTS("axfold", "reduce", "sum", "x.npy"), path, path);
    cr_assert_eq(program_wait(program), 0);
    close(ends[1]);
    char output[8];
    cr_expect_eq(read(ends[0], output, sizeof output), 2);
    cr_expect_eq(read(ends[0], output, sizeof output), 0, "the pipe still has a writer");
    close(ends[0]);
}

Test(cli_start, starts_nothing_for_a_named_socket)
{
    EXPECT_REFUSAL("no daemon answers at mine", "reduce", "sum", "x.npy", "--socket", "mine");
    EXPECT_REFUSAL("no daemon answers at mine", "stop", "--socket", "mine");
    setenv("AXFOLD_SOCKET", "yours", 1);
    EXPECT_REFUSAL("no daemon answers at yours", "status");
    EXPECT_REFUSAL("no daemon answers at mine", "status", "--socket", "mine");
    unsetenv("AXFOLD_SOCKET");
    cr_expect(access("mine", F_OK) != 0 && access("yours", F_OK) != 0);
}

Test(cli_daemon, prefers_the_systems_daemon_to_starting_one)
{
    int64_t running = daemon_pid();
    const char *socket = getenv("AXFOLD_SOCKET");
    cr_assert(socket && setenv("AXFOLD_SYSTEM_SOCKET", socket, 1) == 0);
    setenv("AXFOLD_SOCKET", "", 1);
    cr_expect_eq(daemon_pid(), running);
}

Test(cli_daemon, shows_status_and_stops)
{
    struct finished run = program_run(ARGUMENTS("axfold", "status"));
    cr_expect(run.status == 0 && strstr(run.output, "clients 1") && strstr(run.output, "\ncpu "),
              "%s", run.output);
    EXPECT_OUTPUT("", "stop");
    EXPECT_REFUSAL("no daemon answers", "status");
    daemon_finish(false);
}

// The status of `axfold stop` when what listens hangs up on it, and then leaves or stays.
static int stop_hung_up_on(bool leaves)
{
    struct sockaddr_un address = {AF_UNIX, "rude.sock"};
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    cr_assert(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
              listen(listener, 1) == 0);
    pid_t stop = program_start(ARGUMENTS("axfold", "stop", "--socket", "rude.sock"), "out", "err");
    for (int left = leaves ? 1 : 3; left > 0; left--) {
        int connection = accept(listener, NULL, NULL);
        if (left == 1)
            cr_assert(unlink("rude.sock") == 0 && close(listener) == 0);
        close(connection);
    }
    return program_wait(stop);
}

Test(cli_start, stop_succeeds_if_the_daemon_was_leaving_anyway)
{
    cr_expect_eq(stop_hung_up_on(true), 0);
    cr_expect_eq(stop_hung_up_on(false), 2);
    EXPECT_REFUSAL("no daemon answers", "stop", "--socket", "rude.sock");
}

Test(cli_daemon, gives_up_on_a_daemon_that_does_not_answer)
{
    pid_t daemon = (pid_t)daemon_pid();
    cr_assert(daemon > 1 && kill(daemon, SIGSTOP) == 0);
    EXPECT_REFUSAL("timed out", "reduce", "sum", "x.npy", "--timeout", "50ms");
    cr_assert_eq(kill(daemon, SIGCONT), 0);
    EXPECT_OUTPUT("21\n", "reduce", "sum", "x.npy");
}
