// Finds where a table's data begins, and its header. A row that may be data is taken as data: if it
// is not, reading it says so.
#include "client/formats/table/layout.h"

#include "client/formats/table/sample.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    COMPARED_NAMES = 64 // of two headers
};

static int64_t row_line(const struct row *row)
{
    return row->place.line + 1;
}

// The text from the first cell to the last that is filled, of a record without quotes.
static struct span record_span(const struct record *record)
{
    return (struct span){record->cells[0].begin, record->cells[record->filled - 1].end};
}

// ---- Where the data begins ----------------------------------------------------------------------

// Whether the rows from `first` to `end`, which have a header, are a table of their own and no mere
// details: they are alike and hold several numbers, or the header at `end` repeats their names.
static bool rows_are_table(struct sample *sample, size_t first, size_t end)
{
    const struct row *rows = sample->rows;
    size_t alike = first;
    while (alike < end && rows[alike].pattern == rows[first].pattern)
        alike++;
    if (alike == end && end - first > 1 && rows[first].kinds[CELL_NUMBER] > 1)
        return true;
    const struct record *upper = row_load(&sample->record, sample, first - 1);
    const struct record *lower = row_load(&sample->other, sample, end);
    size_t shared = 0;
    for (size_t i = 0; i < upper->filled && i < COMPARED_NAMES; i++)
        for (size_t j = 0; j < lower->filled && j < COMPARED_NAMES; j++)
            shared += upper->cells[i].begin != upper->cells[i].end &&
                      cells_are_equal(upper->cells[i], lower->cells[j]);
    return shared > 1;
}

// Whether a row of words, below rows with values, is a header and not a row with faults.
static bool row_begins_table(const struct row *row, const struct row *last, size_t widest,
                             bool headed)
{
    const struct row *values = row + 1;
    while (values < last && !row_has_values(values))
        values++;
    enum cell_kind lead = values->lead;
    if (row->filled > widest)
        return true;
    if (row->after_blank)
        return row->filled > 1 && (lead == CELL_NUMBER || lead == CELL_NUMERAL);
    return row->filled > 1 && !headed &&
           (lead == CELL_NUMBER || (lead == CELL_NUMERAL && !row_fits(row - 1, row)));
}

// The first row with values, other than details such as "Rate,100" above a header. `*floor` is the
// first row past those details.
static size_t values_find(size_t *floor, struct sample *sample)
{
    size_t first = sample->count, widest = 0;
    bool headed = false; // the values so far have a header of their own
    *floor = 0;
    for (size_t i = 0; i < sample->count; i++) {
        const struct row *row = &sample->rows[i], *below = row + 1;
        if (row_has_values(row)) {
            if (first > i) {
                first = i;
                headed = i > 0 && row_fits(row - 1, row) && row[-1].filled > 1;
            }
            if (row->lead != CELL_TEXT)
                break;
        } else if (first < i && i + 1 < sample->count && row_fits(row, below) &&
                   row_begins_table(row, &sample->rows[sample->count - 1], widest, headed) &&
                   !(headed && rows_are_table(sample, first, i))) {
            first = sample->count;
            *floor = i;
        }
        widest = row->filled > widest ? row->filled : widest;
    }
    for (size_t i = *floor; first == sample->count && i < sample->count; i++)
        if (sample->rows[i].kinds[CELL_WORD] && sample->rows[i].count > 1)
            first = i;
    return first;
}

// The header is the fullest of the rows just above the values, and the higher of two as full.
// Returns `values` if there is none.
static size_t header_find(struct sample *sample, size_t values, size_t floor)
{
    const struct row *rows = sample->rows;
    size_t header = values, most = 0;
    for (size_t i = values; i-- > floor;) {
        if (!row_fits(&rows[i], &rows[values]) && rows[i].kinds[CELL_TEXT])
            break;
        size_t names = rows[i].count - rows[i].kinds[CELL_EMPTY];
        if (names >= most && words_judge(sample, i, values, false) == ROLE_NAMES) {
            header = i;
            most = names;
        }
        if (rows[i].after_blank && header < values)
            break;
    }
    return header;
}

// The first row of data, which may have no value. `header` is `values` if there is none.
static size_t first_find(struct sample *sample, size_t header, size_t values, size_t floor,
                         enum table_header stated)
{
    bool headed = header < values;
    size_t first = values;
    for (size_t i = values; i-- > (headed ? header + 1 : floor);) {
        if (!headed && sample->rows[i].count != sample->rows[values].count)
            break;
        if (stated == TABLE_HEADER_NO || words_judge(sample, i, values, headed) == ROLE_DATA)
            first = i;
    }
    return first;
}

