// Quantiles, histograms and masks, as `axfold reduce` takes and prints them.
#include "tests/integration/cli_support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

TestSuite(cli_quantiles, .init = cli_open, .fini = sandbox_close, .timeout = 120);

static void signed_write(void)
{
    npy_write("s.npy", "<f4", "6,", (float[]){-8, 1, NAN, -2, 4, 0}, 6 * sizeof(float));
}

Test(cli_quantiles, quantiles_keep_their_names)
{
    EXPECT_OUTPUT("3.5\n", "reduce", "median", "x.npy");
    EXPECT_OUTPUT("p0     1\np12.5  1.625\np100   6\nsum    21\n", "reduce", "p0,p12.5,p100,sum",
                  "x.npy");
    EXPECT_OUTPUT("{\"source\":\"x.npy\",\"tensor\":\"x\",\"dtype\":\"f32\",\"shape\":[2,3],"
                  "\"device\":\"cpu\",\"results\":{"
                  "\"p50\":{\"dtype\":\"f32\",\"shape\":[2],\"values\":[2,5]}}}\n",
                  "reduce", "p50", "x.npy", "--axis", "1", "--json");
    SHELL_OUTPUT("50.5\n", "seq 100 | axfold reduce median -");
    SHELL_OUTPUT("1.75\n2.75\n3.75\n", "axfold reduce p25,p75 x.npy --axis 0 -o q.npz &&"
                                       "axfold reduce max q.npz --match p25 --axis '()'");
    signed_write();
    EXPECT_OUTPUT("nan\n", "reduce", "median", "s.npy");
    EXPECT_OUTPUT("0\n", "reduce", "median", "s.npy", "--nan", "omit");
    EXPECT_OUTPUT("2\n", "reduce", "median", "s.npy", "--nan", "omit", "--abs");
    EXPECT_OUTPUT("3.5\n", "reduce", "median", "x.npy", "--approx");
}

Test(cli_quantiles, histograms_come_with_their_edges)
{
    EXPECT_OUTPUT("  1  3.5  3\n3.5    6  3\n", "reduce", "histogram", "x.npy", "--bins", "2");
    EXPECT_OUTPUT("max  6\nhistogram:\n  0  2  1\n  2  4  3\n", "reduce", "histogram,max", "x.npy",
                  "--bins", "2", "--range", "0,4");
    EXPECT_OUTPUT("3  0\n0  3\n", "reduce", "histogram", "x.npy", "--bins", "2", "--axis", "1");
    EXPECT_OUTPUT("{\"source\":\"x.npy\",\"tensor\":\"x\",\"dtype\":\"f32\",\"shape\":[2,3],"
                  "\"device\":\"cpu\",\"results\":{\"histogram\":{\"dtype\":\"i64\","
                  "\"shape\":[2,2],\"values\":[3,0,0,3],\"edges\":[1,3.5,6]}}}\n",
                  "reduce", "histogram", "x.npy", "--bins", "2", "--axis", "1", "--json");
    SHELL_OUTPUT("histogram:\n  3\n  3\nhistogram_edges:\n  1\n  3.5\n  6\n",
                 "axfold reduce histogram x.npy --bins 2 -o h.npz &&"
                 "axfold reduce max h.npz --axis '()'");
    // They are those that the elements were compared with: f32, as its shortest digits or in full.
    EXPECT_OUTPUT("        0  1.3333334  1\n1.3333334  2.6666667  1\n2.6666667          4  2\n",
                  "reduce", "histogram", "x.npy", "--bins", "3", "--range", "0,4");
    SHELL_OUTPUT("1.3333333730697632\n",
                 "axfold reduce histogram x.npy --bins 3 --range 0,4 -o t.npz &&"
                 "axfold reduce max t.npz --match histogram_edges --slice 1:2");
    SHELL_OUTPUT("10\n6\n", "axfold reduce histogram x.npy -o h.npy && axfold reduce count h.npy &&"
                            "axfold reduce histogram x.npy -o @h && axfold reduce sum @h");
}

