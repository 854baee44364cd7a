// Records with a quoted cell go through libcsv, a line at a time so that lines are still counted.
// The others are cut where they lie, without a copy.
#include "client/formats/table/record.h"

#include <csv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool is_blank(char character)
{
    return character == ' ' || character == '\t';
}

static struct span span_trim(struct span text)
{
    for (;;) {
        if (text.begin == text.end)
            return text;
        bool wide = text.end - text.begin >= 2;
        if (is_blank(*text.begin))
            text.begin++;
        else if (is_blank(text.end[-1]))
            text.end--;
        else if (wide && memcmp(text.begin, "\xc2\xa0", 2) == 0) // a no-break space
            text.begin += 2;
        else if (wide && memcmp(text.end - 2, "\xc2\xa0", 2) == 0)
            text.end -= 2;
        else
            return text;
    }
}

// Within a line, a comment follows a digit and a blank.
static const char *comment_find(struct span line)
{
    for (const char *hash = line.begin; (hash = memchr(hash, '#', (size_t)(line.end - hash)));
         hash++) {
        const char *before = hash;
        while (before > line.begin && is_blank(before[-1]))
            before--;
        if (before < hash && before > line.begin && is_digit(before[-1]) &&
            hash_begins_comment(hash, line.end))
            return before;
    }
    return line.end;
}

static bool cells_grow(struct record *record)
{
    size_t capacity = record->capacity ? 2 * record->capacity : 64;
    struct span *cells =
        capacity <= TABLE_MAX_COLUMNS ? realloc(record->cells, capacity * sizeof *cells) : NULL;
    if (!cells) {
        record->overflowed = true;
        return false;
    }
    record->cells = cells;
    record->capacity = capacity;
    return true;
}

static inline void cell_add(struct record *record, struct span cell)
{
    if (record->count == record->capacity && !cells_grow(record))
        return;
    record->cells[record->count++] = cell;
    if (cell.begin != cell.end)
        record->filled = record->count;
}

static void record_begin(struct record *record, char separator)
{
    record->separator = separator;
    record->count = record->filled = record->unquoted_size = 0;
    record->hashed = record->hollow = record->complete = record->overflowed = false;
    record->comment = (struct span){0};
}

// Returns false on meeting a quoted cell.
static bool plain_split(struct record *record, struct span line)
{
    const char *next = line.begin, *end = comment_find(line);
    char separator = record->separator, other = separator == SEPARATOR_BLANKS ? '\t' : separator;
    for (; !record->overflowed; next++) {
        struct span cell = {next, NULL};
        while (next < end && *next != separator && *next != other)
            next++;
        cell.end = next;
        // Most cells begin and end with a printing character of ASCII.
        if (cell.begin == cell.end || (signed char)*cell.begin <= '"' ||
            (signed char)next[-1] <= ' ') {
            cell = span_trim(cell);
            if (cell.begin < cell.end && *cell.begin == '"')
                return false;
        }
        if (cell.begin < cell.end || separator != SEPARATOR_BLANKS)
            cell_add(record, cell);
        if (next == end)
            break;
    }
    record->hollow = record->filled == 0 && record->count > 1;
    if (record->filled == 0)
        record->count = 0;
    return true;
}

// The cells are kept with a NUL after each, and found again once they have stopped moving.
static void quoted_cell_found(void *text, size_t size, void *context)
{
    struct record *record = context;
    if (record->overflowed || (!text && record->separator == SEPARATOR_BLANKS))
        return;
    size_t needed = record->unquoted_size + size + 1;
    if (needed > record->unquoted_capacity) {
        char *unquoted = realloc(record->unquoted, 2 * needed);
        if (!unquoted) {
            record->overflowed = true;
            return;
        }
        record->unquoted = unquoted;
        record->unquoted_capacity = 2 * needed;
    }
    if (text)
        memcpy(record->unquoted + record->unquoted_size, text, size);
    record->unquoted[needed - 1] = '\0';
    record->unquoted_size = needed;
}

static void quoted_record_found(int terminator, void *context)
{
    (void)terminator;
    struct record *record = context;
    record->complete = true;
    for (size_t offset = 0; offset < record->unquoted_size;) {
        const char *cell = record->unquoted + offset;
        size_t size = strlen(cell);
        cell_add(record, span_trim((struct span){cell, cell + size}));
        offset += size + 1;
    }
    // A lone "" is how a missing value is written in a table of one column.
    record->hollow = record->filled == 0 && record->count > 1;
    if (record->hollow)
        record->count = 0;
}

