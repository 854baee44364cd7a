// Running states, and their bytes.
#include "client/python/core/answer.h"

#include "client/jobs/rows.h"
#include "client/lib/state.h"

static bool saved_merge(struct py_call *call, axf_state *state, const char *saved, Py_ssize_t size,
                        const int64_t *origin)
{
    axf_merge_options options = {.size = sizeof options, .origin = origin};
    return LIBRARY(call, axf_state_merge(state, saved, (size_t)size, &options, NULL));
}

// (spec, dtype, shape, the bytes that it starts from, the least reach)
static PyObject *state_make(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const struct py_spec *spec;
    axf_dtype dtype;
    PyObject *extents;
    const char *saved;
    Py_ssize_t size;
    struct py_call call;
    int64_t shape[AXF_MAX_RANK];
    call_init(&call);
    if (!PyArg_ParseTuple(arguments, "O!iO!y#i", spec_type, &spec, &dtype, &PyTuple_Type, &extents,
                          &saved, &size, &call.reach))
        return NULL;
    const int rank = shape_read(shape, extents);
    const struct reduce_args *args = &spec->args;
    axf_state *state = NULL;
    bool made =
        rank >= 0 &&
        call_take(&call, connection_choose(call_reach(&call, args->options.device), true)) &&
        LIBRARY(&call, axf_state_create(&state, call.job.client, dtype, rank, shape, args->ops,
                                        args->count, &args->options, NULL)) &&
        (size == 0 || saved_merge(&call, state, saved, size, &(int64_t){0}));
    if (!made)
        axf_state_release(state);
    return call_finish(&call, made ? (PyObject *)handle_of_state(call.connection, state) : NULL);
}

static axf_state *state_take(struct py_call *call, const struct handle *handle)
{
    return call_take(call, handle->connection) ? handle_object(handle) : NULL;
}

// So that its results can be tensors like its batches, which it must not hold on to.
static bool like_keep(struct handle *handle, const struct operand *batch)
{
    if (!batch->loan.library) {
        Py_CLEAR(handle->like);
        return true;
    }
    PyObject *like =
        PyObject_CallMethod(batch->loan.library, "empty", "O(i)i", batch->object, 0, AXF_U8);
    Py_XDECREF(handle->like);
    handle->like = like;
    return like != NULL;
}

static bool batch_add(struct py_call *call, axf_state *state, const struct operands *batch,
                      const int64_t *origin)
{
    const int rank = state->spec.input.rank;
    const axf_view *view = &batch->of[ROLE_INPUT]->view;
    struct failure failure;
    if (rank > 1 && view->rank != rank && view->rank >= rank - 1 && !view_is_endless(view))
        return rows_feed(state, batch, origin, &failure) ||
               (failure.status ? operands_check(call, failure.status)
                               : job_fail(&call->job, &failure));
    axf_batch_options options = operands_batch(batch);
    options.origin = origin;
    options.flags = state_is_flat(state) ? AXF_BATCH_FLAT : 0;
    return operands_check(call, axf_state_add(state, batch->of[ROLE_INPUT], &options, NULL));
}

// (state, batch, where, other, labels, origin). It gives 0, or else adds nothing and gives the
// reach that the state's connection lacks.
static PyObject *state_add(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct handle *handle;
    PyObject *objects[ROLE_COUNT], *place;
    int64_t origin[AXF_MAX_RANK] = {0};
    if (!PyArg_ParseTuple(arguments, "O!OOOOO", handle_type, &handle, &objects[ROLE_INPUT],
                          &objects[ROLE_MASK], &objects[ROLE_OTHER], &objects[ROLE_LABELS],
                          &place) ||
        (place != Py_None && shape_read(origin, place) < 0))
        return NULL;
    struct py_call call;
    struct operand *input, *mask, *other, *labels;
    call_init(&call);
    if (!input_read_first(&input, &call, objects[ROLE_INPUT], "") ||
        !operand_read(&mask, &call, objects[ROLE_MASK], "") ||
        !operand_read(&other, &call, objects[ROLE_OTHER], "") ||
        !operand_read(&labels, &call, objects[ROLE_LABELS], ""))
        return call_finish(&call, NULL);
    // A state that is in this process reads shared memory where it lies.
    call.shares &= handle->connection->reach != REACH_PROCESS;
    if (call_reach(&call, NULL) > handle->connection->reach)
        return call_finish(&call, PyLong_FromLong(call_reach(&call, NULL)));

    struct operands batch;
    axf_state *state = state_take(&call, handle);
    const struct buffer *before = state ? state->buffer : NULL;
    bool added =
        state && operand_attach(&batch.of[ROLE_INPUT], &call, input, (struct reading){0}, false) &&
        mask_attach(&batch.of[ROLE_MASK], &call, mask, false) &&
        operand_attach(&batch.of[ROLE_OTHER], &call, other, (struct reading){0}, false) &&
        operand_attach(&batch.of[ROLE_LABELS], &call, labels, (struct reading){0}, false) &&
        UNLOCKED(&call, batch_add(&call, state, &batch, place == Py_None ? NULL : origin)) &&
        (!call.gpu || (handle->like && state->buffer == before) || like_keep(handle, call.gpu));
    return call_finish(&call, added ? PyLong_FromLong(0) : NULL);
}