static void body_find(struct body *body, struct sample *sample, bool headed)
{
    const struct row *rows = sample->rows;
    size_t first = sample->count - 1;
    while (first > 0 && rows[first - 1].pattern == rows[first].pattern)
        first--;
    if (first == 0 || !row_has_values(&rows[first]) ||
        (headed && rows[first - 1].count == rows[first].count && row_has_values(&rows[first - 1])))
        return;
    for (size_t i = 0; i < first; i++) {
        if (rows[i].pattern == rows[first].pattern)
            return;
        const struct record *record = row_load(&sample->record, sample, i);
        if (record->count == 2 && cell_is(record->cells[0], "nodata_value"))
            cell_show(body->nodata, record->cells[1]);
    }
    body->line = row_line(&rows[first]);
    body->width = rows[first].count;
    if (!headed && row_fits(&rows[first - 1], &rows[first]) && !row_has_values(&rows[first - 1]))
        body->names_line = row_line(&rows[first - 1]);
}

void layout_advise(const struct layout *layout, int64_t line, struct failure *failure)
{
    const struct body *body = &layout->body;
    if (line > body->line)
        return;
    int64_t start = line < body->names_line ? body->names_line : body->line;
    failure_append(failure,
                   "; if the table begins at line %" PRId64 ", give {skip-rows %" PRId64 "}", start,
                   start - 1);
    if (*body->nodata)
        failure_append(failure, " {missing %s}", body->nodata);
}

// ---- Names --------------------------------------------------------------------------------------

bool layout_name_columns(struct layout *layout, const struct record *header,
                         struct failure *failure)
{
    layout->names = calloc(layout->width, sizeof *layout->names);
    for (size_t i = 0; layout->names && i < layout->width; i++) {
        struct span name = header && i >= layout->row_names ? header->cells[i - layout->row_names]
                                                            : (struct span){0};
        if (name.begin != name.end)
            layout->names[i] = strndup(name.begin, (size_t)(name.end - name.begin));
        else if (asprintf(&layout->names[i], "column %zu", i) < 0)
            layout->names[i] = NULL;
        if (!layout->names[i])
            return failure_no_memory(failure);
    }
    layout->indexed = header && layout->width > 1 &&
                      (cell_is(header->cells[0], "") || cell_is(header->cells[0], "Unnamed: 0"));
    return layout->names || failure_no_memory(failure);
}

// numpy.savetxt writes its header as a comment. If this is one, it is left in the sample's record.
static bool comment_is_header(struct sample *sample, struct span comment, size_t width)
{
    struct record *record = &sample->record;
    char separator = width == 1 ? SEPARATOR_BLANKS : sample->dialect->separator;
    if (!comment.begin || !record_split(record, comment, separator) || record->filled != width)
        return false;
    for (size_t i = 0; i < record->filled; i++)
        if (cell_classify(record->cells[i]) == CELL_TEXT)
            return true;
    return false;
}

// R gives the column of row names no name. Whether the row above `first` is such a header.
static enum row_role short_header_judge(struct sample *sample, size_t first)
{
    const struct row *row = &sample->rows[first], *above = row - 1;
    bool quoted = above->quoted && row->quoted;
    if (above->count + 1 != row->count || above->filled != above->count || row_has_values(above) ||
        (above->count == 1 && !quoted))
        return ROLE_DATA;
    const struct record *record = row_load(&sample->record, sample, first);
    struct span name = record->cells[0];
    if (record_classify(record, 0) > CELL_WORD || (quoted && !cell_has_mark(name)))
        return ROLE_NAMES;
    bool counts = cell_is(name, "0") || cell_is(name, "1");
    if (counts && first + 1 < sample->count)
        counts = cell_is(row_load(&sample->other, sample, first + 1)->cells[0],
                         *name.begin == '0' ? "1" : "2");
    // Between blanks, any title of so many words would do.
    if (sample->dialect->separator == SEPARATOR_BLANKS && !above->quoted)
        return counts && *name.begin == '1' ? ROLE_UNCLEAR : ROLE_DATA;
    return counts && first + 1 < sample->count ? ROLE_NAMES : ROLE_UNCLEAR;
}

// ---- Refusals -----------------------------------------------------------------------------------

// Of two columns that may be one, as "1,5" and "1 234" may.
static bool split_check(struct sample *sample, size_t first, bool titled, struct failure *failure)
{
    bool doubtful = titled;
    for (size_t i = first; i < sample->count; i++) {
        const struct record *record = row_load(&sample->record, sample, i);
        if (record->unquoted_size || cell_classify(record_span(record)) != CELL_NUMBER)
            return true;
        struct span last = record->cells[record->filled - 1];
        // Nobody writes a column of 05, or groups thousands with spaces between commas.
        for (const char *next = record->cells[0].begin; next < record->cells[0].end; next++)
            doubtful |= *next == ' ' || *next == '\xc2';
        doubtful |= record->filled > 1 && last.end - last.begin > 1 && last.begin[0] == '0' &&
                    is_digit(last.begin[1]);
    }
    if (!doubtful)
        return true;
    const struct record *record = row_load(&sample->record, sample, first);
    char shown[CELL_SHOWN_BYTES];
    return failure_set(failure,
                       "line %" PRId64 ": '%s' is ambiguous: it may be one number or several; %s",
                       record->line, cell_show(shown, record_span(record)),
                       sample->dialect->separator == ','
                           ? SPELLED("give {decimal comma} for one, or {decimal point} for several")
                           : "remove the spaces, or name every column in a header");
}

