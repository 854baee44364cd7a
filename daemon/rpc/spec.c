// A Question message as a spec.
#include "daemon/rpc/kinds.h"

bool spec_read(struct spec *spec, struct job *job, const Axfold__Question *message)
{
    struct error *error = &job->error;
    spec->op_count = 0;
    if (!message)
        return spec_check(spec, error);
    bool omit_nan = message->nan_policy == AXFOLD__NAN_POLICY__NAN_POLICY_OMIT;
    if (!omit_nan && message->nan_policy != AXFOLD__NAN_POLICY__NAN_POLICY_PROPAGATE)
        return error_set(error, STATUS_INVALID, "%d is not a NaN policy", (int)message->nan_policy);
    spec->flags = (message->keepdims ? SPEC_KEEPDIMS : 0) | (omit_nan ? SPEC_OMIT_NAN : 0) |
                  (message->magnitudes ? SPEC_MAGNITUDES : 0) |
                  (message->approximate ? SPEC_APPROXIMATE : 0) | (message->f64 ? SPEC_F64 : 0) |
                  (message->f64_edges ? SPEC_F64_EDGES : 0) |
                  (message->weighted ? SPEC_WEIGHTED : 0);
    spec->group_count = message->group_count;
    spec->ddof = message->ddof;
    spec->bin_count = message->bin_count;
    spec->range_low = message->range_low;
    spec->range_high = message->range_high;
    spec->edges = message->n_edges > 0 ? message->edges : NULL;
    if (spec->edges && message->bin_count != (int64_t)message->n_edges - 1)
        return error_set(error, STATUS_INVALID, "%zu edges make %zu bins, which is not bin_count",
                         message->n_edges, message->n_edges - 1);
    spec->atol = message->atol;
    spec->rtol = message->rtol;
    spec->axes = view_all_axes(&spec->input);
    if (!message->axes_given && message->n_axes > 0)
        return error_set(error, STATUS_INVALID, "axes are listed, but axes_given is false");
    if (!fields_check(job, &message->base) ||
        (message->axes_given && !view_axes_mask(&spec->axes, spec->input.rank, message->axes,
                                                (int64_t)message->n_axes, error)))
        return false;
    for (size_t i = 0; i < message->n_operations; i++) {
        const Axfold__Operation *operation = message->operations[i];
        if (!fields_check(job, &operation->base) ||
            !spec_add_op(spec, operation->op, operation->parameter, error))
            return false;
    }
    return spec_check(spec, error);
}
