// What all of the extension shares. It keeps to the stable ABI of Python 3.10, and to NumPy's
// documented protocols, so that one build serves every version of both.
//
// Unless it says otherwise, a function is called with the GIL, and one that returns NULL or false
// has set an exception.
#pragma once

#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "client/include/axfold.h"
#include "proto/wording.h"

#include <stdbool.h>

// Strings that are looked up often, made once.
#define INTERNED_LIST(X) \
    X(__array_struct__)  \
    X(adopt) X(data_ptr) X(dtype) X(empty) X(is_neg) X(lend) X(nbytes) X(seal) X(untyped_storage)

extern struct interned {
#define X(name) PyObject *name;
    INTERNED_LIST(X)
#undef X
} interned;

extern const struct wording python_wording;

// Calls a function of one of the package's modules, with arguments as for Py_BuildValue.
PyObject *package_call(const char *module, const char *function, const char *format, ...);
// Raises the status's exception, and returns false.
bool status_raise(axf_status status, const char *message);

PyObject *shape_tuple(const int64_t *extents, int64_t count);
// Returns the number of them, or -1.
int shape_read(int64_t extents[AXF_MAX_RANK], PyObject *tuple);

// Each file's part of the module.
extern PyMethodDef connection_methods[], conventions_methods[], describe_methods[], diff_methods[],
    export_methods[], file_methods[], reduce_methods[], resident_methods[], spec_methods[],
    state_methods[];
