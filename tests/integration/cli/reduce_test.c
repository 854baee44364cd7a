// What `axfold reduce` prints, and how it reads its command line.
#include "tests/integration/cli_support.h"

#include <float.h>
#include <math.h>
#include <string.h>

TestSuite(cli_reduce, .init = cli_open, .fini = sandbox_close, .timeout = 120);

Test(cli_reduce, lays_out_results_of_each_rank)
{
    EXPECT_OUTPUT("21\n", "reduce", "sum", "x.npy");
    EXPECT_OUTPUT("mean  3.5\nmax   6\n", "reduce", "mean,max", "x.npy");
    EXPECT_OUTPUT("6\n15\n", "reduce", "sum", "x.npy", "--axis", "-1");
    EXPECT_OUTPUT("mean  min\n 2.5    1\n 3.5    2\n 4.5    3\n", "--axis=0", "reduce", "mean,min",
                  "x.npy");
    EXPECT_OUTPUT(" 6\n15\n", "reduce", "sum", "x.npy", "--axis", "1", "--keepdims");
    EXPECT_OUTPUT("1  2  3\n4  5  6\n", "reduce", "sum", "x.npy", "--axis", "()");
    EXPECT_OUTPUT("sum:\n  5  7  9\nmax:\n  4  5  6\n", "reduce", "sum,max", "x.npy", "--axis", "0",
                  "--keepdims");
    EXPECT_OUTPUT("1  2  3\n\n4  5  6\n", "reduce", "max", "x.npy", "--reshape", "2,1,3", "--axis",
                  "()");
    EXPECT_OUTPUT("x.npy:\n  21\n./x.npy:\n  21\n", "reduce", "sum", "x.npy", "./x.npy", "--axis",
                  "all");
}

Test(cli_reduce, prints_json)
{
    EXPECT_OUTPUT("{\"source\":\"x.npy\",\"tensor\":\"x\",\"dtype\":\"f32\",\"shape\":[2,3],"
                  "\"device\":\"cpu\",\"results\":{"
                  "\"sum\":{\"dtype\":\"f32\",\"shape\":[3],\"values\":[5,7,9]},"
                  "\"min\":{\"dtype\":\"f32\",\"shape\":[3],\"values\":[1,2,3]}}}\n",
                  "reduce", "sum,min", "x.npy", "--axis", "0", "--json");

    const double special[] = {NAN, INFINITY, -INFINITY, -0.0};
    npy_write("\"\x1b\xff\xc3\xa9.npy", "<f8", "4,", special, sizeof special);
    EXPECT_OUTPUT(
        "{\"source\":\"\\\"\\u001b\\ufffd\xc3\xa9.npy\",\"tensor\":\"\\\"\\u001b\\ufffd\xc3\xa9\","
        "\"dtype\":\"f64\",\"shape\":[4],\"device\":\"cpu\",\"results\":{\"max\":{"
        "\"dtype\":\"f64\",\"shape\":[4],"
        "\"values\":[\"NaN\",\"Infinity\",\"-Infinity\",-0.0]}}}\n",
        "reduce", "max", "\"\x1b\xff\xc3\xa9.npy", "--axis", "()", "--json");
}

Test(cli_reduce, prints_the_shortest_numbers)
{
    const float singles[] = {0.1f, 1.0f / 3, 17000000, 1e-4f, 1e-5f, FLT_MAX, FLT_TRUE_MIN, -2.5f};
    npy_write("f.npy", "<f4", "8,", singles, sizeof singles);
    EXPECT_OUTPUT("0.1\n0.33333334\n17000000\n0.0001\n1e-05\n3.4028235e+38\n1e-45\n-2.5\n",
                  "reduce", "max", "f.npy", "--axis", "()");

    const double doubles[] = {0.1 + 0.2, 1e16, 1e23, 0x1p-44, DBL_TRUE_MIN, -DBL_MAX, -0.0, NAN};
    npy_write("d.npy", "<f8", "8,", doubles, sizeof doubles);
    EXPECT_OUTPUT("0.30000000000000004\n1e+16\n1e+23\n5.684341886080802e-14\n5e-324\n"
                  "-1.7976931348623157e+308\n-0\nnan\n",
                  "reduce", "max", "d.npy", "--axis", "()");

    npy_write("u.npy", "<u8", "1,", (uint64_t[]){UINT64_MAX}, sizeof(uint64_t));
    EXPECT_OUTPUT("max  18446744073709551615\nany  true\n", "reduce", "max,any", "u.npy");
}

Test(cli_reduce, takes_ddof_and_a_nan_policy)
{
    npy_write("n.npy", "<f4", "4,", (float[]){1, NAN, 3, 5}, 4 * sizeof(float));
    EXPECT_OUTPUT("nan\n", "reduce", "var", "n.npy");
    EXPECT_OUTPUT("var    4\ncount  3\n", "reduce", "var,count", "n.npy", "--nan", "omit", "--ddof",
                  "1");
}

