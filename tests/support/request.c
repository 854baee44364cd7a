#include "tests/support/request.h"

axf_view request_view(const struct view *view)
{
    axf_view given = {.dtype = (axf_dtype)view->dtype,
                      .byte_order = view->swapped ? AXF_BIG_ENDIAN : AXF_NATIVE_ENDIAN,
                      .rank = view->rank,
                      .offset = view->offset};
    for (int axis = 0; axis < view->rank; axis++) {
        given.shape[axis] = view->shape[axis];
        given.strides[axis] = view->strides[axis];
    }
    return given;
}

void request_form_init(struct request_form *form, const struct trial *trial, const char *device)
{
    const struct view *view = &trial->view;
    *form = (struct request_form){
        .view = request_view(view),
        .options = {.size = sizeof form->options,
                    .axes = form->axes,
                    .flags = trial->options.omit_nan ? AXF_REDUCE_OMIT_NAN : 0,
                    .ddof = trial->options.ddof,
                    .device = device,
                    .parameters = form->parameters},
    };
    for (int axis = 0; axis < view->rank; axis++) {
        if (trial->axes & AXIS(axis))
            form->axes[form->options.axis_count++] = axis;
        else
            form->result_shape[form->result_rank++] = view->shape[axis];
    }
    OPS_EACH (op, trial->options.ops) {
        form->parameters[form->op_count] = trial->options.limit.real;
        form->ops[form->op_count++] = (axf_op)op;
    }
}

void request_form_init_query(struct request_form *form, const struct query *query,
                             const char *device)
{
    request_form_init(form, &query->input, device);
    form->op_count = (size_t)query->op_count;
    for (int i = 0; i < query->op_count; i++) {
        form->ops[i] = (axf_op)query->ops[i];
        form->parameters[i] = query->parameters[i];
    }
    form->options.flags |= (query->magnitudes ? AXF_REDUCE_MAGNITUDES : 0) |
                           (query->approximate ? AXF_REDUCE_APPROXIMATE : 0);
    form->options.flags |= query->weighted ? AXF_REDUCE_WEIGHTED : 0;
    form->options.group_count = query->group_count;
    form->options.bin_count = query->edges.bins;
    form->options.range_low = query->edges.low;
    form->options.range_high = query->edges.high;
    form->options.atol = query->input.options.atol;
    form->options.rtol = query->input.options.rtol;
}
