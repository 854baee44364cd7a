// The configuration file, and reloading it.
#include "daemon/server/config.h"
#include "tests/integration/cli_support.h"
#include "tests/integration/support/service.h"

#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(config, .init = sandbox_open, .fini = sandbox_close, .timeout = 120);

static void refusal_expect(const char *text, size_t size, const char *place, const char *cause)
{
    file_write("bad.conf", text, size);
    struct finished run = program_run(ARGUMENTS("axfoldd", "--config", "bad.conf"));
    cr_expect(run.status == 2 && strstr(run.errors, place) && strstr(run.errors, cause),
              "expected '%s' and '%s' for:\n%s\nand got %d: %s", place, cause, text, run.status,
              run.errors);
    cr_expect_neq(access("test.sock", F_OK), 0);
}

static void acceptance_expect(const char *text)
{
    file_write("good.conf", text, strlen(text));
    cli_expect_output("", ARGUMENTS("axfoldd", "--config", "good.conf", "--check"));
}

Test(config, each_error_names_its_line_and_cause)
{
    static const struct {
        const char *text;
        int line;
        const char *cause;
    } cases[] = {
        {"device = cpu\n", 1, "needs [daemon] or [limits]"},
        {"[deamon]\ndevice = cpu\n", 2, "is in [deamon]"},
        {"[daemon\n", 1, "expected KEY = VALUE"},
        {"[daemon]\n\n# remark\nexport\n", 4, "expected KEY = VALUE"},
        {"[daemon]\nnonsense\nexport = maybe\n", 2, "expected KEY = VALUE"},
        {"[daemon]\nexport = maybe\nnonsense\n", 2, "export: expected yes or no, not 'maybe'"},
        {"[daemon]\ncolour = red", 2, "colour: not a key of [daemon]"},
        {"[daemon]\nexport = no\nexport = yes\n", 3, "set already, on line 2"},
        {"[daemon]\ndevice = cpu tpu\n", 2, "'tpu' is not a device"},
        {"[daemon]\ndevice = cuda:64\n", 2, "past cuda:63"},
        {"[daemon]\ndevice =\n", 2, "expected auto, cpu"},
        {"[daemon]\nsocket_mode = 0668\n", 2, "octal mode"},
        {"[daemon]\nsocket_mode = 4755\n", 2, "octal mode"},
        {"[daemon]\nsocket_group = no-such-group\n", 2, "group 'no-such-group'"},
        {"[daemon]\nsocket_group = 4294967295\n", 2, "name or number"},
        {"[daemon]\nidle_exit = 0\n", 2, "seconds from 0.001"},
        {"[daemon]\nstop_grace = 61\n", 2, "from 0 to 60"},
        {"[daemon]\nstop_grace = nan\n", 2, "from 0 to 60"},
        {"[daemon]\nstop_grace =\n", 2, "from 0 to 60"},
        {"[limits] names = 3\n", 1, "'names = 3' needs a line of its own"},
        {"\xEF\xBB\xBF[daemon]export = no\n", 1, "'export = no' needs a line of its own"},
        {"[limits]\npatience = 3\n", 2, "patience"},
        {"[limits]\nshared_memory = lots\n", 2, "lots"},
        {"[limits]\nconnections = -1\n", 2, "connections"},
        {"[limits]\nnames = 1\n[daemon]\n[limits]\nnames = 2\n", 5, "set already, on line 2"},
    };
    char text[512];
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        snprintf(text, sizeof text, "axfoldd: bad.conf:%d: ", cases[i].line);
        refusal_expect(cases[i].text, strlen(cases[i].text), text, cases[i].cause);
    }
    static const char binary[] = "[daemon]\nexport = no\0t\n";
    refusal_expect(binary, sizeof binary - 1, "bad.conf:2: ", "zero byte");
    snprintf(text, sizeof text, "[daemon]\nsocket = %0120d\n", 0);
    refusal_expect(text, strlen(text), "bad.conf:2: ", "path is too long");
    snprintf(text, sizeof text, "[daemon]\nstop_grace = %0300d\n", 0);
    refusal_expect(text, strlen(text), "bad.conf:2: ", "line is longer");
}

Test(config, a_file_that_cannot_be_read_is_named)
{
    cr_assert_eq(mkfifo("pipe", 0600), 0);
    SHELL_REFUSAL("cannot open absent: No such file", "axfoldd --config absent");
    SHELL_REFUSAL("pipe is not a regular file", "axfoldd --config pipe");
    SHELL_REFUSAL(". is not a regular file", "axfoldd --config . --check");
    SHELL_REFUSAL("zero is not a regular file", "axfoldd --config /dev/zero --check");
    SHELL_REFUSAL("--config needs a value", "axfoldd --config");
    SHELL_REFUSAL("--idle-exit: expected a number", "axfoldd --idle-exit soon");
}

Test(config, takes_what_editors_write)
{
    char text[512];
    snprintf(text, sizeof text, "# %0400d\n[daemon]\n", 0);
    acceptance_expect(text);
    acceptance_expect("");
    acceptance_expect("[daemon] ; why\n[limits] # why\nnames = 7\n\fhandles = 8\n");
    SHELL_OUTPUT("", "axfoldd --config /dev/null --check");
    acceptance_expect("\xEF\xBB\xBF[daemon]\r\n  export = no\r\n\tdevice=cpu, cuda:1 ; why\r\n"
                      "  socket_group = root\n[limits]\n  names = 7");
}

