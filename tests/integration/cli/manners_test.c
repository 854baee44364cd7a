// The habits of a Unix tool: help, suggestions, colour, failed writes, and names that stay text.
#include "client/cli/commands/command.h"
#include "tests/integration/cli_support.h"

#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

TestSuite(cli_manners, .init = cli_open, .fini = sandbox_close, .timeout = 120);

#define X(name) #name,
static const char *const command_names[] = {COMMAND_LIST(X) NULL};
#undef X
#define X(constant, name, ...) name,
static const char *const option_names[] = {OPTION_LIST(X) NULL};
#undef X

static bool is_word_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_' || letter == '-';
}

static void expect_named(const char *text, const char *where, const char *mark, const char *name)
{
    char word[64];
    int length = snprintf(word, sizeof word, "%s%s", mark, name);
    const char *place = strstr(text, word);
    while (place && ((place > text && is_word_letter(place[-1])) || is_word_letter(place[length])))
        place = strstr(place + 1, word);
    cr_expect_not_null(place, "%s lacks '%s'", where, word);
}

// Every --option that `text` mentions must be in `reference`.
static void expect_options_named(const char *reference, const char *where, const char *text)
{
    for (const char *next = text; (next = strstr(next, "--")); next += 2) {
        char name[32];
        if (islower((unsigned char)next[2]) && sscanf(next, "--%31[a-z0-9-]", name) == 1)
            expect_named(reference, where, "--", name);
    }
}

static char *help_get(const char *const *arguments)
{
    struct finished run = program_run(arguments);
    cr_assert(run.status == 0 && !run.errors[0], "exit %d: %s", run.status, run.errors);
    return strdup(run.output);
}

Test(cli_manners, every_command_has_help_with_examples)
{
    char *overview = help_get(ARGUMENTS("axfold", "--help"));
    EXPECT_OUTPUT(overview, "help");
    EXPECT_OUTPUT(overview, "help", "help");
    for (const char *const *name = command_names; *name; name++) {
        expect_named(overview, "the help", "", *name);
        char *help = help_get(ARGUMENTS("axfold", *name, "--help"));
        EXPECT_OUTPUT(help, "help", *name);
        EXPECT_OUTPUT(help, "-h", *name);
        for (const char *line = help; *line; line += strcspn(line, "\n") + 1)
            cr_expect_leq(strcspn(line, "\n"), 80, "too wide: %.*s", (int)strcspn(line, "\n"),
                          line);
        char *examples = strstr(help, "\nExamples:\n");
        cr_assert_not_null(examples, "%s has no examples", *name);
        expect_named(examples, "an example", "axfold ", *name);
        free(help);
    }
    char *help = help_get(ARGUMENTS("axfold", "reduce", "--help"));
    for (axf_op op = 1; op < AXF_DOT; op++)
        expect_named(help, "the help of reduce", "", axf_op_name(op));
    free(help);
    help = help_get(ARGUMENTS("axfold", "diff", "--help"));
    for (axf_op op = AXF_DOT; op <= AXF_OTHER_NORM2; op++)
        expect_named(help, "the help of diff", "", axf_op_name(op));
    free(help);
    free(overview);
}

Test(cli_manners, the_manuals_name_every_command_and_option_and_no_other)
{
    char known[2048] = "";
    for (const char *const *name = option_names; *name; name++)
        snprintf(known + strlen(known), sizeof known - strlen(known), " --%s", *name);
    char *daemon = help_get(ARGUMENTS("axfoldd", "--help"));

    const char *const pages[] = {"docs/cli.md", "docs/man/axfold.1.scd"};
    for (size_t i = 0; i < sizeof pages / sizeof pages[0]; i++) {
        char *page = file_read(NULL, project_path(pages[i]));
        for (const char *const *name = command_names; *name; name++)
            expect_named(page, pages[i], "axfold ", *name);
        for (axf_dtype dtype = 1; axf_dtype_name(dtype); dtype++)
            expect_named(page, pages[i], "", axf_dtype_name(dtype));
        for (axf_op op = 1; axf_op_name(op); op++)
            expect_named(page, pages[i], "", axf_op_name(op));
        expect_options_named(page, pages[i], known);
        expect_options_named(known, "the program", page);
        free(page);
    }
    char *page = file_read(NULL, project_path("docs/man/axfoldd.8.scd"));
    expect_options_named(page, "axfoldd.8", daemon);
    expect_options_named(daemon, "axfoldd's help", page);
    free(page);
    free(daemon);
}

#define COMMON " --socket --timeout --help"
#define VIEWING " --slice --reshape --json" COMMON
#define CHOOSING                                                                          \
    " --match --exclude --floats --rank --dequantize --raw --columns --decimal --header " \
    "--skip-rows "                                                                        \
    "--skip-footer --missing --dtype --shape --offset --endian --device"
#define READING CHOOSING VIEWING
#define NAMING " --ttl --share"

