// Each separator is tried on the first rows. Counting the bytes that become numbers, rather than
// the cells, tells "1,5;2,5" from "1,5,2,5".
#include "client/formats/table/sample.h"

#include <string.h>

enum {
    TRIAL_ROWS = 100, // with numbers
    TRIAL_CELLS = 20000
};

struct trial {
    size_t number_bytes;
    size_t other_cells;
    size_t rows;  // that it cut, and that have numbers
    size_t uncut; // lines that are one number
    bool misquoted;
};

// Reads as far as `*limit`. The first trial to see enough sets that, so that all see the same text.
static struct trial separator_try(size_t *limit, struct lines *lines, struct record *record,
                                  char decimal)
{
    char separator = record->dialect->separator;
    struct trial trial = {0};
    struct failure ignored; // it comes again when the table is read
    size_t cells = 0;
    lines_rewind(lines);
    while (lines->next.offset < *limit) {
        size_t offset = lines->next.offset;
        enum step step = record_next(record, lines, &ignored);
        trial.misquoted |= step == STEP_FAILED;
        if (step == STEP_END || lines->next.offset == offset)
            break;
        if (step == STEP_FAILED || record->count == 0)
            continue;
        if (record->count == 1) {
            trial.uncut +=
                separator == SEPARATOR_BLANKS && cell_classify(record->cells[0]) == CELL_NUMBER;
            continue;
        }
        const char *line = lines->window + offset;
        if (separator == ',' && decimal == ',' && record->count == 2 && !record->unquoted_size &&
            cell_classify((struct span){line, record->cells[1].end}) == CELL_NUMBER)
            continue;
        size_t bytes = 0, others = 0;
        for (const struct span *cell = record->cells; cell < record->cells + record->filled;
             cell++) {
            enum cell_kind kind = record_classify(record, (size_t)(cell - record->cells));
            // In "7, 0.5" the comma is no part of the 7.
            if (kind == CELL_NUMBER || kind == CELL_WORD)
                bytes += (size_t)(cell->end - cell->begin) - (cell->end[-1] == ',');
            others += kind == CELL_NUMERAL || kind == CELL_TEXT;
        }
        if (bytes == 0)
            continue;
        trial.number_bytes += bytes;
        trial.other_cells += others;
        cells += record->filled;
        if (++trial.rows >= TRIAL_ROWS || (trial.rows > 2 && cells >= TRIAL_CELLS))
            *limit = lines->next.offset;
    }
    return trial;
}

// Blanks also pick numbers out of text such as "Run 5", so more numbers alone prove nothing.
static bool blanks_convince(const struct trial *blanks, const struct trial *rival)
{
    return blanks->rows > blanks->uncut &&
           (blanks->other_cells == 0 || blanks->other_cells < rival->other_cells ||
            blanks->rows > 2 * rival->rows);
}

void separator_find(struct dialect *dialect, struct lines *lines, struct record *record,
                    char decimal)
{
    struct span line;
    struct failure ignored;
    lines_rewind(lines);
    if (lines_next(&line, lines, &ignored) == STEP_FOUND && line.end - line.begin == 5 &&
        memcmp(line.begin, "sep=", 4) == 0 && line.begin[4] != '"') {
        dialect->separator = line.begin[4];
        return;
    }

    char best = SEPARATOR_NONE;
    struct trial most = {0};
    size_t limit = lines_cut_short(lines) ? lines->held : lines->size;
    for (const char *separator = ";\t,| "; *separator; separator++) {
        if (!memchr(lines->window, *separator, limit))
            continue;
        dialect->separator = *separator;
        struct trial trial = separator_try(&limit, lines, record, decimal);
        if (*separator == SEPARATOR_BLANKS && !blanks_convince(&trial, &most))
            continue;
        // Where nothing reads, a fault in the quotes is the better thing to report.
        if (trial.number_bytes > most.number_bytes ||
            (best == SEPARATOR_NONE && trial.misquoted && *separator != SEPARATOR_BLANKS)) {
            best = *separator;
            most = trial;
        }
    }
    lines_rewind(lines);
    dialect->separator = best;
}
