// --concat, --save-state and `axfold merge`. Shards must give what their whole does.
#include "tests/faults/faulty.h"
#include "tests/integration/cli_support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// w.npy is a.npy, b.npy and c.npy joined; c.npy is empty. The same as f32 have the prefix "f".
static void shards_open(void)
{
    cli_open();
    const int16_t rows[5][2] = {{3, -1}, {9, 4}, {-7, 9}, {2, 2}, {9, -7}};
    float wide[5][2];
    for (int row = 0; row < 5; row++)
        for (int column = 0; column < 2; column++)
            wide[row][column] = (float)rows[row][column] + 1.0f / 1024;
    npy_write("w.npy", "<i2", "5, 2", rows, sizeof rows);
    npy_write("a.npy", "<i2", "2, 2", rows, 2 * sizeof rows[0]);
    npy_write("b.npy", "<i2", "3, 2", rows + 2, 3 * sizeof rows[0]);
    npy_write("c.npy", "<i2", "0, 2", "", 0);
    npy_write("fw.npy", "<f4", "5, 2", wide, sizeof wide);
    npy_write("fa.npy", "<f4", "2, 2", wide, 2 * sizeof wide[0]);
    npy_write("fb.npy", "<f4", "3, 2", wide + 2, 3 * sizeof wide[0]);
    npy_write("rows.npy", "|b1", "5, 1", "\1\0\1\0\1", 5);
    npy_write("columns.npy", "|b1", "2,", "\0\1", 2);
}

TestSuite(cli_states, .init = shards_open, .fini = sandbox_close, .timeout = 120);

// Both lines find the question in $Q.
static void expect_alike(const char *question, const char *whole, const char *parts)
{
    setenv("Q", question, 1);
    struct finished run = program_run(ARGUMENTS("sh", "-c", whole));
    cr_assert(run.status == 0 && run.output[0], "%s: %s", question, run.errors);
    char *expected = strdup(run.output);
    SHELL_OUTPUT(expected, parts);
    free(expected);
}

static const char *const mergeable[] = {
    "sum,min,argmin,argmax,median,p12.5,histogram --range -8,8",
    "sum,argmax,p75,histogram --range -8,8 --axis 0",
    "sum,argmax,p75,histogram --range -8,8 --axis 1",
    "sum,count --keepdims",
    "max --axis 0 --keepdims",
    "sum,argmax,median --where columns.npy",
    "p90 --abs",
};

Test(cli_states, concat_gives_the_results_of_the_whole)
{
    const char *whole = "axfold reduce $Q w.npy";
    const char *files = "axfold reduce $Q a.npy c.npy b.npy --concat";
    const char *pipes = "cat a.npy b.npy | axfold reduce $Q - - --concat";
    for (size_t i = 0; i < sizeof mergeable / sizeof mergeable[0]; i++)
        expect_alike(mergeable[i], whole, files);
    const char *const others[] = {"histogram --bins 4", "histogram --axis 1 --where rows.npy",
                                  "sum,argmin --axis 0 --where rows.npy", "sum --axis 1",
                                  "argmax,median"};
    for (size_t i = 0; i < sizeof others / sizeof others[0]; i++) {
        expect_alike(others[i], whole, files);
        expect_alike(others[i], whole, pipes);
    }
    const char *const wide[] = {"median,p10,argmin", "p30 --axis 0 --where rows.npy",
                                "median --axis 1"};
    for (size_t i = 0; i < sizeof wide / sizeof wide[0]; i++)
        expect_alike(wide[i], "axfold reduce $Q fw.npy", "axfold reduce $Q fa.npy fb.npy --concat");
}

Test(cli_states, merged_states_give_the_results_of_the_whole)
{
    for (size_t i = 0; i < sizeof mergeable / sizeof mergeable[0]; i++)
        expect_alike(mergeable[i], "axfold reduce $Q w.npy",
                     "axfold reduce $Q a.npy c.npy --concat --save-state a.state &&"
                     "axfold reduce $Q b.npy --slice :1 --save-state b.state &&"
                     "axfold reduce $Q b.npy --slice 1: --save-state - |"
                     "axfold merge b.state - --save-state b.state && axfold merge a.state b.state");
    SHELL_OUTPUT("2\n", "printf '1\\n3\\n' | axfold reduce var - --save-state v.state &&"
                        "axfold merge v.state --ddof 1");
    SHELL_OUTPUT("2\n", "axfold reduce median fa.npy --approx --save-state a.state &&"
                        "axfold reduce median fb.npy --slice 1: --approx --save-state b.state &&"
                        "axfold merge a.state b.state b.state");
}

