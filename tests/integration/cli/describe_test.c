// `axfold describe` and `axfold check`, and `axfold reduce` over many tensors and named columns.
#include "tests/integration/cli_support.h"
#include "tests/integration/support/service.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

TestSuite(cli_describe, .init = cli_open, .fini = sandbox_close, .timeout = 120);

static void model_write(void)
{
    CHECKPOINT("m.safetensors", {"weight", "F32", "2,3", ELEMENTS(float, 1, 0, 3, NAN, -0.0f, 6)},
               {"none", "BF16", "0,4", "", 0}, {"重みé", "I8", "2", ELEMENTS(int8_t, -128, 6)},
               {"lost\\u001b", "F64", "", ELEMENTS(double, NAN)});
}

#define TOTAL_EXPECT(cells, operands) \
    SHELL_OUTPUT("total " cells "\n", "axfold describe " operands " | tail -n 1 | tr -s ' '")

Test(cli_describe, describes_each_tensor_and_the_total)
{
    model_write();
    EXPECT_OUTPUT("tensor    dtype   shape   min  max  mean     std  zeros  nans  infs\n"
                  "weight    f32     [2,3]    -0    6     2  2.2804      2     1     0\n"
                  "none      bf16    [0,4]     -    -     -       -      0     0     0\n"
                  "重みé     i8      [2]    -128    6   -61      67      0     0     0\n"
                  "lost\\x1b  f64     []        -    -     -       -      0     1     0\n"
                  "total     floats  7        -0    6     2  2.2804      2     2     0\n",
                  "describe", "m.safetensors");
    EXPECT_OUTPUT("tensor  dtype  shape  min  max  mean     std  zeros  nans  infs\n"
                  "x       f32    [2,3]    1    6   3.5  1.7078      0     0     0\n",
                  "describe", "x.npy");
    EXPECT_OUTPUT("source   tensor  dtype  shape  min  max  mean     std  zeros  nans  infs\n"
                  "x.npy    x       f32    [3]      1    3     2  0.8165      0     0     0\n"
                  "./x.npy  x       f32    [3]      1    3     2  0.8165      0     0     0\n"
                  "total                   6        1    3     2  0.8165      0     0     0\n",
                  "describe", "x.npy", "./x.npy", "--slice", "0");
    EXPECT_REFUSAL("needs an input", "describe");
}

Test(cli_describe, totals_across_dtypes_and_magnitudes)
{
    npy_write("low.npy", "<f8", "2,", ELEMENTS(double, 1e9 - 3, 1e9 - 1));
    npy_write("high.npy", "<i8", "2,", ELEMENTS(int64_t, 1000000001, 1000000003));
    TOTAL_EXPECT("4 1e+09 1000000003 1e+09 2.2361 0 0 0", "low.npy high.npy");

    // As doubles, these two maxima would be equal.
    npy_write("top.npy", "<u8", "1,", ELEMENTS(uint64_t, UINT64_MAX));
    npy_write("next.npy", "<u8", "1,", ELEMENTS(uint64_t, UINT64_MAX - 1));
    TOTAL_EXPECT("2 18446744073709551614 18446744073709551615 1.8447e+19 0.5 0 0 0",
                 "next.npy top.npy");

    npy_write("wide.npy", "<f4", "2,", ELEMENTS(float, 131072, 1048576));
    TOTAL_EXPECT("4 131072 1048576 589824 458752 0 0 0", "wide.npy wide.npy");

    npy_write("plus.npy", "<f8", "1,", ELEMENTS(double, 1e300));
    npy_write("minus.npy", "<f8", "1,", ELEMENTS(double, -1e300));
    TOTAL_EXPECT("2 -1e+300 1e+300 0 1e+300 0 0 0", "plus.npy minus.npy");

    npy_write("up.npy", "<f4", "2,", ELEMENTS(float, INFINITY, 1));
    npy_write("down.npy", "<f4", "2,", ELEMENTS(float, -INFINITY, NAN));
    TOTAL_EXPECT("8 1 inf inf nan 0 0 1", "up.npy x.npy");
    TOTAL_EXPECT("4 -inf inf nan nan 0 1 2", "up.npy down.npy");

    // No f32 holds these means. The deviation is 4080.9, and from the rounded means 4112.6.
    npy_write("a.npy", "<f4", "2,", ELEMENTS(float, 1e9f, 1e9f + 64));
    npy_write("b.npy", "<f4", "2,", ELEMENTS(float, 1e9f + 8128, 1e9f + 8192));
    TOTAL_EXPECT("4 1e+09 1e+09 1e+09 4e+03 0 0 0", "a.npy b.npy");
}

