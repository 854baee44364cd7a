// Reading safetensors files, and checkpoints that are split over several.
#include "tests/integration/cli_support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const int32_t six[] = {1, 2, 3, 4, 5, 6};

// In these two, ' stands for ".
static void json_put(FILE *file, const char *text)
{
    for (; *text; text++)
        fputc(*text == '\'' ? '"' : *text, file);
}

static void safetensors_write(const char *path, const char *header, const void *data, size_t size)
{
    FILE *file = fopen(path, "w");
    cr_assert_not_null(file);
    for (int i = 0; i < 8; i++)
        fputc((int)(strlen(header) >> 8 * i & 0xff), file);
    json_put(file, header);
    fwrite(data, 1, size, file);
    cr_assert_eq(fclose(file), 0);
}

static void index_write(const char *weights)
{
    FILE *file = fopen("model/model.safetensors.index.json", "w");
    cr_assert_not_null(file);
    json_put(file, "{'metadata': {'total_size': 8},\n 'weight_map': {");
    json_put(file, weights);
    json_put(file, "}}\n");
    cr_assert_eq(fclose(file), 0);
}

static void shard_write(const char *path, const char *name, int32_t value)
{
    char header[128];
    snprintf(header, sizeof header, "{'%s':{'dtype':'I32','shape':[],'data_offsets':[0,4]}}", name);
    safetensors_write(path, header, &value, sizeof value);
}

static void checkpoint_write(void)
{
    SHELL_OUTPUT("", "mkdir model");
    shard_write("model/model-00001-of-00002.safetensors", "a", 7);
    shard_write("model/model-00002-of-00002.safetensors", "b", 8);
}

TestSuite(cli_safetensors, .init = cli_open, .fini = sandbox_close, .timeout = 120);

