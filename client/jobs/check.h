// Finds NaNs, infinities and values past a limit, in one pass, so that a pipe will do.
#pragma once

#include "client/include/axfold.h"

#include <stdbool.h>

// The operations of a result. Two take the limit, and the last is only for finding zeros.
enum {
    CHECK_NAN,
    CHECK_INF,
    CHECK_BEYOND,
    CHECK_FIRST,
    CHECK_ANY,
    CHECK_OPS
};

extern const axf_op check_ops[CHECK_OPS];

struct check_findings {
    int64_t nans, infinities;
    int64_t beyond; // finite, and of a magnitude above the limit
    bool zeros;     // it has nothing else
    bool clean;
    int64_t first[AXF_MAX_RANK]; // unless clean: the coordinates of the first of them, in C order
};

struct check_rules {
    double limit; // DBL_MAX lets every finite element pass
    bool zeros;   // a tensor that has nothing else fails, unless it is a single number
};

// Those that apply to a tensor of a file: a counter may be large or zero, and a bias zero.
struct check_rules check_rules_for(struct check_rules rules, const char *name, bool counter);
// As axf_reduce.
axf_status check_start(axf_result **result, axf_tensor *tensor, struct check_rules rules,
                       const char *device, axf_request **request);
void check_findings_read(struct check_findings *findings, const axf_view *view,
                         const axf_result *result, struct check_rules rules);
