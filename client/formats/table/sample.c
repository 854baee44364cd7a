#include "client/formats/table/sample.h"

#include <stdlib.h>

enum {
    SAMPLE_BYTES = 64 << 10, // at first: more is read until it holds SAMPLE_LEAST_ROWS of data
    SAMPLE_LEAST_ROWS = 3,
    SAMPLE_MOST_ROWS = 2000
};

bool row_has_values(const struct row *row)
{
    return row->kinds[CELL_NUMBER] || (row->kinds[CELL_WORD] && !row->kinds[CELL_TEXT]);
}

bool row_fits(const struct row *row, const struct row *other)
{
    return row->filled <= other->count && other->filled <= row->count;
}

const struct record *row_load(struct record *record, struct sample *sample, size_t index)
{
    struct failure ignored; // the row has been read before
    sample->lines->next = sample->rows[index].place;
    record_next(record, sample->lines, &ignored);
    return record;
}

static void row_describe(struct row *row, const struct record *record)
{
    row->pattern = row->count = record->count;
    row->filled = record->filled;
    row->quoted = record->unquoted_size > 0;
    for (size_t i = 0; i < record->count; i++) {
        enum cell_kind kind = record_classify(record, i);
        row->kinds[kind]++;
        row->pattern = 3 * row->pattern + (kind > CELL_WORD);
        row->lead = row->lead == CELL_EMPTY ? kind : row->lead;
    }
}

// A fault below the first values is left for its turn.
static bool rows_take(struct sample *sample, struct failure *failure)
{
    struct record *record = &sample->record;
    struct row row = {.gap = sample->lines->next};
    sample->valued = sample->count = 0;
    while (sample->count < SAMPLE_MOST_ROWS) {
        row.place = sample->lines->next;
        enum step step = record_next(record, sample->lines, failure);
        if (step != STEP_FOUND)
            return step == STEP_END || sample->valued > 0;
        if (record->count == 0) {
            row.after_blank |= !record->comment.begin;
            row.comment = record->comment;
            continue;
        }
        row_describe(&row, record);
        sample->valued += row_has_values(&row);
        // An empty row of one column, between a title and the header.
        if (!sample->valued && row.kinds[CELL_TEXT] && sample->count > 0 &&
            !sample->rows[sample->count - 1].filled) {
            sample->count--;
            row.after_blank = true;
        }
        sample->rows[sample->count++] = row;
        row = (struct row){.gap = sample->lines->next};
    }
    return true;
}

bool sample_take(struct sample *sample, char decimal, struct failure *failure)
{
    if (!sample->rows && !(sample->rows = malloc(SAMPLE_MOST_ROWS * sizeof *sample->rows)))
        return failure_no_memory(failure);
    sample->record.dialect = sample->other.dialect = sample->dialect;
    for (size_t size = SAMPLE_BYTES;; size *= 4) {
        if (!lines_hold(sample->lines, size, failure))
            return false;
        separator_find(sample->dialect, sample->lines, &sample->record, decimal);
        if (!rows_take(sample, failure))
            return false;
        if (sample->valued >= SAMPLE_LEAST_ROWS || sample->count == SAMPLE_MOST_ROWS ||
            !lines_cut_short(sample->lines) || size > TABLE_MAX_LINE_BYTES)
            return true;
    }
}

void sample_free(struct sample *sample)
{
    record_free(&sample->record);
    record_free(&sample->other);
    free(sample->rows);
}
