// A trial in the client library's terms.
#pragma once

#include "client/include/axfold.h"
#include "tests/support/trial.h"

struct request_form {
    axf_view view;
    axf_op ops[OP_END];
    double parameters[OP_END];
    size_t op_count;
    int axes[VIEW_MAX_RANK];
    axf_reduce_options options; // points at `axes`, so a form is never copied
    int result_rank;
    int64_t result_shape[VIEW_MAX_RANK];
};

void request_form_init(struct request_form *form, const struct trial *trial, const char *device);
