#include "client/formats/table/summary.h"

#include <inttypes.h>
#include <string.h>

// One word that may as well be a name or a code, as Max and SD may, makes no summary.
enum weight {
    WEAK = 1,
    STRONG,
    TOTAL,
    SUBTOTAL
};

static const struct {
    const char *word;
    enum weight weight;
} words[] = {
    {"Total", TOTAL},
    {"Totals", TOTAL},
    {"Grand total", TOTAL},
    {"Subtotal", SUBTOTAL},
    {"Sum", STRONG},
    {"Overall", STRONG},
    {"Mean", STRONG},
    {"Average", STRONG},
    {"Avg", STRONG},
    {"Median", STRONG},
    {"Std", STRONG},
    {"StDev", STRONG},
    {"StdDev", STRONG},
    {"Std dev", STRONG},
    {"Std. dev", STRONG},
    {"St dev", STRONG},
    {"Variance", STRONG},
    {"Standard deviation", STRONG},
    {"Minimum", STRONG},
    {"Maximum", STRONG},
    {"SEM", WEAK},
    {"SD", WEAK},
    {"SE", WEAK},
    {"CV", WEAK},
    {"Min", WEAK},
    {"Max", WEAK},
    {"Range", WEAK},
    {"Count", WEAK},
    {"N", WEAK},
    {"Var", WEAK},
    {"All", STRONG},
    {"St. dev", STRONG},
    // As spreadsheets have them in other languages.
    {"Gesamt", TOTAL},
    {"Gesamtergebnis", TOTAL},
    {"Gesamtsumme", TOTAL},
    {"Insgesamt", TOTAL},
    {"Totale", TOTAL},
    {"Totaal", TOTAL},
    {"Eindtotaal", TOTAL},
    {"Zwischensumme", SUBTOTAL},
    {"Sous-total", SUBTOTAL},
    {"Summe", STRONG},
    {"Suma", STRONG},
    {"Mittelwert", STRONG},
    {"Durchschnitt", STRONG},
    {"Moyenne", STRONG},
    {"Promedio", STRONG},
};

enum {
    WORD_COUNT = sizeof words / sizeof *words
};
_Static_assert(WORD_COUNT <= sizeof(struct summary){0}.found / sizeof(struct summary_row), "fits");

// The longest word that is the cell, or begins it as in "Mean (n=2)" and "Total sales"; or -1.
static int word_find(bool *whole, struct span cell)
{
    if (cell.begin == cell.end || *cell.begin <= '9') // most cells are numbers
        return -1;
    cell.end -= cell.end[-1] == ':' || cell.end[-1] == '.';
    int found = -1;
    ptrdiff_t longest = 0;
    for (int i = 0; i < WORD_COUNT; i++) {
        if ((*cell.begin | 0x20) != (*words[i].word | 0x20))
            continue;
        ptrdiff_t length = (ptrdiff_t)strlen(words[i].word), rest = cell.end - cell.begin - length;
        bool ends = rest == 0 || (rest > 1 && cell.begin[length] == ' ' &&
                                  (words[i].weight >= TOTAL || cell.begin[length + 1] == '('));
        if (ends && length > longest &&
            cell_is((struct span){cell.begin, cell.begin + length}, words[i].word)) {
            found = i;
            longest = length;
            *whole = rest == 0;
        }
    }
    return found;
}

void summary_note(struct summary *summary, const struct record *record)
{
    summary->records++;
    if (record->count == 0)
        return;
    summary->rows++;
    int word = -1;
    bool leads = true, whole = false;
    for (size_t i = 0; word < 0 && i < record->filled; i++) {
        word = word_find(&whole, record->cells[i]);
        leads &= word >= 0 || record->cells[i].begin == record->cells[i].end;
    }
    if (word < 0 || !(leads || whole))
        return;
    if (leads && whole && words[word].weight >= TOTAL) {
        summary->total_line = summary->totals++ ? summary->total_line : record->line;
        summary->subtotals |= words[word].weight == SUBTOTAL;
    }
    struct summary_row *row = summary->found;
    while (row < summary->found + summary->count && row->word != word)
        row++;
    if (row < summary->found + summary->count)
        row->recurs = true;
    else
        summary->found[summary->count++] =
            (struct summary_row){summary->rows, summary->records, record->line, word, false};
}

static int row_weight(const struct summary_row *row)
{
    return row->recurs ? 0 : (int)words[row->word].weight;
}

// A block at the end may also have rows of other words, such as "95% CI".
static bool tail_check(const struct summary *summary, int64_t footer, struct failure *failure)
{
    const struct summary_row *first = NULL;
    int weight = 0;
    for (const struct summary_row *row = summary->found; row < summary->found + summary->count;
         row++) {
        if (row->number > summary->rows - SUMMARY_MAX_ROWS && !row->recurs) {
            first = first ? first : row;
            weight += row_weight(row);
        }
    }
    if (!first || weight < STRONG || first->number == 1)
        return true;
    return failure_set(
        failure,
        "line %" PRId64 ": '%s' heads a summary of the rows above, which would "
        "count as data; give {skip-footer %" PRId64 "}, or {skip-footer 0} if it is data",
        first->line, words[first->word].word, footer + summary->records - first->record + 1);
}

static bool middle_refuse(int64_t line, const char *kind, struct failure *failure)
{
    return failure_set(failure,
                       "line %" PRId64 ": the row is headed as a %s, which would count as data; "
                       "begin it with '# ', or give {skip-footer 0} if it is data",
                       line, kind);
}

bool summary_check(const struct summary *summary, int64_t footer, struct failure *failure)
{
    const struct summary_row *rows = summary->found;
    if (summary->count > 0 && rows->number == 1 && summary->count > summary->rows / 2)
        return true; // a table of statistics
    if (!tail_check(summary, footer, failure))
        return false;
    if (summary->totals == 1 || summary->subtotals)
        return middle_refuse(summary->total_line, "total", failure);
    for (int i = 1; i < summary->count; i++)
        if (rows[i].number == rows[i - 1].number + 1 && row_weight(&rows[i]) > 0 &&
            row_weight(&rows[i - 1]) > 0 &&
            row_weight(&rows[i]) + row_weight(&rows[i - 1]) > STRONG)
            return middle_refuse(rows[i - 1].line, "summary", failure);
    return true;
}