static bool values_refuse(struct sample *sample, struct failure *failure)
{
    if (sample->count == 0)
        return failure_set(failure, "holds no rows of numbers");
    const struct record *last = row_load(&sample->record, sample, sample->count > 1);
    char shown[CELL_SHOWN_BYTES];
    return failure_set(failure, "holds no rows of numbers: line %" PRId64 " has '%s'", last->line,
                       cell_show(shown, last->cells[0]));
}

static bool first_row_refuse(const struct row *row, struct failure *failure)
{
    return failure_set(failure,
                       "line %" PRId64
                       " is ambiguous: give {header yes} if it names the columns, or "
                       "{header no} if it is data",
                       row_line(row));
}

static bool above_refuse(const struct row *row, bool one_short, struct failure *failure)
{
    return failure_set(
        failure,
        "line %" PRId64 ": %zu cells, but line %" PRId64 " names %zu columns%s; if that is a "
        "title, give {skip-rows %" PRId64 "}",
        row_line(row), row->count, row_line(row - 1), row[-1].filled,
        one_short ? SPELLED("; if the first cell names its row, give {header yes}") : "",
        row_line(row - 1));
}

// ---- The layout ---------------------------------------------------------------------------------

// `header` is NULL if there is none.
static void data_place(struct layout *layout, const struct sample *sample, const struct row *header,
                       size_t first, size_t values)
{
    const struct row *rows = sample->rows;
    layout->start = rows[first].gap;
    layout->titled = layout->start.line > (header != NULL);
    layout->width = header && header->filled ? header->filled : 1;
    for (size_t i = first; i < sample->count; i++)
        if (rows[i].filled > layout->width && rows[i].filled <= rows[values].count)
            layout->width = rows[i].filled;
    if (header && layout->width > header->count)
        layout->width = header->count;
}

// Whether it ends in a dash that may be a missing value, and has nothing but dashes.
static bool record_is_dashes(const struct record *record)
{
    for (size_t i = 0; i < record->filled; i++)
        if (record->cells[i].begin != record->cells[i].end && *record->cells[i].begin != '-')
            return false;
    return record->filled > 0 && (cell_is(record->cells[record->filled - 1], "-") ||
                                  cell_is(record->cells[record->filled - 1], "--"));
}

static bool header_take(struct layout *layout, struct sample *sample, size_t header, size_t first,
                        size_t values, struct failure *failure)
{
    if (first == sample->count)
        return failure_set(failure, "holds no rows of numbers under its header");
    data_place(layout, sample, &sample->rows[header], first, values > first ? values : first);
    for (size_t i = header + 1; i < first; i++)
        if (record_is_dashes(row_load(&sample->record, sample, i)))
            layout->rule_line = sample->record.line;
    return layout_name_columns(layout, row_load(&sample->record, sample, header), failure);
}

// Names such as [Na] look like units, or like faulty values. `below` is the next row's role.
static bool row_may_head(const struct row *row, enum row_role below)
{
    return !row_has_values(row) && row->filled > 1 && row->filled == row[1].filled &&
           (!row->kinds[CELL_EMPTY] || below == ROLE_DATA);
}

// With no header of words as wide as the data, there may be one a cell short, one in a comment, or
// one with numbers.
static bool headless_judge(struct layout *layout, struct sample *sample, size_t first,
                           size_t values, const struct table_options *options,
                           struct failure *failure)
{
    const struct row *row = &sample->rows[first];
    const struct row *above = first > 0 && !row->after_blank ? row - 1 : NULL;
    bool yes = options->header == TABLE_HEADER_YES, no = options->header == TABLE_HEADER_NO;
    data_place(layout, sample, NULL, first, values);
    enum row_role short_header = above && !no ? short_header_judge(sample, first) : ROLE_DATA;
    if (short_header == ROLE_NAMES || (short_header == ROLE_UNCLEAR && yes)) {
        layout->row_names = true;
        layout->width = row->count;
        return layout_name_columns(layout, row_load(&sample->record, sample, first - 1), failure);
    }

