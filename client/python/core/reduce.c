// Reducing one tensor, or several as one.
#include "client/python/core/answer.h"

#include "client/jobs/join.h"
#include "client/lib/state.h"

// Scalars on the host are made more quickly from a result.
static bool answer_should_be_direct(const struct py_call *call, const axf_reduce_options *options)
{
    return call->connection->reach == REACH_PROCESS &&
           (call->gpu || options->axes || options->bin_count || options->labels);
}

static bool range_settle(struct py_call *call, axf_reduce_options *options, axf_tensor *tensor)
{
    struct reduce_args args;
    struct failure failure;
    args_init(&args, options);
    bool found = range_find(&args, tensor, call->job.client, &failure);
    options->range_low = args.options.range_low;
    options->range_high = args.options.range_high;
    job_blame(&call->job, NULL, NULL);
    return found ||
           (failure.status ? operands_check(call, failure.status) : job_fail(&call->job, &failure));
}

static bool tensor_reduce(struct answer *answer, struct py_call *call, axf_tensor *tensor,
                          PyObject *out)
{
    const struct reduce_args *args = &answer->spec->args;
    axf_reduce_options *options = &answer->options;
    answer->input = (axf_dtype)tensor->view.dtype;
    if (answer_should_be_direct(call, options)) {
        struct spec checked;
        struct error error;
        if (!spec_import(&checked, &tensor->view, args->ops, args->count, options, &error))
            return status_raise((axf_status)error.status, error.message);
        if (!answer_direct(answer, call, &checked, out))
            return false;
    }
    return UNLOCKED(call, operands_check(call, axf_reduce(&answer->result, tensor, args->ops,
                                                          args->count, options, NULL)));
}

// Labels are read twice if they must give the number of groups.
static bool labels_attach(axf_reduce_options *options, struct py_call *call, struct operand *labels)
{
    return !labels || (operand_attach(&options->labels, call, labels, (struct reading){0}, true) &&
                       UNLOCKED(call, operands_check(call, operands_count_groups(options))));
}

// (spec, x, where, other, labels, out), of which the last four may be left out together.
static PyObject *reduce(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count)
{
    if ((count != 2 && count != 6) || !Py_IS_TYPE(arguments[0], spec_type) ||
        arguments[1] == Py_None) {
        PyErr_BadArgument();
        return NULL;
    }
    const struct py_spec *spec = (struct py_spec *)arguments[0];
    const bool plain = count == 2;
    struct py_call call;
    struct answer answer;
    struct operand *input, *mask = NULL, *other = NULL, *labels = NULL;
    axf_reduce_options *options = &answer.options;
    axf_tensor *tensor;
    call_init(&call);
    answer_init(&answer, spec);
    bool done = input_read_first(&input, &call, arguments[1], "") &&
                (plain || (operand_read(&mask, &call, arguments[2], "") &&
                           operand_read(&other, &call, arguments[3], "") &&
                           operand_read(&labels, &call, arguments[4], ""))) &&
                call_connect(&call, &options->device) &&
                mask_attach(&options->mask, &call, mask, spec->needs_range) &&
                operand_attach(&options->other, &call, other, (struct reading){0}, false) &&
                labels_attach(options, &call, labels) &&
                operand_attach(&tensor, &call, input,
                               (struct reading){.use = table_use_of(options)}, spec->needs_range) &&
                (!spec->needs_range || UNLOCKED(&call, range_settle(&call, options, tensor))) &&
                tensor_reduce(&answer, &call, tensor, plain ? Py_None : arguments[5]);
    return call_finish(&call, answer_finish(&answer, &call, done));
}

// ---- Several as one -----------------------------------------------------------------------------

struct joining {
    struct py_call call;
    struct answer answer;
    struct reduce_args args;
    struct join join;
    struct outcome outcome;
    int count;
    struct part {
        struct operand *operand;
        char label[sizeof "input 2147483647"];
    } * parts;
    struct locator *locators;
};

static bool parts_read(struct joining *joining, PyObject *parts, PyObject *names)
{
    const Py_ssize_t count = PyList_Size(parts);
    joining->parts = PyMem_Calloc((size_t)count, sizeof *joining->parts);
    joining->locators = PyMem_Calloc((size_t)count, sizeof *joining->locators);
    if (!joining->parts || !joining->locators)
        return PyErr_NoMemory();
    for (; joining->count < count; joining->count++) {
        struct part *part = &joining->parts[joining->count];
        const char *label = part->label;
        if (names == Py_None)
            snprintf(part->label, sizeof part->label, "input %d", joining->count);
        else
            label = PyBytes_AsString(PyList_GetItem(names, joining->count));
        if (!label || !input_read_first(&part->operand, &joining->call,
                                        PyList_GetItem(parts, joining->count), label))
            return false;
    }
    return true;
}