static void sample_expect(char *sample, const char *line)
{
    char *place = strstr(sample, line);
    cr_assert_not_null(place, "the sample lacks:%s", line);
    strstr(place, "\n#")[1] = ' ';
}

Test(config, the_sample_shows_every_default)
{
    char *sample = file_read(NULL, project_path("systemd/axfoldd.conf"));
    for (const char *line = sample; *line; line = strchr(line, '\n') + 1)
        cr_expect(strchr("#[\n", *line), "the sample sets something: %.40s", line);
#define X(key, initial) \
    sample_expect(sample, sizeof(initial) > 1 ? "\n#" #key " = " initial "\n" : "\n#" #key " =\n");
    SETTING_LIST(X)
#undef X
#define X(id, key, unit, initial, own) sample_expect(sample, "[" own "]\n#" key " = " initial "\n");
    QUOTA_LIST(X)
#undef X
    // Its keys are no longer comments now, and every comment that is left is prose.
    for (const char *line = sample; (line = strstr(line, "\n#")); line++)
        cr_expect_eq(line[2], ' ', "the sample has an unknown key:%.40s", line);
    acceptance_expect(sample);
    free(sample);
}

Test(config, options_override_the_file_which_overrides_the_environment)
{
    static const char text[] = "[daemon]\nsocket = other.sock\ndevice = cuda:63\nidle_exit = .01\n";
    file_write("my.conf", text, strlen(text));
    struct finished run = program_run(ARGUMENTS("axfoldd", "--device=cpu", "--config=my.conf"));
    cr_expect(run.status == 0 && strstr(run.errors, "listening on other.sock"), "%s", run.errors);
    run = program_run(ARGUMENTS("axfoldd", "--socket=third", "--config=my.conf", "--device=cpu"));
    cr_expect(run.status == 0 && strstr(run.errors, "listening on third"), "%s", run.errors);
}

Test(config, the_device_option_takes_a_list_as_the_key_does)
{
    SHELL_REFUSAL("cuda:63 is not available", "axfoldd --device cpu,cuda:63 --device cpu");
    SHELL_REFUSAL("--device: 'tpu' is not a device", "axfoldd --device cpu,tpu");
    SHELL_REFUSAL("--device: expected auto, cpu", "axfoldd --device ''");
}

Test(config, threads_limits_the_cpus_pool)
{
    daemon_start_with(&(struct daemon_options){.config = "[daemon]\nthreads = 1\n"});
    cr_expect(strstr(daemon_log(), "cpu: 1 thread,"), "%s", daemon_log());
    cr_expect_not(daemon_reload("[daemon]\nthreads = 0\n"));
    daemon_finish(true);
}

Test(config, a_reload_changes_everything_or_nothing)
{
    service_open_with(&(struct daemon_options){.config = ""});
    axf_tensor *kept = tensor_filled(10, 3);
    cr_assert(daemon_reload("[limits]\nconnections = 1\n"));
    cr_expect_eq(connection_try(), AXF_ERROR_LIMIT);

    cr_assert_not(daemon_reload("[limits]\nconnections = 9\nnames = many\n"));
    cr_expect(strstr(daemon_log(), "axfoldd.conf:3: "), "%s", daemon_log());
    cr_expect_eq(connection_try(), AXF_ERROR_LIMIT);

    cr_assert(unlink("axfoldd.conf") == 0 && kill(service.daemon, SIGHUP) == 0);
    log_await("No such file or directory; the old settings stay");
    cr_expect_eq(connection_try(), AXF_ERROR_LIMIT);

    cr_assert(daemon_reload("# a key that is gone has its default again\n"));
    cr_expect_eq(connection_try(), AXF_OK);
    cr_expect(tensor_sum(kept) == 30);
    cr_expect_null(strstr(daemon_log(), "restart"));
    axf_tensor_release(kept);
    service_close();
}

Test(config, a_reload_leaves_the_socket_but_can_end_an_idle_daemon)
{
    daemon_start_with(&(struct daemon_options){.config = "[daemon]\nsocket_mode = 600\n"});
    cr_assert(daemon_reload("[daemon]\nsocket_mode = 666\n"));
    cr_expect(strstr(daemon_log(), "change only at a restart"), "%s", daemon_log());
    struct stat facts = {0};
    cr_expect(stat("test.sock", &facts) == 0 && (facts.st_mode & 0777) == 0600);
    cr_assert(daemon_reload("[daemon]\nidle_exit = 0.01\n"));
    daemon_finish(false);
}

Test(config, a_hangup_without_a_file_does_no_harm)
{
    service_open("cpu");
    cr_assert_eq(kill(service.daemon, SIGHUP), 0);
    log_await("started without --config");
    service_close();
}

CPU_TEST(limits_are_read_strictly)
{
    service_configure("[limits]\n");
    const char *const lines[] = {"names = -1",
                                 "names = 1K",
                                 "names = 5%",
                                 "shared_memory = 101%",
                                 "shared_memory = 1KB",
                                 "shared_memory =",
                                 "shared_memory = 9999999T",
                                 "connections = 0",
                                 "colour = 1",
                                 "names = 99999999999999999999"};
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        char config[80];
        snprintf(config, sizeof config, "[limits]\n%s\n", lines[i]);
        cr_expect_not(daemon_reload(config), "%s", lines[i]);
    }
    cr_expect(daemon_reload("[limits]\nnames = unlimited\ndescriptors = 5%\nshared_memory = 1T\n"));
}
