// Raw bytes, --dtype against a header, telling formats apart, and where a pipe is left.
#include "client/jobs/inputs/inputs.h"
#include "tests/integration/cli_support.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const int32_t six[] = {1, 2, 3, 4, 5, 6};

TestSuite(cli_recognition, .init = cli_open, .fini = sandbox_close, .timeout = 120);

// Each case is run on a file and on a pipe.
static void both_expect(void (*expect)(const char *, const char *const *), const char *text,
                        const char *options)
{
    expect(text, ARGUMENTS("sh", "-c", "axfold reduce sum a $0", options));
    expect(text, ARGUMENTS("sh", "-c", "cat a | axfold reduce sum - $0", options));
}

Test(cli_recognition, reads_raw_bytes)
{
    file_write("a", six, sizeof six);
    static const char *const cases[][2] = {
        {"--dtype i32", "21\n"},
        {"--dtype i32 --shape 2,3 --axis 1", "6\n15\n"},
        {"--dtype i32 --shape -1,2 --axis 0", "9\n12\n"},
        {"--dtype i32 --shape 2,-1 --axis 1", "6\n15\n"},
        {"--dtype i32 --slice -2:", "11\n"},
        {"--dtype i32 --offset 8", "18\n"},
        {"--dtype i32 --offset 24", "0\n"},
        {"--dtype i32 --offset 4 --shape 2", "5\n"},
        {"--dtype i32 --offset 1 --shape 2 --endian big", "5\n"},
        {"--dtype u16 --endian big", "5376\n"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++)
        both_expect(cli_expect_output, cases[i][1], cases[i][0]);
    EXPECT_OUTPUT("21\n", "reduce", "sum", "x.npy", "--dtype", "f32", "--offset", "128");
    SHELL_OUTPUT("3\n", "printf 3 | axfold reduce sum - --dtype u8");
    SHELL_OUTPUT("51\n", "printf 3 > a.bin; axfold reduce sum a.bin --dtype u8");
    SHELL_OUTPUT("130\n", "printf '\\200\\002' | axfold reduce sum - --dtype u8");
}

Test(cli_recognition, a_header_is_not_read_as_pixels)
{
    // Two frames of 1 x 3 u16, after 8 bytes of extended header.
    uint32_t mrc[256 + 2 + 3] = {3, 1, 2, 6, [23] = 8, [258] = 0x10001, 0x10001, 0x10001};
    memcpy(&mrc[52], "MAP DD", sizeof "MAP DD");
    file_write("a", mrc, sizeof mrc);
    both_expect(cli_expect_output, "6\n", "");
    both_expect(cli_expect_output, "6\n", "--dtype u16");
    both_expect(cli_expect_refusal, "it is an MRC file", "--dtype u16 --shape -1,2");
    both_expect(cli_expect_output, "6\n", "--offset 1032 --dtype u16 --shape 2,1,3");

    static const struct {
        size_t offset;
        const char magic[8], *name;
    } cases[] = {{344, "n+1", "NIfTI"}, {128, "DICM", "DICOM"}, {0, "II+\0\x08", "TIFF"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char file[1024] = "";
        memcpy(file + cases[i].offset, cases[i].magic, sizeof cases[i].magic);
        file_write("a", file, sizeof file);
        both_expect(cli_expect_refusal, cases[i].name, "--dtype u16");
    }
}

Test(cli_recognition, refuses_raw_bytes_that_do_not_fit)
{
    file_write("a", six, sizeof six);
    static const char *const cases[][2] = {
        {"", "give --dtype"},
        {"--shape 6", "need --dtype"},
        {"--dtype i32 --shape 7", "needs 28 bytes"},
        {"--dtype i16 --shape 6", "give --offset 0"},
        {"--dtype i32 --shape 4,-1", "no multiple of 16"},
        {"--dtype i32 --shape -1,4", " 16"},
        {"--dtype i32 --shape -1,4 --slice :1", " 16"},
        {"--dtype i32 --shape -1,0", "beside 0"},
        {"--dtype i32 --offset 25", "past its end"},
        {"--dtype i32 --shape 4294967296,4294967296", "no file can"},
        {"--dtype i32 --columns 0", "text table"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++)
        both_expect(cli_expect_refusal, cases[i][1], cases[i][0]);
}

Test(cli_recognition, lets_dtype_settle_only_what_a_header_leaves_open)
{
    npy_write("a", "<V1", "3,", "\x3c\x40\xb8", 3);
    both_expect(cli_expect_refusal, "--dtype f8e4m3 or --dtype f8e5m2", "");
    both_expect(cli_expect_output, "2.5\n", "--dtype f8e5m2");
    both_expect(cli_expect_refusal, "contradicts", "--dtype bf16");
    npy_write("a", "|V2", "2,", "\x80\x3f\x20\x40", 4);
    both_expect(cli_expect_refusal, "--dtype bf16", "");
    both_expect(cli_expect_output, "3.5\n", "--dtype bf16");
    npy_write("a", "<u2", "2,", "\1\0\2\0", 4);
    both_expect(cli_expect_output, "3\n", "--dtype u16");
    both_expect(cli_expect_refusal, "contradicts its header, which says u16", "--dtype bf16");
    both_expect(cli_expect_refusal, "use --reshape", "--shape 2");
    both_expect(cli_expect_refusal, "--endian describes raw bytes", "--endian big");
}

Test(cli_recognition, names_what_it_cannot_read)
{
    static const char *const cases[][2] = {
        {"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20", "may be truncated"},
        {"\x80\x04\x95", "Python pickle"},
        {"GGUF\3", "ends inside its header"},
        {"\x89HDF\r\n\x1a\n", "HDF5"},
        {"\x1f\x8b\x08", "zcat"},
        {"version https://example.org/spec/v1\n", "Git LFS"},
        {"{\"hidden_size\": 384}", "not a checkpoint's index"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        file_write("a", cases[i][0], strlen(cases[i][0]));
        both_expect(cli_expect_refusal, cases[i][1], "");
        both_expect(cli_expect_refusal, cases[i][1], "--dtype u8");
    }
    file_write("a.onnx", six, sizeof six);
    EXPECT_REFUSAL("or no ONNX model", "reduce", "sum", "a.onnx");
    SHELL_OUTPUT("21\n", "cp x.npy a.pt; axfold reduce sum a.pt");
}

Test(cli_recognition, leaves_a_pipe_after_a_sliced_tensor)
{
    npy_write_ramp("a.npy", 3, 100000, false);
    static const char *const cases[][2] = {
        {"0,:3", "3\n21\n"}, {"1::-1,1", "100002\n21\n"}, {":0", "0\n21\n"}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++)
        cli_expect_output(
            cases[i][1],
            ARGUMENTS("sh", "-c",
                      "cat a.npy x.npy | { axfold reduce sum - --slice $0; axfold reduce sum -; }",
                      cases[i][0]));
    SHELL_REFUSAL("truncated", "head -c 999 a.npy | axfold reduce sum - --slice 0,:3");
}

static int cancel(void *context, const axf_progress *progress)
{
    *(uint64_t *)context = progress->done;
    return 1;
}

Test(cli_recognition, a_wait_for_a_silent_pipe_can_be_cancelled)
{
    int ends[2];
    cr_assert(pipe(ends) == 0 && write(ends[1], "1,2\n", 4) == 4);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    uint64_t done = 0;
    struct input input;
    struct failure failure;
    cr_expect_not(input_open(&input, path,
                             &(struct input_options){.progress = cancel, .progress_context = &done},
                             &failure));
    cr_expect(done == 4 && strcmp(failure.text, "cancelled") == 0, "%s", failure.text);
    input_close(&input);
    close(ends[0]);
    close(ends[1]);
}
