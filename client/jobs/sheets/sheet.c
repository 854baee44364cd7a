#include "client/jobs/sheets/sheet.h"

#include "client/common/array.h"
#include "client/common/printable.h"
#include "client/common/shape.h"
#include "client/jobs/sheets/report.h"

#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

bool sheet_is_wanted(const struct sheet_options *options)
{
    return options->sort || options->top || options->output;
}

static bool sorted_find(struct sheet *sheet, const char *name, struct failure *failure)
{
    struct failure names = {0};
    for (int i = 0; i < sheet->kind->column_count; i++) {
        const struct column *column = &sheet->kind->columns[i];
        if (strcmp(name, column->name) == 0 || (column->alias && strcmp(name, column->alias) == 0))
            sheet->sorted = i;
        if (!column->textual)
            failure_append(&names, ", %s", column->name);
    }
    return sheet->sorted >= 0 ||
           failure_set(failure, "{sort '%.100s'} is no column; use tensor%.300s", name, names.text);
}

bool sheet_open(struct sheet *sheet, const struct sheet_kind *kind,
                const struct sheet_options *options, const char *const *inputs, int input_count,
                struct failure *failure)
{
    *sheet = (struct sheet){.kind = kind,
                            .options = *options,
                            .sorted = -1,
                            .inputs = inputs,
                            .input_count = input_count};
    return (!options->sort || sorted_find(sheet, options->sort, failure)) &&
           (!options->output || report_prepare(sheet, failure));
}

static void row_free(struct row *row, const struct sheet *sheet)
{
    if (!row)
        return;
    for (int i = 0; i < sheet->kind->column_count; i++)
        if (row->cells[i].kind == CELL_TEXT)
            free(row->cells[i].text);
    free(row->distribution);
    free(row);
}

static void rows_cut(struct sheet *sheet, size_t kept)
{
    while (sheet->row_count > kept)
        row_free(sheet->rows[--sheet->row_count], sheet);
}

void sheet_close(struct sheet *sheet)
{
    rows_cut(sheet, 0);
    free(sheet->rows);
    row_free(sheet->total, sheet);
    remarks_free(&sheet->notes);
}

// ---- Rows

static struct row *row_create(const struct sheet *sheet)
{
    return calloc(1, sizeof(struct row) + (size_t)sheet->kind->column_count * sizeof(struct cell));
}

struct row *sheet_add(struct sheet *sheet, const void *group)
{
    struct row **rows =
        array_reserve(sheet->rows, &sheet->row_capacity, sheet->row_count, sizeof(struct row *));
    sheet->rows = rows ? rows : sheet->rows;
    struct row *row = rows ? row_create(sheet) : NULL;
    if (!row)
        return NULL;
    row->number = sheet->row_count++;
    row->run = group && group == sheet->group && row->number > 0 ? rows[row->number - 1]->run
                                                                 : row->number;
    sheet->group = group;
    return rows[row->number] = row;
}

struct row *sheet_add_total(struct sheet *sheet, int64_t elements, bool whole, bool floats)
{
    struct row *row = sheet->total = row_create(sheet);
    if (!row)
        return NULL;
    row->cells[sheet->sourced ? COLUMN_SOURCE : COLUMN_TENSOR] =
        cell_text(sheet, "%stotal", whole ? "" : "partial ");
    if (floats)
        row->cells[COLUMN_DTYPE] = cell_text(sheet, "floats");
    row->cells[COLUMN_ELEMENTS] = cell_count(elements, false);
    return row;
}

void row_label(struct sheet *sheet, struct row *row, const char *source, const char *tensor,
               const char *dtype, const axf_view *view)
{
    char shape[SHAPE_TEXT_BYTES];
    row->cells[COLUMN_SOURCE] = cell_text(sheet, "%s", source);
    row->cells[COLUMN_TENSOR] = cell_text(sheet, "%s", tensor);
    row->cells[COLUMN_DTYPE] = cell_text(sheet, "%s", dtype);
    row->cells[COLUMN_SHAPE] = cell_text(sheet, "%s", shape_format(shape, view->shape, view->rank));
    if (view->rank == 0 || view->shape[0] != AXF_UNKNOWN_EXTENT)
        row->cells[COLUMN_ELEMENTS] = cell_count(view_count_elements(view), false);
}

uint32_t sheet_columns_shown(const struct sheet *sheet)
{
    uint32_t shown = 1U << COLUMN_TENSOR;
    for (size_t row = 0; row < sheet->row_count; row++)
        for (int i = !sheet->sourced; i < sheet->kind->column_count; i++)
            shown |= (uint32_t)(sheet->rows[row]->cells[i].kind != CELL_EMPTY) << i;
    return shown;
}

