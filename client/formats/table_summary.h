// Finds rows that sum up the others. With their word in a column that is not read, they would pass
// for data.
#pragma once

#include "client/formats/table_record.h"

// All zeros is that of no rows.
struct summary {
    int64_t rows;
    uint64_t seen; // a bit for each word
    // The rows at the end that each have a word for the first time.
    int64_t tail_rows, tail_line;
    int64_t tail_lines; // with the comments among and after them
    int tail_weight;
    const char *tail_word;
    // Rows anywhere that begin as a total does.
    int64_t totals, total_line;
    bool subtotals;
};

// Takes every record that is not blank, whether it is a row or not.
void summary_note(struct summary *summary, const struct record *record);
// Comes at the table's end. `footer` lines have been left out of it already.
bool summary_check(const struct summary *summary, int64_t footer, struct failure *failure);