Test(cli_states, any_shapes_join_when_all_axes_are_reduced)
{
    npy_write("v.npy", "<f4", "3,", (float[]){0, 8, 7}, 3 * sizeof(float));
    npy_write("s.npy", "<f4", "", (float[]){-1}, sizeof(float));
    const char *expected = "sum     35\nargmax  7\nargmin  9\n";
    EXPECT_OUTPUT(expected, "reduce", "sum,argmax,argmin", "x.npy", "v.npy", "s.npy", "--concat");
    SHELL_OUTPUT(expected, "for t in x v s; do axfold reduce sum,argmax,argmin $t.npy --save-state "
                           "$t.state; done; axfold merge x.state v.state s.state");
    EXPECT_OUTPUT("3.5\n", "reduce", "median", "s.npy", "x.npy", "v.npy", "--concat");
    SHELL_OUTPUT("36\n", "axfold reduce max x.npy v.npy --axis '()' -o both.npz &&"
                         "axfold reduce sum both.npz --concat");
}

Test(cli_states, results_go_to_json_files_and_names)
{
    EXPECT_OUTPUT("{\"source\":\"a.npy\",\"tensor\":\"a\",\"dtype\":\"i16\",\"shape\":[5,2],"
                  "\"device\":\"cpu\",\"joined\":2,\"results\":{"
                  "\"sum\":{\"dtype\":\"i64\",\"shape\":[2],\"values\":[16,7]}}}\n",
                  "reduce", "sum", "a.npy", "b.npy", "--concat", "--axis", "0", "--json",
                  "--save-state", "w.state", "-o", "first.npz");
    EXPECT_OUTPUT("{\"source\":\"w.state\",\"tensor\":\"w\",\"dtype\":\"i16\",\"shape\":[10,2],"
                  "\"device\":\"cpu\",\"joined\":2,\"results\":{"
                  "\"sum\":{\"dtype\":\"i64\",\"shape\":[1,2],\"values\":[32,14]}}}\n",
                  "merge", "w.state", "w.state", "--json", "--keepdims");
    EXPECT_OUTPUT("", "merge", "w.state", "-o", "second.npz");
    EXPECT_OUTPUT("", "reduce", "sum", "w.npy", "--axis", "0", "-o", "whole.npz");
    files_expect_same("first.npz", "whole.npz");
    files_expect_same("second.npz", "whole.npz");
    SHELL_OUTPUT("23\n", "axfold merge w.state -o @sums && axfold reduce sum @sums");
    SHELL_OUTPUT("u  4\nv  6\n", "printf 'u,v\\n1,2\\n' > 1.csv; printf 'u,v\\n3,4\\n' > 2.csv;"
                                 "axfold reduce sum 1.csv 2.csv --concat --axis 0");
    SHELL_REFUSAL("3.csv: it has the column 'v' where the first table has 'u'",
                  "printf 'v,u\\n4,3\\n' > 3.csv; axfold reduce sum 1.csv 3.csv --concat --axis 0");
}

Test(cli_states, saving_a_state_does_not_change_the_keys)
{
    SHELL_OUTPUT("", "axfold cp x.npy in.npz && axfold reduce sum in.npz -o plain.npz &&"
                     "axfold reduce sum in.npz -o saved.npz --save-state s &&"
                     "axfold reduce sum in.npz -o joined.npz --save-state s --concat");
    files_expect_same("saved.npz", "plain.npz");
    EXPECT_OUTPUT("21\n", "reduce", "sum", "joined.npz", "--match", "sum");
}

// Each u16 quantile takes 512 KiB of a state, so these are more than a state can hold.
Test(cli_states, medians_of_many_outputs_join_and_are_saved)
{
    uint16_t frames[3][1024];
    for (int i = 0; i < 3 * 1024; i++)
        frames[i / 1024][i % 1024] = (uint16_t)(i * 7919);
    npy_write("all.npy", "<u2", "3, 1024", frames, sizeof frames);
    npy_write("1.npy", "<u2", "1, 1024", frames, sizeof frames[0]);
    npy_write("2.npy", "<u2", "2, 1024", frames + 1, 2 * sizeof frames[0]);
    EXPECT_OUTPUT("", "reduce", "median", "all.npy", "--axis", "0", "-o", "whole.npy");
    EXPECT_OUTPUT("", "reduce", "median", "1.npy", "2.npy", "--concat", "--axis", "0", "-o",
                  "joined.npy");
    files_expect_same("joined.npy", "whole.npy");
    EXPECT_OUTPUT("", "reduce", "median", "all.npy", "--axis", "0", "--save-state", "s");
    EXPECT_OUTPUT("", "merge", "s", "-o", "merged.npy");
    files_expect_same("merged.npy", "whole.npy");
}