void sheet_note(struct sheet *sheet, const char *text)
{
    const struct cell cell = cell_text(sheet, "%s", text);
    sheet->exhausted |= cell.text && !remarks_add(&sheet->notes, REMARK_OMISSION,
                                                  &(struct failure){0}, "%s", cell.text);
    free(cell.text);
}

// ---- Order

static long double cell_number(const struct cell *cell)
{
    return cell->kind == CELL_REAL     ? (long double)cell->real
           : cell->kind == CELL_SIGNED ? (long double)cell->integer
                                       : (long double)cell->natural;
}

// Texts in natural order. Of numbers NaN comes first, and then the largest. Empty cells come last.
static int cell_compare(const struct cell *a, const struct cell *b)
{
    if (a->kind == CELL_EMPTY || b->kind == CELL_EMPTY)
        return (a->kind == CELL_EMPTY) - (b->kind == CELL_EMPTY);
    if (a->kind == CELL_TEXT)
        return strverscmp(a->text, b->text);
    const long double first = cell_number(a), second = cell_number(b);
    if (isnan(first) || isnan(second))
        return !isnan(first) - !isnan(second);
    return (first < second) - (first > second);
}

static int row_compare(const void *first, const void *second, void *sorted)
{
    const struct row *a = *(struct row *const *)first, *b = *(struct row *const *)second;
    const int column = *(const int *)sorted;
    int order = column < 0 ? 0 : cell_compare(&a->cells[column], &b->cells[column]);
    if (order == 0 && a->run == b->run)
        order = cell_compare(&a->cells[COLUMN_TENSOR], &b->cells[COLUMN_TENSOR]);
    return order ? order : (a->number > b->number) - (a->number < b->number);
}

// Whether the names agree up to a number, which is then the larger in the first.
static bool number_falls(const char *before, const char *after)
{
    size_t length = 0;
    while (before[length] && before[length] == after[length])
        length++;
    while (length > 0 && is_digit(before[length - 1]))
        length--;
    return is_digit(before[length]) && is_digit(after[length]) &&
           strtoull(before + length, NULL, 10) > strtoull(after + length, NULL, 10);
}

// A run whose layers are in order stays as it is, since that is often the model's own order.
static void runs_dissolve(struct sheet *sheet)
{
    for (size_t begin = 0, end; begin < sheet->row_count; begin = end) {
        const char *numbered = "";
        bool ordered = true;
        for (end = begin; end < sheet->row_count && sheet->rows[end]->run == begin; end++) {
            const char *name = sheet->rows[end]->cells[COLUMN_TENSOR].text;
            ordered = ordered && !number_falls(numbered, name);
            numbered = strpbrk(name, "0123456789") ? name : numbered;
        }
        for (size_t i = begin; ordered && i < end; i++)
            sheet->rows[i]->run = i;
    }
}

bool sheet_arrange(struct sheet *sheet, struct failure *failure)
{
    if (sheet->exhausted)
        return failure_no_memory(failure);
    runs_dissolve(sheet);
    if (sheet->row_count > 0)
        qsort_r(sheet->rows, sheet->row_count, sizeof(struct row *), row_compare, &sheet->sorted);
    if (sheet->options.top > 0)
        rows_cut(sheet, (size_t)sheet->options.top);
    return true;
}

// ---- Cells

struct cell cell_text(struct sheet *sheet, const char *format, ...)
{
    char *given;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&given, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : text_make_printable(given);
    sheet->exhausted |= !text;
    return (struct cell){.text = text, .kind = text ? CELL_TEXT : CELL_EMPTY};
}

struct cell cell_count(int64_t count, bool alarming)
{
    return (struct cell){.integer = count, .kind = CELL_SIGNED, .alarming = alarming};
}

struct cell cell_real(double value, int digits)
{
    return (struct cell){
        .real = value, .kind = CELL_REAL, .digits = (uint8_t)digits, .alarming = !isfinite(value)};
}

const char *cell_format(char text[NUMBER_BYTES], const struct cell *cell, bool exact)
{
    if (cell->kind == CELL_TEXT || cell->kind == CELL_EMPTY)
        return cell->kind == CELL_TEXT ? cell->text : "";
    if (cell->kind == CELL_SIZE && !exact)
        return text_size(text, cell->natural);
    if (cell->kind != CELL_REAL)
        number_format(text, cell->kind == CELL_SIGNED ? AXF_I64 : AXF_U64, &cell->natural, 0);
    else if (!exact && isfinite(cell->real))
        snprintf(text, NUMBER_BYTES, "%.*g",
                 cell->digits < DBL_DECIMAL_DIG ? cell->digits : DBL_DECIMAL_DIG, cell->real);
    else if (cell->single)
        number_format(text, AXF_F32, &(float){(float)cell->real}, 0);
    else
        number_format(text, AXF_F64, &cell->real, 0);
    return text;
}