// A record of what was released. Add to it, and change nothing in it.
Test(cli_manners, the_released_commands_keep_their_options)
{
    static const char *const released[][2] = {
        {"describe", "--sort --top --output" READING},
        {"check", "--max-abs --zeros" READING},
        {"reduce", "--axis --keepdims --ddof --nan --max-abs --abs --approx --bins --range "
                   "--f64-edges --where "
                   "--concat --output --save-state --atol --rtol --where-not --other --by "
                   "--groups --weights --k --stack" NAMING READING},
        {"merge", "--keepdims --ddof --output --save-state --device --json" NAMING COMMON},
        {"diff",
         "--atol --rtol --where --where-not --rename --common --transpose --failures --sort "
         "--top --output" READING},
        {"put", NAMING READING},
        {"get", "--output" VIEWING},
        {"cp", NAMING READING},
        {"ls", "--sort --top --json" CHOOSING COMMON},
        {"rm", COMMON},
        {"status", "--json" COMMON},
        {"watch", "--json" COMMON},
        {"metrics", COMMON},
        {"stop", COMMON},
    };
    for (size_t i = 0; i < sizeof released / sizeof released[0]; i++) {
        char *help = help_get(ARGUMENTS("axfold", released[i][0], "--help"));
        char *options = strstr(help, "\nOptions:\n");
        char *end = options ? strstr(options, "\n\n") : NULL;
        cr_assert_not_null(end, "%s lists no options", released[i][0]);
        *end = '\0';
        expect_options_named(options, released[i][0], released[i][1]);
        free(help);
    }
}

Test(cli_manners, suggests_commands_options_and_operations)
{
    EXPECT_REFUSAL("unknown command 'decsribe'; did you mean describe?", "decsribe", "x.npy");
    EXPECT_REFUSAL("did you mean check?", "chek", "--help");
    EXPECT_REFUSAL("did you mean ls?", "list");
    EXPECT_REFUSAL("did you mean reduce?", "help", "red");
    EXPECT_REFUSAL("'axfold --help' lists them", "frobnicate");
    EXPECT_REFUSAL("use 'axfold reduce mean,std INPUT'", "mean,std", "x.npy");
    EXPECT_REFUSAL("try 'axfold describe x.npy'", "x.npy");

    EXPECT_REFUSAL("'--axes=0'; did you mean --axis?", "reduce", "sum", "x.npy", "--axes=0");
    EXPECT_REFUSAL("did you mean --axis?", "reduce", "sum", "x.npy", "--dim", "0");
    EXPECT_REFUSAL("did you mean --max-abs?", "check", "x.npy", "--max_abs", "1");
    EXPECT_REFUSAL("did you mean --json?", "status", "-json");
    EXPECT_REFUSAL("did you mean --keepdims?", "reduce", "sum", "x.npy", "--keep");
    EXPECT_REFUSAL("unknown option '-x'; 'axfold status --help'", "status", "-x");
    EXPECT_REFUSAL("unknown option '--atoll'; 'axfold check --help'", "--atoll", "check", "x.npy");
    EXPECT_REFUSAL("unknown option '-x'; 'axfold --help'", "-x");
    EXPECT_REFUSAL("--json takes no value", "status", "--json=1");
    EXPECT_REFUSAL("-o needs a value", "get", "a", "-o");

    EXPECT_REFUSAL("'maen'; did you mean mean?", "reduce", "sum,maen,max", "x.npy");
    EXPECT_REFUSAL("the operation comes first", "reduce", "x.npy", "sum");
    EXPECT_REFUSAL("did you mean std?", "reduce", "STDDEV", "x.npy");
    EXPECT_REFUSAL("use mean with --nan omit", "reduce", "nanmean", "x.npy");
    EXPECT_REFUSAL("; use sum, prod, ", "reduce", "an_operation_with_a_name_longer_than_any",
                   "x.npy");
}

Test(cli_manners, refuses_ambiguous_dtypes_with_the_name_to_use)
{
    const char *const cases[][2] = {
        {"f4", "use f32\n"},
        {"<i8", "use i64\n"},
        {"|u1", "use u8\n"},
        {"?", "use bool\n"},
        {"<f8", "use f64\n"},
        {">u2", "use u16 with --endian big"},
        {"f8", "f64 for NumPy's f8"},
        {"float", "use f32 (C's float) or f64"},
        {"int", "use i32 (C's int) or i64"},
        {"fp8", "use f8e4m3 or f8e5m2"},
        {"double", "did you mean f64?"},
        {"fp16", "did you mean f16?"},
        {"torch.bfloat16", "did you mean bfloat16?"},
        {"complex64", "use bool, i8, "},
        {"", "use bool, i8, "},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++)
        EXPECT_REFUSAL(cases[i][1], "reduce", "sum", "x.npy", "--dtype", cases[i][0]);
    EXPECT_OUTPUT("21\n", "reduce", "sum", "x.npy", "--dtype", "float32");
}

