// What the tests of the axfold command share.
#pragma once

#include "tests/support/sandbox.h"

#include <criterion/criterion.h>
#include <stdint.h>

// Runs axfold, which must print exactly `output` and nothing on standard error.
#define EXPECT_OUTPUT(output, ...) cli_expect_output(output, ARGUMENTS("axfold", __VA_ARGS__))
// Runs axfold, which must exit with 2, print nothing, and give one line that holds `cause`.
#define EXPECT_REFUSAL(cause, ...) cli_expect_refusal(cause, ARGUMENTS("axfold", __VA_ARGS__))
// The same two for a line of the shell.
#define SHELL_OUTPUT(output, line) cli_expect_output(output, ARGUMENTS("sh", "-c", line))
#define SHELL_REFUSAL(cause, line) cli_expect_refusal(cause, ARGUMENTS("sh", "-c", line))

void cli_expect_output(const char *output, const char *const *arguments);
void cli_expect_refusal(const char *cause, const char *const *arguments);

// For a line that may both print and fail. `errors` is a part of standard error; "" is all of it.
void shell_expect(int status, const char *errors, const char *output, const char *line);
// The same, where `output` is only a part of what it prints.
void shell_expect_part(int status, const char *errors, const char *output, const char *line);

// A suite's .init: the sandbox, a daemon, and "x.npy", which holds f32 [[1, 2, 3], [4, 5, 6]].
void cli_open(void);
// For a SERVICE_TEST: writes "x.npy", and sets $DEVICE. Returns the device's name in full.
const char *cli_prepare(const char *device);

// A file of the source tree, such as "docs/cli.md". The text lasts until the next call. The test is
// skipped if this program runs where that tree is not.
const char *project_path(const char *name);

// A pseudo-terminal of 60 columns, and $TERM to suit. Programs open `path`.
int terminal_open(const char **path);
// Appends to `screen` until it holds `text`, or with NULL until the other side has closed.
void terminal_read(char *screen, size_t size, int terminal, const char *text);

void files_expect_same(const char *first, const char *second);
// Of the unfinished output files in the sandbox.
int draft_count(void);

// i64 elements whose values are their places in the file, in C order or Fortran's.
void npy_write_ramp(const char *path, int64_t rows, int64_t columns, bool fortran);
// f32 zeros that take no room on disk.
void npy_write_sparse(const char *path, int64_t rows, int64_t columns);
// `header` is taken as it is, without padding.
void npy_write_raw(const char *path, int version, const char *header, const void *data,
                   size_t size);
// `shape` is the text between the parentheses.
void npy_write(const char *path, const char *descr, const char *shape, const void *data,
               size_t size);

// A tensor of a safetensors file. `shape` is the text between the brackets.
struct stored {
    const char *name, *dtype, *shape;
    const void *data;
    size_t size;
};

#define ELEMENTS(type, ...) (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})
#define CHECKPOINT(path, ...)                           \
    tensors_write(path, (struct stored[]){__VA_ARGS__}, \
                  sizeof((struct stored[]){__VA_ARGS__}) / sizeof(struct stored))

void tensors_write(const char *path, const struct stored *members, size_t count);
