#include "tests/support/request.h"

void request_form_init(struct request_form *form, const struct trial *trial, const char *device)
{
    const struct view *view = &trial->view;
    *form = (struct request_form){
        .view = {.dtype = (axf_dtype)view->dtype,
                 .byte_order = view->swapped ? AXF_BIG_ENDIAN : AXF_NATIVE_ENDIAN,
                 .rank = view->rank,
                 .offset = view->offset},
        .options = {.size = sizeof form->options,
                    .axes = form->axes,
                    .flags = trial->options.omit_nan ? AXF_REDUCE_OMIT_NAN : 0,
                    .ddof = trial->options.ddof,
                    .device = device,
                    .parameters = form->parameters},
    };
    for (int axis = 0; axis < view->rank; axis++) {
        form->view.shape[axis] = view->shape[axis];
        form->view.strides[axis] = view->strides[axis];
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
