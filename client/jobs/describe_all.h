// Describes every tensor of some inputs, and a table column by column.
#pragma once

#include "client/jobs/describe.h"
#include "client/jobs/sheets/sheet.h"
#include "client/jobs/walk.h"

enum describe_column {
    COLUMN_MIN = COLUMN_OWN,
    COLUMN_MAX,
    COLUMN_ABSMAX,
    COLUMN_MEAN,
    COLUMN_STD,
    COLUMN_ZEROS,
    COLUMN_NANS,
    COLUMN_INFS,
    COLUMN_MISSING,
    DESCRIBE_COLUMNS
};

extern const struct sheet_kind describe_sheet;

// A tensor, or a column of one.
struct described {
    const struct visit *visit;
    const char *column; // its name, or NULL
    int64_t place;      // in the visit's results
    axf_view view;
    int64_t missing; // values, as its file declares them
};

struct describing {
    const char *device;
    enum table_use use;
    bool strict; // as a walker is
    struct picturing picturing;
    // May be NULL. Takes each in the order of the rows that the job's sheet gets, if it has one.
    bool (*report)(void *context, const struct described *described);
    void *context;
};

// Returns whether every tensor was done.
bool describe_all_run(struct job *job, const struct locator *inputs, int count,
                      const struct describing *describing);