Test(cli_quantiles, the_range_is_that_of_what_is_counted)
{
    signed_write();
    EXPECT_OUTPUT("-8  -2  1\n-2   4  4\n", "reduce", "histogram", "s.npy", "--bins", "2");
    EXPECT_OUTPUT("0  4  3\n4  8  2\n", "reduce", "histogram", "s.npy", "--bins", "2", "--abs");
    EXPECT_OUTPUT("0.5  1.5  1\n", "reduce", "histogram", "x.npy", "--bins", "1", "--slice", "0,0");
    EXPECT_OUTPUT("0  1  0\n", "reduce", "histogram", "x.npy", "--bins", "1", "--slice", ":0");
    SHELL_OUTPUT("1  3  2\n3  5  3\n", "seq 5 | axfold reduce histogram - --bins 2");
    npy_write("m.npy", "|b1", "3,", "\0\1\0", 3);
    EXPECT_OUTPUT("2  5  2\n", "reduce", "histogram", "x.npy", "--bins", "1", "--where", "m.npy");
    SHELL_REFUSAL("give --range", "printf '1\\ninf\\n' | axfold reduce histogram -");
}

Test(cli_quantiles, a_terminal_gets_bars)
{
    const char *path;
    int terminal = terminal_open(&path);
    pid_t program = program_start(ARGUMENTS("axfold", "reduce", "histogram", "x.npy", "--axis", "1",
                                            "--bins", "2", "--range", "0,4"),
                                  path, NULL);
    char screen[1024] = "";
    terminal_read(screen, sizeof screen, terminal, "[1]:");
    terminal_read(screen, sizeof screen, terminal, NULL);
    cr_expect_eq(program_wait(program), 0);
    close(terminal);
    cr_expect_str_eq(screen, "[0]:\r\n"
                             "  0  2  1  ########################\r\n"
                             "  2  4  2  ################################################\r\n"
                             "[1]:\r\n"
                             "  0  2  0\r\n"
                             "  2  4  1  ################################################\r\n");
}

Test(cli_quantiles, a_mask_comes_from_anywhere)
{
    npy_write("m.npy", "|b1", "3,", "\1\0\2", 3);
    npy_write("f.npy", "<f8", "2, 1", (double[]){0, 0.5}, 2 * sizeof(double));
    EXPECT_OUTPUT("sum     14\ncount   4\nmedian  3.5\n", "reduce", "sum,count,median", "x.npy",
                  "--where", "m.npy");
    EXPECT_OUTPUT("mean  argmax\n nan      -1\n   5       2\n", "reduce", "mean,argmax", "x.npy",
                  "--where", "f.npy", "--axis", "1");
    SHELL_OUTPUT("15\n", "axfold put f f.npy && axfold reduce sum x.npy --where @f");
    SHELL_OUTPUT("7\n", "printf '0\\n1\\n0\\n' | axfold reduce sum x.npy --where -");
    SHELL_OUTPUT("4\n", "seq 3 | axfold reduce sum - --where m.npy");
    EXPECT_OUTPUT("10\n", "reduce", "sum", "x.npy", "--slice", "1", "--where", "m.npy");
    SHELL_OUTPUT("14\n", "axfold reduce sum x.npy --axis 1 --where m.npy -o @rows &&"
                         "axfold reduce sum @rows");

    EXPECT_REFUSAL("x.npy: the mask's shape [3] does not broadcast to [3,2]", "reduce", "sum",
                   "x.npy", "--reshape", "3,2", "--where", "m.npy");
    SHELL_REFUSAL("cannot both be standard input", "seq 3 | axfold reduce sum - --where -");
    SHELL_REFUSAL("cannot both be standard input", "axfold diff x.npy - --where - < x.npy");
    EXPECT_REFUSAL("absent.npy", "reduce", "sum", "x.npy", "--where", "absent.npy");
    SHELL_REFUSAL("two.npz: the mask is one tensor", "axfold reduce min,max x.npy -o two.npz &&"
                                                     "axfold reduce sum x.npy --where two.npz");
}

