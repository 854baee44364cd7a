// Reading .npy files as real writers produce them, refusing damaged ones, and writing them.
#include "tests/integration/cli_support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static const int32_t six[] = {1, 2, 3, 4, 5, 6};

TestSuite(cli_npy, .init = cli_open, .fini = sandbox_close, .timeout = 120);

Test(cli_npy, reads_every_version_and_style_of_header)
{
    char padded[1200];
    snprintf(padded, sizeof padded, "%-1100s\n",
             "{'descr': '<i4', 'fortran_order': False, 'shape': (6,), }");
    const char *const headers[] = {
        padded,
        "{\"shape\":(2,3),\"fortran_order\":False,\"descr\":\"=i4\"}",
        "{u'descr': u'<i4', u'fortran_order': False, u'shape': (2L, 3L)} \n",
    };
    for (int version = 1; version <= 3; version++) {
        for (size_t i = 0; i < sizeof headers / sizeof headers[0]; i++) {
            npy_write_raw("a.npy", version, headers[i], six, sizeof six);
            EXPECT_OUTPUT("21\n", "reduce", "sum", "a.npy");
        }
    }
}

Test(cli_npy, reads_every_layout)
{
    npy_write_raw("a.npy", 1, "{'descr': '<i4', 'fortran_order': True, 'shape': (2, 3)}", six,
                  sizeof six);
    EXPECT_OUTPUT("9\n12\n", "reduce", "sum", "a.npy", "--axis", "1");
    npy_write("a.npy", ">i2", "2,", "\0\1\1\2", 4);
    EXPECT_OUTPUT("259\n", "reduce", "sum", "a.npy");
    npy_write("a.npy", "<f8", "", &(double){2.5}, sizeof(double));
    EXPECT_OUTPUT("sum     2.5\nargmax  0\nvar     0\n", "reduce", "sum,argmax,var", "a.npy");
    npy_write("a.npy", "<f1", "3,", "\x3c\x40\xb8", 3);
    EXPECT_OUTPUT("2.5\n", "reduce", "sum", "a.npy");
    npy_write("a.npy", "<f4", "3, 0", "", 0);
    EXPECT_OUTPUT("0\n0\n0\n", "reduce", "sum", "a.npy", "--axis", "1");
    EXPECT_OUTPUT("", "reduce", "max", "a.npy", "--axis", "0");
    EXPECT_REFUSAL("max", "reduce", "max", "a.npy");
}