Test(cli_reduce, slices_and_reshapes)
{
    EXPECT_OUTPUT("4  6\n1  3\n", "reduce", "sum", "x.npy", "--axis", "()", "--slice", "::-1, ::2");
    EXPECT_OUTPUT("3\n6\n", "reduce", "sum", "x.npy", "--axis", "()", "--slice", "...,-1");
    EXPECT_OUTPUT("11\n", "reduce", "sum", "x.npy", "--slice", "1,-2:99999999999999999999");
    EXPECT_OUTPUT("0\n", "reduce", "sum", "x.npy", "--slice", "5:");
    EXPECT_OUTPUT("3\n7\n11\n", "reduce", "sum", "x.npy", "--reshape", "-1,2", "--axis", "1");
    EXPECT_OUTPUT("11\n7\n3\n", "reduce", "sum", "x.npy", "--slice", "::-1,::-1", "--reshape",
                  "3,2", "--axis", "1");

    EXPECT_REFUSAL("x.npy: index 2 is outside axis 0", "reduce", "sum", "x.npy", "--slice", "2");
    EXPECT_REFUSAL("more parts", "reduce", "sum", "x.npy", "--slice", ":,:,:");
    EXPECT_REFUSAL("step cannot be 0", "reduce", "sum", "x.npy", "--slice", "::0");
    EXPECT_REFUSAL("is not a slice", "reduce", "sum", "x.npy", "--slice", "1:x");
    EXPECT_REFUSAL("6 elements", "reduce", "sum", "x.npy", "--reshape", "4,-1");
    EXPECT_REFUSAL("not evenly spaced", "reduce", "sum", "x.npy", "--slice", ":,:2", "--reshape",
                   "4");
}

Test(cli_reduce, carries_on_past_a_bad_input)
{
    struct finished run = program_run(ARGUMENTS("axfold", "reduce", "sum", "gone\n.npy", "x.npy"));
    cr_expect_eq(run.status, 2);
    cr_expect_str_eq(run.output, "x.npy:\n  21\n");
    cr_expect_str_eq(run.errors, "axfold: gone\\x0a.npy: No such file or directory\n");
}

Test(cli_reduce, refuses_a_wrong_command_line)
{
    EXPECT_REFUSAL("no command", "--json");
    EXPECT_REFUSAL("unknown command 'fold'", "fold");
    EXPECT_REFUSAL("axfold reduce sum", "sum", "x.npy");
    EXPECT_REFUSAL("needs an operation and an input", "reduce", "x.npy");
    EXPECT_REFUSAL("unknown operation 'avg'", "reduce", "sum,avg", "x.npy");
    EXPECT_REFUSAL("sum is repeated", "reduce", "sum,sum", "x.npy");
    EXPECT_REFUSAL("unknown option '--frob'", "reduce", "sum", "x.npy", "--frob");
    EXPECT_REFUSAL("--axis needs a value", "reduce", "sum", "x.npy", "--axis");
    EXPECT_REFUSAL("given twice", "reduce", "sum", "x.npy", "--axis", "0", "--axis", "1");
    EXPECT_REFUSAL("'all' for every axis, or '()'", "reduce", "sum", "x.npy", "--axis", "none");
    EXPECT_REFUSAL("--axis ''", "reduce", "sum", "x.npy", "--axis", "");
    EXPECT_REFUSAL("x.npy: axis 2", "reduce", "sum", "x.npy", "--axis", "2");
    EXPECT_REFUSAL("x.npy: axis", "reduce", "sum", "x.npy", "--axis", "1,-1");
    EXPECT_REFUSAL("cuda", "reduce", "sum", "x.npy", "--device", "cuda");
    EXPECT_REFUSAL("--timeout 'soon'", "reduce", "sum", "x.npy", "--timeout", "soon");
    EXPECT_REFUSAL("status does not take --axis", "status", "--axis", "0");
    EXPECT_REFUSAL("stop takes no operand", "stop", "now");
}

Test(cli_reduce, shows_help_and_version)
{
    struct finished run = program_run(ARGUMENTS("axfold", "--help"));
    cr_expect(run.status == 0 && strstr(run.output, "reduce") && strstr(run.output, "stop"));
    run = program_run(ARGUMENTS("axfold", "reduce", "-h"));
    cr_expect(run.status == 0 && strstr(run.output, "--axis") && strstr(run.output, "logsumexp"));
    run = program_run(ARGUMENTS("axfold", "--version"));
    cr_expect(run.status == 0 && strncmp(run.output, "axfold ", strlen("axfold ")) == 0);
}