    enum row_role role = no ? ROLE_DATA : numbers_judge(sample, values);
    bool commented = !no && comment_is_header(sample, row->comment, layout->width);
    if (commented &&
        (role == ROLE_DATA || (role == ROLE_UNCLEAR && !yes && !row->kinds[CELL_TEXT]))) {
        layout->commented = true;
        return layout_name_columns(layout, &sample->record, failure);
    }
    if (role == ROLE_NAMES || yes) {
        size_t header = role != ROLE_DATA || row->filled == 1 ? values : first;
        if (yes && header == values && values > 0 && row_may_head(&sample->rows[values - 1], role))
            header--;
        header = row->count == 1 ? first : header;
        return header_take(layout, sample, header, header + 1, values, failure);
    }
    if (role == ROLE_UNCLEAR)
        return first_row_refuse(&sample->rows[values], failure);

    char separator = layout->dialect.separator;
    if (short_header == ROLE_UNCLEAR ||
        (above && !no && !row_fits(above, row) && above->filled > 1 && layout->width > 1 &&
         (separator != SEPARATOR_BLANKS || above->quoted)))
        return above_refuse(row, short_header == ROLE_UNCLEAR, failure);
    layout->open_line = row->count > layout->width ? row_line(row) : 0;
    bool joinable = separator == SEPARATOR_BLANKS || (separator == ',' && !options->decimal);
    return !joinable || layout->width == 1 ||
           split_check(sample, first, above && above->count == 1, failure);
}

static bool sample_judge(struct layout *layout, struct sample *sample, size_t values, size_t floor,
                         const struct table_options *options, struct failure *failure)
{
    size_t header =
        options->header == TABLE_HEADER_NO ? values : header_find(sample, values, floor);
    size_t first = first_find(sample, header, values, floor, options->header);
    // A spreadsheet pads a title with separators.
    bool headed =
        header < values && (sample->rows[header].filled > 1 || sample->rows[values].filled == 1);
    body_find(&layout->body, sample, headed);
    if (headed)
        return header_take(layout, sample, header, first, values, failure);
    if (headless_judge(layout, sample, first, values, options, failure))
        return true;
    if (row_line(&sample->rows[values]) < layout->body.line &&
        sample->rows[values].count != sample->rows[sample->count - 1].count)
        layout_advise(layout, row_line(&sample->rows[values]), failure);
    return false;
}

// Of words alone, which only the user can tell from a header. Unless a column is picked, each line
// is one word.
static bool words_lay_out(struct layout *layout, struct sample *sample,
                          const struct table_options *options, struct failure *failure)
{
    const struct record *first = row_load(&sample->record, sample, 0);
    for (const char *next = "\t;,"; options->columns && first->count == 1 && *next; next++) {
        layout->dialect.separator = *next;
        first = row_load(&sample->record, sample, 0);
    }
    const bool headed = options->header == TABLE_HEADER_YES;
    if (headed && sample->count == 1)
        return failure_set(failure, "holds no rows under its header");
    layout->width = first->filled > 0 ? first->filled : 1;
    layout->start = sample->rows[headed].gap;
    return !headed || layout_name_columns(layout, first, failure);
}

// Takes the sample again, if lines that begin with # turn out to be rows.
static bool hash_rows_admit(struct sample *sample, char decimal, struct failure *failure)
{
    const struct lines *lines = sample->lines;
    struct dialect *dialect = sample->dialect;
    size_t floor, values = values_find(&floor, sample);
    if (values < sample->count) {
        const struct record *record = row_load(&sample->record, sample, values);
        if (record->count < 2 || record_classify(record, 0) <= CELL_WORD)
            return true;
        dialect->width = record->count;
    }
    dialect->hash_rows = values < sample->count ? HASH_ROWS_CODES : HASH_ROWS_ALL;
    return !memchr(lines->window, '#', lines->size) || sample_take(sample, decimal, failure);
}

bool layout_find(struct layout *layout, struct lines *lines, const struct missing *missing,
                 const struct table_options *options, struct failure *failure)
{
    *layout = (struct layout){.dialect.missing = missing};
    struct sample sample = {.lines = lines, .dialect = &layout->dialect};
    bool found = sample_take(&sample, options->decimal, failure) &&
                 (lines->size > 0 || lines->skipped > 0 || failure_set(failure, "is empty")) &&
                 hash_rows_admit(&sample, options->decimal, failure);
    if (found) {
        size_t floor, values = values_find(&floor, &sample);
        found = values < sample.count
                    ? sample_judge(layout, &sample, values, floor, options, failure)
                : options->categories && sample.count > 0
                    ? words_lay_out(layout, &sample, options, failure)
                    : values_refuse(&sample, failure);
    }
    sample_free(&sample);
    return found;
}

void layout_free(struct layout *layout)
{
    for (size_t i = 0; layout->names && i < layout->width; i++)
        free(layout->names[i]);
    free(layout->names);
}
