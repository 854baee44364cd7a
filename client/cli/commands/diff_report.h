// Prints what `diff` finds. Text leaves out the tensors that are equal, and JSON has them all.
#pragma once

#include "client/cli/terminal/grid.h"
#include "client/jobs/diff.h"

struct diff_report {
    const char *const *operands;
    bool json;
    // These start as zeros.
    struct grid measured, unmatched;
    size_t counts[VERDICT_COUNT];
};

// As a diff's `report`.
bool diff_report_add(void *context, const struct comparison *comparison);
// Prints the text. On a terminal a summary follows, on standard error.
bool diff_report_close(struct diff_report *report, bool whole);
// Whether there is any finding. Tensors that are close are none.
bool diff_report_differs(const struct diff_report *report);
