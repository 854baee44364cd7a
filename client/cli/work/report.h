// Prints the results of reducing one tensor, for people or as JSON.
#pragma once

#include "client/jobs/reduce_args.h"
#include "client/jobs/view_edit.h"
#include "client/terminal/grid.h"

_Static_assert((int)SPEC_MAX_OPS < (int)GRID_MAX_COLUMNS, "a row has a name and every result");

struct report {
    const char *path, *name;
    const char *encoding; // as in struct source
    const struct reduce_args *args;
    const struct outcome *outcome;
    const char *const *labels; // along the last axis of the input, if that is kept; or NULL
    const char *column;        // of the tensor, if the results are of that alone; or NULL
    int64_t missing;           // values that were left out, if they have been counted
    size_t joined;             // how many tensors or states made the input; 0 if it is just one
};

// Either may be NULL, or both.
void report_print_title(const char *path, const char *name);
void report_print_text(const struct report *report, bool indented);
// For scalars: the tensor's name and its results.
void report_add_row(struct grid *grid, const char *key, const struct report *report);
void report_print_json(const struct report *report);

// "2 of 3 tensors clean", on standard error if that is a terminal: to a person, silence would not
// say how much was looked at. `whole`: no other tensor failed to be read.
void report_print_tally(size_t passed, size_t total, const char *quality, bool whole);

// Opens a JSON object with the members from "source" to "shape", and "device" unless it is NULL.
void report_print_head(const char *path, const char *name, const axf_view *view,
                       const char *device);
// The JSON members "dtype" and "shape".
void report_print_layout(const axf_view *view);
// The index-th of `values`, in JSON.
void report_print_number(axf_dtype dtype, const void *values, int64_t index);
