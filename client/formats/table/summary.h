// Finds rows that sum up the others. With their word in a column that is not read, they would pass
// for data.
#pragma once

#include "client/formats/table/record.h"

enum {
    SUMMARY_MAX_ROWS = 12 // of a block at the end
};

// A row that is the first to have one of a summary's words.
struct summary_row {
    int64_t number; // among the rows
    int64_t record; // among the rows and comments
    int64_t line;
    int word;
    bool recurs; // its word comes again, and so is a category
};

// All zeros is that of no rows.
struct summary {
    int64_t rows, records;
    int count;
    struct summary_row found[64];
    // Rows anywhere that begin as a total does.
    int64_t totals, total_line;
    bool subtotals;
};

// Takes every record that is not blank, whether it is a row or not.
void summary_note(struct summary *summary, const struct record *record);
// Comes at the table's end. `footer` lines have been left out of it already.
bool summary_check(const struct summary *summary, int64_t footer, struct failure *failure);
