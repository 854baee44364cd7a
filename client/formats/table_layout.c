// Finds where a table's data begins, and its header. Passing over a row is the one way to lose a
// value unseen, so a row that may be data is taken as data: if it is not, reading it says so.
#include "client/formats/table_layout.h"

#include "client/formats/table_cell.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SAMPLE_BYTES = 64 << 10, // at first: more is read until it holds SAMPLE_LEAST_ROWS of data
    SAMPLE_LEAST_ROWS = 3,
    SAMPLE_MOST_ROWS = 2000,
    FIRST_YEAR = 1800, // of those that head columns
    LAST_YEAR = 2200
};

struct row {
    struct place place;
    struct place gap; // where the blank lines and comments above it begin
    size_t count;
    size_t filled;
    size_t kinds[CELL_KINDS];
    enum cell_kind lead; // of the first cell that is not empty
    bool after_blank;
    bool quoted;
    struct span comment; // on the line above
};

struct sample {
    struct lines *lines;
    char separator;
    struct record record, other;
    struct row *rows;
    size_t count;
};

static bool row_has_values(const struct row *row)
{
    return row->kinds[CELL_NUMBER] || (row->kinds[CELL_WORD] && !row->kinds[CELL_TEXT]);
}

// Whether the two are as wide, but for empty cells at the end.
static bool row_fits(const struct row *row, const struct row *other)
{
    return row->filled <= other->count && other->filled <= row->count;
}

// The text from the first cell to the last that is filled, of a record without quotes.
static struct span record_span(const struct record *record)
{
    return (struct span){record->cells[0].begin, record->cells[record->filled - 1].end};
}

static const struct record *row_load(struct record *record, struct sample *sample, size_t index)
{
    struct failure ignored; // the row has been read before
    sample->lines->next = sample->rows[index].place;
    record_next(record, sample->lines, sample->separator, &ignored);
    return record;
}

// A fault below the first values is left for its turn.
static bool sample_take(struct sample *sample, size_t *valued, struct failure *failure)
{
    struct record *record = &sample->record;
    struct row row = {.gap = sample->lines->next};
    *valued = sample->count = 0;
    while (sample->count < SAMPLE_MOST_ROWS) {
        row.place = sample->lines->next;
        enum step step = record_next(record, sample->lines, sample->separator, failure);
        if (step != STEP_FOUND)
            return step == STEP_END || *valued > 0;
        if (record->count == 0) {
            row.after_blank |= !record->comment.begin;
            row.comment = record->comment;
            continue;
        }
        row.count = record->count;
        row.filled = record->filled;
        row.quoted = record->unquoted_size > 0;
        for (size_t i = 0; i < record->count; i++) {
            enum cell_kind kind = cell_classify(record->cells[i]);
            row.kinds[kind]++;
            row.lead = row.lead == CELL_EMPTY ? kind : row.lead;
        }
        *valued += row_has_values(&row);
        // An empty row of one column, between a title and the header.
        if (!*valued && row.kinds[CELL_TEXT] && sample->count > 0 &&
            !sample->rows[sample->count - 1].filled) {
            sample->count--;
            row.after_blank = true;
        }
        sample->rows[sample->count++] = row;
        row = (struct row){.gap = sample->lines->next};
    }
    return true;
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
    return row->filled > 1 && !headed && lead == CELL_NUMBER;
}