Test(cli_states, shards_are_opened_one_at_a_time)
{
    SHELL_OUTPUT("4500\n4500\n", "ulimit -n 24; axfold reduce sum a.npy --save-state a.state &&"
                                 "axfold reduce sum $(yes a.npy | head -n 300) --concat &&"
                                 "axfold merge $(yes a.state | head -n 300)");
}

Test(cli_states, tensors_that_do_not_join_are_refused)
{
    EXPECT_REFUSAL("x.npy: it is f32, and cannot join the i16", "reduce", "sum", "a.npy", "x.npy",
                   "--concat");
    EXPECT_REFUSAL("x.npy: its shape [2,3] does not join [2,2]", "reduce", "sum", "fa.npy", "x.npy",
                   "--concat", "--axis", "0");
    EXPECT_REFUSAL("the mask has 5 rows, and the tensors 4", "reduce", "sum", "a.npy", "a.npy",
                   "--concat", "--where", "rows.npy");
    EXPECT_REFUSAL("b.npy: the mask has 5 rows", "reduce", "sum", "w.npy", "b.npy", "--concat",
                   "--where", "rows.npy");
    EXPECT_REFUSAL("needs --concat", "reduce", "sum", "a.npy", "b.npy", "--save-state", "s");
    SHELL_REFUSAL("two.npz: one state of several tensors needs --concat",
                  "axfold reduce min,max x.npy -o two.npz &&"
                  "axfold reduce sum two.npz --save-state s");
    EXPECT_REFUSAL("give --approx", "reduce", "median", "x.npy", "--save-state", "s");
    EXPECT_REFUSAL("needs --range", "reduce", "histogram", "x.npy", "--save-state", "s");
    EXPECT_REFUSAL("name a file", "reduce", "sum", "x.npy", "--save-state", "@s");
    EXPECT_REFUSAL("absent/s", "reduce", "sum", "x.npy", "--save-state", "absent/s");
    EXPECT_REFUSAL("cannot both", "reduce", "sum", "x.npy", "--save-state", "-", "--json");
    EXPECT_REFUSAL("cannot both", "reduce", "sum", "x.npy", "--save-state", "s.npy", "-o", "s.npy");
}

Test(cli_states, scalars_are_not_reduced_over_no_axes)
{
    npy_write("s.npy", "|u1", "", "\3", 1);
    SHELL_OUTPUT("6\n", "axfold reduce sum s.npy s.npy --concat");
    SHELL_REFUSAL("--reshape 1", "axfold reduce sum s.npy s.npy --concat --axis '()'");
    SHELL_REFUSAL("--reshape 1", "axfold reduce sum s.npy --save-state s --axis '()'");
    SHELL_OUTPUT("3\n3\n", "axfold reduce sum s.npy s.npy --concat --axis '()' --reshape 1");
}

Test(cli_states, a_state_does_not_replace_a_shard)
{
    SHELL_REFUSAL("a.npy: that is a name for tensors",
                  "axfold reduce sum --concat --save-state [abc].npy");
    EXPECT_OUTPUT("15\n", "reduce", "sum", "a.npy");
    SHELL_REFUSAL("1.raw: it exists and is not a saved state",
                  "printf abc > 1.raw; printf defghijkl > 2.raw;"
                  "axfold reduce sum --dtype u8 --save-state *.raw");
    EXPECT_REFUSAL("2.raw: it exists and is not", "reduce", "sum", "a.npy", "--save-state",
                   "2.raw");
    SHELL_OUTPUT("abcdefghijkl", "cat 1.raw 2.raw");
    EXPECT_REFUSAL("'--json': name a file", "reduce", "sum", "a.npy", "--save-state", "--json");
    // An empty file, as mktemp makes, and a state that is damaged may go.
    SHELL_OUTPUT("15\n", ": > s; axfold reduce max a.npy --save-state s && echo more >> s &&"
                         "axfold reduce sum a.npy --save-state s && axfold merge s");
    EXPECT_REFUSAL("s: it is a saved state", "reduce", "sum", "s", "--dtype", "u8");
}

