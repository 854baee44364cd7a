// Prints the results of reducing one tensor, for people or as JSON.
#pragma once

#include "client/include/axfold.h"

#include <stdbool.h>

enum {
    REPORT_MAX_OPS = 64
};

struct report {
    const char *source;
    const char *tensor;
    const axf_view *view; // of what was reduced
    const axf_op *ops;
    size_t op_count;
    const axf_result *result; // in host memory
};

// `titled` puts the source's name above the results, which are then indented.
void report_print_text(const struct report *report, bool titled);
void report_print_json(const struct report *report);

// The JSON members "dtype" and "shape".
void report_print_layout(const axf_view *view);
