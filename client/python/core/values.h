// Python's objects for what a call gives.
#pragma once

#include "client/python/core/operand.h"

// Takes the item, which is NULL for a failure.
bool list_append(PyObject *list, PyObject *item);
// Names of the selected table's columns, or None.
PyObject *columns_tuple(const struct source *source);

// An int, or for f32 and f64 a float.
PyObject *number_create(axf_dtype dtype, const void *data);
// A NumPy array of the view's shape that is not cleared, and where its packed elements go.
PyObject *array_create(void **data, const axf_view *view);
// A copy of packed elements: a NumPy array, or a scalar if there are no axes. If the call has a
// tensor on a GPU, it is a tensor like that.
PyObject *value_copy(const struct py_call *call, const axf_view *view, const void *data);

// Makes an array, or a tensor like the call's on a GPU, for the library to write. `out` is an array
// to use in its place, or None.
struct operand *output_create(struct py_call *call, const axf_view *view, PyObject *out);
// Once it has been written.
PyObject *output_value(const struct operand *output);
