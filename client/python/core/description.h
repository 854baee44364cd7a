// Makes Descriptions. Their class has slots, which are filled here: for a model's hundreds of
// tensors its own constructor would take longer than the GPU does.
#pragma once

#include "client/python/core/python.h"

#include "client/jobs/describe.h"
#include "client/lib/result.h"

// The fields after those of the operations.
enum {
    FIELD_DTYPE = DESCRIBE_OPS,
    FIELD_SHAPE,
    FIELD_SIZE,
    FIELD_DEVICE,
    FIELD_COUNT
};

// It lasts for one call.
struct describer {
    PyTypeObject *type;
    PyObject *dtype_names;        // by number
    PyObject *slots[FIELD_COUNT]; // their descriptors
    descrsetfunc slot_set;
    PyObject *device; // the last one's name, which the next is likely to share
    char device_text[DEVICE_NAME_BYTES];
};

// A converter for PyArg_ParseTuple, of (the class, the dtypes' names, the slots).
int describer_read(PyObject *tuple, void *address);
void describer_clear(struct describer *describer);

// The first half needs only the view.
PyObject *description_begin(const struct describer *describer, const axf_view *view);
bool description_end(PyObject *description, struct describer *describer, const axf_result *result,
                     int64_t column);
PyObject *description_create(struct describer *describer, const axf_view *view,
                             const axf_result *result, int64_t column);