Test(cli_describe, describes_as_json)
{
    model_write();
    SHELL_OUTPUT("", "axfold describe m.safetensors --match '[wl]*' --json >described && "
                     "axfold reduce mean,std,count,count_nonzero,count_nan,count_inf,min,max "
                     "m.safetensors --match '[wl]*' --nan omit --json | cmp - described");
    EXPECT_OUTPUT(
        "{\"source\":\"m.safetensors\",\"tensor\":\"none\",\"dtype\":\"bf16\",\"shape\":[0,4],"
        "\"device\":\"cpu\",\"results\":{"
        "\"mean\":{\"dtype\":\"f32\",\"shape\":[],\"values\":[\"NaN\"]},"
        "\"std\":{\"dtype\":\"f32\",\"shape\":[],\"values\":[\"NaN\"]},"
        "\"count\":{\"dtype\":\"i64\",\"shape\":[],\"values\":[0]},"
        "\"count_nonzero\":{\"dtype\":\"i64\",\"shape\":[],\"values\":[0]},"
        "\"count_nan\":{\"dtype\":\"i64\",\"shape\":[],\"values\":[0]},"
        "\"count_inf\":{\"dtype\":\"i64\",\"shape\":[],\"values\":[0]}}}\n",
        "describe", "m.safetensors", "--match", "none", "--json");
}

SERVICE_TEST(cli_describes_every_kind_of_input)
{
    cli_prepare(service.device);
    npy_write("bad.npy", "<f4", "2, 3", ELEMENTS(float, 1, 2, -3, 4, NAN, 8));
    SHELL_OUTPUT("", "axfold put bad bad.npy --device $DEVICE");
#define ROW " --device $DEVICE | tail -n 1 | tr -s ' ' | cut -d ' ' -f 2-"
    SHELL_OUTPUT("f32 [2,3] -3 8 2.4 3.6111 0 1 0\n", "axfold describe bad.npy" ROW);
    SHELL_OUTPUT("f32 [2,3] -3 8 2.4 3.6111 0 1 0\n", "axfold describe @bad" ROW);
    SHELL_OUTPUT("f32 [2,3] -3 8 2.4 3.6111 0 1 0\n", "cat bad.npy | axfold describe -" ROW);
    SHELL_OUTPUT("f64 [100] 1 100 50.5 28.866 0 0 0\n", "seq 100 | axfold describe -" ROW);
    SHELL_OUTPUT("f64 [2] 99 100 99.5 0.5 0 0 0\n", "seq 100 | axfold describe - --slice -2:" ROW);
    SHELL_OUTPUT("u8 [0] - - - - 0 0 0\n",
                 "printf ab | axfold describe - --dtype u8 --offset 2" ROW);
    shell_expect(1, "", "@bad: 1 NaN, 1 beyond 4; first at [1,1]\n",
                 "axfold check @bad --max-abs 4");
    shell_expect(1, "", "-: 1 NaN; first at [1,1]\n",
                 "cat bad.npy | axfold check - --device $DEVICE");
    shell_expect(1, "", "-: 2 beyond 299998; first at [299998]\n",
                 "seq 300000 | axfold check - --max-abs 299998 --device $DEVICE");
    EXPECT_REFUSAL("@bad: it holds f32, but --dtype says f16", "check", "@bad", "--dtype", "f16");
    EXPECT_REFUSAL("no tensor matches 'x*'", "check", "@bad", "--match", "x*");
    EXPECT_REFUSAL("describe a file", "check", "@bad", "--offset", "4");
}