static PyObject *state_merge(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const struct handle *handle;
    const char *saved;
    Py_ssize_t size;
    PyObject *row;
    if (!PyArg_ParseTuple(arguments, "O!y#O", handle_type, &handle, &saved, &size, &row))
        return NULL;
    const int64_t origin = row == Py_None ? 0 : PyLong_AsLongLong(row);
    struct py_call call;
    call_init(&call);
    axf_state *state = PyErr_Occurred() ? NULL : state_take(&call, handle);
    bool merged = state && saved_merge(&call, state, saved, size, row == Py_None ? NULL : &origin);
    return call_finish(&call, merged ? Py_NewRef(Py_None) : NULL);
}

static bool results_make(struct answer *answer, struct py_call *call, const struct handle *handle,
                         axf_state *state)
{
    answer->input = (axf_dtype)state->spec.input.dtype;
    answer->options.flags |= state->spec.flags & SPEC_F64_EDGES; // which a merge may have given it
    struct operand *like;
    if (handle->like && state_is_on_own_gpu(state) && !operand_read(&like, call, handle->like, ""))
        return false;
    return (!state->buffer->is_embedded || answer_direct(answer, call, &state->spec, Py_None)) &&
           LIBRARY(call, axf_state_finish(&answer->result, state, answer->options.outputs, NULL));
}

static PyObject *state_result(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const struct handle *handle;
    const struct py_spec *spec;
    if (!PyArg_ParseTuple(arguments, "O!O!", handle_type, &handle, spec_type, &spec))
        return NULL;
    struct py_call call;
    struct answer answer;
    call_init(&call);
    answer_init(&answer, spec);
    axf_state *state = state_take(&call, handle);
    bool done = state && results_make(&answer, &call, handle, state);
    return call_finish(&call, answer_finish(&answer, &call, done));
}

static PyObject *state_save(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const struct handle *handle;
    if (!PyArg_ParseTuple(arguments, "O!", handle_type, &handle))
        return NULL;
    struct py_call call;
    call_init(&call);
    axf_saved_state *saved = NULL;
    axf_state *state = state_take(&call, handle);
    PyObject *bytes = state && LIBRARY(&call, axf_state_save(&saved, state, NULL))
                          ? PyBytes_FromStringAndSize(saved->data, (Py_ssize_t)saved->size)
                          : NULL;
    axf_saved_state_release(saved);
    return call_finish(&call, bytes);
}

static PyObject *info_tuple(const axf_state_info *info)
{
    const axf_reduce_options *options = info->options;
    PyObject *terms = PyList_New(0);
    for (size_t i = 0; terms && i < info->op_count; i++)
        if (!list_append(terms, Py_BuildValue("id", info->ops[i], options->parameters[i])))
            Py_CLEAR(terms);
    int64_t axes[AXF_MAX_RANK];
    for (size_t i = 0; i < options->axis_count; i++)
        axes[i] = options->axes[i];
    return Py_BuildValue("iNNNKdL(dd)ddL", info->dtype, shape_tuple(info->shape, info->rank), terms,
                         options->axes ? shape_tuple(axes, (int64_t)options->axis_count)
                                       : Py_NewRef(Py_None),
                         (unsigned long long)options->flags, options->ddof,
                         (long long)options->bin_count, options->range_low, options->range_high,
                         options->atol, options->rtol, (long long)options->group_count);
}

static PyObject *state_describe(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *saved;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "y#", &saved, &size))
        return NULL;
    struct py_call call;
    call_init(&call);
    axf_state_info *info = NULL;
    bool read = call_take(&call, connection_choose(REACH_PROCESS, false)) &&
                LIBRARY(&call, axf_state_info_get(&info, call.job.client, saved, (size_t)size));
    PyObject *described = read ? info_tuple(info) : NULL;
    axf_state_info_release(info);
    return call_finish(&call, described);
}

PyMethodDef state_methods[] = {{"state_create", state_make, METH_VARARGS, NULL},
                               {"state_add", state_add, METH_VARARGS, NULL},
                               {"state_merge", state_merge, METH_VARARGS, NULL},
                               {"state_result", state_result, METH_VARARGS, NULL},
                               {"state_save", state_save, METH_VARARGS, NULL},
                               {"state_describe", state_describe, METH_VARARGS, NULL},
                               {0}};
