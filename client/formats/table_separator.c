// Each separator is tried on the first rows. Counting the bytes that become numbers, rather than
// the cells, tells "1,5;2,5" from "1,5,2,5".
#include "client/formats/table_layout.h"

#include "client/formats/table_cell.h"

#include <string.h>

enum {
    TRIAL_ROWS = 100, // with numbers
    TRIAL_CELLS = 20000
};

struct trial {
    size_t number_bytes;
    size_t other_cells;
};

// Reads as far as `*limit`. The first trial to see enough sets that, so that all see the same text.
static struct trial separator_try(size_t *limit, struct lines *lines, struct record *record,
                                  char separator, char decimal)
{
    struct trial trial = {0};
    struct failure ignored; // it comes again when the table is read
    size_t rows = 0, cells = 0;
    lines->next = (struct place){0};
    while (lines->next.offset < *limit) {
        size_t offset = lines->next.offset;
        enum step step = record_next(record, lines, separator, &ignored);
        if (step == STEP_END || lines->next.offset == offset)
            break;
        if (step == STEP_FAILED || record->count < 2)
            continue;
        const char *line = lines->window + offset;
        if (separator == ',' && decimal == ',' && record->count == 2 && !record->unquoted_size &&
            cell_classify((struct span){line, record->cells[1].end}) == CELL_NUMBER)
            continue;
        size_t bytes = 0, others = 0;
        for (const struct span *cell = record->cells; cell < record->cells + record->filled;
             cell++) {
            enum cell_kind kind = cell_classify(*cell);
            bytes +=
                kind == CELL_NUMBER || kind == CELL_WORD ? (size_t)(cell->end - cell->begin) : 0;
            others += kind == CELL_NUMERAL || kind == CELL_TEXT;
        }
        if (bytes == 0)
            continue;
        trial.number_bytes += bytes;
        trial.other_cells += others;
        cells += record->filled;
        if (++rows >= TRIAL_ROWS || (rows > 2 && cells >= TRIAL_CELLS))
            *limit = lines->next.offset;
    }
    return trial;
}

char separator_find(struct lines *lines, struct record *record, char decimal)
{
    struct span line;
    struct failure ignored;
    lines->next = (struct place){0};
    if (lines_next(&line, lines, &ignored) == STEP_FOUND && line.end - line.begin == 5 &&
        memcmp(line.begin, "sep=", 4) == 0 && line.begin[4] != '"')
        return line.begin[4];

    char best = SEPARATOR_NONE;
    struct trial most = {0};
    size_t limit = lines->size;
    for (const char *separator = ";\t,| "; *separator; separator++) {
        if (!memchr(lines->window, *separator, limit))
            continue;
        struct trial trial = separator_try(&limit, lines, record, *separator, decimal);
        // Blanks would also pick numbers out of text cells.
        if (*separator == SEPARATOR_BLANKS && best != SEPARATOR_NONE &&
            trial.other_cells > most.other_cells && trial.number_bytes < 4 * most.number_bytes)
            continue;
        if (trial.number_bytes > most.number_bytes) {
            best = *separator;
            most = trial;
        }
    }
    lines->next = (struct place){0};
    return best;
}