static bool quoted_feed(struct csv_parser *parser, struct record *record, const char *text,
                        size_t size)
{
    return csv_parse(parser, text, size, quoted_cell_found, quoted_record_found, record) == size;
}

static bool quoted_feed_line(struct csv_parser *parser, struct record *record, struct span line)
{
    const char *tab;
    while (record->separator == SEPARATOR_BLANKS &&
           (tab = memchr(line.begin, '\t', (size_t)(line.end - line.begin)))) {
        if (!quoted_feed(parser, record, line.begin, (size_t)(tab - line.begin)) ||
            !quoted_feed(parser, record, " ", 1))
            return false;
        line.begin = tab + 1;
    }
    return quoted_feed(parser, record, line.begin, (size_t)(line.end - line.begin)) &&
           quoted_feed(parser, record, "\n", 1);
}

// Takes further lines from `lines`, if that is not NULL, while a quote is open.
static enum step quoted_split(struct record *record, struct span line, struct lines *lines,
                              struct failure *failure)
{
    record_begin(record, record->separator);
    struct csv_parser parser;
    csv_init(&parser, CSV_STRICT | CSV_EMPTY_IS_NULL);
    csv_set_delim(&parser, record->separator == SEPARATOR_NONE ? '\0' : record->separator);
    enum step step = STEP_FOUND;
    const char *cause = NULL;
    for (size_t size = 0; step == STEP_FOUND;) {
        size += (size_t)(line.end - line.begin) + 1;
        csv_set_blk_size(&parser, size); // or a long cell would grow 128 bytes at a time
        if (size > TABLE_MAX_LINE_BYTES + 1)
            cause = "a quote is not closed within the limit on a line's length";
        else if (!quoted_feed_line(&parser, record, line))
            cause = csv_error(&parser) == CSV_EPARSE
                        ? "a quote stands inside a cell; quote the whole cell, and double the "
                          "quotes within it"
                        : "out of memory";
        if (cause || record->complete)
            break;
        step = lines ? lines_next(&line, lines, failure) : STEP_END;
        if (step == STEP_END && lines && !lines_cut_short(lines))
            cause = "a quote is never closed";
    }
    csv_free(&parser);
    if (cause)
        failure_set(failure, "line %" PRId64 ": %s", record->line, cause);
    return cause ? STEP_FAILED : step;
}

bool record_split(struct record *record, struct span line, char separator)
{
    struct failure ignored;
    record_begin(record, separator);
    return (plain_split(record, line) ||
            quoted_split(record, line, NULL, &ignored) == STEP_FOUND) &&
           !record->overflowed;
}

enum cell_kind record_classify(const struct record *record, size_t column)
{
    if (column >= record->count)
        return CELL_EMPTY;
    struct span cell = record->cells[column];
    enum cell_kind kind = cell_classify(cell);
    return kind > CELL_WORD && missing_has_word(record->dialect->missing, cell) ? CELL_WORD : kind;
}

// Leaves the record split if the line, which begins with #, is a row.
static bool hash_row_split(struct record *record, struct span line)
{
    const struct dialect *dialect = record->dialect;
    if (dialect->hash_rows == HASH_ROWS_NONE || line.begin + 1 == line.end ||
        is_blank(line.begin[1]))
        return false;
    bool split = record_split(record, line, dialect->separator) && record->count > 1 &&
                 (dialect->hash_rows == HASH_ROWS_ALL ||
                  (record->count >= dialect->width && record->filled <= dialect->width &&
                   cell_is_code(record->cells[0])));
    for (size_t column = 1; split && column < record->filled; column++)
        if (cell_classify(record->cells[column]) == CELL_NUMBER)
            return record->hashed = true;
    record_begin(record, dialect->separator);
    return false;
}

enum step record_next(struct record *record, struct lines *lines, struct failure *failure)
{
    struct span line;
    enum step step = lines_next(&line, lines, failure);
    if (step != STEP_FOUND)
        return step;
    record_begin(record, record->dialect->separator);
    record->line = lines->next.line;
    const char *first = line.begin;
    while (first < line.end && is_blank(*first))
        first++;
    if (first < line.end && *first == '#' && hash_begins_comment(first, line.end)) {
        if (!hash_row_split(record, (struct span){first, line.end}))
            record->comment = (struct span){first + 1, line.end};
    } else if (!plain_split(record, line)) {
        step = quoted_split(record, line, lines, failure);
    }
    if (!record->overflowed)
        return step;
    failure_set(failure, "line %" PRId64 ": more cells than memory or the limit of %d allows",
                record->line, TABLE_MAX_COLUMNS);
    return STEP_FAILED;
}

void record_free(struct record *record)
{
    free(record->cells);
    free(record->unquoted);
}
