// Text is never abridged, and one operation on one tensor prints nothing but its numbers and their
// labels, so that scripts can read it. The results of a report have one shape, but for those of
// top-k and a histogram.
#include "client/cli/work/report.h"

#include "client/cli/work/bars.h"
#include "client/common/number.h"
#include "client/terminal/progress.h"
#include "client/terminal/streams.h"
#include "client/terminal/text.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

// The elements of one operation's result.
struct values {
    const char *name;
    const axf_view *view;
    const void *data;
    int64_t count;
};

// Those that have one shape.
struct value_list {
    struct values items[SPEC_MAX_OPS];
    size_t count;
    bool named;                // there are several operations, so the text says which is which
    const char *const *labels; // along their last axis, or NULL
    const char *const *rows;   // along the one before
    bool transposed;           // matrices print a line for each place on their last axis
};

static struct values values_get(const struct report *report, size_t index)
{
    const axf_view *view = &report->outcome->views[index];
    return (struct values){report->args->names[index], view, report->outcome->data[index],
                           view_count_elements(view)};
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
static void scalars_print(const struct value_list *results, const char *indent)
{
    int width = 0;
    for (size_t i = 0; i < results->count; i++) {
        int length = (int)strlen(results->items[i].name);
        width = length > width ? length : width;
    }
    for (size_t i = 0; i < results->count; i++) {
        fputs(indent, stdout);
        if (results->named)
            printf("%-*s  ", width, results->items[i].name);
        value_print(&results->items[i], 0, "", 0);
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

// `name` may be NULL.
static void margin_print(const char *indent, const char *name, int margin)
{
    fputs(indent, stdout);
    if (name)
        text_print(stdout, name);
    printf("%*s", margin - (name ? text_width(name) : 0), "");
}

// A column for each operation, after one of labels if there are any.
static void vectors_print(const struct value_list *results, const char *indent)
{
    const struct values *columns = results->items;
    int widths[SPEC_MAX_OPS] = {0};
    int margin = results->labels ? labels_width(results->labels, columns[0].count) + 2 : 0;
    if (results->named) {
        printf("%s%*s", indent, margin, "");
        for (size_t i = 0; i < results->count; i++) {
            widths[i] = values_width(&columns[i], (int)strlen(columns[i].name));
            printf("%s%*s", i ? "  " : "", widths[i], columns[i].name);
        }
        putchar('\n');
    }
    for (int64_t row = 0; row < columns[0].count && !ferror(stdout); row++) {
        margin_print(indent, results->labels ? results->labels[row] : NULL, margin);
        for (size_t i = 0; i < results->count; i++)
            value_print(&columns[i], row, i ? "  " : "", widths[i]);
        putchar('\n');
    }
}

// A line for each run along the last axis, and a blank line between matrices.
static void matrices_print(const struct values *values, const struct value_list *list,
                           const char *indent)
{
    const bool transposed = list->transposed;
    const int64_t columns = values->view->shape[values->view->rank - 1 - transposed];
    const int64_t rows = values->view->shape[values->view->rank - 2 + transposed];
    const char *const *headings = transposed ? list->rows : list->labels;
    const char *const *names = transposed ? list->labels : list->rows;
    const int width = values_width(values, labels_width(headings, columns));
    const int margin = names ? labels_width(names, rows) + 2 : 0;
    for (int64_t i = 0; headings && i < columns; i++) {
        margin_print(i ? "  " : indent, NULL, (i ? 0 : margin) + width - text_width(headings[i]));
        text_print(stdout, headings[i]);
        fputs(i + 1 == columns ? "\n" : "", stdout);
    }
    for (int64_t i = 0; i < values->count && !ferror(stdout); i++) {
        const int64_t within = i % (rows * columns), row = within / columns, column = i % columns;
        if (i > 0 && within == 0)
            putchar('\n');
        if (column == 0)
            margin_print(indent, names ? names[row] : NULL, margin);
        value_print(values, transposed ? i - within + column * rows + row : i, column ? "  " : "",
                    width);
        if (column + 1 == columns)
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

// Returns the indent of what follows.
static const char *heading_print(const char *name, bool named, bool indented)
{
    if (named)
        printf("%s%s:\n", indented ? "  " : "", name);
    return named && indented ? "    " : named || indented ? "  " : "";
}

static void list_print(const struct value_list *list, bool indented)
{
    int64_t rank = list->count > 0 ? list->items[0].view->rank : -1;
    if (rank == 0)
        scalars_print(list, indented ? "  " : "");
    if (rank == 1)
        vectors_print(list, indented ? "  " : "");
    for (size_t i = 0; rank > 1 && i < list->count; i++)
        matrices_print(&list->items[i], list,
                       heading_print(list->items[i].name, list->named, indented));
}

void report_print_text(const struct report *report, bool indented)
{
    progress_erase();
    const struct reduce_args *args = report->args;
    const bool grouped = args->options.group_count > 0;
    const char *const *last = grouped ? args->groups : report->labels;
    // Named groups go down the page, as the rows that they come from did.
    struct value_list plain = {.named = args->count > 1,
                               .labels = last,
                               .rows = grouped ? report->labels : NULL,
                               .transposed = args->groups};
    struct value_list top = {.named = plain.named, .rows = last};
    struct values histogram = {0};
    for (size_t i = 0; i < args->count; i++) {
        const unsigned traits = op_traits((enum op)args->ops[i]);
        struct value_list *list = traits & OP_TOP ? &top : &plain;
        *(traits & OP_BINNED ? &histogram : &list->items[list->count++]) = values_get(report, i);
    }
    list_print(&plain, indented);
    list_print(&top, indented);
    if (!histogram.view)
        return;
    const char *indent = heading_print(histogram.name, plain.named, indented);
    const struct edges edges = args_edges(args, report->outcome->input.dtype);
    if (histogram.view->rank == 1 || bars_are_wanted())
        bars_print(&edges, histogram.view, histogram.data, last, indent);
    else
        matrices_print(&histogram, &(struct value_list){.rows = args->groups}, indent);
}

void report_add_row(struct grid *grid, const char *key, const struct report *report)
{
    const struct reduce_args *args = report->args;
    if (grid->count == 0 && args->count > 1) {
        grid_add(grid, COLOUR_HEADING, "tensor");
        for (size_t i = 0; i < args->count; i++)
            grid_add(grid, COLOUR_HEADING, args->names[i]);
    }
    grid_add(grid, COLOUR_PLAIN, key);
    for (size_t i = 0; i < args->count; i++) {
        char text[NUMBER_BYTES];
        struct values values = values_get(report, i);
        number_format(text, values.view->dtype, values.data, 0);
        grid_add(grid, COLOUR_PLAIN, text);
    }
}

void report_print_tally(size_t passed, size_t total, const char *quality, bool whole)
{
    if ((total == 0 && !whole) || !isatty(STDERR_FILENO))
        return;
    progress_erase();
    streams_flush();
    fprintf(stderr, "%s%zu of %zu tensor%s %s%s%s\n",
            colour_code(stderr, whole && passed == total ? COLOUR_GOOD : COLOUR_BAD), passed, total,
            total == 1 ? "" : "s", quality, whole ? "" : ", and more could not be read",
            colour_code(stderr, COLOUR_PLAIN));
}

void report_print_layout(const axf_view *view)
{
    char shape[SHAPE_TEXT_BYTES];
    printf("\"dtype\":\"%s\",\"shape\":%s", axf_dtype_name(view->dtype),
           shape_format(shape, view->shape, view->rank));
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

void report_print_number(axf_dtype dtype, const void *values, int64_t index)
{
    char text[NUMBER_BYTES];
    number_format(text, dtype, values, index);
    fputs(number_json(text), stdout);
}

void report_print_head(const char *path, const char *name, const axf_view *view, const char *device)
{
    progress_erase();
    json_print_text("{\"source\":", path);
    json_print_text(",\"tensor\":", name);
    putchar(',');
    report_print_layout(view);
    if (device)
        json_print_text(",\"device\":", device);
}

static void edges_print_json(const struct report *report)
{
    const struct edges edges = args_edges(report->args, report->outcome->input.dtype);
    for (int64_t i = 0; i <= edges.bins && !ferror(stdout); i++) {
        char text[NUMBER_BYTES];
        edge_format(text, &edges, i);
        printf("%s%s", i ? "," : ",\"edges\":[", number_json(text));
    }
    putchar(']');
}

void report_print_json(const struct report *report)
{
    const axf_view *input = &report->outcome->input;
    report_print_head(report->path, report->name, input, report->outcome->device);
    if (report->encoding)
        json_print_text(",\"encoding\":", report->encoding);
    if (report->column)
        json_print_text(",\"column\":", report->column);
    if (report->missing)
        printf(",\"missing\":%" PRId64, report->missing);
    if (report->joined)
        printf(",\"joined\":%zu", report->joined);
    if (report->labels) {
        for (int64_t i = 0; i < input->shape[input->rank - 1]; i++)
            json_print_text(i ? "," : ",\"columns\":[", report->labels[i]);
        putchar(']');
    }
    if (report->args->groups) {
        for (int64_t i = 0; i < report->args->options.group_count; i++)
            json_print_text(i ? "," : ",\"groups\":[", report->args->groups[i]);
        putchar(']');
    }
    fputs(",\"results\":{", stdout);
    for (size_t op = 0; op < report->args->count; op++) {
        struct values values = values_get(report, op);
        printf("%s\"%s\":{", op ? "," : "", values.name);
        report_print_layout(values.view);
        fputs(",\"values\":[", stdout);
        for (int64_t i = 0; i < values.count && !ferror(stdout); i++) {
            fputs(i ? "," : "", stdout);
            report_print_number(values.view->dtype, values.data, i);
        }
        putchar(']');
        if (report->args->ops[op] == AXF_HISTOGRAM)
            edges_print_json(report);
        putchar('}');
    }
    puts("}}");
}