Test(cli_safetensors, reads_every_dtype_at_an_odd_offset)
{
    // Each follows one stray byte.
    static const struct {
        const char *type, *bytes;
        int size;
        const char *value;
    } cases[] = {
        {"BOOL", "\2", 1, "1\n"},
        {"I8", "\xfe", 1, "-2\n"},
        {"U8", "\xfe", 1, "254\n"},
        {"I16", "\xfe\xff", 2, "-2\n"},
        {"U16", "\xfe\xff", 2, "65534\n"},
        {"I32", "\0\0\0\xff", 4, "-16777216\n"},
        {"U32", "\0\0\0\xff", 4, "4278190080\n"},
        {"I64", "\0\0\0\0\0\0\0\x80", 8, "-9223372036854775808\n"},
        {"U64", "\0\0\0\0\0\0\0\x80", 8, "9223372036854775808\n"},
        {"F16", "\0\x3e", 2, "1.5\n"},
        {"BF16", "\0\x3e", 2, "0.125\n"},
        {"F32", "\0\0\0\x3e", 4, "0.125\n"},
        {"F64", "\0\0\0\0\0\0\xf8\x3f", 8, "1.5\n"},
        {"F8_E4M3", "\x3c", 1, "1.5\n"},
        {"F8_E5M2", "\x3c", 1, "1\n"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        char header[128], data[9] = {0};
        snprintf(header, sizeof header, "{'t':{'dtype':'%s','shape':[1],'data_offsets':[1,%d]}}",
                 cases[i].type, 1 + cases[i].size);
        memcpy(data + 1, cases[i].bytes, cases[i].size);
        safetensors_write("renamed", header, data, 1 + cases[i].size);
        EXPECT_OUTPUT(cases[i].value, "reduce", "sum", "renamed");
    }
}

Test(cli_safetensors, takes_no_metadata_for_a_tensor)
{
    static const char *const metadata[] = {"{}", "null", "{'format':'pt','shape':'[1]'}"};
    for (size_t i = 0; i < sizeof metadata / sizeof metadata[0]; i++) {
        char header[160];
        snprintf(header, sizeof header,
                 "{'__metadata__':%s,'t':{'dtype':'I32','shape':[2],'data_offsets':[0,8]}}   ",
                 metadata[i]);
        safetensors_write("a.safetensors", header, six + 3, 8);
        EXPECT_OUTPUT("9\n", "reduce", "sum", "a.safetensors");
    }
}

Test(cli_safetensors, reads_a_pipe_in_the_order_of_its_bytes)
{
    safetensors_write("a",
                      "{'z\\u00e9':{'dtype':'I32','shape':[2,2],'data_offsets':[8,24]},"
                      "'e':{'dtype':'F32','shape':[3,0],'data_offsets':[24,24]},"
                      "'a':{'dtype':'I32','shape':[2],'data_offsets':[0,8]}}",
                      six, sizeof six);
    SHELL_OUTPUT("a 3\nz\xc3\xa9 18\ne 0\n", "axfold reduce sum a | tr -s ' '");
    SHELL_OUTPUT("a 3\nz\xc3\xa9 18\ne 0\n", "cat a | TMPDIR=gone axfold reduce sum - | tr -s ' '");
    SHELL_OUTPUT("a 1\nz\xc3\xa9 7\ne 0\n", "cat a | axfold reduce sum - --slice :1 | tr -s ' '");
    SHELL_OUTPUT("3\nrest\n", "(cat a; echo rest) | { axfold reduce sum - --match a; cat; }");
    SHELL_OUTPUT("3\nrest\n",
                 "(cat a; echo rest) > b; { axfold reduce sum - --match a; cat; } < b");
    shell_expect_part(2, "needs 16 bytes of data, and it has 15", "3",
                      "head -c -1 a | axfold reduce sum -");
    shell_expect_part(2, "needs 16 bytes of data, and it has 15", "3",
                      "head -c -1 a > b; axfold reduce sum b");
    EXPECT_OUTPUT("3\n", "reduce", "sum", "a", "--match", "a", "--dtype", "i32");
    EXPECT_REFUSAL("contradicts", "reduce", "sum", "a", "--match", "a", "--dtype", "f32");
}

Test(cli_safetensors, carries_on_past_a_bad_entry)
{
    static const char *const cases[][2] = {
        {"{'dtype':'F32','shape':[8],'data_offsets':[0,8]}",
         "needs 32 bytes, and its data_offsets span 8"},
        {"{'dtype':'F32','shape':[2],'data_offsets':[8,0]}", "data_offsets"},
        {"{'dtype':'F32','shape':[2],'data_offsets':[-8,0]}", "data_offsets"},
        {"{'dtype':'F32','shape':[2],'data_offsets':[0,18446744073709551624]}", "data_offsets"},
        {"{'dtype':'F32','shape':[2.0],'data_offsets':[0,8]}", "not a list of sizes"},
        {"{'dtype':'F32','shape':[4294967296,4294967296],'data_offsets':[0,0]}", "too large"},
        {"{'dtype':'F64','shape':[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1],'data_offsets':[0,8]}",
         "16 axes"},
        {"{'dtype':'C64','shape':[1],'data_offsets':[0,8]}", "complex type C64"},
        {"{'dtype':'F6_E2M3','shape':[8],'data_offsets':[0,8]}", "type F6_E2M3"},
        {"{'shape':[1],'data_offsets':[0,8]}", "no dtype"},
        {"[]", "data_offsets"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        char header[256];
        snprintf(header, sizeof header,
                 "{'bad':%s,'good':{'dtype':'I32','shape':[4],'data_offsets':[8,24]}}",
                 cases[i][0]);
        safetensors_write("a.safetensors", header, six, sizeof six);
        shell_expect_part(2, cases[i][1], "18", "axfold reduce sum a.safetensors");
    }
}

Test(cli_safetensors, refuses_a_damaged_header)
{
    static const char *const cases[][2] = {
        {"{'a':{},'a':{}}", "names 'a' twice"},
        {"{'a':{'dtype':'U8','shape':[2],'data_offsets':[0,2]},'b':{'dtype':'U8','shape':[2],'data_"
         "offsets':[1,3]}}",
         "overlap"},
        {"{'a':{'dtype':", "ends early"},
        {"{'a' {}}", "colon"},
        {"{'a':{},}", "key is missing"},
        {"{'a':{}", "closing brace"},
        {"{'a\\u0000b':{}}", "NUL"},
        {"{} x", "follows"},
        {"[]", "object"},
        {"{}", "no tensors"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        safetensors_write("a.safetensors", cases[i][0], six, sizeof six);
        EXPECT_REFUSAL(cases[i][1], "reduce", "sum", "a.safetensors");
    }
    file_write("a.safetensors", "\1\xe1\xf5\5\0\0\0\0{\"", 10);
    EXPECT_REFUSAL("100000001 bytes is past the limit", "reduce", "sum", "a.safetensors");
    file_write("a.safetensors", "\x40\0\0\0\0\0\0\0{\"", 10);
    EXPECT_REFUSAL("ends inside its header", "reduce", "sum", "a.safetensors");
    char *header;
    cr_assert_gt(asprintf(&header, "{'a':[%*s]}", 1 << 20, ""), 0);
    safetensors_write("a.safetensors", header, "", 0);
    free(header);
    EXPECT_REFUSAL("a value past the limit", "reduce", "sum", "a.safetensors");
}

Test(cli_safetensors, check_refuses_what_the_safetensors_library_would)
{
#define ENTRY "{'dtype':'I32','shape':[1],'data_offsets':"
    static const struct {
        const char *header;
        size_t size;
        const char *cause;
    } cases[] = {
        {"{'a':" ENTRY "[0,4]},'b':" ENTRY "[8,12]}}", 12, "a gap lies before 'b'"},
        {"{'a':" ENTRY "[4,8]}}", 8, "a gap lies before 'a'"},
        {"{'a':" ENTRY "[0,4]}}", 5, "1 trailing bytes"},
        {"{'\xe9':" ENTRY "[0,4]}}", 4, "is not UTF-8"},
        {"{'__metadata__':{'k':'\xe9'},'a':" ENTRY "[0,4]}}", 4, "is not UTF-8"},
        {"{'\\udce9':" ENTRY "[0,4]}}", 4, "the name '\xef\xbf\xbd' is not"},
        {"{'a\nb':" ENTRY "[0,4]}}", 4, "a control code"},
        {"{'__metadata__':{},'__metadata__':{},'a':" ENTRY "[0,4]}}", 4, "__metadata__ twice"},
        {"{'__metadata__':{'k':null},'a':" ENTRY "[0,4]}}", 4, "'k' is no string"},
        {"{'__metadata__':{'k':[1,'x']},'a':" ENTRY "[0,4]}}", 4, "'k' is no string"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        safetensors_write("a.safetensors", cases[i].header, six, cases[i].size);
        EXPECT_REFUSAL(cases[i].cause, "check", "a.safetensors");
        shell_expect_part(0, "", "count", "axfold describe a.safetensors --json");
        if (strstr(cases[i].cause, "UTF-8"))
            EXPECT_REFUSAL("not UTF-8", "cp", "a.safetensors", "b.safetensors");
        else
            SHELL_OUTPUT("", "axfold cp a.safetensors b.safetensors && axfold check b.safetensors");
    }
    SHELL_OUTPUT("1\n", "grep -acF '{\"k\":\"[1,\\\"x\\\"]\"}' b.safetensors");
}

Test(cli_safetensors, reads_a_checkpoint_by_its_folder_or_its_index)
{
    checkpoint_write();
    SHELL_OUTPUT("a 7\nb 8\n", "axfold reduce sum model | tr -s ' '");
    shard_write("model/consolidated.safetensors", "c", 9);
    SHELL_REFUSAL("more than one checkpoint", "axfold reduce sum model/");

    // As in a download cache, the shard is a link to a file elsewhere.
    SHELL_OUTPUT("", "mv model/*2-of* blob; ln -s ../blob model/model-00002-of-00002.safetensors");
    index_write("'b': 'model-00002-of-00002.safetensors', 'a': 'model-00001-of-00002.safetensors'");
    shell_expect(0, "no part of model.safetensors.index.json: consolidated.safetensors",
                 "a 7\nb 8\n", "axfold reduce sum model | tr -s ' '");
    SHELL_OUTPUT("a 7\nb 8\n", "axfold reduce sum model/*.json | tr -s ' '");
    SHELL_OUTPUT("8\n", "cd model; cat *.json | axfold reduce sum - --match b");
    SHELL_REFUSAL("name one",
                  "cp model/*.json model/b.safetensors.index.json; axfold reduce sum model");
}

Test(cli_safetensors, never_takes_a_part_of_a_checkpoint_for_the_whole)
{
    checkpoint_write();
    SHELL_OUTPUT("", "mv model/*1-of* first");
    shell_expect_part(2, "model-00001-of-00002.safetensors", "8", "axfold reduce sum model");
    index_write("'a': 'model-00001-of-00002.safetensors', 'b': 'model-00002-of-00002.safetensors'");
    shell_expect_part(2, "No such file", "8", "axfold reduce sum model");
    EXPECT_OUTPUT("8\n", "reduce", "sum", "model", "--match", "b");
    index_write("'a': 'model-00002-of-00002.safetensors'");
    shell_expect_part(2, "which lacks it", "8", "axfold reduce sum model");

    SHELL_OUTPUT("",
                 "rm model/*-of-*; mkfifo model/fifo; printf GGUF > model/other; cp x.npy model");
    static const char *const cases[][2] = {
        {"'a': 'fifo'", "not a regular file"},
        {"'a': 'other'", "not a safetensors or PyTorch file"},
        {"'a': 'x.npy'", "not a safetensors or PyTorch file"},
        {"'a': '../first'", "not inside its folder"},
        {"'a': 'sub/../../first'", "not inside its folder"},
        {"'a': '/first'", "not inside its folder"},
        {"'a': 1", "no file"},
        {"", "no weight_map"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        index_write(cases[i][0]);
        EXPECT_REFUSAL(cases[i][1], "reduce", "sum", "model/model.safetensors.index.json");
    }
    SHELL_REFUSAL("past the limit", "truncate -s 100000001 model/*.json; axfold reduce sum model");
}

Test(cli_safetensors, reads_more_shards_than_it_may_open)
{
    SHELL_OUTPUT("", "mkdir model");
    for (int i = 1; i <= 100; i++) {
        char path[64];
        snprintf(path, sizeof path, "model/part-%d-of-100.safetensors", i);
        shard_write(path, "t", i);
    }
    SHELL_OUTPUT(
        "",
        "seq 100 > all; (ulimit -n 32; axfold reduce sum model) | awk '{print $NF}' | cmp - all");
}

Test(cli_safetensors, options_that_fit_no_tensor_are_reported_once)
{
    safetensors_write("m.safetensors",
                      "{'a':{'dtype':'I32','shape':[1],'data_offsets':[0,4]},"
                      "'b':{'dtype':'I32','shape':[1],'data_offsets':[4,8]},"
                      "'c':{'dtype':'I32','shape':[2],'data_offsets':[8,16]},"
                      "'d':{'dtype':'I32','shape':[1,2],'data_offsets':[16,24]}}",
                      six, sizeof six);
    static const char *const options[] = {"--axis 2", "--axis 0,0 -o o.npz", "--slice 7",
                                          "--reshape 5", "--dtype f32"};
    for (size_t i = 0; i < sizeof options / sizeof *options; i++) {
        setenv("OPTIONS", options[i], 1);
        SHELL_OUTPUT("2\n2\n2\n", "axfold reduce sum m.safetensors $OPTIONS 2>errors; echo $?; "
                                  "wc -l <errors; grep -c -e ': a: ' -e ' 3 more tensors' errors");
    }
    shell_expect_part(2, "2 more tensors", "11", "axfold reduce sum m.safetensors --axis 1");
}

Test(cli_safetensors, a_copy_keeps_the_metadata)
{
    checkpoint_write();
    safetensors_write("model/model-00002-of-00002.safetensors",
                      "{'b':{'dtype':'I32','shape':[],'data_offsets':[0,4]},"
                      "'__metadata__': {'format':'pt','x':'}\\n'} }",
                      six, sizeof *six);
    SHELL_OUTPUT("1\n", "axfold cp model a.safetensors && axfold cp a.safetensors b.safetensors && "
                        "grep -acF '{\"__metadata__\":{\"format\":\"pt\",\"x\":\"}\\n\"},\"a\"' "
                        "b.safetensors");
    EXPECT_OUTPUT("1\n", "reduce", "sum", "b.safetensors", "--match", "b");
    SHELL_OUTPUT("", "axfold reduce sum model -o c.safetensors && ! grep -q format c.safetensors");
}