static bool parts_join(struct joining *joining, bool floats, bool stack)
{
    static const struct input_options stacked = {.stacked = true};
    struct py_call *call = &joining->call;
    const struct py_spec *spec = joining->answer.spec;
    for (int i = 0; i < joining->count; i++) {
        if (!operand_locate(&joining->locators[i], call, joining->parts[i].operand))
            return false;
        if (stack && !joining->locators[i].options) // a file's own say so
            joining->locators[i].options = &stacked;
    }
    struct failure failure;
    args_init(&joining->args, &joining->answer.options);
    for (size_t i = 0; i < spec->args.count; i++)
        if (!args_add(&joining->args, spec->args.ops[i], spec->args.parameters[i], NULL, &failure))
            return job_fail(&call->job, &failure);
    joining->join = (struct join){.job = &call->job,
                                  .concat.args = &joining->args,
                                  .use = table_use_of(&joining->args.options),
                                  .floats = floats,
                                  .ranging = spec->needs_range};
    return UNLOCKED(call, join_run(&joining->join, joining->locators, joining->count));
}

// No state would do, so the elements have been copied together.
static bool copy_reduce(struct joining *joining, struct failure *failure)
{
    struct reduce_args *args = &joining->args;
    axf_client *client = joining->call.job.client;
    axf_result **result = &joining->answer.result;
    axf_tensor *copy = NULL;
    bool done =
        concat_attach(&copy, &joining->join.concat, failure) &&
        (!joining->join.ranging || range_find(args, copy, client, failure)) &&
        failure_check(failure, client,
                      axf_reduce(result, copy, args->ops, args->count, &args->options, NULL));
    if (done)
        outcome_read(&joining->outcome, *result, axf_tensor_view(copy));
    axf_tensor_release(copy);
    return done;
}

static PyObject *joined_answer(struct joining *joining)
{
    struct py_call *call = &joining->call;
    struct answer *answer = &joining->answer;
    struct concat *concat = &joining->join.concat;
    PyObject *values = NULL;
    struct failure failure;
    if (concat->state && state_is_on_own_gpu(concat->state)) {
        struct spec whole = args_spec(&joining->args, &concat->whole, concat->kept);
        answer->options = joining->args.options;
        answer->input = concat->whole.dtype;
        if (answer_direct(answer, call, &whole, Py_None) &&
            LIBRARY(call, axf_state_finish(&answer->result, concat->state, answer->tensors, NULL)))
            values = answer_copy(answer, call, NULL);
    } else if (UNLOCKED(call, (concat->way == CONCAT_COPY
                                   ? copy_reduce(joining, &failure)
                                   : concat_finish(&joining->outcome, concat, &failure)) ||
                                  job_fail(&call->job, &failure))) {
        answer->options = joining->args.options;
        answer->input = joining->outcome.input.dtype;
        values = answer_copy(answer, call, &joining->outcome);
    }
    return values;
}

// (spec, parts, their names or None, where, weights, labels, whether floats of any dtypes join,
// whether they stack)
static PyObject *concat(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const struct py_spec *spec;
    PyObject *parts, *names, *objects[ROLE_COUNT];
    int floats, stack;
    if (!PyArg_ParseTuple(arguments, "O!O!OOOOpp", spec_type, &spec, &PyList_Type, &parts, &names,
                          &objects[ROLE_MASK], &objects[ROLE_OTHER], &objects[ROLE_LABELS], &floats,
                          &stack))
        return NULL;
    struct joining *joining = PyMem_Calloc(1, sizeof *joining);
    if (!joining)
        return PyErr_NoMemory();
    struct py_call *call = &joining->call;
    axf_reduce_options *options = &joining->answer.options;
    struct operand *mask, *weights, *labels;
    call_init(call);
    answer_init(&joining->answer, spec);
    bool joined =
        parts_read(joining, parts, names) && operand_read(&mask, call, objects[ROLE_MASK], "") &&
        operand_read(&weights, call, objects[ROLE_OTHER], "") &&
        operand_read(&labels, call, objects[ROLE_LABELS], "") &&
        call_connect(call, &options->device) && mask_attach(&options->mask, call, mask, true) &&
        operand_attach(&options->other, call, weights, (struct reading){0}, true) &&
        labels_attach(options, call, labels) && parts_join(joining, floats, stack);
    PyObject *values = joined ? joined_answer(joining) : NULL;
    axf_result_release(joining->answer.result);
    join_close(&joining->join);
    values = call_finish(call, values);
    PyMem_Free(joining->locators);
    PyMem_Free(joining->parts);
    PyMem_Free(joining);
    return values;
}

PyMethodDef reduce_methods[] = {
    {"reduce", (PyCFunction)(void (*)(void))reduce, METH_FASTCALL, NULL},
    {"concat", concat, METH_VARARGS, NULL},
    {0}};
