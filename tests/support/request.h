// A trial in the client library's terms.
#pragma once

#include "client/include/axfold.h"
#include "tests/support/query.h"

struct request_form {
    axf_view view;
    axf_op ops[QUERY_MAX_OPS];
    double parameters[QUERY_MAX_OPS];
    size_t op_count;
    int axes[VIEW_MAX_RANK];
    axf_reduce_options options; // points at `axes`, so a form is never copied
    int result_rank;
    int64_t result_shape[VIEW_MAX_RANK];
};

axf_view request_view(const struct view *view);
void request_form_init(struct request_form *form, const struct trial *trial, const char *device);
// The mask and the second input are left to the caller.
void request_form_init_query(struct request_form *form, const struct query *query,
                             const char *device);
