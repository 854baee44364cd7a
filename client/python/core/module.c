// axfold._core, which the package's Python calls once it has checked and unwrapped its arguments.
// _core.pyi declares it.
#include "client/python/core/handle.h"
#include "client/python/core/loan.h"
#include "client/python/core/spec.h"

#include "client/formats/input.h"

struct interned interned;

PyObject *package_call(const char *module, const char *function, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    PyObject *arguments = Py_VaBuildValue(format, list);
    va_end(list);
    PyObject *found = arguments ? PyImport_ImportModule(module) : NULL;
    PyObject *callable = found ? PyObject_GetAttrString(found, function) : NULL;
    PyObject *outcome = callable ? PyObject_CallObject(callable, arguments) : NULL;
    Py_XDECREF(callable);
    Py_XDECREF(found);
    Py_XDECREF(arguments);
    return outcome;
}

// A failure that has no status is one of the arguments.
bool status_raise(axf_status status, const char *message)
{
    PyObject *error = package_call("axfold._errors", "of_status", "(zy)",
                                   axf_status_name(status ? status : AXF_ERROR_INVALID), message);
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return false;
}

PyObject *shape_tuple(const int64_t *extents, int64_t count)
{
    PyObject *tuple = PyTuple_New(count);
    for (int64_t i = 0; tuple && i < count; i++) {
        PyObject *extent = PyLong_FromLongLong(extents[i]);
        if (!extent || PyTuple_SetItem(tuple, i, extent) != 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

int shape_read(int64_t extents[AXF_MAX_RANK], PyObject *tuple)
{
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count > AXF_MAX_RANK) {
        rank_refuse(count);
        return -1;
    }
    for (Py_ssize_t i = 0; i < count; i++)
        extents[i] = PyLong_AsLongLong(PyTuple_GetItem(tuple, i));
    return PyErr_Occurred() ? -1 : (int)count;
}

static PyObject *threads_get(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromLong(axf_threads_get());
}

static PyObject *threads_set(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    int count;
    if (!PyArg_ParseTuple(arguments, "i", &count))
        return NULL;
    axf_threads_set(count);
    Py_RETURN_NONE;
}

static bool constants_add(PyObject *module)
{
#define NUMBER(name) \
    {                \
#name, name  \
    }
    static const struct {
        const char *name;
        long number;
    } numbers[] = {NUMBER(AXF_MAX_RANK),
                   NUMBER(AXF_UNKNOWN_EXTENT),
                   NUMBER(AXF_QUANTILE),
                   NUMBER(AXF_NATIVE_ENDIAN),
                   NUMBER(AXF_LITTLE_ENDIAN),
                   NUMBER(AXF_BIG_ENDIAN),
                   NUMBER(AXF_REDUCE_KEEPDIMS),
                   NUMBER(AXF_REDUCE_OMIT_NAN),
                   NUMBER(AXF_REDUCE_MAGNITUDES),
                   NUMBER(AXF_REDUCE_APPROXIMATE),
                   NUMBER(AXF_REDUCE_F64),
                   NUMBER(AXF_REDUCE_F64_EDGES),
                   NUMBER(AXF_REDUCE_WEIGHTED),
                   NUMBER(OP_TOP),
                   NUMBER(OP_COMPARES),
                   NUMBER(OP_DDOF),
                   NUMBER(OP_TOLERANT),
                   NUMBER(OP_LIMIT),
                   NUMBER(OP_RANKED),
                   NUMBER(OP_BINNED),
                   NUMBER(SPEC_MAX_OPS),
                   NUMBER(SPEC_MAX_QUANTILES),
                   NUMBER(SPEC_MAX_LISTED_BINS),
                   NUMBER(TABLE_HEADER_AUTO),
                   NUMBER(TABLE_HEADER_YES),
                   NUMBER(TABLE_HEADER_NO),
                   NUMBER(TABLE_MAX_FOOTER),
                   NUMBER(REACH_PROCESS),
                   NUMBER(REACH_DAEMON)};
#undef NUMBER
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (PyModule_AddIntConstant(module, numbers[i].name, numbers[i].number) != 0)
            return false;
    return PyModule_AddStringConstant(module, "VERSION", axf_version()) == 0;
}

static bool type_add(PyTypeObject **type, PyObject *module, PyType_Spec *spec)
{
    *type = (PyTypeObject *)PyType_FromSpec(spec);
    return *type && PyModule_AddType(module, *type) == 0;
}

static bool module_fill(PyObject *module)
{
    PyMethodDef *const parts[] = {
        connection_methods, conventions_methods, describe_methods, diff_methods, export_methods,
        file_methods,       reduce_methods,      resident_methods, spec_methods, state_methods};
    for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++)
        if (PyModule_AddFunctions(module, parts[i]) != 0)
            return false;
#define X(name)                                               \
    if (!(interned.name = PyUnicode_InternFromString(#name))) \
        return false;
    INTERNED_LIST(X)
#undef X
    wording = python_wording;
    return constants_add(module) && type_add(&handle_type, module, &handle_definition) &&
           type_add(&spec_type, module, &spec_definition) && loans_prepare();
}

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    static PyMethodDef methods[] = {{"threads_get", threads_get, METH_NOARGS, NULL},
                                    {"threads_set", threads_set, METH_VARARGS, NULL},
                                    {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "axfold._core", .m_size = -1,
                                     .m_methods = methods};
    PyObject *module = PyModule_Create(&definition);
    if (module && !module_fill(module))
        Py_CLEAR(module);
    return module;
}
