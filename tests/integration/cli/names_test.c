// Resident tensors from the command line: put, get, cp, ls, rm, @NAME and -o @NAME.
#include "tests/integration/cli_support.h"
#include "tests/integration/support/service.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

TestSuite(cli_names, .init = cli_open, .fini = sandbox_close, .timeout = 120);

// As ls and @USER/NAME spell it.
static const char *user_name(void)
{
    static char number[16];
    const struct passwd *user = getpwuid(geteuid());
    snprintf(number, sizeof number, "%u", geteuid());
    return user ? user->pw_name : number;
}

static void device_expect_names(const char *device, const char *names)
{
    char line[128];
    snprintf(line, sizeof line, "axfold ls --device %s | sed '1d; s/ .*//'", device);
    SHELL_OUTPUT(names, line);
}

SERVICE_TEST(cli_puts_reduces_and_gets)
{
    const char *device = cli_prepare(service.device);
    char json[256];
    snprintf(json, sizeof json,
             "{\"source\":\"x.npy\",\"tensor\":\"x\",\"dtype\":\"f32\",\"shape\":[2,3],"
             "\"destination\":\"@a\",\"bytes\":24,\"device\":\"%s\"}\n",
             device);
    EXPECT_OUTPUT(json, "put", "a", "x.npy", "--json");
    snprintf(json, sizeof json,
             "{\"source\":\"@a\",\"tensor\":\"a\",\"dtype\":\"f32\",\"shape\":[2,3],\"device\":"
             "\"%s\",\"results\":{\"sum\":{\"dtype\":\"f32\",\"shape\":[],\"values\":[21]}}}\n",
             device);
    EXPECT_OUTPUT(json, "reduce", "sum", "@a", "--json");
    EXPECT_OUTPUT("11\n7\n3\n", "reduce", "sum", "@a", "--slice", "::-1,::-1", "--reshape", "3,2",
                  "--axis", "1");
    EXPECT_OUTPUT("@a:\n  6\nx.npy:\n  6\n", "reduce", "max", "@a", "x.npy");

    EXPECT_OUTPUT("{\"source\":\"@a\",\"tensor\":\"a\",\"dtype\":\"f32\",\"shape\":[2,3],"
                  "\"destination\":\"out.npy\",\"bytes\":24,\"device\":null}\n",
                  "get", "a", "-o", "out.npy", "--json");
    files_expect_same("out.npy", "x.npy");
    EXPECT_OUTPUT("", "get", "@a", "--slice", "::-1,1", "-o", "out.npy");
    npy_write("expected.npy", "<f4", "2,", (float[]){5, 2}, 2 * sizeof(float));
    files_expect_same("out.npy", "expected.npy");
}

SERVICE_TEST(cli_puts_every_layout)
{
    npy_write_raw("a.npy", 1, "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2)}",
                  "\0\1\0\2\0\3\1\0", 8);
    npy_write("expected.npy", "<i2", "2, 2", (int16_t[]){1, 3, 2, 256}, 8);
    SHELL_OUTPUT("", "axfold put a a.npy && axfold get a -o out.npy");
    files_expect_same("out.npy", "expected.npy");

    const char *const shapes[] = {"", "3, 0"};
    for (size_t i = 0; i < 2; i++) {
        npy_write("a.npy", "<f8", shapes[i], &(double){2.5}, i ? 0 : sizeof(double));
        SHELL_OUTPUT("", "axfold put a a.npy && axfold get a -o out.npy");
        files_expect_same("out.npy", "a.npy");
    }
}

SERVICE_TEST(cli_keeps_a_result_for_the_next_request)
{
    cli_prepare(service.device);
    EXPECT_OUTPUT("", "reduce", "sum", "x.npy", "--axis", "0", "--keepdims", "-o", "@columns");
    EXPECT_OUTPUT("5  7  9\n", "reduce", "max", "@columns", "--axis", "()");
    EXPECT_OUTPUT("", "reduce", "argmax", "@columns", "--axis", "-1", "-o", "@columns");
    EXPECT_OUTPUT("2\n", "reduce", "sum", "@columns");
    SHELL_OUTPUT("[6,15]}}}\n", "axfold reduce sum x.npy --axis 1 -o @rows --json | sed 's/.*://'");
    EXPECT_OUTPUT("15\n", "reduce", "max", "@rows");
    device_expect_names(service.device, "@columns\n@rows\n");
}

SERVICE_TEST(cli_copies_between_names_devices_and_files)
{
    cli_prepare(service.device);
    EXPECT_OUTPUT("", "cp", "x.npy", "@a", "--device", "cpu");
    EXPECT_OUTPUT("", "cp", "@a", "@b", "--slice", ":,1:");
    device_expect_names("cpu", "@a\n@b\n");
    EXPECT_OUTPUT("", "rm", "a");
    EXPECT_OUTPUT("", "cp", "@b", "@b", "--device", service.device);
    EXPECT_OUTPUT("", "cp", "@b", "@c", "--reshape", "-1");
    device_expect_names(service.device, "@b\n@c\n");
    EXPECT_OUTPUT("", "cp", "@c", "@c", "--device", "cpu", "--slice", "::-1");
    EXPECT_OUTPUT("", "cp", "@c", "out.npy");
    npy_write("expected.npy", "<f4", "4,", (float[]){6, 5, 3, 2}, 4 * sizeof(float));
    files_expect_same("out.npy", "expected.npy");

    EXPECT_OUTPUT("", "cp", "x.npy", "x.npy", "--slice", "1");
    EXPECT_OUTPUT("15\n", "reduce", "sum", "x.npy");
}

