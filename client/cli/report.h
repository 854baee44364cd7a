// Prints the results of reducing one tensor, for people or as JSON.
#pragma once

#include "client/cli/grid.h"
#include "client/cli/walk.h"

enum {
    REPORT_MAX_OPS = 64,
    REPORT_LIST_BYTES = AXF_MAX_RANK * sizeof "-9223372036854775808" + sizeof "[]"
};

_Static_assert((int)REPORT_MAX_OPS < (int)GRID_MAX_COLUMNS, "a row has a name and every result");

struct report {
    const struct visit *visit; // whose result is in host memory
    const axf_op *ops;
    size_t op_count;
    const char *const *labels; // along the results' last axis, or NULL
};

// Either may be NULL, or both.
void report_print_title(const char *path, const char *name);
void report_print_text(const struct report *report, bool indented);
// For scalars: the tensor's name and its results.
void report_add_row(struct grid *grid, const struct report *report);
void report_print_json(const struct report *report);

// Opens a JSON object with the members from "source" to "device".
void report_print_head(const struct visit *visit);
// The JSON members "dtype" and "shape".
void report_print_layout(const axf_view *view);
// Writes a shape or coordinates as "[2,3]", and returns `text`.
const char *report_list(char text[REPORT_LIST_BYTES], const int64_t *numbers, int64_t count);
