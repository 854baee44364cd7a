// Borrows the memory of a NumPy array, or of a tensor that speaks DLPack.
#pragma once

#include "client/python/core/python.h"

struct loan {
    PyObject *keeper; // of the memory; NULL if nothing is borrowed
    char *data;       // its lowest byte
    size_t size;
    bool on_gpu;
    // For a GPU's memory. The library is one of _libraries.py's, or NULL if axfold does not know
    // the tensor's, and so cannot tell when that would reuse the memory.
    int ordinal;
    void *stream;
    PyObject *library;
    axf_view view;
};

bool loans_prepare(void);
// The keeper is NULL if it fails, and otherwise the caller's to drop.
bool loan_take(struct loan *loan, PyObject *object);
axf_status loan_wrap(axf_tensor **tensor, axf_client *client, const struct loan *loan,
                     bool writable);

// Raises the error for a tensor of too many axes, and returns false.
bool rank_refuse(Py_ssize_t rank);