Test(cli_npy, refuses_other_types_by_name)
{
    static const char *const cases[][2] = {
        {"|O", "objects"},      {"<c8", "complex"},   {"<U3", "string"}, {"<V1", "void"},
        {"<M8[s]", "datetime"}, {"<f16", "extended"}, {"<i3", "'<i3'"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        npy_write("a.npy", cases[i][0], "1,", six, sizeof six);
        EXPECT_REFUSAL(cases[i][1], "reduce", "sum", "a.npy");
    }
}

Test(cli_npy, refuses_damage)
{
    static const char *const cases[][2] = {
        {"{'descr': [('a', '<i4')], 'fortran_order': False, 'shape': (6,)}", "structured"},
        {"{'descr': '<i4', 'fortran_order': False, 'shape': (7,)}", "needs 28 bytes"},
        {"{'descr': '<i4', 'fortran_order': False, 'shape': (-6,)}", "'shape'"},
        {"{'descr': '<i4', 'fortran_order': False, 'shape': (2 3)}", "'shape'"},
        {"{'descr': '<i4', 'fortran_order': False, 'shape': (18446744073709551622,)}", "'shape'"},
        {"{'descr': '<i4', 'fortran_order': False, 'shape': (4294967296, 4294967296)}", "large"},
        {"{'shape': (1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)}", "more than 16 axes"},
        {"{'descr': '<i4', 'fortran_order': 0, 'shape': (6,)}", "'fortran_order'"},
        {"{'descr': '<i4', 'shape': (6,)}", "lacks"},
        {"{'descr': '<i4', 'descr': '<f4'}", "repeated key"},
        {"{'descr': '<i4', 'fortran_order': False, 'shape': (6,)", "closing brace"},
        {"", "not a dictionary"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        npy_write_raw("a.npy", 1, cases[i][0], six, sizeof six);
        EXPECT_REFUSAL(cases[i][1], "reduce", "sum", "a.npy");
    }
    npy_write_raw("a.npy", 4, "{}", six, sizeof six);
    EXPECT_REFUSAL("version 4.0", "reduce", "sum", "a.npy");
    file_write("a.npy", "\x93NUMPY\2\0\xff\xff\xff\xff", 12);
    EXPECT_REFUSAL("limit", "reduce", "sum", "a.npy");
    cr_assert_eq(truncate("x.npy", 40), 0);
    EXPECT_REFUSAL("x.npy: the file is truncated", "reduce", "sum", "x.npy");
    file_write("a.npy", "1,2,3\n", 6);
    EXPECT_REFUSAL("not a .npy file", "reduce", "sum", "a.npy");
    file_write("a.npy", "", 0);
    EXPECT_REFUSAL("empty", "reduce", "sum", "a.npy");
    SHELL_REFUSAL("directory", "mkdir empty; axfold reduce sum empty");
}

// As a result, this is too large for a reply and comes back through shared memory.
static void large_write(const char *path)
{
    static float values[50000];
    for (size_t i = 0; i < sizeof values / sizeof values[0]; i++)
        values[i] = (float)i;
    npy_write(path, "<f4", "500, 100", values, sizeof values);
}

Test(cli_npy, writes_what_numpy_would)
{
    EXPECT_OUTPUT("", "reduce", "sum", "x.npy", "--axis", "0", "-o", "out.npy");
    npy_write("expected.npy", "<f4", "3,", (float[]){5, 7, 9}, 3 * sizeof(float));
    files_expect_same("out.npy", "expected.npy");

    EXPECT_OUTPUT("", "reduce", "sum", "x.npy", "-o", "x.npy");
    npy_write("expected.npy", "<f4", "", &(float){21}, sizeof(float));
    files_expect_same("x.npy", "expected.npy");

    large_write("large.npy");
    EXPECT_OUTPUT("", "reduce", "max", "large.npy", "--axis", "()", "-o", "out.npy");
    files_expect_same("out.npy", "large.npy");
}

Test(cli_npy, keeps_the_link_and_the_mode_of_what_it_replaces)
{
    file_write("out.npy", "old", 3);
    cr_assert(chmod("out.npy", 0660) == 0 && symlink("out.npy", "link.npy") == 0);
    EXPECT_OUTPUT("", "reduce", "sum", "x.npy", "-o", "link.npy");
    EXPECT_OUTPUT("21\n", "reduce", "sum", "out.npy");
    struct stat file;
    cr_expect(stat("out.npy", &file) == 0 && (file.st_mode & ACCESSPERMS) == 0660);
}

Test(cli_npy, a_failure_leaves_the_old_file_whole)
{
    file_write("out.npy", "old", 3);
    file_write("expected", "old", 3);
    EXPECT_REFUSAL("exactly one result", "reduce", "min,max", "x.npy", "-o", "out.npy");
    EXPECT_REFUSAL("exactly one result", "reduce", "min", "x.npy", "x.npy", "-o", "out.npy");
    EXPECT_REFUSAL("axis", "reduce", "min", "x.npy", "--axis", "5", "-o", "out.npy");
    EXPECT_REFUSAL("use .npy", "reduce", "min", "x.npy", "-o", "out.txt");
    EXPECT_REFUSAL("gone/out.npy: cannot create", "reduce", "min", "x.npy", "-o", "gone/out.npy");

    // The limit stands in for a full disk: the complaint fits under it, and the result does not.
    struct rlimit old;
    cr_assert_eq(getrlimit(RLIMIT_FSIZE, &old), 0);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, old.rlim_max}), 0);
    struct finished run =
        program_run(ARGUMENTS("axfold", "reduce", "min", "x.npy", "-o", "out.npy"));
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &old), 0);
    cr_expect(run.status == 2 && strstr(run.errors, "out.npy: cannot write"), "%s", run.errors);

    files_expect_same("out.npy", "expected");
    cr_expect_eq(draft_count(), 0);
}
