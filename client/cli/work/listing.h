// Shows a job's sheet: as a table, as lines of JSON, or in a report.
#pragma once

#include "client/cli/work/work.h"
#include "client/jobs/sheets/sheet.h"

struct listing {
    struct work *work;
    struct sheet sheet;
    bool json;
    bool printed;               // as a table
    struct picturing picturing; // that whatever shows it wants
    char **lines;               // of JSON, by the numbers of their rows
    size_t line_count, line_capacity;
};

// Gives the job the sheet, unless lines of JSON can go out as they come. The listing must not move,
// and must be closed even if this fails.
bool listing_open(struct listing *listing, const struct sheet_kind *kind, struct work *work);
// `print` prints one row's line of JSON. This comes once for each row that the sheet gets.
bool listing_add_json(struct listing *listing, void (*print)(const void *item), const void *item);
// Arranges the sheet, prints any JSON, and saves any report if the job was `whole`.
bool listing_finish(struct listing *listing, bool whole);
// Prints a table of the `columns`, by their bits, with the rows that `takes`, which may be NULL.
bool listing_print(const struct listing *listing, uint32_t columns,
                   bool (*takes)(const struct row *row));
void listing_close(struct listing *listing);
