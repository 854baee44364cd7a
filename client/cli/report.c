// Text is never abridged, and one operation on one tensor prints nothing but its numbers and their
// labels, so that scripts can read it. All the results of a report have one shape.
#include "client/cli/report.h"

#include "client/cli/progress.h"
#include "client/cli/text.h"
#include "client/formats/number.h"

#include <inttypes.h>
#include <string.h>

// The elements of one operation's result.
struct values {
    const char *name;
    const axf_view *view;
    const void *data;
    int64_t count;
};

static struct values values_get(const struct report *report, size_t index)
{
    const axf_tensor *tensor = axf_result_tensor(report->visit->result, index);
    return (struct values){axf_op_name(report->ops[index]), axf_tensor_view(tensor),
                           axf_tensor_data(tensor), axf_tensor_count(tensor)};
}

static int values_width(const struct values *values, int least)
{
    char text[NUMBER_BYTES];
    for (int64_t i = 0; i < values->count; i++) {
        int width = number_format(text, values->view->dtype, values->data, i);
        least = width > least ? width : least;
    }
    return least;
}

static void value_print(const struct values *values, int64_t index, const char *before, int width)
{
    char text[NUMBER_BYTES];
    number_format(text, values->view->dtype, values->data, index);
    printf("%s%*s", before, width, text);
}

// A line for each operation.
static void scalars_print(const struct report *report, const char *indent)
{
    int width = 0;
    for (size_t i = 0; i < report->op_count; i++) {
        int length = (int)strlen(axf_op_name(report->ops[i]));
        width = length > width ? length : width;
    }
    for (size_t i = 0; i < report->op_count; i++) {
        struct values values = values_get(report, i);
        fputs(indent, stdout);
        if (report->op_count > 1)
            printf("%-*s  ", width, values.name);
        value_print(&values, 0, "", 0);
        putchar('\n');
    }
}

static int labels_width(const char *const *labels, int64_t count)
{
    int widest = 0;
    for (int64_t i = 0; labels && i < count; i++) {
        int width = text_width(labels[i]);
        widest = width > widest ? width : widest;
    }
    return widest;
}

// A column for each operation, after one of labels if there are any.
static void vectors_print(const struct report *report, const char *indent)
{
    struct values columns[REPORT_MAX_OPS] = {values_get(report, 0)};
    int widths[REPORT_MAX_OPS] = {0};
    int margin = report->labels ? labels_width(report->labels, columns[0].count) + 2 : 0;
    if (report->op_count > 1) {
        printf("%s%*s", indent, margin, "");
        for (size_t i = 0; i < report->op_count; i++) {
            columns[i] = values_get(report, i);
            widths[i] = values_width(&columns[i], (int)strlen(columns[i].name));
            printf("%s%*s", i ? "  " : "", widths[i], columns[i].name);
        }
        putchar('\n');
    }
    for (int64_t row = 0; row < columns[0].count && !ferror(stdout); row++) {
        fputs(indent, stdout);
        if (report->labels) {
            text_print(stdout, report->labels[row]);
            printf("%*s", margin - text_width(report->labels[row]), "");
        }
        for (size_t i = 0; i < report->op_count; i++)
            value_print(&columns[i], row, i ? "  " : "", widths[i]);
        putchar('\n');
    }
}

// A line for each run along the last axis, and a blank line between matrices.
static void matrices_print(const struct values *values, const char *const *labels,
                           const char *indent)
{
    int64_t columns = values->view->shape[values->view->rank - 1];
    int64_t rows = values->view->shape[values->view->rank - 2];
    int width = values_width(values, labels_width(labels, columns));
    for (int64_t i = 0; labels && i < columns; i++) {
        printf("%s%*s", i ? "  " : indent, width - text_width(labels[i]), "");
        text_print(stdout, labels[i]);
        fputs(i + 1 == columns ? "\n" : "", stdout);
    }
    for (int64_t i = 0; i < values->count && !ferror(stdout); i++) {
        if (i > 0 && i % (rows * columns) == 0)
            putchar('\n');
        value_print(values, i, i % columns ? "  " : indent, width);
        if ((i + 1) % columns == 0)
            putchar('\n');
    }
}

