#include "client/formats/table.h"

#include "client/formats/table_cell.h"
#include "client/formats/table_layout.h"
#include "proto/dtype.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct table {
    struct lines lines;
    struct layout layout;
    struct record record;
    struct decimal_mark decimal;
    axf_view view;
    size_t element_bytes;
    size_t *picked; // the text's column for each of the view's
    size_t picked_count;
    char **labels; // of the layout's names

    char *row; // the elements of a row that did not fit in the caller's bytes
    size_t row_bytes;
    size_t row_left;
    int64_t rows;
    bool waiting;        // the record has been read, but is not yet converted
    int64_t hollows;     // rows of separators alone that are still to come before it
    int64_t hollow_line; // of the first of them
    int64_t padding_line;
    int64_t totals;     // rows that are headed as a total is
    int64_t total_line; // of the latest row, if it is one of them
    bool failed;
    struct failure failure;
};

// From the first cell in the held text that shows the mark. `picked` cells alone, or any.
static void decimal_find(struct table *table, bool picked)
{
    struct record *record = &table->record;
    struct failure ignored; // it comes again when the row is read
    table->lines.next = table->layout.start;
    while (!table->decimal.certain &&
           record_next(record, &table->lines, table->layout.separator, &ignored) == STEP_FOUND)
        for (size_t i = 0; i < (picked ? table->picked_count : record->count); i++) {
            size_t column = picked ? table->picked[i] : i;
            char mark = column < record->count ? cell_mark(record->cells[column]) : 0;
            if (mark) {
                table->decimal = (struct decimal_mark){mark, true};
                break;
            }
        }
}

static bool table_prepare(struct table *table, const struct table_options *options,
                          struct failure *failure)
{
    if (!layout_find(&table->layout, &table->lines, options->decimal, failure) ||
        !columns_pick(&table->picked, &table->picked_count, &table->layout, options->columns,
                      failure))
        return false;
    table->decimal = (struct decimal_mark){options->decimal, options->decimal != 0};
    decimal_find(table, true);
    if (table->picked_count < table->layout.width)
        decimal_find(table, false);
    table->lines.next = table->layout.start;
    table->lines.held = 0;

    axf_dtype dtype = options->dtype ? options->dtype : AXF_F64;
    axf_view_init(&table->view, dtype, table->picked_count > 1 ? 2 : 1,
                  (int64_t[]){1, (int64_t)table->picked_count});
    table->view.shape[0] = AXF_UNKNOWN_EXTENT;
    table->element_bytes = (size_t)dtype_size((enum dtype)dtype);
    table->row_bytes = table->picked_count * table->element_bytes;
    table->row = malloc(table->row_bytes);
    if (table->layout.names)
        table->labels = malloc(table->picked_count * sizeof *table->labels);
    if (!table->row || (table->layout.names && !table->labels))
        return failure_set(failure, "out of memory");
    for (size_t i = 0; table->layout.names && i < table->picked_count; i++)
        table->labels[i] = table->layout.names[table->picked[i]];
    return true;
}

bool table_open(struct table **table, axf_read_function *read, void *context,
                const struct table_options *options, struct failure *failure)
{
    *table = calloc(1, sizeof **table);
    if (!*table)
        return failure_set(failure, "out of memory");
    if (lines_open(&(*table)->lines, read, context, failure) &&
        table_prepare(*table, options, failure))
        return true;
    table_close(*table);
    *table = NULL;
    return false;
}

void table_close(struct table *table)
{
    if (!table)
        return;
    lines_close(&table->lines);
    layout_free(&table->layout);
    record_free(&table->record);
    free(table->picked);
    free(table->labels);
    free(table->row);
    free(table);
}

const axf_view *table_view(const struct table *table)
{
    return &table->view;
}

char *const *table_labels(const struct table *table)
{
    return table->labels;
}

int64_t table_padding_line(const struct table *table)
{
    return table->padding_line;
}

static bool width_refuse(struct table *table)
{
    const struct record *record = &table->record;
    size_t width = table->layout.width,
           count = record->count < width ? record->count : record->filled;
    char shown[CELL_SHOWN_BYTES];
    bool commas = table->layout.separator == ',' && width + count == 3 && !table->decimal.mark &&
                  !table->layout.names && cell_classify(record->cells[0]) == CELL_NUMBER;
    return failure_set(&table->failure,
                       "line %" PRId64 ": %zu cell%s, from '%s', but the table has %zu column%s%s",
                       record->line, count, count == 1 ? "" : "s",
                       cell_show(shown, record->cells[0]), width, width == 1 ? "" : "s",
                       commas ? "; if its commas are decimal, give --decimal comma" : "");
}

// Puts the cell and its place before the cause that cell_read gave.
static bool cell_refuse(struct table *table, size_t column)
{
    struct failure cause = table->failure;
    struct span cell = table->record.cells[column];
    char shown[CELL_SHOWN_BYTES], name[CELL_SHOWN_BYTES + sizeof " ()"] = "";
    if (table->layout.names)
        snprintf(name, sizeof name, " (%.*s)", CELL_SHOWN_BYTES, table->layout.names[column]);
    bool text_column =
        table->rows == 0 && table->layout.width > 1 && cell_classify(cell) >= CELL_NUMERAL;
    return failure_set(&table->failure, "line %" PRId64 ", column %zu%s: '%s' %s%s",
                       table->record.line, column, name, cell_show(shown, cell), cause.text,
                       text_column ? "; --columns picks the columns to read" : "");
}

