#include "tests/integration/cli_support.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

void cli_expect_output(const char *output, const char *const *arguments)
{
    struct finished run = program_run(arguments);
    cr_expect(run.status == 0 && !run.errors[0], "exit %d, expecting '%s': %s", run.status, output,
              run.errors);
    cr_expect(strcmp(run.output, output) == 0, "printed\n%sand not\n%s", run.output, output);
}

void cli_expect_refusal(const char *cause, const char *const *arguments)
{
    struct finished run = program_run(arguments);
    cr_expect(run.status == 2 && !run.output[0], "exit %d with '%s', expecting '%s'", run.status,
              run.output, cause);
    const char *newline = strchr(run.errors, '\n');
    cr_expect(strstr(run.errors, cause) && newline && !newline[1], "'%s' is not one line with '%s'",
              run.errors, cause);
}

static const char *shell_run(int status, const char *errors, const char *line)
{
    struct finished run = program_run(ARGUMENTS("sh", "-c", line));
    cr_expect(run.status == status && (*errors ? strstr(run.errors, errors) != NULL : !*run.errors),
              "%s: exit %d, expecting %d and '%s': %s", line, run.status, status, errors,
              run.errors);
    return run.output;
}

void shell_expect(int status, const char *errors, const char *output, const char *line)
{
    const char *printed = shell_run(status, errors, line);
    cr_expect(strcmp(printed, output) == 0, "%s printed\n%sand not\n%s", line, printed, output);
}

void shell_expect_part(int status, const char *errors, const char *output, const char *line)
{
    const char *printed = shell_run(status, errors, line);
    cr_expect(strstr(printed, output), "%s printed\n%swithout\n%s", line, printed, output);
}

void cli_open(void)
{
    sandbox_open();
    daemon_start("cpu");
    cli_prepare("cpu");
}

const char *cli_prepare(const char *device)
{
    npy_write("x.npy", "<f4", "2, 3", (float[]){1, 2, 3, 4, 5, 6}, 6 * sizeof(float));
    setenv("DEVICE", device, 1);
    return strcmp(device, "cuda") == 0     ? "cuda:0"
           : strcmp(device, "opencl") == 0 ? "opencl:0"
                                           : device;
}

const char *project_path(const char *name)
{
    static char path[PATH_MAX];
    cr_assert_eq(__FILE__[0], '/', "the build must name its sources by absolute paths");
    if (access(__FILE__, F_OK) != 0)
        cr_skip_test("the source tree is not on this machine");
    int root = (int)(strlen(__FILE__) - strlen("tests/integration/cli_support.c"));
    snprintf(path, sizeof path, "%.*s%s", root, __FILE__, name);
    return path;
}

int terminal_open(const char **path)
{
    int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    cr_assert(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    cr_assert_eq(ioctl(terminal, TIOCSWINSZ, &(struct winsize){.ws_col = 60}), 0);
    *path = ptsname(terminal);
    setenv("TERM", "xterm", 1);
    return terminal;
}

void terminal_read(char *screen, size_t size, int terminal, const char *text)
{
    for (size_t used = strlen(screen); !text || !strstr(screen, text);) {
        ssize_t count = read(terminal, screen + used, size - used - 1);
        if (count <= 0) {
            cr_assert_null(text, "the terminal closed on '%s'", screen);
            return;
        }
        used += (size_t)count;
        screen[used] = '\0';
    }
}

void files_expect_same(const char *first, const char *second)
{
    size_t sizes[2];
    char *bytes[] = {file_read(&sizes[0], first), file_read(&sizes[1], second)};
    cr_expect(sizes[0] == sizes[1] && memcmp(bytes[0], bytes[1], sizes[0]) == 0,
              "%s differs from %s", first, second);
    free(bytes[0]);
    free(bytes[1]);
}

int draft_count(void)
{
    glob_t drafts;
    int count = glob(".axfold-*", 0, NULL, &drafts) == 0 ? (int)drafts.gl_pathc : 0;
    globfree(&drafts);
    return count;
}

// With its header padded as NumPy pads it.
static void npy_write_ordered(const char *path, const char *descr, bool fortran, const char *shape,
                              const void *data, size_t size)
{
    char dictionary[118];
    snprintf(dictionary, sizeof dictionary, "{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }",
             descr, fortran ? "True" : "False", shape);
    char header[sizeof dictionary + 1];
    snprintf(header, sizeof header, "%-117s\n", dictionary);
    npy_write_raw(path, 1, header, data, size);
}

void npy_write_ramp(const char *path, int64_t rows, int64_t columns, bool fortran)
{
    char shape[48];
    snprintf(shape, sizeof shape, "%" PRId64 ", %" PRId64, rows, columns);
    int64_t *values = calloc((size_t)(rows * columns), sizeof *values);
    cr_assert_not_null(values);
    for (int64_t i = 0; i < rows * columns; i++)
        values[i] = i;
    npy_write_ordered(path, "<i8", fortran, shape, values,
                      (size_t)(rows * columns) * sizeof *values);
    free(values);
}

void npy_write_sparse(const char *path, int64_t rows, int64_t columns)
{
    char shape[48];
    snprintf(shape, sizeof shape, "%" PRId64 ", %" PRId64, rows, columns);
    npy_write(path, "<f4", shape, "", 0);
    struct stat file;
    cr_assert_eq(stat(path, &file), 0);
    cr_assert_eq(truncate(path, file.st_size + rows * columns * (int64_t)sizeof(float)), 0);
}

void npy_write_raw(const char *path, int version, const char *header, const void *data, size_t size)
{
    FILE *file = fopen(path, "w");
    cr_assert_not_null(file);
    fprintf(file, "\x93NUMPY%c%c", version, 0);
    for (int i = 0; i < (version == 1 ? 2 : 4); i++)
        fputc((int)(strlen(header) >> 8 * i & 0xff), file);
    fputs(header, file);
    fwrite(data, 1, size, file);
    cr_assert_eq(fclose(file), 0);
}

void npy_write(const char *path, const char *descr, const char *shape, const void *data,
               size_t size)
{
    npy_write_ordered(path, descr, false, shape, data, size);
}

void tensors_write(const char *path, const struct stored *members, size_t count)
{
    FILE *file = fopen(path, "wb");
    cr_assert(file && fseek(file, sizeof(uint64_t), SEEK_SET) == 0);
    uint64_t header_size = 0;
    for (size_t i = 0, offset = 0; i < count; offset += members[i++].size)
        header_size += (uint64_t)fprintf(
            file, "%s\"%s\":{\"dtype\":\"%s\",\"shape\":[%s],\"data_offsets\":[%zu,%zu]}%s",
            i ? "," : "{", members[i].name, members[i].dtype, members[i].shape, offset,
            offset + members[i].size, i + 1 == count ? "}" : "");
    for (size_t i = 0; i < count; i++)
        fwrite(members[i].data, 1, members[i].size, file);
    cr_assert(fseek(file, 0, SEEK_SET) == 0);
    fwrite(&header_size, sizeof header_size, 1, file);
    cr_assert(fclose(file) == 0);
}