Test(cli_states, results_that_cannot_be_printed_replace_nothing)
{
    SHELL_OUTPUT("", "axfold reduce sum a.npy --save-state s");
    SHELL_REFUSAL("No space left", "axfold merge s s --save-state s --json > /dev/full");
    SHELL_REFUSAL("No space left", "axfold reduce max a.npy -o a.npy --json > /dev/full");
    SHELL_OUTPUT("15\n15\n", "axfold merge s && axfold reduce sum a.npy");
}

Test(cli_states, the_state_of_a_scalar_has_no_axis)
{
    npy_write("s.npy", "|u1", "", "\3", 1);
    SHELL_OUTPUT("", "axfold reduce sum s.npy --keepdims -o whole.npy &&"
                     "axfold reduce sum s.npy --keepdims --save-state s &&"
                     "axfold merge s --save-state s && axfold merge s -o merged.npy");
    files_expect_same("merged.npy", "whole.npy");
    EXPECT_OUTPUT("6\n", "merge", "s", "s");
    SHELL_OUTPUT("", "axfold reduce sum s.npy --concat --keepdims --save-state s &&"
                     "axfold merge s -o joined.npy");
    files_expect_same("joined.npy", "whole.npy");
    SHELL_OUTPUT("9\n", "axfold reduce sum s.npy s.npy --concat --keepdims --save-state two &&"
                        "axfold merge s two --save-state s && axfold merge s -o three.npy &&"
                        "axfold reduce sum three.npy --slice 0");
}

Test(mock_gpu, a_join_follows_its_resident_parts, .init = sandbox_open, .fini = sandbox_close,
     .timeout = 120)
{
    faulty_open("cuda");
    npy_write("a.npy", "<i2", "1, 2", (int16_t[]){1, 9}, 4);
    npy_write("b.npy", "<i2", "2, 2", (int16_t[]){7, 2, 3, 4}, 8);
    SHELL_OUTPUT("", "axfold put host a.npy --device cpu && axfold put gpu b.npy --device cuda");
    const char *const questions[] = {"sum,argmax,median", "sum,argmax,histogram --axis 0",
                                     "sum --axis 1"};
    for (size_t i = 0; i < sizeof questions / sizeof questions[0]; i++)
        expect_alike(questions[i], "axfold reduce $Q a.npy a.npy b.npy a.npy b.npy --concat",
                     "axfold reduce $Q a.npy @host @gpu a.npy @gpu --concat");
    EXPECT_REFUSAL("cuda:0", "reduce", "sum", "a.npy", "@gpu", "--concat", "--device", "cpu");
    SHELL_OUTPUT("@gpu\n", "axfold reduce sum a.npy @host --concat -o @sum &&"
                           "axfold ls --device cuda | grep -o '@[a-z]*'");
    service_close();
}

Test(cli_states, bad_states_are_refused_and_the_old_file_stays)
{
    SHELL_OUTPUT("", "axfold reduce sum a.npy --save-state a.state && cp a.state old.state &&"
                     "axfold reduce max a.npy --save-state max.state &&"
                     "axfold reduce sum x.npy --save-state f32.state &&"
                     "axfold reduce sum a.npy --axis 1 --save-state rows.state &&"
                     "axfold reduce max a.npy --axis 1 --save-state peaks.state &&"
                     "head -c -3 a.state > cut.state && : > empty.state");
    size_t size;
    char *bytes = file_read(&size, "a.state");
    bytes[size / 2] ^= 1;
    file_write("damaged.state", bytes, size);
    free(bytes);
    const char *const bad[] = {"max.state",   "f32.state",     "rows.state", "cut.state",
                               "empty.state", "damaged.state", "a.npy",      "absent.state"};
    for (size_t i = 0; i < sizeof bad / sizeof bad[0]; i++)
        EXPECT_REFUSAL(bad[i], "merge", "a.state", bad[i], "--save-state", "a.state");
    EXPECT_REFUSAL("peaks.state", "merge", "rows.state", "peaks.state", "rows.state");
    EXPECT_REFUSAL("absent.npy", "reduce", "sum", "a.npy", "absent.npy", "b.npy", "--concat",
                   "--save-state", "a.state");
    EXPECT_REFUSAL("merge needs the states", "merge");
    SHELL_REFUSAL("only one of the states", "axfold merge - - --save-state a.state < a.state");
    files_expect_same("a.state", "old.state");
    cr_expect_eq(draft_count(), 0);
}
