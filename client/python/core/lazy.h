// An array that Python reads a block at a time, such as an h5py dataset.
#pragma once

#include "client/python/core/python.h"

#include "client/formats/arrays/array.h"

// From the tuple of _lazy.py, which must outlast it. It is freed with PyMem_Free. When a read
// fails, Python's exception stays set.
struct array *lazy_array_read(PyObject *tuple);
