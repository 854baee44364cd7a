// How a file is to be read, from the tuple that _files.py makes of a File.
#pragma once

#include "client/python/core/python.h"

#include "client/formats/input.h"

// It points into the tuple.
struct file {
    struct input_options options;
    int64_t shape[AXF_MAX_RANK];
    const char *globs[];
};

// The caller frees it with PyMem_Free.
struct file *file_read(PyObject *tuple);
