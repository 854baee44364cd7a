// Text is never abridged, and one operation on one input prints nothing but its numbers, so that
// scripts can read it. All the results of a report have one shape.
#include "client/cli/report.h"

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
    const axf_tensor *tensor = axf_result_tensor(report->result, index);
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

// A column for each operation.
static void vectors_print(const struct report *report, const char *indent)
{
    struct values columns[REPORT_MAX_OPS] = {values_get(report, 0)};
    int widths[REPORT_MAX_OPS] = {0};
    for (size_t i = 0; report->op_count > 1 && i < report->op_count; i++) {
        columns[i] = values_get(report, i);
        widths[i] = values_width(&columns[i], (int)strlen(columns[i].name));
        printf("%s%*s%s", i ? "  " : indent, widths[i], columns[i].name,
               i + 1 == report->op_count ? "\n" : "");
    }
    for (int64_t row = 0; row < columns[0].count && !ferror(stdout); row++) {
        for (size_t i = 0; i < report->op_count; i++)
            value_print(&columns[i], row, i ? "  " : indent, widths[i]);
        putchar('\n');
    }
}

// A line for each run along the last axis, and a blank line between matrices.
static void matrices_print(const struct values *values, const char *indent)
{
    int64_t columns = values->view->shape[values->view->rank - 1];
    int64_t rows = values->view->shape[values->view->rank - 2];
    int width = values_width(values, 0);
    for (int64_t i = 0; i < values->count && !ferror(stdout); i++) {
        if (i > 0 && i % (rows * columns) == 0)
            putchar('\n');
        value_print(values, i, i % columns ? "  " : indent, width);
        if ((i + 1) % columns == 0)
            putchar('\n');
    }
}

void report_print_text(const struct report *report, bool titled)
{
    const char *indent = titled ? "  " : "";
    if (titled) {
        text_print(stdout, report->source);
        puts(":");
    }
    int64_t rank = values_get(report, 0).view->rank;
    if (rank == 0)
        scalars_print(report, indent);
    if (rank == 1)
        vectors_print(report, indent);
    for (size_t i = 0; rank > 1 && i < report->op_count; i++) {
        struct values values = values_get(report, i);
        if (report->op_count > 1)
            printf("%s%s:\n", indent, values.name);
        matrices_print(&values, report->op_count == 1 ? indent : titled ? "    " : "  ");
    }
}

void report_print_layout(const axf_view *view)
{
    printf("\"dtype\":\"%s\",\"shape\":[", axf_dtype_name(view->dtype));
    for (int axis = 0; axis < view->rank; axis++)
        printf("%s%" PRId64, axis ? "," : "", view->shape[axis]);
    putchar(']');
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

void report_print_json(const struct report *report)
{
    fputs("{\"source\":", stdout);
    text_print_json(stdout, report->source);
    fputs(",\"tensor\":", stdout);
    text_print_json(stdout, report->tensor);
    putchar(',');
    report_print_layout(report->view);
    fputs(",\"device\":", stdout);
    text_print_json(stdout, axf_result_device(report->result));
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