// x.npy is [[1, 2, 3], [4, 5, 6]].
Test(cli_quantiles, a_second_input_is_broadcast_and_cut_as_a_mask_is)
{
    npy_write("w.npy", "<f8", "3,", (double[]){1, 0, 2}, 3 * sizeof(double));
    npy_write("m.npy", "|b1", "3,", "\1\1\0", 3);
    EXPECT_OUTPUT("91\n", "reduce", "dot", "x.npy", "--other", "x.npy");
    EXPECT_OUTPUT("7\n16\n", "reduce", "dot", "x.npy", "--other", "w.npy", "--axis", "1");
    EXPECT_OUTPUT("5\n", "reduce", "dot", "x.npy", "--other", "w.npy", "--where", "m.npy");
    EXPECT_OUTPUT("3\n", "reduce", "count_mismatch", "x.npy", "--other", "w.npy", "--atol", "2");
    SHELL_OUTPUT(
        "23\n",
        "axfold reduce dot x.npy --other w.npy --axis 1 -o r.npy && axfold reduce sum r.npy");
    SHELL_OUTPUT("46\n", "axfold reduce dot x.npy --other w.npy --save-state a.state && cp a.state "
                         "b.state && axfold merge a.state b.state");
    SHELL_OUTPUT("66\n",
                 "printf '1\\n2\\n3\\n4\\n' >rows.txt && axfold cp rows.txt rows.npy --reshape 4,1 "
                 "&& axfold reduce dot x.npy x.npy --concat --other rows.npy --slice :,:2");

    EXPECT_REFUSAL("the second input's shape [3] does not broadcast", "reduce", "dot", "x.npy",
                   "--reshape", "3,2", "--other", "w.npy");
    EXPECT_REFUSAL("--other is only for dot", "reduce", "sum", "x.npy", "--other", "w.npy");
    EXPECT_REFUSAL("cannot be mixed", "reduce", "sum,dot", "x.npy", "--other", "w.npy");
    SHELL_REFUSAL("the column 'a' stands elsewhere",
                  "printf 'a,b\\n1,2\\n' >ab.csv; printf 'b,a\\n2,1\\n' >ba.csv; axfold reduce dot "
                  "ab.csv --other ba.csv");
}

// At 4,096 bins a tile has 512 rows, and the ramp's row r holds 2r and 2r + 1.
Test(cli_quantiles, large_results_are_tiled_with_their_mask)
{
    enum {
        ROWS = 600
    };
    npy_write_ramp("r.npy", ROWS, 2, false);
    char mask[ROWS] = {[3] = 1, [ROWS - 2] = 1};
    npy_write("m.npy", "|u1", "600, 1", mask, sizeof mask);
    const char *const inputs[] = {"r.npy", "r.npy --concat"};
    for (size_t i = 0; i < 2; i++) {
        setenv("INPUT", inputs[i], 1);
        SHELL_OUTPUT("4\n1196\n", "axfold reduce histogram $INPUT --axis 1 --bins 4096 --range "
                                  "0,4096 --where m.npy -o h.npy && axfold reduce sum h.npy &&"
                                  "axfold reduce argmax h.npy --slice 598");
    }
}

Test(cli_quantiles, mistakes_are_refused_with_the_remedy)
{
    EXPECT_REFUSAL("from p0 to p100", "reduce", "p100.5", "x.npy");
    EXPECT_REFUSAL("p50 repeats median", "reduce", "median,p50", "x.npy");
    EXPECT_REFUSAL("unknown operation 'p9x'", "reduce", "p9x", "x.npy");
    EXPECT_REFUSAL("such as p99.9", "reduce", "quantile", "x.npy");
    EXPECT_REFUSAL("use median with --nan omit", "reduce", "nanmedian", "x.npy");
    EXPECT_REFUSAL("'axfold reduce p99 INPUT'", "p99", "x.npy");
    EXPECT_REFUSAL("as in 'p1,p99'", "reduce", "p1", "p99", "x.npy");
    EXPECT_REFUSAL("use 'axfold diff A B'", "reduce", "cosine", "x.npy", "x.npy");
    EXPECT_REFUSAL("give the second with --other", "reduce", "dot", "x.npy", "x.npy");
    EXPECT_REFUSAL("absmax and norm1", "reduce", "max", "x.npy", "--abs");
    EXPECT_REFUSAL("absmax", "reduce", "median,max", "x.npy", "--abs");
    EXPECT_REFUSAL("--approx is only for median", "reduce", "sum", "x.npy", "--approx");
    EXPECT_REFUSAL("--bins is only for histogram", "reduce", "sum", "x.npy", "--bins", "3");
    EXPECT_REFUSAL("--range is only for histogram", "reduce", "sum", "x.npy", "--range", "0,1");
    EXPECT_REFUSAL("from 1 to 16777216", "reduce", "histogram", "x.npy", "--bins", "0");
    const char *const ranges[] = {"1", "1,", ",1", "2,1", "0,inf", "nan,1", "0,1,2"};
    for (size_t i = 0; i < sizeof ranges / sizeof ranges[0]; i++)
        EXPECT_REFUSAL("the lower first", "reduce", "histogram", "x.npy", "--range", ranges[i]);
}
