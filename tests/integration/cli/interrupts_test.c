// Ctrl-C, --timeout and the progress bar. The work is more than could end within a test.
#include "tests/integration/cli_support.h"
#include "tests/integration/support/service.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void endless_write(void)
{
    cli_prepare(service.device);
    npy_write_sparse("endless.npy", INT64_C(1) << 31, 1 << 10); // 8 TiB
    signal(SIGINT, SIG_DFL);
}

static void signal_expect_fatal(pid_t program, int number)
{
    int status;
    cr_assert(kill(program, number) == 0 && waitpid(program, &status, 0) == program);
    cr_expect(WIFSIGNALED(status) && WTERMSIG(status) == number, "it ended with %#x", status);
}

SERVICE_TEST(cli_interruption_cancels_and_leaves_the_old_file)
{
    endless_write();
    file_write("out.npy", "old", 3);
    const int numbers[] = {SIGINT, SIGTERM};
    for (size_t i = 0; i < sizeof numbers / sizeof numbers[0]; i++) {
        pid_t program = program_start(ARGUMENTS("axfold", "reduce", "sum", "endless.npy",
                                                "--device", service.device, "-o", "out.npy"),
                                      "log", "log");
        while (daemon_job_count() == 0)
            usleep(1000);
        signal_expect_fatal(program, numbers[i]);
        cr_expect_eq(draft_count(), 0);
        SHELL_OUTPUT("old", "cat log out.npy");
        count_await(daemon_job_count, 0, "jobs");
    }
}

SERVICE_TEST(cli_interrupted_put_leaves_the_old_tensor)
{
    endless_write();
    EXPECT_OUTPUT("", "put", "a", "x.npy");
    npy_write("header", "<f4", "1000,", "", 0);
    cr_assert_eq(mkfifo("fifo", S_IRWXU), 0);
    int fifo = open("fifo", O_RDWR | O_CLOEXEC);
    SHELL_OUTPUT("", "cat header > fifo");
    pid_t program = program_start(ARGUMENTS("axfold", "put", "a", "fifo"), NULL, NULL);
    while (daemon_buffer_count() < 2)
        usleep(1000);
    signal_expect_fatal(program, SIGINT);
    count_await(daemon_buffer_count, 1, "buffers");
    EXPECT_OUTPUT("21\n", "reduce", "sum", "@a");
    close(fifo);
}

SERVICE_TEST(cli_timeout_cancels)
{
    endless_write();
    // Past the bar's delay, which shows that a file gets none.
    EXPECT_REFUSAL("axfold: endless.npy: timed out after 1.3 s", "reduce", "sum", "endless.npy",
                   "--device", service.device, "-o", "out.npy", "--timeout", "1.3");
    cr_expect(draft_count() == 0 && access("out.npy", F_OK) != 0);
    count_await(daemon_job_count, 0, "jobs");

    SHELL_REFUSAL("fifo: timed out", "mkfifo fifo; axfold put a fifo --timeout 300ms");
    SHELL_OUTPUT("x.npy:\n  21\n", "axfold reduce sum x.npy fifo --timeout 2 2> log; test $? = 2");
    EXPECT_OUTPUT("21\n", "reduce", "sum", "x.npy", "--timeout", "1h");
}

SERVICE_TEST(cli_shows_a_bar_on_a_terminal_and_erases_it)
{
    endless_write();
    const char *path;
    int terminal = terminal_open(&path);
    pid_t program = program_start(
        ARGUMENTS("axfold", "reduce", "sum", "endless.npy", "--device", service.device), "log",
        path);
    static char screen[1 << 16];
    terminal_read(screen, sizeof screen, terminal, "iB of 8.0");
    signal_expect_fatal(program, SIGINT);
    terminal_read(screen, sizeof screen, terminal, NULL);
    cr_expect(strstr(screen, "\rendless.npy [") && !strchr(screen, '\n'), "%s", screen);
    cr_expect_str_eq(strrchr(screen, '\r'), "\r\033[K");
    for (const char *line = screen; (line = strchr(line, '\r')); line++)
        cr_expect_lt(strcspn(line + 1, "\033"), 60, "a line is wider than the terminal");
    close(terminal);
}

CPU_TEST(cli_keeps_tensors_off_a_terminal)
{
    cli_prepare(service.device);
    const char *path;
    int terminal = terminal_open(&path);
    setenv("TERMINAL", path, 1);
    SHELL_REFUSAL("-: it is a terminal", "axfold reduce sum - < $TERMINAL");
    SHELL_REFUSAL("standard output is a terminal", "axfold cp x.npy - > $TERMINAL");
    close(terminal);
}