Test(cli_describe, names_what_check_finds)
{
    model_write();
    EXPECT_OUTPUT("", "check", "x.npy", "--max-abs", "6");
    shell_expect(1, "", "x.npy: 2 beyond 4.5; first at [1,1]\n",
                 "axfold check x.npy --max-abs 4.5");
    shell_expect(1, "", "x.npy: 2 beyond 4; first at [0,1]\n",
                 "axfold check x.npy --max-abs 4 --slice ::-1");
    shell_expect(1, "",
                 "m.safetensors: weight: 1 NaN; first at [1,0]\n"
                 "m.safetensors: lost\\x1b: 1 NaN; first at []\n",
                 "axfold check m.safetensors --max-abs 127");
    shell_expect(1, "", "m.safetensors: 重みé: 1 beyond 127; first at [0]\n",
                 "axfold check m.safetensors --max-abs 127 --rank 1");

    // The first is the first in C order, whatever the file's.
    npy_write_raw("f.npy", 1, "{'descr': '<f4', 'fortran_order': True, 'shape': (2, 2), }\n",
                  ELEMENTS(float, 0, NAN, -INFINITY, 9));
    shell_expect(1, "", "f.npy: 1 NaN, 1 infinite, 1 beyond 1; first at [0,1]\n",
                 "axfold check f.npy --max-abs 1");
    shell_expect(1, "",
                 "{\"source\":\"f.npy\",\"tensor\":\"f\",\"dtype\":\"f32\",\"shape\":[2,2],"
                 "\"device\":\"cpu\","
                 "\"clean\":false,\"nan\":1,\"inf\":1,\"beyond\":0,\"first\":[0,1]}\n"
                 "{\"source\":\"x.npy\",\"tensor\":\"x\",\"dtype\":\"f32\",\"shape\":[2,3],"
                 "\"device\":\"cpu\","
                 "\"clean\":true,\"nan\":0,\"inf\":0,\"beyond\":0,\"first\":null}\n",
                 "axfold check f.npy x.npy --json");
    shell_expect(1, "", "-: 1 NaN; first at [1,1] (b)\n",
                 "printf 'a,b\\n1,2\\n3,\\n' | axfold check -");
    EXPECT_REFUSAL("needs an input", "check");
}

Test(cli_describe, never_counts_the_unreadable_as_clean)
{
    model_write();
    shell_expect(2, "missing.npy: ", "", "axfold check missing.npy x.npy");
    shell_expect(2, "missing.npy: ", "x.npy: 1 beyond 5; first at [1,2]\n",
                 "axfold check missing.npy x.npy --max-abs 5");
    shell_expect(2, "m.safetensors: none: index 1 is outside",
                 "m.safetensors: weight: 1 NaN; first at [0]\n",
                 "axfold check m.safetensors --slice 1");
    shell_expect(2, "axfold: -: ", "", "head -c -1 x.npy | axfold check -");
    shell_expect(2, "line 200001", "", "(seq 200000; echo oops) | axfold check -");
    shell_expect(2, "missing.npy: ", "partial total 12 1 6 3.5 1.7078 0 0 0\n",
                 "axfold describe x.npy missing.npy x.npy >table; status=$?; tail -n 1 table | tr "
                 "-s ' '; exit $status");
    EXPECT_REFUSAL("cuda", "check", "m.safetensors", "x.npy", "--device", "cuda");
}

Test(cli_describe, gives_a_verdict_on_a_terminal)
{
    model_write();
    const char *path;
    int terminal = terminal_open(&path);
    pid_t check = program_start(ARGUMENTS("axfold", "check", "m.safetensors"), "found", path);
    char screen[256] = "";
    terminal_read(screen, sizeof screen, terminal, "\n");
    cr_expect(program_wait(check) == 1);
    cr_expect(strstr(screen, "2 of 4 tensors clean"), "%s", screen);
    close(terminal);
}