Test(cli_names, the_source_of_a_copy_is_its_shard)
{
    SHELL_OUTPUT("\"source\":\"in/x.safetensors\"\n",
                 "mkdir in && axfold cp x.npy in/x.safetensors &&"
                 "axfold cp in out.npz --json | grep -o '\"source\":\"[^\"]*\"'");
}

Test(cli_names, lists_and_removes)
{
    EXPECT_OUTPUT("", "ls");
    EXPECT_OUTPUT("", "put", "@a", "x.npy", "--share");
    EXPECT_OUTPUT("", "put", "longer.name", "x.npy", "--slice", "0,0");
    EXPECT_OUTPUT("name          dtype  shape  device  size  ttl  shared\n"
                  "@a            f32    [2,3]  cpu     24 B    -     yes\n"
                  "@longer.name  f32    []     cpu      4 B    -      no\n",
                  "ls");
    EXPECT_OUTPUT("", "ls", "--device", "cuda");

    EXPECT_REFUSAL("gone", "rm", "gone", "@longer.name");
    char text[256];
    snprintf(text, sizeof text,
             "{\"name\":\"a\",\"user\":\"%s\",\"dtype\":\"f32\",\"shape\":[2,3],\"bytes\":24,"
             "\"device\":\"cpu\",\"ttl_ms\":null,\"shared\":true}\n",
             user_name());
    EXPECT_OUTPUT(text, "ls", "--json");
    snprintf(text, sizeof text, "@%s/a", user_name());
    EXPECT_OUTPUT("15\n", "reduce", "sum", text, "--slice", "1");
    EXPECT_OUTPUT("", "rm", "a");
    EXPECT_REFUSAL("@a: ", "reduce", "sum", "@a");
}

static int brief_count(void)
{
    return strstr(program_run(ARGUMENTS("axfold", "ls")).output, "@brief") != NULL;
}

Test(cli_names, removes_a_name_when_its_time_is_up)
{
    EXPECT_OUTPUT("", "put", "lasting", "x.npy", "--ttl", "1d");
    EXPECT_OUTPUT("", "reduce", "sum", "x.npy", "-o", "@brief", "--ttl", "20ms");
    count_await(brief_count, 0, "names");
    const char *ttl =
        strstr(program_run(ARGUMENTS("axfold", "ls", "--json")).output, "\"ttl_ms\":");
    cr_assert_not_null(ttl);
    long long left = strtoll(strchr(ttl, ':') + 1, NULL, 10);
    cr_expect(left > 86000000 && left <= 86400000, "%lld ms are left", left);
}

Test(cli_names, a_refusal_leaves_the_name_as_it_was)
{
    EXPECT_OUTPUT("", "put", "a", "x.npy");
    EXPECT_REFUSAL("gone.npy: No such file", "put", "a", "gone.npy");
    EXPECT_REFUSAL("cuda", "put", "a", "x.npy", "--device", "cuda");
    EXPECT_REFUSAL("axis 2 is out of range", "reduce", "sum", "@a", "--axis", "2", "-o", "@a");
    EXPECT_REFUSAL("axis -1 is repeated", "reduce", "sum", "@a", "--axis", "1,-1", "-o", "@a");
    EXPECT_REFUSAL("max", "reduce", "max", "@a", "--slice", "9:", "-o", "@a");
    EXPECT_REFUSAL("exactly one result", "reduce", "min,max", "x.npy", "-o", "@a");
    SHELL_REFUSAL("axfold: -: ", "head -c 140 x.npy | axfold put a -");
    EXPECT_OUTPUT("21\n", "reduce", "sum", "@a");
}

Test(cli_names, refuses_a_wrong_command_line)
{
    EXPECT_REFUSAL("put needs a name and one input", "put", "x.npy");
    EXPECT_REFUSAL("get needs one name and -o", "get", "a");
    EXPECT_REFUSAL("cp needs a source and a destination", "cp", "x.npy");
    EXPECT_REFUSAL("rm needs a name", "rm");
    EXPECT_REFUSAL("@a b: ", "put", "a b", "x.npy");
    EXPECT_REFUSAL("@: ", "put", "", "x.npy");
    EXPECT_REFUSAL("only your own names", "put", "root/a", "x.npy");
    EXPECT_REFUSAL("--ttl '0'", "put", "a", "x.npy", "--ttl", "0");
    EXPECT_REFUSAL("written to @NAME", "reduce", "sum", "x.npy", "--share");
    EXPECT_REFUSAL("written to @NAME", "cp", "x.npy", "y.npy", "--ttl", "1h");
    EXPECT_REFUSAL("y.npy is a file", "cp", "x.npy", "y.npy", "--device", "cpu");
    EXPECT_REFUSAL("use .npy", "cp", "x.npy", "name");
    EXPECT_REFUSAL("cannot both", "cp", "x.npy", "-", "--json");
    EXPECT_REFUSAL("@gone: ", "get", "gone", "-o", "out.npy");
    EXPECT_REFUSAL("--device 'gpu'", "ls", "--device", "gpu");
    EXPECT_OUTPUT("", "ls");
    cr_expect_eq(draft_count(), 0);
}
