#include "tests/integration/support/manual.h"

#include "tests/integration/cli_support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FULL_DIGITS = 12 // a number this long is a rounded f64, whose last digits depend on the device
};

static bool number_is_full(const char *text)
{
    size_t length = strspn(text, "0123456789.");
    return length > FULL_DIGITS && memchr(text, '.', length);
}

// Exactly, but that full numbers agree to their bound, and may shift the columns by their length.
static bool texts_agree(const char *shown, const char *printed)
{
    bool rounded = false;
    for (const char *next = shown; *next; next++)
        rounded |= number_is_full(next);
    while (*shown || *printed) {
        if (rounded) {
            shown += strspn(shown, " ");
            printed += strspn(printed, " ");
        }
        if (number_is_full(shown)) {
            char *ends[2];
            double expected = strtod(shown, &ends[0]), found = strtod(printed, &ends[1]);
            if (!(__builtin_fabs(found - expected) <= 2e-12 * expected))
                return false;
            shown = ends[0];
            printed = ends[1];
        } else if (*shown++ != *printed++) {
            return false;
        }
    }
    return true;
}

static const char *line_end(const char *line)
{
    const char *end = strchr(line, '\n');
    cr_assert_not_null(end, "a console block does not end");
    return end + 1;
}

static bool begins(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

// Returns where the next command, or the block's end, is.
static const char *command_run(int *status, const char *line)
{
    cr_assert(begins(line, "$ "), "a console block begins with '%.20s'", line);
    const char *output = line_end(line);
    while (output[-2] == '\\')
        output = line_end(output);
    const char *next = output;
    while (!begins(next, "$ ") && !begins(next, "```"))
        next = line_end(next);

    char *script, *shown = strndup(output, (size_t)(next - output));
    int length = (int)(output - line);
    cr_assert_gt(asprintf(&script, "exec 2>&1; set -o pipefail; (exit %d); %.*s", *status,
                          length - 2, line + 2),
                 0);
    struct finished run = program_run(ARGUMENTS("bash", "-c", script));
    *status = run.status;
    cr_expect(texts_agree(shown, run.output), "%.*sprinted\n%sand not\n%s", length, line,
              run.output, shown);
    cr_expect(run.status == 0 || (run.status == 1 && *shown), "%.*sended with %d", length, line,
              run.status);
    free(shown);
    free(script);
    return next;
}

// Ends the page where the section does, and returns its start.
static const char *section_cut(char *page, const char *title)
{
    char heading[128];
    snprintf(heading, sizeof heading, "\n## %s\n", title);
    char *start = strstr(page, heading);
    cr_assert_not_null(start, "the page has no section '%s'", title);
    char *end = strstr(start + 1, "\n## ");
    if (end)
        *end = '\0';
    return start;
}

void manual_run(const char *path, const char *title)
{
    static const char opening[] = "\n```console\n";
    char *page = file_read(NULL, project_path(path));
    const char *next = title ? section_cut(page, title) : page;
    int status = 0, commands = 0;
    while ((next = strstr(next, opening)))
        for (next += strlen(opening); !begins(next, "```"); commands++)
            next = command_run(&status, next);
    cr_expect_gt(commands, 0);
    free(page);
}

int manual_count_sections(const char *path)
{
    char *page = file_read(NULL, project_path(path));
    int count = 0;
    for (const char *next = page; (next = strstr(next, "\n## ")); next++)
        count++;
    free(page);
    return count;
}
