// No slip of the shell loses a file or counts one twice, and no file is laid open.
#include "tests/integration/cli_support.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

// a.npy and b.npy have the sums 21 and 10.
static void inputs_open(void)
{
    cli_open();
    umask(022);
    SHELL_OUTPUT("", "mv x.npy a.npy");
    npy_write("b.npy", "<f4", "2, 2", ELEMENTS(float, 1, 2, 3, 4));
}

TestSuite(cli_overwrite, .init = inputs_open, .fini = sandbox_close, .timeout = 120);

static void attributes_require(void)
{
    if (setxattr("a.npy", "user.note", "x", 1, 0) != 0)
        cr_skip_test("this file system has no extended attributes");
}

// As a copy would be, or a file on NFS.
static void provenance_remove(const char *path)
{
    removexattr(path, "user.axfold.provenance");
}

static void states_save(void)
{
    SHELL_OUTPUT("",
                 "for x in a b; do axfold reduce sum $x.npy --concat --save-state $x.state; done");
}

// The line is refused, and leaves the folder as it was.
static void refusal_expect(const char *cause, const char *line)
{
    static const char listing[] = "cksum [a-z]*.[cns][pst][azvy]*";
    char *before = strdup(program_run(ARGUMENTS("sh", "-c", listing)).output);
    SHELL_REFUSAL(cause, line);
    SHELL_OUTPUT(before, listing);
    free(before);
}

Test(cli_overwrite, a_forgotten_name_replaces_no_input)
{
    refusal_expect("a.npy: it may be an input", "axfold reduce sum -o *.npy");
    refusal_expect("it may be an input", "axfold reduce sum --output b.npy a.npy --concat");
    SHELL_OUTPUT(
        "",
        "cp b.npy a.npy; for x in a b; do axfold cp $x.npy $x.npz; axfold cp $x.npy $x.csv; done");
    refusal_expect("it may be an input", "axfold reduce max --axis '()' -o *.npy");
    refusal_expect("it may be an input", "axfold reduce sum -o *.npz");
    refusal_expect("it may be an input", "axfold reduce sum --axis 0 -o *.csv");
    // Results are inputs too, once a wildcard takes several.
    SHELL_OUTPUT("", "for x in a b; do axfold reduce sum $x.npy --axis 0 -o s$x.npy; done");
    refusal_expect("it may be an input", "axfold reduce sum -o s?.npy");
    states_save();
    refusal_expect("a.state: it may be an input", "axfold merge --save-state *.state");
    SHELL_OUTPUT("10\n", "axfold reduce sum b.npy -o a.npy && axfold reduce sum a.npy");
}

Test(cli_overwrite, a_script_that_names_its_output_runs_twice)
{
    states_save();
    for (int run = 0; run < 3; run++) {
        SHELL_OUTPUT("10\n31\n",
                     "axfold reduce sum -o 0.npy b.npy && axfold reduce sum 0.npy && "
                     "axfold merge --save-state 0.state a.state b.state && axfold merge 0.state");
        if (run == 1) {
            provenance_remove("0.npy");
            provenance_remove("0.state");
        }
    }
    attributes_require();
    SHELL_OUTPUT("10\n", "axfold reduce sum --axis 0 -o 0.npy b.npy && axfold reduce sum 0.npy");
}

Test(cli_overwrite, a_total_is_not_merged_into_itself)
{
    states_save();
    static const char *const names[] = {"total.state", "0.state"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        setenv("TOTAL", names[i], 1);
        static const char line[] = "axfold merge *.state --save-state $TOTAL";
        SHELL_OUTPUT("", line);
        refusal_expect("would count twice", line);
        states_save();
        refusal_expect("would count twice", line);
        provenance_remove(names[i]);
        refusal_expect("would count twice", line);
        SHELL_OUTPUT("31\n", "axfold merge $TOTAL; rm $TOTAL");
    }
    SHELL_OUTPUT("", "axfold reduce sum *.npy --concat -o total.npy");
    refusal_expect("would count twice", "axfold reduce sum *.npy --concat -o total.npy");
}

