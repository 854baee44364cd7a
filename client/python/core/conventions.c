// The true values of an array in memory, by the stage that gives those of a file.
#include "client/python/core/values.h"

#include "client/formats/arrays/conventions.h"

static long double number_read(PyObject *number)
{
    if (!PyLong_Check(number))
        return PyFloat_AsDouble(number);
    int overflow;
    const long long whole = PyLong_AsLongLongAndOverflow(number, &overflow);
    return overflow ? (long double)PyLong_AsUnsignedLongLong(number) : (long double)whole;
}

// Each attribute is (its numbers, whether they are f32), under its name.
static bool conventions_read(struct conventions *conventions, PyObject *attributes)
{
    for (int i = 0; i < CF_COUNT; i++) {
        struct attribute *attribute = &conventions->of[i];
        PyObject *found = PyDict_GetItemString(attributes, convention_names[i]), *numbers;
        int single;
        if (!found)
            continue;
        if (!PyArg_ParseTuple(found, "O!p", &PyList_Type, &numbers, &single))
            return false;
        *attribute = (struct attribute){.count = PyList_Size(numbers), .single = single};
        for (int k = 0; k < attribute->count && k < ATTRIBUTE_MAX_NUMBERS && !PyErr_Occurred(); k++)
            attribute->numbers[k] = number_read(PyList_GetItem(numbers, k));
    }
    return !PyErr_Occurred();
}

static PyObject *values_make(const struct values *values, const struct loan *stored)
{
    const int rank = (int)stored->view.rank;
    axf_view made, flags;
    axf_view_init(&made, values->dtype, rank, stored->view.shape);
    axf_view_init(&flags, AXF_BOOL, rank, stored->view.shape);
    struct target target;
    memcpy(target.strides, flags.strides, sizeof target.strides);
    PyObject *elements = array_create((void **)&target.elements, &made);
    PyObject *valid = elements ? array_create((void **)&target.valid, &flags) : NULL;
    if (valid)
        values_apply(values, &target, stored->data, &stored->view);
    return Py_BuildValue("NN", elements, valid);
}

// (a NumPy array, attributes, whether it is NetCDF's). It gives the values and which are valid, or
// None for the stored ones.
static PyObject *unpack(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *array, *attributes;
    struct conventions conventions = {0};
    struct loan stored;
    int is_netcdf;
    if (!PyArg_ParseTuple(arguments, "OO!p", &array, &PyDict_Type, &attributes, &is_netcdf) ||
        !conventions_read(&conventions, attributes) || !loan_take(&stored, array))
        return NULL;
    struct values values =
        values_plain(stored.view.dtype, stored.view.byte_order == AXF_BIG_ENDIAN);
    conventions.is_netcdf = is_netcdf;
    struct failure failure;
    PyObject *made = NULL;
    if (!conventions_apply(&values, &conventions, &failure))
        status_raise(AXF_ERROR_INVALID, failure.text);
    else
        made = values_are_plain(&values) ? Py_NewRef(Py_None) : values_make(&values, &stored);
    Py_DECREF(stored.keeper);
    return made;
}

PyMethodDef conventions_methods[] = {{"unpack", unpack, METH_VARARGS, NULL}, {0}};