Test(cli_manners, refuses_bad_values)
{
    const char *const words[] = {"--max-abs=-1",    "--max-abs=nan", "--max-abs=1e999",
                                 "--max-abs=",      "--shape=-1,-1", "--shape=-2",
                                 "--offset=-1",     "--offset=1k",   "--offset=9223372036854775808",
                                 "--endian=middle", "--decimal=dot", "--device=cuda:"};
    for (size_t i = 0; i < sizeof words / sizeof words[0]; i++)
        EXPECT_REFUSAL("': use ", "check", "x.npy", words[i]);
    EXPECT_REFUSAL("one may be -1", "check", "x.npy", "x.npy", "--reshape", "-1,-1");
    EXPECT_REFUSAL("is not a slice", "put", "a", "absent.npy", "--slice", "1:x");
    EXPECT_REFUSAL("--output '': use ", "reduce", "sum", "x.npy", "-o", "");
    EXPECT_REFUSAL("axfold: '': No such file", "check", "");
}

static bool is_coloured(const char *line)
{
    const char *path;
    int terminal = terminal_open(&path);
    pid_t program = program_start(ARGUMENTS("sh", "-c", line), path, path);
    char screen[8192] = "";
    terminal_read(screen, sizeof screen, terminal, NULL);
    program_wait(program);
    close(terminal);
    cr_expect(screen[0], "'%s' printed nothing", line);
    return strchr(screen, '\033');
}

Test(cli_manners, colours_only_a_terminal_that_wants_it)
{
    unsetenv("NO_COLOR");
    cr_expect(is_coloured("axfold --help"));
    cr_expect(is_coloured("axfold describe x.npy"));
    cr_expect(is_coloured("NO_COLOR= axfold fold"));
    cr_expect(!is_coloured("NO_COLOR=1 axfold describe x.npy missing"));
    cr_expect(!is_coloured("TERM=dumb axfold describe x.npy missing"));
    cr_expect(!is_coloured("axfold describe x.npy | cat"));
    cr_expect(!is_coloured("axfold fold 2> log; cat log"));
    cr_expect(!is_coloured("axfold describe x.npy --json"));
    cr_expect(!is_coloured("axfold reduce sum x.npy"));
}

Test(cli_manners, ends_quietly_on_a_closed_pipe)
{
    npy_write_ramp("ramp.npy", 1 << 16, 1, false);
    const char *const lines[] = {"reduce sum ramp.npy --axis 1", "cp ramp.npy -",
                                 "reduce sum ramp.npy x.npy --axis 1 --json -o out.npz"};
    for (size_t i = 0; i < sizeof lines / sizeof lines[0]; i++) {
        setenv("LINE", lines[i], 1);
        const char *script = "(axfold $LINE; echo $? > status) | head -c 1 > first; cat status";
        signal(SIGPIPE, SIG_DFL);
        SHELL_OUTPUT("141\n", script);
        signal(SIGPIPE, SIG_IGN);
        SHELL_OUTPUT("2\n", script);
        cr_expect_eq(draft_count(), 0);
    }
}

Test(cli_manners, reports_any_other_failed_write)
{
    npy_write_ramp("ramp.npy", 1 << 12, 1, false);
    const char *full = "standard output: No space left on device";
    SHELL_REFUSAL(full, "axfold --version > /dev/full");
    SHELL_REFUSAL(full, "axfold reduce sum x.npy x.npy --timeout 1h > /dev/full");
    SHELL_REFUSAL(full, "axfold reduce sum ramp.npy --axis 1 > /dev/full");
    SHELL_REFUSAL(full, "axfold check x.npy --max-abs 1 > /dev/full");
    SHELL_REFUSAL("standard output: Bad file descriptor", "axfold status >&-");
    SHELL_REFUSAL("Bad file descriptor", "axfold reduce sum - <&-");
    SHELL_OUTPUT("", "axfold check x.npy >&-");
}

// The escapes keep the compiler, and editors, from heeding the override.
#define HOSTILE "a\033[2J\n\x7f\xc2\x9b\xe2\x80\xae\xe2\x81\xa6\xff\"\xc3\xa9"
#define HOSTILE_SHOWN "a\\x1b[2J\\x0a\\x7f\\u009b\\u202e\\u2066\\xff\"\xc3\xa9"
#define HOSTILE_JSON "\"a\\u001b[2J\\u000a\\u007f\\u009b\\u202e\\u2066\\ufffd\\\"\xc3\xa9\""

Test(cli_manners, names_stay_text)
{
    EXPECT_REFUSAL(HOSTILE_SHOWN ".npy: ", "describe", HOSTILE ".npy");
    cr_assert_eq(rename("x.npy", HOSTILE ".npy"), 0);
    const char *const lines[] = {"axfold describe a*", "axfold check a* --max-abs 1",
                                 "axfold reduce sum a* a*"};
    for (size_t i = 0; i < sizeof lines / sizeof lines[0]; i++) {
        struct finished run = program_run(ARGUMENTS("sh", "-c", lines[i]));
        cr_expect(strstr(run.output, HOSTILE_SHOWN) && !strchr(run.output, '\033'), "%s", lines[i]);
        run = program_run(ARGUMENTS("sh", "-c", "$0 --json", lines[i]));
        cr_expect(strstr(run.output, HOSTILE_JSON) && !strchr(run.output, '\033'), "%s", lines[i]);
    }
}
