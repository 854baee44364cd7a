#include "client/python/core/values.h"

#include "client/common/number.h"
#include "client/common/shape.h"

bool list_append(PyObject *list, PyObject *item)
{
    bool appended = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return appended;
}

PyObject *columns_tuple(const struct source *source)
{
    const char *column = source_column(source);
    if (!source->labels && !column)
        Py_RETURN_NONE;
    const int64_t count = source->labels ? source->view.shape[source->view.rank - 1] : 1;
    PyObject *names = PyTuple_New(count);
    for (int64_t i = 0; names && i < count; i++) {
        PyObject *name = PyUnicode_DecodeFSDefault(source->labels ? source->labels[i] : column);
        if (!name || PyTuple_SetItem(names, i, name) != 0)
            Py_CLEAR(names);
    }
    return names;
}

PyObject *number_create(axf_dtype dtype, const void *data)
{
    if (dtype == AXF_F32 || dtype == AXF_F64)
        return PyFloat_FromDouble(dtype == AXF_F32 ? *(const float *)data : *(const double *)data);
    if (dtype == AXF_I64 || dtype == AXF_U64)
        return dtype == AXF_I64 ? PyLong_FromLongLong(*(const int64_t *)data)
                                : PyLong_FromUnsignedLongLong(*(const uint64_t *)data);
    long long whole = (long long)number_load(dtype, data);
    return dtype == AXF_BOOL ? PyBool_FromLong(whole != 0) : PyLong_FromLongLong(whole);
}

// NumPy's `empty`, and its dtype and its scalar type for one of the library's dtypes.
struct numpy_makers {
    PyObject *empty, *dtype, *scalar;
};

static const struct numpy_makers *makers_find(axf_dtype dtype)
{
    static struct numpy_makers all[DTYPE_END];
    struct numpy_makers *makers = &all[dtype];
    if (makers->empty)
        return makers;
    PyObject *found = package_call("axfold._dtypes", "makers", "(i)", dtype); // kept for good
    return found && PyArg_UnpackTuple(found, "makers", 3, 3, &makers->empty, &makers->dtype,
                                      &makers->scalar)
               ? makers
               : NULL;
}

static PyObject *array_empty(const axf_view *view)
{
    const struct numpy_makers *makers = makers_find(view->dtype);
    PyObject *shape = makers ? shape_tuple(view->shape, view->rank) : NULL;
    PyObject *array =
        shape ? PyObject_CallFunctionObjArgs(makers->empty, shape, makers->dtype, NULL) : NULL;
    Py_XDECREF(shape);
    return array;
}

PyObject *array_create(void **data, const axf_view *view)
{
    PyObject *array = array_empty(view);
    struct loan loan;
    if (!array || !loan_take(&loan, array)) {
        Py_XDECREF(array);
        return NULL;
    }
    *data = loan.data;
    Py_DECREF(loan.keeper);
    return array;
}

static PyObject *scalar_create(axf_dtype dtype, const void *data)
{
    const struct numpy_makers *makers = makers_find(dtype);
    PyObject *number = makers ? number_create(dtype, data) : NULL;
    PyObject *scalar = number ? PyObject_CallFunctionObjArgs(makers->scalar, number, NULL) : NULL;
    Py_XDECREF(number);
    return scalar;
}

PyObject *value_copy(const struct py_call *call, const axf_view *view, const void *data)
{
    void *elements;
    PyObject *value =
        view->rank == 0 ? scalar_create(view->dtype, data) : array_create(&elements, view);
    if (value && view->rank > 0 && packed_bytes(view) > 0)
        memcpy(elements, data, packed_bytes(view));
    if (!value || !call->gpu || !call->gpu->loan.library)
        return value;
    PyObject *adopted = PyObject_CallMethodObjArgs(call->gpu->loan.library, interned.adopt,
                                                   call->gpu->object, value, NULL);
    Py_DECREF(value);
    return adopted;
}

static PyObject *tensor_empty(const struct operand *like, const axf_view *view)
{
    PyObject *shape = shape_tuple(view->shape, view->rank);
    PyObject *dtype = shape ? PyLong_FromLong(view->dtype) : NULL;
    PyObject *tensor = dtype ? PyObject_CallMethodObjArgs(like->loan.library, interned.empty,
                                                          like->object, shape, dtype, NULL)
                             : NULL;
    Py_XDECREF(dtype);
    Py_XDECREF(shape);
    return tensor;
}

struct operand *output_create(struct py_call *call, const axf_view *view, PyObject *out)
{
    PyObject *object = out != Py_None                         ? Py_NewRef(out)
                       : call->gpu && call->gpu->loan.library ? tensor_empty(call->gpu, view)
                                                              : array_empty(view);
    struct operand *output;
    bool made =
        object && operand_read(&output, call, object, "the output") &&
        job_check(&call->job, loan_wrap(&output->tensor, call->job.client, &output->loan, true));
    Py_XDECREF(object);
    return made ? output : NULL;
}

PyObject *output_value(const struct operand *output)
{
    const struct loan *loan = &output->loan;
    if (loan->on_gpu)
        return PyObject_CallMethodObjArgs(loan->library, interned.seal, output->object, NULL);
    return loan->view.rank == 0 ? scalar_create(loan->view.dtype, loan->data)
                                : Py_NewRef(output->object);
}