// The first row with values, other than details such as "Rate,100" above a header. `*floor` is the
// first row past those details.
static size_t values_find(size_t *floor, const struct sample *sample)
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
                   row_begins_table(row, &sample->rows[sample->count - 1], widest, headed)) {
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

// Whether the cells from `from` on, two or more, count up by one from between `low` and `high`.
static bool cells_count_up(const struct record *record, size_t from, int low, int high)
{
    for (size_t i = from; i < record->filled; i++) {
        struct span cell = record->cells[i];
        int32_t value;
        if (number_parse(&value, AXF_I32, cell.begin, cell.end, 0) != NUMBER_STORED ||
            value < low || value > high)
            return false;
        low = high = value + 1;
    }
    return record->filled >= from + 2;
}

// "country,2020,2021", and ",0,1,2" as pandas writes it.
static bool row_names_by_number(struct sample *sample, size_t index)
{
    if (index + 1 >= sample->count || sample->separator == SEPARATOR_BLANKS)
        return false;
    const struct record *record = row_load(&sample->record, sample, index);
    enum cell_kind corner = cell_classify(record->cells[0]);
    if (corner == CELL_EMPTY && cells_count_up(record, 1, 0, 0))
        return cell_is(row_load(&sample->other, sample, index + 1)->cells[0], "0");
    return corner == CELL_TEXT && cells_count_up(record, 1, FIRST_YEAR, LAST_YEAR) &&
           !cells_count_up(row_load(&sample->other, sample, index + 1), 1, FIRST_YEAR, LAST_YEAR);
}

enum role {
    ROLE_NAMES,
    ROLE_UNITS, // or a rule: nothing but dashes and bracketed words
    ROLE_DATA
};

// Words that loggers put in a value's place. They may name a column, but are no unit.
static bool cell_is_fault(struct span cell)
{
    static const char *const words[] = {"err",     "error",    "fail", "failed", "invalid",
                                        "missing", "overflow", "ovf",  "timeout"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (cell_is(cell, words[i]))
            return true;
    return false;
}

// What a row without values is, to judge by the first row with values. Under a header it must be
// more clearly not data.
static enum role row_role(struct sample *sample, size_t index, size_t first, bool under_header)
{
    const struct record *record = row_load(&sample->record, sample, index);
    const struct record *values = row_load(&sample->other, sample, first);
    const struct row *row = &sample->rows[index];
    size_t ornaments = 0, over_numbers = 0, over_text = 0;
    for (size_t i = 0; i < record->filled; i++) {
        struct span cell = record->cells[i];
        if (cell_classify(cell) != CELL_TEXT)
            continue;
        if (under_header && cell_is_fault(cell))
            return ROLE_DATA;
        if (strchr("([", *cell.begin) || (strchr("-=", *cell.begin) && strchr("-=", cell.end[-1])))
            ornaments++;
        else if (i >= values->count || cell_classify(values->cells[i]) == CELL_TEXT)
            over_text++;
        else
            over_numbers++;
    }
    if (!row->kinds[CELL_TEXT] || (under_header && row->kinds[CELL_NUMERAL]))
        return ROLE_DATA;
    if (over_numbers + over_text == 0)
        return ROLE_UNITS;
    if (under_header && (over_text || values->count == 1 || over_numbers + ornaments < 2))
        return ROLE_DATA;
    return over_numbers + ornaments ? ROLE_NAMES : ROLE_DATA;
}

static bool names_take(struct layout *layout, const struct record *record, struct failure *failure)
{
    layout->names = calloc(layout->width, sizeof *layout->names);
    for (size_t i = 0; layout->names && i < layout->width; i++) {
        char number[NUMBER_BYTES];
        struct span name = record->cells[i];
        if (name.begin == name.end)
            name = (struct span){number, number + snprintf(number, sizeof number, "column %zu", i)};
        layout->names[i] = strndup(name.begin, (size_t)(name.end - name.begin));
        if (!layout->names[i])
            return failure_set(failure, "out of memory");
    }
    return layout->names || failure_set(failure, "out of memory");
}

// numpy.savetxt writes its header as a comment.
static bool names_take_comment(struct layout *layout, struct sample *sample, struct span comment,
                               struct failure *failure)
{
    struct record *record = &sample->record;
    char separator = layout->width == 1 ? SEPARATOR_BLANKS : layout->separator;
    if (!comment.begin || !record_split(record, comment, separator) ||
        record->filled != layout->width)
        return true;
    for (size_t i = 0; i < record->filled; i++)
        if (cell_classify(record->cells[i]) == CELL_TEXT)
            return names_take(layout, record, failure);
    return true;
}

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
                    last.begin[1] >= '0' && last.begin[1] <= '9';
    }
    if (!doubtful)
        return true;
    const struct record *record = row_load(&sample->record, sample, first);
    char shown[CELL_SHOWN_BYTES];
    return failure_set(
        failure, "line %" PRId64 ": '%s' is ambiguous: it may be one number or several; %s",
        record->line, cell_show(shown, record_span(record)),
        sample->separator == ',' ? "give --decimal comma for one, or --decimal point for several"
                                 : "remove the spaces, or name every column in a header");
}

// Of a first row that may be a header with numbers among its names.
static bool first_row_check(struct sample *sample, size_t first, struct failure *failure)
{
    if (first + 1 >= sample->count)
        return true;
    const struct record *record = row_load(&sample->record, sample, first);
    const struct record *below = row_load(&sample->other, sample, first + 1);
    size_t fractions = 0;
    for (size_t i = 0; i < record->filled && i < below->filled; i++) {
        struct span cell = below->cells[i];
        char shown[CELL_SHOWN_BYTES];
        if (cell_classify(cell) != CELL_NUMBER)
            continue;
        fractions += memchr(cell.begin, '.', (size_t)(cell.end - cell.begin)) != NULL;
        if (cell_classify(record->cells[i]) == CELL_TEXT)
            return failure_set(failure,
                               "line %" PRId64
                               ": '%s' is not a number, but others on its line are; if the line is "
                               "a header or a title, begin it with '# '",
                               record->line, cell_show(shown, record->cells[i]));
    }
    if (sample->separator == ',' && fractions > 2 && fractions == record->filled &&
        cells_count_up(record, 0, 0, 0))
        return failure_set(failure,
                           "line %" PRId64 ": 0,1,2 is ambiguous: if it numbers the columns, begin "
                           "it with '# '; if it is data, write its 0 as 0.0",
                           record->line);
    return true;
}