// With its word in a column that is not read, a total would pass for data and count twice.
static void total_note(struct table *table)
{
    static const char *const words[] = {"total", "totals", "total:", "grand total", "sum"};
    table->total_line = 0;
    for (size_t column = 0; column < table->record.filled; column++) {
        struct span cell = table->record.cells[column];
        if (cell.begin == cell.end || *cell.begin <= '9') // most cells are numbers
            continue;
        for (size_t i = 0; i < sizeof words / sizeof *words; i++)
            if (cell_is(cell, words[i]))
                table->total_line = table->record.line;
    }
    table->totals += table->total_line > 0;
}

static bool row_convert(char *elements, struct table *table)
{
    const struct record *record = &table->record;
    if (record->count < table->layout.width || record->filled > table->layout.width)
        return width_refuse(table);
    for (size_t i = 0; i < table->picked_count; i++, elements += table->element_bytes)
        if (!cell_read(elements, table->view.dtype, record->cells[table->picked[i]],
                       &table->decimal, table->layout.separator, &table->failure))
            return cell_refuse(table, table->picked[i]);
    if (table->picked_count < table->layout.width)
        total_note(table);
    table->rows++;
    return true;
}

// As a spreadsheet shows a number that is too wide for its column.
static bool cell_is_hashes(struct span cell)
{
    ptrdiff_t length = cell.end - cell.begin;
    return length > 1 && (ptrdiff_t)strspn(cell.begin, "#") >= length;
}

// Where the first column holds text, "#ff0000,3" may be a row. So may "#####,3" in any table.
static bool comment_check(struct table *table)
{
    struct record *record = &table->record;
    struct span comment = record->comment;
    if (comment.begin == comment.end || *comment.begin == ' ' || *comment.begin == '\t' ||
        !record_split(record, comment, table->layout.separator) ||
        record->count < table->layout.width || record->filled > table->layout.width)
        return true;
    bool hashes = record->filled > 1 && cell_is_hashes(record->cells[0]);
    for (size_t i = 0; i < table->picked_count; i++)
        if (table->picked[i] == 0 ? !hashes
                                  : cell_classify(record->cells[table->picked[i]]) > CELL_WORD)
            return true;
    return failure_set(&table->failure,
                       "line %" PRId64 ": ambiguous: if it is a comment, put a space after the #; "
                       "if it is a row, quote its first cell",
                       record->line);
}

// Separators alone are how pandas writes a row of NaNs, and also how a spreadsheet pads its data.
// So they are counted, and become rows only between other rows.
static enum step record_find(struct table *table)
{
    struct record *record = &table->record;
    enum step step;
    for (;;) {
        step = record_next(record, &table->lines, table->layout.separator, &table->failure);
        if (step != STEP_FOUND || record->count > 0)
            break;
        if (!comment_check(table))
            return STEP_FAILED;
        if (record->hollow && table->rows > 0 && table->hollows++ == 0)
            table->hollow_line = record->line;
        if (record->hollow && table->rows == 0 && !table->padding_line)
            table->padding_line = record->line;
    }
    if (step == STEP_END && table->hollows > 0 && !table->padding_line)
        table->padding_line = table->hollow_line;
    if (step == STEP_END && table->total_line && table->totals == 1 && table->rows > 1) {
        failure_set(&table->failure,
                    "line %" PRId64 ": the last row is headed as a total, which would count twice; "
                    "begin it with '# ', or rename it if it is data",
                    table->total_line);
        return STEP_FAILED;
    }
    return step;
}

static bool hollow_convert(char *elements, struct table *table)
{
    table->hollows--;
    for (size_t i = 0; i < table->picked_count; i++, elements += table->element_bytes)
        if (number_store_special(elements, table->view.dtype, NAN) != NUMBER_STORED)
            return failure_set(&table->failure,
                               "line %" PRId64 ": a row of empty cells stands for NaN, which %s "
                               "cannot hold",
                               table->hollow_line, dtype_name((enum dtype)table->view.dtype));
    return true;
}

static enum step row_read(char *elements, struct table *table)
{
    enum step step = table->waiting ? STEP_FOUND : record_find(table);
    if (step != STEP_FOUND)
        return step;
    table->waiting = table->hollows > 0;
    bool converted =
        table->waiting ? hollow_convert(elements, table) : row_convert(elements, table);
    return converted ? STEP_FOUND : STEP_FAILED;
}

ptrdiff_t table_read(void *data, size_t size, struct table *table, struct failure *failure)
{
    char *next = data, *end = next + size;
    while (next < end && !table->failed) {
        size_t room = (size_t)(end - next);
        if (table->row_left) {
            size_t part = table->row_left < room ? table->row_left : room;
            next = mempcpy(next, table->row + table->row_bytes - table->row_left, part);
            table->row_left -= part;
            continue;
        }
        bool fits = table->row_bytes <= room;
        enum step step = row_read(fits ? next : table->row, table);
        table->failed = step == STEP_FAILED;
        if (step != STEP_FOUND)
            break;
        if (fits)
            next += table->row_bytes;
        else
            table->row_left = table->row_bytes;
    }
    if (table->failed)
        *failure = table->failure;
    return table->failed ? -1 : next - (char *)data;
}
