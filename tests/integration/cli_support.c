#include "tests/integration/cli_support.h"

#include <stdio.h>
#include <string.h>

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

void cli_open(void)
{
    sandbox_open();
    daemon_start("cpu");
    npy_write("x.npy", "<f4", "2, 3", (float[]){1, 2, 3, 4, 5, 6}, 6 * sizeof(float));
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
    char dictionary[118];
    snprintf(dictionary, sizeof dictionary,
             "{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", descr, shape);
    char header[sizeof dictionary + 1];
    snprintf(header, sizeof header, "%-117s\n", dictionary);
    npy_write_raw(path, 1, header, data, size);
}