// The header is the fullest of the rows just above the values, and the higher of two as full.
// Returns `*first` if there is none. Moves `*first` up over rows that are data without a value.
static size_t header_find(size_t *first, struct sample *sample, size_t floor)
{
    const struct row *rows = sample->rows;
    size_t values = *first, header = values, most = 0;
    for (size_t i = values; i-- > floor;) {
        if (!row_fits(&rows[i], &rows[values]) && rows[i].kinds[CELL_TEXT])
            break;
        size_t names = rows[i].count - rows[i].kinds[CELL_EMPTY];
        if (names >= most && row_role(sample, i, values, false) == ROLE_NAMES) {
            header = i;
            most = names;
        }
        if (rows[i].after_blank && header < values)
            break;
    }
    for (size_t i = values; i-- > (header < values ? header + 1 : floor);) {
        if (header == values && rows[i].count != rows[values].count)
            break;
        if (row_role(sample, i, values, header < values) == ROLE_DATA)
            *first = i;
    }
    return header < values ? header : *first;
}

static bool sample_judge(struct layout *layout, struct sample *sample, char decimal,
                         struct failure *failure)
{
    const struct row *rows = sample->rows;
    size_t floor, values = values_find(&floor, sample), first = values, header;
    if (values == sample->count) {
        if (sample->count == 0)
            return failure_set(failure, "holds no rows of numbers");
        const struct record *last = row_load(&sample->record, sample, sample->count > 1);
        char shown[CELL_SHOWN_BYTES];
        return failure_set(failure, "holds no rows of numbers: line %" PRId64 " has '%s'",
                           last->line, cell_show(shown, last->cells[0]));
    }
    header = header_find(&first, sample, floor);
    if (header == first && row_names_by_number(sample, values)) {
        header = values;
        first = ++values;
    }
    bool headed = header < first;
    layout->start = rows[first].gap;
    layout->width = headed && rows[header].filled ? rows[header].filled : 1;
    for (size_t i = first; i < sample->count; i++)
        if (rows[i].filled > layout->width && rows[i].filled <= rows[values].count)
            layout->width = rows[i].filled;

    if (headed && layout->width > rows[header].count)
        layout->width = rows[header].count;
    // A spreadsheet pads a title with separators.
    if (headed && (layout->width == 1 || rows[header].filled > 1))
        return names_take(layout, row_load(&sample->record, sample, header), failure);
    if (!names_take_comment(layout, sample, rows[first].comment, failure))
        return false;
    if (layout->names)
        return true;

    const struct row *above = first > 0 && !rows[first].after_blank ? &rows[first - 1] : NULL;
    if (!first_row_check(sample, first, failure))
        return false;
    if (above && !row_fits(above, &rows[first]) && above->filled > 1 && layout->width > 1 &&
        (layout->separator != SEPARATOR_BLANKS || above->quoted))
        return failure_set(failure,
                           "line %" PRId64 ": %zu cells, but line %" PRId64
                           " names %zu columns; if that is a title, begin it with '# '",
                           rows[first].place.line + 1, rows[first].count, above->place.line + 1,
                           above->filled);
    bool joinable = layout->separator == SEPARATOR_BLANKS || (layout->separator == ',' && !decimal);
    return !joinable || layout->width == 1 ||
           split_check(sample, first, above && above->count == 1, failure);
}

bool layout_find(struct layout *layout, struct lines *lines, char decimal, struct failure *failure)
{
    *layout = (struct layout){0};
    struct sample sample = {.lines = lines, .rows = malloc(SAMPLE_MOST_ROWS * sizeof *sample.rows)};
    if (!sample.rows)
        return failure_set(failure, "out of memory");
    bool found;
    for (size_t size = SAMPLE_BYTES, valued;; size *= 4) {
        found = lines_hold(lines, size, failure);
        if (!found)
            break;
        layout->separator = sample.separator = separator_find(lines, &sample.record, decimal);
        found = sample_take(&sample, &valued, failure);
        if (!found || valued >= SAMPLE_LEAST_ROWS || sample.count == SAMPLE_MOST_ROWS ||
            !lines_cut_short(lines) || size > TABLE_MAX_LINE_BYTES)
            break;
    }
    if (found && lines->size == 0)
        found = failure_set(failure, "is empty");
    found = found && sample_judge(layout, &sample, decimal, failure);
    record_free(&sample.record);
    record_free(&sample.other);
    free(sample.rows);
    return found;
}

void layout_free(struct layout *layout)
{
    for (size_t i = 0; layout->names && i < layout->width; i++)
        free(layout->names[i]);
    free(layout->names);
    *layout = (struct layout){0};
}
