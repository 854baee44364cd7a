#include "client/python/core/answer.h"

#include "client/lib/result.h"

void answer_init(struct answer *answer, const struct py_spec *spec)
{
    answer->spec = spec;
    answer->options = spec->args.options;
    answer->result = NULL;
    answer->direct = false;
}

static bool loans_overlap(const struct loan *a, const struct loan *b)
{
    return (uintptr_t)a->data < (uintptr_t)b->data + b->size &&
           (uintptr_t)b->data < (uintptr_t)a->data + a->size;
}

// The caller has seen to it that `out` is writable.
static bool out_fits(PyObject *out, const struct py_call *call, const struct spec *spec,
                     const axf_view *wanted)
{
    struct loan loan;
    if (out == Py_None || !loan_take(&loan, out)) {
        PyErr_Clear(); // a dtype that axfold lacks
        return false;
    }
    Py_DECREF(loan.keeper);
    for (const struct operand *input = call->operands; input; input = input->next)
        if (loans_overlap(&input->loan, &loan))
            return false;
    if (loan.on_gpu && (!call->gpu || call->gpu->loan.ordinal != loan.ordinal))
        return false;
    struct view view = view_import(&loan.view);
    view.offset += (int64_t)((uintptr_t)loan.data % sizeof(double));
    return view.rank > 0 && shapes_agree(&loan.view, wanted) &&
           spec_check_output(spec, spec->ops[0], &view, &(struct error){0});
}

bool answer_direct(struct answer *answer, struct py_call *call, const struct spec *checked,
                   PyObject *out)
{
    for (size_t i = 0; i < checked->op_count; i++) {
        struct view result;
        struct error error;
        axf_view view;
        if (!spec_result_view(&result, checked, checked->ops[i], &error))
            return status_raise((axf_status)error.status, error.message);
        view_export(&view, &result);
        answer->outputs[i] =
            output_create(call, &view, out_fits(out, call, checked, &view) ? out : Py_None);
        if (!answer->outputs[i])
            return false;
        answer->tensors[i] = answer->outputs[i]->tensor;
    }
    answer->direct = true;
    answer->options.outputs = answer->tensors;
    return true;
}

static PyObject *edges_create(const struct answer *answer)
{
    if (answer->options.bin_count == 0)
        Py_RETURN_NONE;
    struct reduce_args args;
    args_init(&args, &answer->options);
    const struct edges edges = args_edges(&args, answer->input);
    void *data;
    PyObject *array =
        array_create(&data, &(axf_view){.dtype = AXF_F64, .rank = 1, .shape = {edges.bins + 1}});
    for (int64_t i = 0; array && i <= edges.bins; i++)
        ((double *)data)[i] = edges_at(&edges, i);
    return array;
}

static PyObject *value_make(const struct answer *answer, struct py_call *call,
                            const struct outcome *outcome, size_t index)
{
    if (outcome)
        return value_copy(call, &outcome->views[index], outcome->data[index]);
    return answer->direct ? output_value(answer->outputs[index])
                          : value_copy(call, &answer->result->tensors[index].view,
                                       axf_result_data(answer->result, index));
}

PyObject *answer_copy(const struct answer *answer, struct py_call *call,
                      const struct outcome *outcome)
{
    if (answer->spec->single)
        return value_make(answer, call, outcome, 0);
    PyObject *values = PyList_New(0);
    for (size_t i = 0; values && i < answer->spec->args.count; i++)
        if (!list_append(values, value_make(answer, call, outcome, i)))
            Py_CLEAR(values);
    const char *device = outcome ? outcome->device : axf_result_device(answer->result);
    return values ? Py_BuildValue("NsN", values, device, edges_create(answer)) : NULL;
}

PyObject *answer_finish(struct answer *answer, struct py_call *call, bool done)
{
    PyObject *values = done ? answer_copy(answer, call, NULL) : NULL;
    axf_result_release(answer->result);
    return values;
}
