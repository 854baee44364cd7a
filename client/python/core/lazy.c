#include "client/python/core/lazy.h"

#include "client/formats/arrays/grid.h"
#include "client/formats/format.h"
#include "client/lib/connection/view.h"
#include "client/python/core/values.h"

struct lazy_array {
    struct array array;
    PyObject *reader;
};

static bool block_copy(void *to, const int64_t *strides, PyObject *block, const axf_view *wanted)
{
    struct loan loan;
    if (!loan_take(&loan, block))
        return false;
    const bool fits = !loan.on_gpu && loan.view.dtype == wanted->dtype &&
                      loan.view.byte_order != AXF_BIG_ENDIAN && shapes_agree(&loan.view, wanted);
    if (fits)
        elements_copy(to, strides, loan.data, &loan.view);
    Py_DECREF(loan.keeper);
    return fits ||
           status_raise(AXF_ERROR_IO, "the array has changed its shape or dtype while it was read");
}

static bool box_read(struct array *array, const struct box *box, const struct target *target,
                     struct failure *failure)
{
    const int rank = (int)array->whole.rank;
    axf_view values, valid;
    axf_view_init(&values, array->whole.dtype, rank, box->count);
    axf_view_init(&valid, AXF_BOOL, rank, box->count);
    const PyGILState_STATE state = PyGILState_Ensure();
    PyObject *block = PyErr_Occurred() ? NULL
                                       : PyObject_CallFunction(((struct lazy_array *)array)->reader,
                                                               "NNN", shape_tuple(box->start, rank),
                                                               shape_tuple(box->count, rank),
                                                               shape_tuple(box->step, rank));
    const bool read =
        block &&
        block_copy(target->elements, target->strides, PyTuple_GetItem(block, 0), &values) &&
        (!target->valid ||
         block_copy(target->valid, target->strides, PyTuple_GetItem(block, 1), &valid));
    Py_XDECREF(block);
    PyGILState_Release(state);
    return read || failure_set(failure, "the array cannot be read");
}

static void nothing_do(struct array *Py_UNUSED(array))
{
}

struct array *lazy_array_read(PyObject *tuple)
{
    struct lazy_array lazy = {.array = {.gapped = true, .read = box_read, .rest = nothing_do}};
    PyObject *extents, *chunk;
    axf_dtype dtype;
    int64_t shape[AXF_MAX_RANK];
    const int rank = PyArg_ParseTuple(tuple, "OiO!O!", &lazy.reader, &dtype, &PyTuple_Type,
                                      &extents, &PyTuple_Type, &chunk)
                         ? shape_read(shape, extents)
                         : -1;
    struct failure failure;
    if (rank < 0 || !(view_from_header(&lazy.array.whole, dtype, (uint64_t)rank, shape, &failure) ||
                      status_raise(AXF_ERROR_LIMIT, failure.text)))
        return NULL;
    chunk_of_rows(lazy.array.chunk, &lazy.array.whole);
    if (shape_read(lazy.array.chunk, chunk) < 0)
        return NULL;
    struct lazy_array *made = PyMem_Malloc(sizeof *made);
    if (!made)
        return (struct array *)PyErr_NoMemory();
    *made = lazy;
    return &made->array;
}