void report_print_title(const char *path, const char *name)
{
    progress_erase();
    if (path) {
        text_print(stdout, path);
        fputs(name ? ": " : ":\n", stdout);
    }
    if (name) {
        text_print(stdout, name);
        puts(":");
    }
}

void report_print_text(const struct report *report, bool indented)
{
    progress_erase();
    const char *indent = indented ? "  " : "";
    int64_t rank = values_get(report, 0).view->rank;
    if (rank == 0)
        scalars_print(report, indent);
    if (rank == 1)
        vectors_print(report, indent);
    for (size_t i = 0; rank > 1 && i < report->op_count; i++) {
        struct values values = values_get(report, i);
        if (report->op_count > 1)
            printf("%s%s:\n", indent, values.name);
        matrices_print(&values, report->labels,
                       report->op_count == 1 ? indent
                       : indented            ? "    "
                                             : "  ");
    }
}

void report_add_row(struct grid *grid, const struct report *report)
{
    if (grid->count == 0 && report->op_count > 1) {
        grid_add(grid, COLOUR_HEADING, "tensor");
        for (size_t i = 0; i < report->op_count; i++)
            grid_add(grid, COLOUR_HEADING, axf_op_name(report->ops[i]));
    }
    grid_add(grid, COLOUR_PLAIN, report->visit->name);
    for (size_t i = 0; i < report->op_count; i++) {
        char text[NUMBER_BYTES];
        struct values values = values_get(report, i);
        number_format(text, values.view->dtype, values.data, 0);
        grid_add(grid, COLOUR_PLAIN, text);
    }
}

const char *report_list(char text[REPORT_LIST_BYTES], const int64_t *numbers, int64_t count)
{
    char *end = stpcpy(text, "[");
    for (int64_t i = 0; i < count; i++)
        end += sprintf(end, "%s%" PRId64, i ? "," : "", numbers[i]);
    memcpy(end, "]", sizeof "]");
    return text;
}

void report_print_layout(const axf_view *view)
{
    char shape[REPORT_LIST_BYTES];
    printf("\"dtype\":\"%s\",\"shape\":%s", axf_dtype_name(view->dtype),
           report_list(shape, view->shape, view->rank));
}

static const char *number_json(const char *text)
{
    // Many JSON readers take -0 for an integer, and lose its sign.
    static const char *const spellings[][2] = {
        {"nan", "\"NaN\""}, {"inf", "\"Infinity\""}, {"-inf", "\"-Infinity\""}, {"-0", "-0.0"}};
    for (size_t i = 0; i < sizeof spellings / sizeof spellings[0]; i++)
        if (strcmp(text, spellings[i][0]) == 0)
            return spellings[i][1];
    return text;
}

void report_print_head(const struct visit *visit)
{
    progress_erase();
    fputs("{\"source\":", stdout);
    text_print_json(stdout, visit->path);
    fputs(",\"tensor\":", stdout);
    text_print_json(stdout, visit->name);
    putchar(',');
    report_print_layout(axf_tensor_view(visit->tensor));
    fputs(",\"device\":", stdout);
    text_print_json(stdout, axf_result_device(visit->result));
}

void report_print_json(const struct report *report)
{
    report_print_head(report->visit);
    if (report->labels) {
        const axf_view *view = axf_tensor_view(report->visit->tensor);
        for (int64_t i = 0; i < view->shape[view->rank - 1]; i++) {
            fputs(i ? "," : ",\"columns\":[", stdout);
            text_print_json(stdout, report->labels[i]);
        }
        putchar(']');
    }
    fputs(",\"results\":{", stdout);
    for (size_t op = 0; op < report->op_count; op++) {
        struct values values = values_get(report, op);
        printf("%s\"%s\":{", op ? "," : "", values.name);
        report_print_layout(values.view);
        fputs(",\"values\":[", stdout);
        for (int64_t i = 0; i < values.count && !ferror(stdout); i++) {
            char text[NUMBER_BYTES];
            number_format(text, values.view->dtype, values.data, i);
            printf("%s%s", i ? "," : "", number_json(text));
        }
        fputs("]}", stdout);
    }
    puts("}}");
}
