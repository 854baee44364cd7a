#include "client/python/core/spec.h"

#include "client/python/core/values.h"

PyTypeObject *spec_type;

static bool terms_read(struct reduce_args *args, PyObject *terms)
{
    for (Py_ssize_t i = 0; i < PyTuple_Size(terms) && i < SPEC_MAX_OPS; i++, args->count++) {
        PyObject *name;
        if (!PyArg_ParseTuple(PyTuple_GetItem(terms, i), "Oid", &name, &args->ops[i],
                              &args->parameters[i]))
            return false;
    }
    return true;
}

static bool spec_fill(struct py_spec *spec)
{
    axf_reduce_options options = {0};
    PyObject *terms, *axes, *range;
    int single, narrowed[AXF_MAX_RANK];
    Py_ssize_t length;
    if (!PyArg_ParseTuple(spec->arguments, "O!pOKdz#LOz#ddL", &PyTuple_Type, &terms, &single, &axes,
                          &options.flags, &options.ddof, &options.device, &length,
                          &options.bin_count, &range, &options.edges, &length, &options.atol,
                          &options.rtol, &options.group_count) ||
        (range != Py_None &&
         !PyArg_ParseTuple(range, "dd", &options.range_low, &options.range_high)))
        return false;
    if (axes != Py_None) {
        int64_t given[AXF_MAX_RANK];
        int count = shape_read(given, axes);
        for (int i = 0; i < count; i++)
            narrowed[options.axis_count++] = (int)given[i];
        options.axes = narrowed;
    }
    spec->single = single;
    spec->needs_range = options.bin_count != 0 && range == Py_None && !options.edges;
    args_init(&spec->args, &options);
    return !PyErr_Occurred() && terms_read(&spec->args, terms);
}

static PyObject *spec_create(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    struct py_spec *spec = (struct py_spec *)PyType_GenericAlloc(type, 0);
    if (spec)
        spec->arguments = Py_NewRef(arguments);
    if (spec && !spec_fill(spec))
        Py_CLEAR(spec);
    return (PyObject *)spec;
}

static void spec_destroy(PyObject *self)
{
    Py_XDECREF(((struct py_spec *)self)->arguments);
    PyObject_Free(self);
    Py_DECREF(spec_type);
}

PyType_Spec spec_definition = {
    .name = "axfold._core.Spec",
    .basicsize = sizeof(struct py_spec),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots = (PyType_Slot[]){{Py_tp_new, spec_create}, {Py_tp_dealloc, spec_destroy}, {0}},
};

// ---- The module's functions ---------------------------------------------------------------------

static PyObject *failure_raise(const struct failure *failure)
{
    status_raise(failure->status, failure->text);
    return NULL;
}

static PyObject *name_parse(PyObject *Py_UNUSED(module), PyObject *name)
{
    axf_op op;
    double fraction;
    struct failure failure;
    return op_parse(&op, &fraction, PyBytes_AsString(name), &failure)
               ? Py_BuildValue("id", op, fraction)
               : failure_raise(&failure);
}

static PyObject *op_describe(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    axf_op op;
    double parameter;
    char name[OP_NAME_BYTES];
    if (!PyArg_ParseTuple(arguments, "id", &op, &parameter))
        return NULL;
    op_format(name, op, parameter);
    return Py_BuildValue("sIO", name, op_traits((enum op)op),
                         op_can_widen((enum op)op) ? Py_True : Py_False);
}

static PyObject *option_check(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *option;
    int traits;
    PyObject *terms;
    struct reduce_args args = {0};
    struct failure failure;
    if (!PyArg_ParseTuple(arguments, "siO!", &option, &traits, &PyTuple_Type, &terms) ||
        !terms_read(&args, terms))
        return NULL;
    return option_check_used(option, traits, args.ops, args.count, &failure)
               ? Py_NewRef(Py_None)
               : failure_raise(&failure);
}

static PyObject *result_dtype(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    axf_op op;
    axf_dtype dtype;
    return PyArg_ParseTuple(arguments, "ii", &op, &dtype)
               ? PyLong_FromLong(axf_op_result_dtype(op, dtype))
               : NULL;
}

// Each as (number, the command's name, NumPy's name, bytes).
static PyObject *dtypes_list(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    PyObject *list = PyList_New(0);
    for (enum dtype dtype = DTYPE_NONE + 1; list && dtype < DTYPE_END; dtype++)
        if (!list_append(list, Py_BuildValue("issi", dtype, dtype_name(dtype),
                                             dtype_long_name(dtype), dtype_size(dtype))))
            Py_CLEAR(list);
    return list;
}

// Raises what the library would for an input and a second input, or 0, of these dtypes.
static PyObject *spec_rehearse(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const struct py_spec *given;
    axf_dtype input;
    enum dtype other;
    if (!PyArg_ParseTuple(arguments, "O!ii", spec_type, &given, &input, &other))
        return NULL;
    struct spec spec = args_spec(&given->args, &(axf_view){.dtype = input}, 0);
    struct error error;
    if (spec_check(&spec, &error) && spec_check_operand(&spec, ROLE_OTHER, other, &error))
        Py_RETURN_NONE;
    status_raise((axf_status)error.status, error.message);
    return NULL;
}

PyMethodDef spec_methods[] = {{"op_parse", name_parse, METH_O, NULL},
                              {"op_describe", op_describe, METH_VARARGS, NULL},
                              {"option_check", option_check, METH_VARARGS, NULL},
                              {"result_dtype", result_dtype, METH_VARARGS, NULL},
                              {"dtypes", dtypes_list, METH_NOARGS, NULL},
                              {"rehearse", spec_rehearse, METH_VARARGS, NULL},
                              {0}};
