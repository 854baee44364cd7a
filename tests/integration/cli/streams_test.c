// Pipes as inputs, and tensors that are larger than the command's memory.
#include "tests/integration/cli_support.h"
#include "tests/integration/support/service.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum {
    // Of i64, two rows fill most of a tile, and the whole is three tiles.
    ROWS = 5,
    COLUMNS = 1000003,
    HEADER_BYTES = 128
};

TestSuite(cli_streams, .init = cli_open, .fini = sandbox_close, .timeout = 120);

SERVICE_TEST(cli_reads_pipes)
{
    cli_prepare(service.device);
    SHELL_OUTPUT("21\n", "cat x.npy | axfold reduce sum - --device $DEVICE");
    SHELL_OUTPUT(
        "sum  argmax\n  5       1\n  7       1\n  9       1\n",
        "dd if=x.npy bs=1 status=none | axfold reduce sum,argmax - --axis 0 --device $DEVICE");
    SHELL_OUTPUT("4  6\n1  3\n",
                 "cat x.npy | axfold reduce max - --slice ::-1,::2 --axis '()' --device $DEVICE");
    SHELL_OUTPUT("-:\n  21\n-:\n  21\n",
                 "cat x.npy x.npy | axfold reduce sum - - --device $DEVICE");
    SHELL_OUTPUT("6\n", "mkfifo fifo; cat x.npy > fifo & axfold reduce max fifo --device $DEVICE");
    SHELL_OUTPUT("", "cat x.npy | axfold put a - && axfold get a -o - | axfold cp - out.npy");
    files_expect_same("out.npy", "x.npy");
    SHELL_OUTPUT("15\n", "cat x.npy | axfold reduce sum - --axis 1 -o @a && axfold reduce max @a");
}

Test(cli_streams, reads_a_redirected_file_in_place)
{
    // With nowhere to spool, only a file can be read backwards.
    SHELL_OUTPUT("6\n3\n", "TMPDIR=gone axfold reduce max - --slice ::-1 --axis 1 < x.npy");
    SHELL_OUTPUT("21\n",
                 "(echo title; cat x.npy) > later; { read -r line; axfold reduce sum -; } < later");
}

Test(cli_streams, reads_the_shortest_header_and_no_further)
{
    npy_write_raw("a.npy", 1, "{'descr':'|i1','fortran_order':False,'shape':()}", "\7rest", 5);
    SHELL_OUTPUT("7\nrest", "cat a.npy | { axfold reduce sum -; cat; }");
}

Test(cli_streams, refuses_a_broken_stream)
{
    SHELL_REFUSAL("-: the stream is empty", ": | axfold reduce sum -");
    SHELL_REFUSAL("-: it is not .npy", "tail -c 24 x.npy | axfold reduce sum -");
    SHELL_REFUSAL("ends inside its header", "head -c 40 x.npy | axfold reduce sum -");
    SHELL_REFUSAL("-: the stream ", "head -c 140 x.npy | axfold reduce sum -");
    SHELL_REFUSAL("-: the stream ", "head -c 140 x.npy | axfold cp - -");

    npy_write_ramp("a.npy", ROWS, COLUMNS, false);
    SHELL_REFUSAL("-: the stream ", "head -c 36000000 a.npy | axfold cp - out.npy");
    SHELL_REFUSAL("is truncated", "head -c 999 a.npy | axfold cp - out.npy --slice ::-1");
    SHELL_REFUSAL("cannot spool it in gone",
                  "head -c 999 a.npy | TMPDIR=gone axfold cp - out.npy --slice ::-1");
    SHELL_OUTPUT("", "test ! -e out.npy");
    cr_expect_eq(draft_count(), 0);
}

// After `line`, "out.npy" must hold rows × columns of i64, first + row × down + column × across.
static void ramp_expect(const char *line, int64_t rows, int64_t columns, int64_t first,
                        int64_t down, int64_t across)
{
    remove("out.npy");
    SHELL_OUTPUT("", line);
    size_t size;
    char *bytes = file_read(&size, "out.npy");
    cr_assert_eq(size, HEADER_BYTES + (size_t)(rows * columns) * sizeof(int64_t), "%s", line);
    int64_t wrong = 0;
    for (int64_t i = 0; i < rows * columns; i++) {
        int64_t value;
        memcpy(&value, bytes + HEADER_BYTES + i * sizeof value, sizeof value);
        wrong += value != first + i / columns * down + i % columns * across;
    }
    cr_expect_eq(wrong, 0, "%s", line);
    free(bytes);
}

