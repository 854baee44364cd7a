#include "client/jobs/sheets/report.h"

#include "client/common/atomic_file.h"
#include "client/common/file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool file_is_csv_report(const char *path)
{
    static const char start[] = "source,tensor,dtype,shape,";
    char head[sizeof start] = "";
    FILE *stream = fopen(path, "re");
    const bool alike = stream && fgets(head, sizeof head, stream) && strcmp(head, start) == 0;
    if (stream)
        fclose(stream);
    return alike;
}

// With its name forgotten, as in "-o *.csv", a report would take the place of the first table.
static bool output_may_be_input(const struct sheet *sheet)
{
    const char *path = sheet->options.output;
    struct stat output;
    if (stat(path, &output) != 0 || !S_ISREG(output.st_mode) || output.st_size == 0)
        return false;
    bool tables = false;
    for (int i = 0; i < sheet->input_count; i++) {
        tables |= text_ends_with(sheet->inputs[i], ".csv");
        if (file_is_at(&output, sheet->inputs[i]))
            return true;
    }
    return tables && sheet->format == &csv_report && !file_is_csv_report(path);
}

bool report_prepare(struct sheet *sheet, struct failure *failure)
{
    static const struct report_format *const known[] = {&csv_report, &markdown_report, &html_report,
                                                        NULL};
    const char *path = sheet->options.output;
    for (size_t i = 0; known[i]; i++)
        if (text_ends_with_any(path, known[i]->extensions))
            sheet->format = known[i];
    if (!sheet->format)
        return failure_set(failure, "%.300s: a report's name ends in .csv, .md or .html", path);
    return !output_may_be_input(sheet) ||
           failure_set(failure, "%.300s: it may be an input; write the report to another file",
                       path);
}

static bool text_save(const char *text, size_t size, const char *path,
                      const struct audience *audience, struct failure *failure)
{
    struct atomic_file file;
    bool saved = atomic_file_open(&file, path, failure) &&
                 atomic_file_narrow(&file, audience, failure) &&
                 atomic_file_write(&file, text, size, 0, failure) &&
                 atomic_file_sync(&file, failure) && atomic_file_publish(&file, failure);
    atomic_file_close(&file);
    return saved;
}

bool report_save(const struct sheet *sheet, const struct audience *audience,
                 struct failure *failure)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return failure_no_memory(failure);
    sheet->format->print(stream, sheet);
    const bool whole = !ferror(stream);
    const bool saved = fclose(stream) == 0 && whole
                           ? text_save(text, size, sheet->options.output, audience, failure)
                           : failure_no_memory(failure);
    free(text);
    return saved;
}