Test(cli_describe, reduces_each_tensor_of_a_file)
{
    CHECKPOINT("m.safetensors", {"first", "I8", "2,2", ELEMENTS(int8_t, 1, 2, 3, 40)},
               {"b", "F32", "2", ELEMENTS(float, 0.5f, 1)});
    EXPECT_OUTPUT("first   46\nb      1.5\n", "reduce", "sum", "m.safetensors");
    EXPECT_OUTPUT("tensor  sum  max\nfirst    46   40\nb       1.5    1\n", "reduce", "sum,max",
                  "m.safetensors");
    EXPECT_OUTPUT("1.5\n", "reduce", "sum", "m.safetensors", "--match", "b");
    EXPECT_OUTPUT("first:\n  4\n  42\nb:\n  1.5\n", "reduce", "sum", "m.safetensors", "--axis",
                  "0");
    EXPECT_OUTPUT("m.safetensors:\n  first   46\n  b      1.5\nx.npy:\n  21\n", "reduce", "sum",
                  "m.safetensors", "x.npy");
    shell_expect(2, "m.safetensors: b: ", "m.safetensors: first:\n  3\n  43\nx.npy:\n  6\n  15\n",
                 "axfold reduce sum m.safetensors x.npy --axis 1");
    EXPECT_OUTPUT("count_beyond  2\nfirst_beyond  4\n", "reduce", "count_beyond,first_beyond",
                  "x.npy", "--max-abs", "4");
    EXPECT_REFUSAL("'a' is not a slice", "reduce", "sum", "m.safetensors", "x.npy", "--slice", "a");
    EXPECT_REFUSAL("as in 'mean,std'", "reduce", "mean", "std", "x.npy");
    EXPECT_OUTPUT("-1\n", "reduce", "first_beyond", "x.npy");
    EXPECT_REFUSAL("--max-abs is only for count_beyond", "reduce", "sum", "x.npy", "--max-abs",
                   "4");
}

Test(cli_describe, keeps_order_through_a_full_window)
{
    enum {
        COUNT = 1000,
        LARGE = 1500000, // more than the window holds
        LARGE_EVERY = 400
    };
    static struct stored members[COUNT];
    static char names[COUNT][8];
    static int32_t values[COUNT];
    static char large[LARGE];
    memset(large, 1, sizeof large);
    FILE *expected = fopen("expected", "w");
    cr_assert(expected);
    for (int i = 0; i < COUNT; i++) {
        snprintf(names[i], sizeof names[i], "t%d", i);
        values[i] = 7 * i;
        bool is_large = i % LARGE_EVERY == LARGE_EVERY - 1;
        members[i] = is_large ? (struct stored){names[i], "U8", "1500000", large, LARGE}
                              : (struct stored){names[i], "I32", "1", &values[i], sizeof values[i]};
        fprintf(expected, "t%d %d\n", i, is_large ? LARGE : 7 * i);
    }
    cr_assert(fclose(expected) == 0);
    tensors_write("m.safetensors", members, COUNT);
    SHELL_OUTPUT("", "ulimit -n 32; axfold reduce sum m.safetensors | tr -s ' ' | cmp - expected");
    SHELL_OUTPUT("", "cat m.safetensors | axfold reduce sum - | tr -s ' ' | cmp - expected");
}

Test(cli_describe, labels_results_with_column_names)
{
    const char text[] = "time,温度,x\n1,20,3\n2,30,5\n";
    file_write("t.csv", text, strlen(text));
    EXPECT_OUTPUT("time  3\n温度  50\nx     8\n", "reduce", "sum", "t.csv", "--axis", "0");
    EXPECT_OUTPUT("      sum  max\nx       8    5\ntime    3    2\n", "reduce", "sum,max", "t.csv",
                  "--axis", "0", "--slice", ":,::-2");
    EXPECT_OUTPUT("time  温度     x\n   3    50     8\n", "reduce", "sum", "t.csv", "--axis", "0",
                  "--keepdims");
    SHELL_OUTPUT(
        "\"columns\":[\"time\",\"x\"]\n",
        "axfold reduce sum t.csv --axis 0 --columns time,x --json | grep -o '\"columns\":[^]]*]'");

    // None of these runs across the columns.
    EXPECT_OUTPUT("61\n", "reduce", "sum", "t.csv");
    EXPECT_OUTPUT("24\n37\n", "reduce", "sum", "t.csv", "--axis", "-1");
    EXPECT_OUTPUT("20\n30\n", "reduce", "sum", "t.csv", "--axis", "()", "--slice", ":,1");
    EXPECT_OUTPUT("34\n27\n", "reduce", "sum", "t.csv", "--axis", "0", "--reshape", "3,2");
}