Test(cli_overwrite, a_running_total_takes_each_state_once)
{
    states_save();
    SHELL_OUTPUT("41\n", "cp a.state total.state; for i in 1 2; do "
                         "axfold reduce sum b.npy --concat --save-state today.state; "
                         "axfold merge today.state total.state --save-state total.state; done; "
                         "axfold merge total.state");
    attributes_require();
    refusal_expect("made from today.state",
                   "axfold merge total.state today.state --save-state total.state");
    refusal_expect("today.state and total.state hold the same", "axfold merge t*.state");
    SHELL_OUTPUT("72\n", "axfold merge a.state b.state total.state --save-state total.state && "
                         "axfold merge total.state");
}

Test(cli_overwrite, states_of_tables_must_agree_in_their_columns)
{
    attributes_require();
    SHELL_OUTPUT("", "for x in a,b b,a; do printf $x'\\n1,2' | axfold reduce sum - --axis 0 "
                     "--save-state $x; done");
    EXPECT_REFUSAL("b,a: its table had other columns", "merge", "a,b", "b,a");
}

Test(cli_overwrite, a_copy_in_place_loses_nothing)
{
    SHELL_OUTPUT("",
                 "cat a.npy b.npy >two.npy; axfold cp a.npy m.safetensors; echo x >>m.safetensors");
    refusal_expect("two.npy: it holds more than was read", "axfold cp two.npy two.npy");
    refusal_expect("more than was read", "axfold reduce sum ./two.npy -o two.npy");
    EXPECT_REFUSAL("more than was read", "cp", "m.safetensors", "m.safetensors");
    SHELL_OUTPUT("6\n", "axfold cp a.npy a.npy --slice 0 && axfold reduce sum a.npy");
}

Test(cli_overwrite, merge_refuses_an_endless_stream_at_once)
{
    states_save();
#define LIMITED "ulimit -f 4096; "
    SHELL_REFUSAL("not a saved state", LIMITED "axfold merge /dev/zero");
    SHELL_REFUSAL("longer than it says", LIMITED "cat a.state /dev/zero | axfold merge -");
    SHELL_REFUSAL("truncated", LIMITED "(head -c 16 a.state; yes) | axfold merge -");
}

#define MODE_EXPECT(mode, line) SHELL_OUTPUT(mode "\n", "rm -f new.*; " line " && stat -c %a new.*")

Test(cli_overwrite, a_new_file_is_no_wider_than_its_sources)
{
    MODE_EXPECT("644", "axfold cp a.npy new.npy");
    MODE_EXPECT("640", "chmod 440 a.npy; axfold cp a.npy new.npz");
    MODE_EXPECT("600", "chmod 600 a.npy; axfold cp - new.csv <a.npy");
    MODE_EXPECT("600", "axfold reduce sum b.npy a.npy -o new.npz");
    MODE_EXPECT("600", "axfold reduce sum b.npy a.npy --concat -o new.npy");
    MODE_EXPECT("600",
                "axfold reduce sum a.npy --save-state s; axfold merge s --save-state new.state");
    MODE_EXPECT("600", "mkdir m; axfold cp a.npy m/a.safetensors; axfold cp m new.npy");
    if (chown("b.npy", -1, getgid() + 1) == 0)
        MODE_EXPECT("600", "chmod 640 b.npy; axfold cp b.npy new.npy");
}

Test(cli_overwrite, a_replaced_file_keeps_its_acl)
{
    // The owner reads and writes, user 61001 reads, and the group and the others do nothing.
    static const struct {
        uint32_t version;
        struct {
            uint16_t tag, permissions;
            uint32_t id;
        } entries[5];
    } acl = {2, {{1, 6, ~0u}, {2, 4, 61001}, {4, 0, ~0u}, {16, 4, ~0u}, {32, 0, ~0u}}};
    static const char name[] = "system.posix_acl_access";
    if (setxattr("a.npy", name, &acl, sizeof acl, 0) != 0)
        cr_skip_test("this file system has no ACLs");
    MODE_EXPECT("600", "axfold cp a.npy new.npy");
    EXPECT_OUTPUT("", "cp", "b.npy", "a.npy");
    char found[sizeof acl];
    cr_expect(getxattr("a.npy", name, found, sizeof found) == sizeof acl &&
              memcmp(found, &acl, sizeof acl) == 0);

    // Nor does a file gain the one that its folder hands down.
    cr_assert_eq(setxattr(".", "system.posix_acl_default", &acl, sizeof acl, 0), 0);
    EXPECT_OUTPUT("", "cp", "a.npy", "b.npy");
    cr_expect_lt(getxattr("b.npy", name, found, sizeof found), 0);
}
