#include "client/formats/table_summary.h"

#include <inttypes.h>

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
    {"Total", TOTAL},       {"Totals", TOTAL},    {"Grand total", TOTAL},
    {"Subtotal", SUBTOTAL}, {"Sum", STRONG},      {"Overall", STRONG},
    {"Mean", STRONG},       {"Average", STRONG},  {"Avg", STRONG},
    {"Median", STRONG},     {"Std", STRONG},      {"StDev", STRONG},
    {"StdDev", STRONG},     {"Std dev", STRONG},  {"Std. dev", STRONG},
    {"St dev", STRONG},     {"Variance", STRONG}, {"Standard deviation", STRONG},
    {"Minimum", STRONG},    {"Maximum", STRONG},  {"SEM", WEAK},
    {"SD", WEAK},           {"SE", WEAK},         {"CV", WEAK},
    {"Min", WEAK},          {"Max", WEAK},        {"Range", WEAK},
    {"Count", WEAK},        {"N", WEAK},          {"Var", WEAK},
    {"All", WEAK},
};

// Returns -1 for none.
static int word_find(struct span cell)
{
    if (cell.begin == cell.end || *cell.begin <= '9') // most cells are numbers
        return -1;
    cell.end -= cell.end[-1] == ':' || cell.end[-1] == '.';
    for (int i = 0; i < (int)(sizeof words / sizeof *words); i++)
        if ((*cell.begin | 0x20) == (*words[i].word | 0x20) && cell_is(cell, words[i].word))
            return i;
    return -1;
}

void summary_note(struct summary *summary, const struct record *record)
{
    summary->tail_lines++;
    if (record->count == 0)
        return;
    summary->rows++;
    int found = -1;
    bool leads = true;
    for (size_t i = 0; found < 0 && i < record->filled; i++) {
        found = word_find(record->cells[i]);
        leads &= found >= 0 || record->cells[i].begin == record->cells[i].end;
    }
    if (found >= 0 && leads && words[found].weight >= TOTAL) {
        summary->total_line = summary->totals++ ? summary->total_line : record->line;
        summary->subtotals |= words[found].weight == SUBTOTAL;
    }
    // A word that comes again is a category.
    if (found < 0 || summary->seen >> found & 1) {
        summary->tail_rows = summary->tail_weight = 0;
        return;
    }
    summary->seen |= UINT64_C(1) << found;
    summary->tail_weight += (int)words[found].weight;
    if (summary->tail_rows++ == 0) {
        summary->tail_line = record->line;
        summary->tail_lines = 1;
        summary->tail_word = words[found].word;
    }
}

bool summary_check(const struct summary *summary, int64_t footer, struct failure *failure)
{
    if (summary->tail_weight >= STRONG && summary->tail_rows < summary->rows)
        return failure_set(failure,
                           "line %" PRId64 ": '%s' heads a summary of the rows above, which would "
                           "count as data; give --skip-footer %" PRId64
                           ", or --skip-footer 0 if it is data",
                           summary->tail_line, summary->tail_word, footer + summary->tail_lines);
    if (summary->tail_rows < summary->rows && (summary->totals == 1 || summary->subtotals))
        return failure_set(failure,
                           "line %" PRId64
                           ": the row is headed as a total, which would count twice; "
                           "begin it with '# ', or give --skip-footer 0 if it is data",
                           summary->total_line);
    return true;
}
