#include "client/cli/work/column.h"

#include "client/cli/work/operand.h"
#include "client/common/shape.h"
#include "client/formats/format.h"
#include "client/terminal/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum content {
    CONTENT_OTHER,
    CONTENT_NUMBERS,
    CONTENT_WORDS, // it has a table's extension, but cannot be read as numbers
};

static enum content content_of(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return CONTENT_OTHER;
    struct input input;
    const bool opened = input_open(&input, path, &(struct input_options){0}, &(struct failure){0});
    const bool numbers = opened && input.tensor_count == 1 && input.tensors->tabular;
    input_close(&input);
    const char *extension = strrchr(path, '.');
    for (const char *const *known = table_format.extensions; !opened && extension && *known;
         known++)
        if (strcasecmp(extension, *known) == 0)
            return CONTENT_WORDS;
    return numbers ? CONTENT_NUMBERS : CONTENT_OTHER;
}

bool column_is_in_table(const char *path)
{
    return content_of(path) != CONTENT_OTHER;
}

// Copies the FILE of FILE:COLUMN, and returns the COLUMN; or NULL. That is empty for a list of
// words.
static const char *name_split(char path[PATH_MAX], const char *name)
{
    for (const char *colon = strchr(name, ':'); colon; colon = strchr(colon + 1, ':')) {
        snprintf(path, PATH_MAX, "%.*s", (int)(colon - name), name);
        if (column_is_in_table(path))
            return colon + 1;
    }
    snprintf(path, PATH_MAX, "%s", name);
    return content_of(name) == CONTENT_WORDS ? "" : NULL;
}

enum column_kind column_recognise(const char *name, const struct work *work)
{
    char path[PATH_MAX];
    if (!name || name[0] == '@' || strcmp(name, "-") == 0)
        return COLUMN_NONE;
    if (name_split(path, name))
        return COLUMN_OF_FILE;
    // A pipe has no column to give, but to say so helps more than "no such file" would.
    const bool likely = column_is_in_table(work->inputs[0]) ||
                        (strcmp(work->inputs[0], "-") == 0 && !strpbrk(name, "./"));
    return likely && access(name, F_OK) != 0 ? COLUMN_OF_INPUTS : COLUMN_NONE;
}

static bool rows_append(struct operand_column *column, struct source *source)
{
    if (source->view.rank != 1)
        return job_refuse(
            source->job,
            "labels and weights are one column, and there are several; pick one, as in FILE:NAME");
    const int64_t rows = source->view.shape[0];
    int64_t *elements =
        reallocarray(column->elements, (size_t)(column->count + rows + 1), sizeof *elements);
    if (!elements)
        return job_no_memory(source->job);
    column->elements = elements;
    column->count += rows;
    return source_attach(source) &&
           source_check(source,
                        axf_download(elements + column->count - rows,
                                     (size_t)rows * sizeof *elements, source->tensor, NULL));
}

static bool table_append(struct operand_column *column, const char *path,
                         const struct input_options *options, struct job *job)
{
    if (!column_is_in_table(path))
        return complain("%s: it is not a table in a file, so it has no column '%s'", path,
                        options->table.columns);
    struct source source;
    const struct locator locator = locator_of(path, options);
    const bool done = source_open(&source, job, &locator, (struct reading){0}) &&
                      source_select(&source, 0) && source_measure(&source) &&
                      rows_append(column, &source) && source_report(&source, REMARK_DOUBT);
    job_begin(job, NULL);
    source_close(&source);
    return done;
}

static bool table_is_an_input(const char *path, const struct work *work)
{
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    for (int i = 0; exists && i < work->input_count; i++)
        if (file_is_at(&status, work->inputs[i]))
            return true;
    return false;
}

static bool tables_read(struct operand_column *column, enum role role, struct work *work)
{
    const struct options *given = work->options;
    const char *name = operand_name(given, role);
    char path[PATH_MAX];
    const char *foreign = name_split(path, name);
    struct input_options options = {.dtype = role == ROLE_LABELS ? AXF_I64 : 0,
                                    .missing = given->input.missing};
    if (!foreign || table_is_an_input(path, work))
        options.table = given->input.table;
    else if (foreign[strspn(foreign, "-0123456789")]) // words alone do not show a header
        options.table.header = TABLE_HEADER_YES;
    options.table.columns = !foreign ? name : *foreign ? foreign : NULL;
    options.table.picker = role == ROLE_LABELS ? "--by" : "--weights";
    options.table.categories = role == ROLE_LABELS ? &column->categories : NULL;
    bool done = true;
    for (int i = 0; done && i < (foreign ? 1 : work->input_count); i++)
        done = table_append(column, foreign ? path : work->inputs[i], &options, &work->job);
    return done;
}

bool column_read(axf_tensor **tensor, struct operand_column *column, enum role role,
                 struct work *work)
{
    struct job *job = &work->job;
    axf_view view;
    if (!tables_read(column, role, work))
        return false;
    if (role == ROLE_LABELS &&
        !categories_sort(&column->categories, column->elements, column->count))
        return job_no_memory(job);
    if (role == ROLE_LABELS && column->categories.count == 0)
        return complain("--by %s: the column is empty, so there are no groups", work->options->by);
    axf_view_init(&view, role == ROLE_LABELS ? AXF_I64 : AXF_F64, 1, &column->count);
    return job_check(job, axf_tensor_from_memory(tensor, job->client, column->elements,
                                                 packed_bytes(&view), &view));
}

void column_free(struct operand_column *column)
{
    free(column->elements);
    categories_free(&column->categories);
}
