// Finds NaNs, infinities and values past a limit, in one pass, so that a pipe will do.
#pragma once

#include "client/include/axfold.h"

#include <stdbool.h>

// The operations of a result. The last two take the limit.
enum {
    CHECK_NAN,
    CHECK_INF,
    CHECK_BEYOND,
    CHECK_FIRST,
    CHECK_OPS
};

extern const axf_op check_ops[CHECK_OPS];

struct check_findings {
    int64_t nans, infinities;
    int64_t beyond; // finite, and of a magnitude above the limit
    bool clean;
    int64_t first[AXF_MAX_RANK]; // unless clean: the coordinates of the first of them, in C order
};

// As axf_reduce. A limit of DBL_MAX lets every finite element pass.
axf_status check_start(axf_result **result, axf_tensor *tensor, double limit, const char *device,
                       axf_request **request);
void check_findings_read(struct check_findings *findings, const axf_view *view,
                         const axf_result *result);
