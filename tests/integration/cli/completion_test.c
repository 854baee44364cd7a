// Completion, by typing at an interactive bash and zsh and seeing what the line has become.
#include "tests/integration/cli_support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void completion_open(void)
{
    cli_open();
    EXPECT_OUTPUT("", "put", "frames:1", "x.npy");
    file_write("two words.csv", "1\n", 2);
}

TestSuite(cli_completion, .init = completion_open, .fini = sandbox_close, .timeout = 60);

// What is typed after "axfold ", and the words that this makes.
static const char *const cases[][2] = {
    {"desc\t", "describe"},
    {"help che\t", "help|check"},
    {"--timeout 5 red\tlogs\tx.\t", "--timeout|5|reduce|logsumexp|x.npy"},
    {"reduce mean,argmi\t", "reduce|mean,argmin"},
    {"check --max\t1 x.npy tw\t", "check|--max-abs|1|x.npy|two words.csv"},
    {"stop --max\t", "stop|--max"},
    {"reduce sum --slice '0, :2' @fr\t", "reduce|sum|--slice|0, :2|@frames:1"},
    {"reduce med\t--where @fr\t", "reduce|median|--where|@frames:1"},
    {"diff x.\t@fr\t", "diff|x.npy|@frames:1"},
    {"merge x.\t--save\tx.\t", "merge|x.npy|--save-state|x.npy"},
    {"rm frames:\t", "rm|frames:1"},
    {"get fr\t-o x.\t", "get|frames:1|-o|x.npy"},
    {"put a --dtype bf\t--endian=b\t--device cp\t", "put|a|--dtype|bf16|--endian=big|--device|cpu"},
    {"reduce sum --output=x.\t", "reduce|sum|--output=x.npy"},
    {"reduce sum --ddof x.\t", "reduce|sum|--ddof|x."},
    {"rm --socket absent fr\t", "rm|--socket|absent|fr"},
};

static void keys_type(int terminal, const char *keys)
{
    cr_assert_eq(write(terminal, keys, strlen(keys)), (ssize_t)strlen(keys));
}

// `shell` is run by sh, with the terminal as its standard streams and its prompt "ready>".
static void shell_expect_completions(const char *shell)
{
    const char *path;
    int terminal = terminal_open(&path);
    char line[128];
    snprintf(line, sizeof line, "exec %s <> %s >&0 2>&0", shell, path);
    pid_t program = program_start(ARGUMENTS("setsid", "sh", "-c", line), path, path);
    static char screen[1 << 16];
    terminal_read(screen, sizeof screen, terminal, "ready>");
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        // Ctrl-A goes to the start of the finished line, to have it shown instead of run.
        keys_type(terminal, "axfold ");
        keys_type(terminal, cases[i][0]);
        keys_type(terminal, "\001show \n");
        screen[0] = '\0';
        terminal_read(screen, sizeof screen, terminal, "shown>");
        char *rest = strstr(screen, "shown>");
        terminal_read(rest, sizeof screen - (size_t)(rest - screen), terminal, "ready>");
        char *words = file_read(NULL, "words");
        cr_expect_str_eq(words, cases[i][1], "'%s' became '%s'", cases[i][0], words);
        free(words);
    }
    keys_type(terminal, "exit\n");
    terminal_read(screen, sizeof screen, terminal, NULL);
    program_wait(program);
    close(terminal);
}

static void profile_write(const char *path, const char *loading)
{
    char text[512];
    int size =
        snprintf(text, sizeof text,
                 "%s\nPS1='ready>'\n"
                 "show() { shift; local IFS='|'; printf %%s \"$*\" > words; echo 'shown>'; }\n",
                 loading);
    file_write(path, text, (size_t)size);
}

Test(cli_completion, in_bash)
{
    setenv("SCRIPT", project_path("client/cli/completion/axfold.bash"), 1);
    profile_write(".bashrc", "source \"$SCRIPT\"");
    shell_expect_completions("bash --rcfile .bashrc -i");
}

Test(cli_completion, in_zsh)
{
    if (program_run(ARGUMENTS("zsh", "--version")).status != 0)
        cr_skip_test("zsh is not installed");
    setenv("FOLDER", project_path("client/cli/completion"), 1);
    unsetenv("ZDOTDIR");
    profile_write(".zshrc",
                  "fpath=($FOLDER $fpath); autoload compinit; compinit -u -D; bindkey -e");
    shell_expect_completions("zsh -d -i");
}

Test(cli_completion, starts_no_daemon)
{
    unsetenv("AXFOLD_SOCKET");
    EXPECT_OUTPUT("words\n", "__complete", "rm", "");
    cr_expect_neq(access("axfold/axfold.sock", F_OK), 0);
}