SERVICE_TEST(cli_writes_large_tensors_in_tiles)
{
    cli_prepare(service.device);
    npy_write_ramp("a.npy", ROWS, COLUMNS, false);
    ramp_expect("cat a.npy | axfold put a - && axfold get a -o out.npy", ROWS, COLUMNS, 0, COLUMNS,
                1);
    ramp_expect("axfold get a --slice :,::-1 -o out.npy", ROWS, COLUMNS, COLUMNS - 1, COLUMNS, -1);
    ramp_expect("cat a.npy | TMPDIR=gone axfold cp - out.npy", ROWS, COLUMNS, 0, COLUMNS, 1);
    ramp_expect("cat a.npy | axfold cp - out.npy --slice ::-1", ROWS, COLUMNS,
                (int64_t)(ROWS - 1) * COLUMNS, -COLUMNS, 1);
    npy_write_ramp("a.npy", ROWS, COLUMNS, true);
    ramp_expect("cat a.npy | axfold cp - out.npy", ROWS, COLUMNS, 0, 1, ROWS);

    // Rows longer than a tile.
    const int64_t length = 2500000;
    npy_write_ramp("a.npy", 2, length, false);
    ramp_expect("axfold cp a.npy out.npy", 2, length, 0, length, 1);
    ramp_expect("axfold reduce sum a.npy --axis 0 --device $DEVICE -o out.npy", 1, length, length,
                0, 2);
    ramp_expect("cat a.npy | axfold reduce sum - --axis 0 --keepdims --device $DEVICE -o out.npy",
                1, length, length, 0, 2);
    ramp_expect("cat a.npy | TMPDIR=gone axfold reduce max - --reshape -1,2 --axis 1 --device "
                "$DEVICE -o out.npy",
                1, length, 1, 0, 2);
}

static void memory_expect_bounded(const char *output, const char *line)
{
    int status;
    struct rusage usage;
    pid_t shell = program_start(ARGUMENTS("sh", "-c", line), "output", NULL);
    cr_assert(wait4(shell, &status, 0, &usage) == shell && status == 0, "%s", line);
    cr_expect_lt(usage.ru_maxrss, 192 << 10, "%ld KiB for %s", usage.ru_maxrss, line);
    char *printed = file_read(NULL, "output");
    cr_expect_str_eq(printed, output);
    free(printed);
}

SERVICE_TEST(cli_streams_in_bounded_memory)
{
    cli_prepare(service.device);
    npy_write_sparse("a.npy", 96 << 10, 1 << 10); // 384 MiB
    setenv("TMPDIR", "gone", 1);
    memory_expect_bounded("100663296\n", "cat a.npy | axfold reduce count - --device $DEVICE");
    memory_expect_bounded("", "cat a.npy | axfold put a - && axfold get a -o - | cmp - a.npy");
    memory_expect_bounded("", "axfold reduce max @a --axis '()' -o - | cmp - a.npy");
}

CPU_TEST(cli_takes_arrays_in_turn_from_a_redirected_file)
{
    cli_prepare(service.device);
    npy_write_ramp("ramp.npy", 2, 2, false);
    SHELL_OUTPUT("",
                 "cat x.npy ramp.npy >both && cat both | axfold reduce sum - - --json >piped && "
                 "axfold reduce sum - - --json <both | cmp - piped");
}

Test(cli_streams, a_failed_input_does_not_spill_into_the_next)
{
    npy_write_ramp("ramp.npy", 2, 2, false);
    SHELL_OUTPUT("", "cat ramp.npy x.npy >both");
    SHELL_OUTPUT("-:\n  9\n2\n", "cat both | axfold reduce sum - - --slice :,2 2>errors; echo $?");
    SHELL_OUTPUT("-:\n  21\n2\n", "cat both | axfold reduce sum - - --dtype f32 2>errors; echo $?");
    SHELL_OUTPUT("-:\n  21\n2\n", "axfold reduce sum - - --dtype f32 <both 2>errors; echo $?");
    SHELL_OUTPUT("-:\n  4\n-:\n  6\n", "cat both | axfold reduce count - -");
    SHELL_OUTPUT("2\n1\n", "(echo 1; echo x; seq 99999) | axfold reduce sum - - 2>errors; echo $?; "
                           "grep -c 'nothing can follow' errors");
}

Test(cli_streams, no_later_array_of_a_file_is_overlooked)
{
    npy_write("inf.npy", "<f2", "1,", ELEMENTS(uint16_t, 0x7c00));
    shell_expect(0, "only the first of its arrays", "21\n",
                 "cat x.npy inf.npy >two.npy && axfold reduce sum two.npy");
    EXPECT_OUTPUT("arr_0   21\narr_1  inf\n", "reduce", "sum", "two.npy", "--match", "arr_*");
    shell_expect(1, "", "two.npy: arr_1: 1 infinite; first at [0]\n", "axfold check two.npy");
    SHELL_REFUSAL("arr_1: the file is truncated", "head -c -1 two.npy >a.npy; axfold check a.npy");
    SHELL_REFUSAL("12 trailing bytes", "(cat x.npy; tail -c 12 x.npy) >a.npy; axfold check a.npy");
    SHELL_OUTPUT("", "cat x.npy x.npy >two.npy");
    SHELL_OUTPUT("", "axfold check - - <two.npy");
    SHELL_OUTPUT("", "(cat x.npy; echo padding) >padded.npy && axfold check padded.npy");
}
