// axfold diff: what it prints, and what its exit status may vouch for.
#include "tests/integration/cli_support.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

// y.npy is x.npy as f64, but for its last element.
static void inputs_open(void)
{
    cli_open();
    npy_write("y.npy", "<f8", "2, 3", (double[]){1, 2, 3, 4, 5, 8}, 6 * sizeof(double));
}

TestSuite(cli_diff, .init = inputs_open, .fini = sandbox_close, .timeout = 120);

Test(cli_diff, measures_a_pair_across_dtypes)
{
    EXPECT_OUTPUT("", "diff", "x.npy", "x.npy");
    // The error is 2 / sqrt(119), and the cosine 103 / sqrt(91 * 119).
    shell_expect_part(
        1, "",
        "tensor  dtype    shape  max_abs  max_rel   rel_l2       cosine  mismatches  first\n"
        "x       f32/f64  [2,3]        2     0.25  0.18334  0.989789968           1  [1,2]\n",
        "axfold diff x.npy y.npy");
    shell_expect_part(0, "", "  0      -\n", "axfold diff x.npy y.npy --atol 2");
    shell_expect_part(0, "", "  0      -\n", "axfold diff x.npy y.npy --rtol 0.25");
    shell_expect_part(1, "", "[1,2]", "axfold diff y.npy x.npy --rtol 0.25");
    shell_expect_part(0, "", "\"verdict\":\"close\"", "axfold diff x.npy y.npy --atol 2 --json");
    shell_expect_part(1, "", "\"count_mismatch\":1,\"first_mismatch\":[1,2]}\n",
                      "axfold diff x.npy y.npy --json");
    EXPECT_OUTPUT(
        "{\"tensor\":\"x\",\"verdict\":\"equal\","
        "\"a\":{\"source\":\"x.npy\",\"tensor\":\"x\",\"dtype\":\"f32\",\"shape\":[3]},"
        "\"b\":{\"source\":\"y.npy\",\"tensor\":\"y\",\"dtype\":\"f64\",\"shape\":[3]},"
        "\"device\":\"cpu\",\"max_abs_diff\":0,\"max_rel_diff\":0,\"rel_l2_error\":0,\"cosine\":1,"
        "\"count_mismatch\":0,\"first_mismatch\":null}\n",
        "diff", "x.npy", "y.npy", "--slice", "0", "--json");
    EXPECT_OUTPUT("", "diff", "x.npy", "y.npy", "--slice", ":0");
    npy_write("m.npy", "|b1", "3,", "\1\1\0", 3);
    EXPECT_OUTPUT("", "diff", "x.npy", "y.npy", "--where", "m.npy");
}

Test(cli_diff, special_values_and_integers_compare_exactly)
{
    npy_write("a.npy", "<f4", "3,", (float[]){NAN, INFINITY, -0.0f}, 3 * sizeof(float));
    npy_write("b.npy", "<f8", "3,", (double[]){NAN, INFINITY, 0}, 3 * sizeof(double));
    npy_write("c.npy", "<f8", "3,", (double[]){NAN, NAN, 0}, 3 * sizeof(double));
    EXPECT_OUTPUT("", "diff", "a.npy", "b.npy");
    shell_expect_part(1, "", "  1    [1]\n", "axfold diff a.npy c.npy --atol 1e300");
    npy_write("i.npy", "<i8", "1,", (int64_t[]){INT64_MAX}, sizeof(int64_t));
    npy_write("j.npy", "<i8", "1,", (int64_t[]){INT64_MAX - 1}, sizeof(int64_t));
    shell_expect_part(1, "", "\"max_abs_diff\":1,", "axfold diff i.npy j.npy --json");
}

