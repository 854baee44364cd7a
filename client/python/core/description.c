#include "client/python/core/description.h"

#include "client/common/shape.h"
#include "client/python/core/values.h"

int describer_read(PyObject *tuple, void *address)
{
    struct describer *describer = address;
    PyObject *slots;
    *describer = (struct describer){0};
    if (!PyArg_ParseTuple(tuple, "O!O!O!", &PyType_Type, &describer->type, &PyTuple_Type,
                          &describer->dtype_names, &PyTuple_Type, &slots))
        return 0;
    for (int i = 0; i < FIELD_COUNT; i++) {
        describer->slots[i] = PyTuple_GetItem(slots, i);
        if (!describer->slots[i] || !Py_IS_TYPE(describer->slots[i], &PyMemberDescr_Type))
            return PyErr_BadArgument();
    }
    describer->slot_set = (descrsetfunc)PyType_GetSlot(&PyMemberDescr_Type, Py_tp_descr_set);
    return 1;
}

void describer_clear(struct describer *describer)
{
    Py_CLEAR(describer->device);
}

// Takes the value, which is NULL for a failure.
static bool field_set(PyObject *description, const struct describer *describer, int field,
                      PyObject *value)
{
    bool set = value && describer->slot_set(describer->slots[field], description, value) == 0;
    Py_XDECREF(value);
    return set;
}

PyObject *description_begin(const struct describer *describer, const axf_view *view)
{
    PyObject *description = PyType_GenericAlloc(describer->type, 0);
    PyObject *dtype = PyTuple_GetItem(describer->dtype_names, view->dtype);
    if (description &&
        !(field_set(description, describer, FIELD_DTYPE, Py_XNewRef(dtype)) &&
          field_set(description, describer, FIELD_SHAPE, shape_tuple(view->shape, view->rank)) &&
          field_set(description, describer, FIELD_SIZE,
                    PyLong_FromLongLong(view_count_elements(view)))))
        Py_CLEAR(description);
    return description;
}

static const void *element_find(const axf_tensor *tensor, int64_t column)
{
    const int64_t skipped = column ? column * (int64_t)axf_dtype_size(tensor->view.dtype) : 0;
    return tensor->buffer->data + tensor->view.offset + skipped;
}

bool description_end(PyObject *description, struct describer *describer, const axf_result *result,
                     int64_t column)
{
    const bool empty =
        *(const int64_t *)element_find(&result->tensors[DESCRIBE_COUNT], column) == 0;
    for (int i = 0; i < DESCRIBE_OPS; i++) {
        const axf_tensor *tensor = &result->tensors[i];
        if (!field_set(description, describer, i,
                       empty && i >= DESCRIBE_MIN
                           ? Py_NewRef(Py_None)
                           : number_create(tensor->view.dtype, element_find(tensor, column))))
            return false;
    }
    if (!describer->device || strcmp(describer->device_text, result->device) != 0) {
        Py_XDECREF(describer->device);
        describer->device = PyUnicode_FromString(result->device);
        memcpy(describer->device_text, result->device, sizeof describer->device_text);
    }
    return field_set(description, describer, FIELD_DEVICE, Py_XNewRef(describer->device));
}

PyObject *description_create(struct describer *describer, const axf_view *view,
                             const axf_result *result, int64_t column)
{
    PyObject *description = description_begin(describer, view);
    if (description && !description_end(description, describer, result, column))
        Py_CLEAR(description);
    return description;
}
