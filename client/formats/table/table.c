#include "client/formats/table/table.h"

#include "client/common/name_list.h"
#include "client/formats/table/categories.h"
#include "client/formats/table/layout.h"
#include "client/formats/table/summary.h"
#include "proto/dtype.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    KIND_OPERAND = 1 << CELL_KINDS // marks a column of labels or weights
};

struct table {
    struct table_source source;
    struct table_options options;
    struct missing missing;
    struct lines lines;
    struct layout layout;
    struct record record;
    struct decimal_mark decimal;
    axf_view view;
    size_t element_bytes;
    size_t *picked; // the text's column for each of the view's, and then those of `text_count`
    size_t picked_count;
    size_t text_count;    // columns that were left out for holding no number, and must stay so
    unsigned char *kinds; // for each of the text's columns, a bit for each kind of its first cells
    char **labels;        // of the layout's names

    char *row; // the elements of a row that did not fit in the caller's bytes
    size_t row_bytes;
    size_t row_left;
    int64_t rows;
    bool waiting;        // the record has been read, but is not yet converted
    int64_t hollows;     // rows of separators alone that are still to come before it
    int64_t hollow_line; // of the first of them
    int64_t blank_line;  // the first since the last row, or 0
    int64_t comments;
    struct summary summary;
    bool doubted, hashed; // each has been remarked on
    bool failed;
    struct failure failure;
};

static bool doubt_note(struct table *table, int64_t line, const char *doubt)
{
    bool first = !table->doubted;
    table->doubted = true;
    return !first ||
           remarks_add(table->source.remarks, REMARK_DOUBT, &table->failure,
                       "%s: line %" PRId64 ": %s", table->source.path, line, SPELLED(doubt));
}

// ---- Opening ------------------------------------------------------------------------------------

// From the first cell in the held text that shows the mark. `picked` cells alone, or any.
static void decimal_find(struct table *table, bool picked)
{
    struct record *record = &table->record;
    struct failure ignored; // it comes again when the row is read
    table->lines.next = table->layout.start;
    while (!table->decimal.certain && record_next(record, &table->lines, &ignored) == STEP_FOUND)
        for (size_t i = 0; i < (picked ? table->picked_count : record->count); i++) {
            size_t column = picked ? table->picked[i] : i;
            char mark = column < record->count ? cell_mark(record->cells[column]) : 0;
            if (mark) {
                table->decimal = (struct decimal_mark){mark, true};
                break;
            }
        }
}

static void kinds_find(struct table *table)
{
    unsigned char *kinds = table->kinds;
    struct record *record = &table->record;
    struct failure ignored; // it comes again when the row is read
    table->lines.next = table->layout.start;
    while (record_next(record, &table->lines, &ignored) == STEP_FOUND)
        for (size_t i = 0; i < record->filled && i < table->layout.width; i++)
            if (!(kinds[i] & 1 << CELL_NUMBER))
                kinds[i] |= 1 << record_classify(record, i);
}

static bool kinds_are_text(unsigned kinds)
{
    return !(kinds & 1 << CELL_NUMBER) && kinds & (1 << CELL_NUMERAL | 1 << CELL_TEXT);
}

static bool omissions_remark(struct table *table, bool index, struct failure *failure)
{
    struct layout *layout = &table->layout;
    const struct table_source *source = &table->source;
    if ((index || layout->row_names) &&
        !remarks_add(source->remarks, REMARK_OMISSION, failure,
                     "%s: left out, as an index: column 0", source->path))
        return false;
    if (table->text_count == 0)
        return true;
    // Without names, nothing would say which columns are left.
    if (!layout->names && !layout_name_columns(layout, NULL, failure))
        return false;
    struct name_list names = {0};
    for (size_t i = 0; i < table->text_count; i++)
        name_list_add(&names, layout->names[table->picked[table->picked_count + i]]);
    return remarks_add(source->remarks, REMARK_OMISSION, failure,
                       "%s: left out, for holding no numbers: %s", source->path,
                       name_list_text(&names));
}

static bool operands_mark(struct table *table, struct failure *failure)
{
    for (size_t i = 0; i < sizeof table->options.operands / sizeof *table->options.operands; i++) {
        size_t count = 0;
        const char *name = table->options.operands[i];
        if (name && !columns_pick(table->picked, &count, &table->layout, name, NULL, failure))
            return false;
        while (count > 0)
            table->kinds[table->picked[--count]] |= KIND_OPERAND;
    }
    return true;
}