Test(cli_diff, takes_pipes_tables_and_names)
{
    shell_expect_part(1, "", "[1,2]", "cat y.npy | axfold diff x.npy -");
    shell_expect_part(1, "", "[1,2]", "bash -c 'axfold diff <(cat x.npy) <(cat y.npy)'");
    SHELL_OUTPUT("", "printf '1,2,3\\n4,5,6\\n' | axfold diff - x.npy");
    SHELL_OUTPUT("",
                 "axfold put w x.npy && axfold reduce max x.npy y.npy --axis '()' -o both.npz &&"
                 "axfold diff @w both.npz --match x/max");
    EXPECT_OUTPUT("", "diff", "x.npy", "both.npz", "--match", "x/max");
    SHELL_OUTPUT("", "printf '1,2,3\\n4,5,8\\n' | axfold diff both.npz - --match y/max");
    shell_expect_part(1, "", "[1,2]", "axfold diff x.npy y.npy --match z");
    EXPECT_REFUSAL("pick one with --match", "diff", "both.npz", "x.npy");
    EXPECT_REFUSAL("no tensor matches", "diff", "both.npz", "x.npy", "--match", "z");
    EXPECT_REFUSAL("no tensor matches", "diff", "both.npz", "both.npz", "--match", "z");
}

Test(cli_diff, matches_checkpoints_by_name)
{
    SHELL_OUTPUT("", "mkdir b; cp x.npy old.npy; cp x.npy b/new.npy; cp x.npy b/x.npy;"
                     "cp x.npy cut.npy; axfold cp x.npy b/cut.npy --slice 0; cp x.npy b/y.npy;"
                     "axfold reduce max x.npy y.npy old.npy cut.npy --axis '()' -o a.npz &&"
                     "cd b && axfold reduce max new.npy cut.npy y.npy x.npy --axis '()' -o "
                     "../b.safetensors");
    shell_expect_part(
        1, "",
        "1  [1,2]\n"
        "total            12           2  0.33333  0.14825            -           1      -\n"
        "old/max  only in a.npz\n"
        "cut/max  shapes differ: [2,3] and [3]\n"
        "new/max  only in b.safetensors\n",
        "axfold diff a.npz b.safetensors");
    EXPECT_OUTPUT("", "diff", "a.npz", "b.safetensors", "--match", "x/*");
    shell_expect_part(1, "", "1  [1,2]\n",
                      "cat b.safetensors | axfold diff a.npz - --match '[xy]/*'");
    shell_expect_part(1, "", "{\"tensor\":\"new/max\",\"verdict\":\"only_b\",\"a\":null,\"b\":{",
                      "axfold diff a.npz b.safetensors --match 'new/*' --json");
    shell_expect_part(1, "", "\"verdict\":\"shape\"",
                      "axfold diff a.npz b.safetensors --match 'cut/*' --json");
}

Test(cli_diff, keeps_its_order_past_the_window)
{
    SHELL_OUTPUT("",
                 "mkdir b; for i in $(seq 100 199); do ln -s x.npy $i.npy; ln -s ../x.npy "
                 "b/$i.npy; done; ln -sf ../y.npy b/170.npy;"
                 "axfold reduce sum 1*.npy -o a.npz && axfold reduce sum $(ls -r b/*) -o b.npz");
    SHELL_OUTPUT("71\n100\n", "axfold diff a.npz b.npz --json > found;"
                              "grep -n different found | cut -d: -f1; wc -l < found");
}

Test(cli_diff, what_cannot_be_read_is_never_equal)
{
    SHELL_OUTPUT("", "axfold reduce min,max x.npy --axis '()' -o a.safetensors &&"
                     "head -c -1 a.safetensors > cut.safetensors; head -c -1 x.npy > cut.npy;"
                     "cat x.npy y.npy > two.npy");
    EXPECT_REFUSAL("cut.safetensors: max:", "diff", "a.safetensors", "cut.safetensors");
    EXPECT_REFUSAL("cut.safetensors: max:", "diff", "cut.safetensors", "cut.safetensors");
    EXPECT_REFUSAL("cut.npy", "diff", "x.npy", "cut.npy");
    SHELL_REFUSAL("-: the stream is truncated", "cat cut.npy | axfold diff x.npy -");
    EXPECT_REFUSAL("a single tensor and the other 2", "diff", "x.npy", "two.npy");
    EXPECT_REFUSAL("absent.npy", "diff", "x.npy", "absent.npy");
    EXPECT_REFUSAL("needs two inputs", "diff", "x.npy");
    EXPECT_REFUSAL("only one of the two", "diff", "-", "-");
    EXPECT_REFUSAL("not negative", "diff", "x.npy", "x.npy", "--atol", "-1");
    EXPECT_REFUSAL("not negative", "diff", "x.npy", "x.npy", "--rtol", "nan");
}