// Picks the columns that the table's use calls for.
static bool columns_choose(struct table *table, struct failure *failure)
{
    const struct layout *layout = &table->layout;
    enum table_use use = table->options.use;
    const unsigned char *kinds = table->kinds;
    bool index = use == TABLE_POOLED && layout->indexed;
    size_t first = layout->row_names || index, numeric = 0;
    if (!operands_mark(table, failure))
        return false;
    for (size_t i = first; i < layout->width; i++)
        numeric += !kinds_are_text(kinds[i]) && !(kinds[i] & KIND_OPERAND);
    bool sifts = use == TABLE_BY_COLUMN ? numeric > 0 : use == TABLE_POOLED && numeric == 1;
    for (size_t i = first; i < layout->width; i++) {
        if (kinds[i] & KIND_OPERAND)
            continue;
        if (sifts && kinds_are_text(kinds[i]))
            table->picked[numeric + table->text_count++] = i;
        else
            table->picked[table->picked_count++] = i;
    }
    if (table->picked_count == 0 && first < layout->width)
        return failure_set(failure, "it has no column but those of the labels and weights");
    return omissions_remark(table, index, failure);
}

static bool doubts_note(struct table *table)
{
    const struct layout *layout = &table->layout;
    return (!layout->open_line || table->options.columns ||
            doubt_note(table, layout->open_line,
                       "its last column is empty: that may be NaNs, or a separator too many; "
                       "{columns} picks those to read")) &&
           (!layout->rule_line ||
            doubt_note(table, layout->rule_line,
                       "dashes alone may be a rule or missing values; give {missing -} if they "
                       "are, or else delete the line"));
}

static bool table_prepare(struct table *table, struct failure *failure)
{
    const struct table_options *options = &table->options;
    axf_dtype dtype = table->source.dtype ? table->source.dtype : AXF_F64;
    if (!missing_parse(&table->missing, table->source.missing, dtype, failure) ||
        !lines_open(&table->lines, &table->source, options, failure) ||
        !layout_find(&table->layout, &table->lines, &table->missing, options, failure))
        return false;
    table->record.dialect = &table->layout.dialect;
    table->picked = calloc(table->layout.width, sizeof *table->picked);
    table->kinds = calloc(table->layout.width, sizeof *table->kinds);
    if (!table->picked || !table->kinds || !doubts_note(table))
        return failure_no_memory(failure);
    kinds_find(table);
    if (!(options->columns ? columns_pick(table->picked, &table->picked_count, &table->layout,
                                          options->columns, options->picker, failure)
                           : columns_choose(table, failure)))
        return false;
    table->decimal = (struct decimal_mark){options->decimal, options->decimal != 0};
    decimal_find(table, true);
    if (table->picked_count < table->layout.width)
        decimal_find(table, false);
    table->lines.next = table->layout.start;
    table->lines.held = 0;

    axf_view_init(&table->view, dtype, table->picked_count > 1 ? 2 : 1,
                  (int64_t[]){1, (int64_t)table->picked_count});
    table->view.shape[0] = AXF_UNKNOWN_EXTENT;
    table->element_bytes = (size_t)dtype_size((enum dtype)dtype);
    table->row_bytes = table->picked_count * table->element_bytes;
    table->row = malloc(table->row_bytes);
    if (table->layout.names)
        table->labels = malloc(table->picked_count * sizeof *table->labels);
    if (!table->row || (table->layout.names && !table->labels))
        return failure_no_memory(failure);
    for (size_t i = 0; table->layout.names && i < table->picked_count; i++)
        table->labels[i] = table->layout.names[table->picked[i]];
    return true;
}

bool table_open(struct table **table, const struct table_source *source,
                const struct table_options *options, struct failure *failure)
{
    *table = calloc(1, sizeof **table);
    if (!*table)
        return failure_no_memory(failure);
    (*table)->source = *source;
    (*table)->options = *options;
    if (table_prepare(*table, failure))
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
    free(table->kinds);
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

bool table_has_prose(const struct table *table)
{
    return table->layout.titled || table->comments > table->layout.commented;
}

// ---- Rows ---------------------------------------------------------------------------------------

static bool width_refuse(struct table *table)
{
    const struct record *record = &table->record;
    size_t width = table->layout.width,
           count = record->count < width ? record->count : record->filled;
    char shown[CELL_SHOWN_BYTES];
    bool commas = table->layout.dialect.separator == ',' && width + count == 3 &&
                  !table->decimal.mark && !table->layout.names &&
                  cell_classify(record->cells[0]) == CELL_NUMBER;
    return failure_set(&table->failure,
                       "line %" PRId64 ": %zu cell%s, from '%s', but the table has %zu column%s%s",
                       record->line, count, count == 1 ? "" : "s",
                       cell_show(shown, record->cells[0]), width, width == 1 ? "" : "s",
                       commas ? SPELLED("; if its commas are decimal, give {decimal comma}") : "");
}

// Puts the cell and its place before the failure's cause.
static bool cell_refuse(struct table *table, size_t column)
{
    struct failure cause = table->failure;
    char shown[CELL_SHOWN_BYTES], name[CELL_SHOWN_BYTES + sizeof " ()"] = "";
    if (table->layout.names)
        snprintf(name, sizeof name, " (%.*s)", CELL_SHOWN_BYTES, table->layout.names[column]);
    return failure_set(&table->failure, "line %" PRId64 ", column %zu%s: '%s' %s",
                       table->record.line, column, name,
                       cell_show(shown, table->record.cells[column]), cause.text);
}

// For a cell that could not be read, with the options that may be the way round.
static bool word_refuse(struct table *table, size_t column)
{
    struct span cell = table->record.cells[column];
    char shown[CELL_SHOWN_BYTES];
    cell_refuse(table, column);
    if (record_classify(&table->record, column) <= CELL_WORD)
        return false;
    if (kinds_are_text(table->kinds[column]) && table->layout.width > 1)
        return failure_append(&table->failure, "; {columns} picks the columns to read");
    if (!table->layout.names && table->record.line < table->layout.body.line &&
        table->record.count != table->layout.body.width)
        return false; // it is above the table
    if (table->rows == 0 && !table->layout.names && !table->options.header)
        failure_append(&table->failure, "; if the line names the columns, give {header yes}");
    else if (table->rows == 0 && table->picked_count > 1 && !table->options.columns)
        failure_append(&table->failure, "; {columns} picks the columns to read");
    // With digits it is rather a value in another form, which must not be left out.
    if (*cell_show(shown, cell) && cell.end - cell.begin < CELL_SHOWN_BYTES / 2 &&
        !strpbrk(shown, ",'123456789"))
        failure_append(&table->failure, "; if it stands for a missing value, give {missing '%s'}",
                       shown);
    return false;
}

static bool missing_store(char *element, struct table *table)
{
    return number_store_special(element, table->view.dtype, NAN) == NUMBER_STORED ||
           failure_set(&table->failure, "stands for NaN, which %s cannot hold",
                       dtype_word((enum dtype)table->view.dtype));
}

// Two such numbers that differ could compare as equal, and a copy would change them.
static bool rounding_check(const char *element, struct span cell, struct table *table)
{
    double value;
    memcpy(&value, element, sizeof value);
    return !(fabs(value) >= 0x1p53) || !cell_is_rounded(cell, value, table->decimal.mark) ||
           failure_set(&table->failure,
                       "has more digits than %s holds; give {dtype %s} to keep them, or {dtype %s} "
                       "to round",
                       dtype_word(DTYPE_F64), dtype_word(value < 0x1p63 ? DTYPE_I64 : DTYPE_U64),
                       dtype_word(DTYPE_F64));
}

// NA may be a name, so only an empty cell, or one that is declared so, is missing.
static bool category_convert(char *element, struct span cell, struct table *table)
{
    const bool missing = cell.begin == cell.end || missing_has_word(&table->missing, cell);
    const int64_t number = missing ? -1 : categories_number(table->options.categories, cell);
    memcpy(element, &number, sizeof number);
    return missing || number >= 0 || failure_no_memory(&table->failure);
}

static bool cell_convert(char *element, struct span cell, struct table *table)
{
    const struct missing *missing = &table->missing;
    if (table->options.categories)
        return category_convert(element, cell, table);
    if (missing->word_count && missing_has_word(missing, cell))
        return missing_store(element, table);
    if (!cell_read(element, table->view.dtype, cell, &table->decimal,
                   table->layout.dialect.separator, &table->failure))
        return false;
    if (missing->element_count && missing_has_element(missing, element))
        return missing_store(element, table);
    return table->source.dtype || table->options.rounded || rounding_check(element, cell, table);
}

static bool text_check(struct table *table)
{
    for (size_t i = 0; i < table->text_count; i++) {
        size_t column = table->picked[table->picked_count + i];
        double ignored;
        if (cell_number(&ignored, table->record.cells[column])) {
            failure_set(&table->failure,
                        "is a number in a column of text; {columns} picks the columns to read");
            return cell_refuse(table, column);
        }
    }
    return true;
}

static bool record_is_uniform(const struct record *record)
{
    return record->filled > 1 &&
           cells_are_equal(record->cells[record->filled - 2], record->cells[record->filled - 1]);
}

static bool row_convert(char *elements, struct table *table)
{
    const struct record *record = &table->record;
    if (record->count < table->layout.width || record->filled > table->layout.width)
        return width_refuse(table);
    for (size_t i = 0; i < table->picked_count; i++, elements += table->element_bytes)
        if (!cell_convert(elements, record->cells[table->picked[i]], table))
            return word_refuse(table, table->picked[i]);
    table->rows++;
    return text_check(table);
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
        !record_split(record, comment, table->layout.dialect.separator) ||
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

static const char padding_doubt[] = "separators alone may be a row of NaNs or a spreadsheet's "
                                    "padding; write nan in its cells, or delete the line";

// Separators alone are how pandas writes a row of NaNs, and also how a spreadsheet pads its data.
// So they are counted, and become rows only between other rows.
static bool gap_note(struct table *table)
{
    const struct record *record = &table->record;
    if (record->comment.begin) {
        table->comments++;
        return comment_check(table);
    }
    if (!record->hollow) {
        table->blank_line =
            table->blank_line || table->rows == 0 ? table->blank_line : record->line;
        return true;
    }
    if (table->rows > 0 && table->hollows++ == 0)
        table->hollow_line = record->line;
    return table->rows > 0 || doubt_note(table, record->line, padding_doubt);
}

static bool row_note(struct table *table)
{
    int64_t blank_line = table->blank_line;
    table->blank_line = 0;
    if (blank_line && table->layout.width == 1)
        return doubt_note(table, blank_line,
                          "in one column, a blank line may be a missing value; write nan in it, or "
                          "delete the line");
    if (!table->record.hashed || table->hashed || table->layout.dialect.hash_rows == HASH_ROWS_ALL)
        return true;
    table->hashed = true;
    return remarks_add(table->source.remarks, REMARK_OMISSION, &table->failure,
                       "%s: line %" PRId64
                       " is read as a row; a space after its # makes it a comment",
                       table->source.path, table->record.line);
}

static bool end_note(struct table *table)
{
    return (table->hollows == 0 || doubt_note(table, table->hollow_line, padding_doubt)) &&
           summary_check(&table->summary, table->options.skip_footer, &table->failure);
}

static enum step record_find(struct table *table)
{
    struct record *record = &table->record;
    bool summarised = table->picked_count < table->layout.width && !table->options.summary_kept;
    for (;;) {
        enum step step = record_next(record, &table->lines, &table->failure);
        if (step != STEP_FOUND)
            return step == STEP_END && end_note(table) ? STEP_END : STEP_FAILED;
        if (summarised && (record->count > 0 || record->hollow || record->comment.begin))
            summary_note(&table->summary, record);
        if (record->count > 0)
            return row_note(table) ? STEP_FOUND : STEP_FAILED;
        if (!gap_note(table))
            return STEP_FAILED;
    }
}

static bool hollow_convert(char *elements, struct table *table)
{
    table->hollows--;
    if (table->options.categories) {
        memset(elements, -1, table->row_bytes);
        return true;
    }
    for (size_t i = 0; i < table->picked_count; i++, elements += table->element_bytes)
        if (number_store_special(elements, table->view.dtype, NAN) != NUMBER_STORED)
            return failure_set(&table->failure,
                               "line %" PRId64 ": a row of empty cells stands for NaN, which %s "
                               "cannot hold",
                               table->hollow_line, dtype_word((enum dtype)table->view.dtype));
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
    // A fault in the very first row of the data is its own, and so is one in a row of one word.
    if (!converted && !record_is_uniform(&table->record) &&
        (table->rows > 0 || table->record.line < table->layout.body.line))
        layout_advise(&table->layout, table->record.line, &table->failure);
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
