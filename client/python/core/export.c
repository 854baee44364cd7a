// Lends resident tensors through DLPack. Each capsule has a mapping of its own and holds nothing of
// Python's, so its deleter needs no interpreter: a consumer may call it from any thread, even
// during exit.
#include "client/python/core/dlpack.h"

#include "client/python/core/mapping.h"
#include "client/python/core/operand.h"
#include "client/python/core/resident.h"

#include <fcntl.h>

struct lent {
    struct dl_managed managed; // the consumer gets one of these two
    struct dl_versioned versioned;
    struct mapping mapping;
    int64_t shape[AXF_MAX_RANK];
    int64_t strides[AXF_MAX_RANK];
};

static void lent_free(struct lent *lent)
{
    mapping_close(&lent->mapping);
    free(lent);
}

static void managed_delete(struct dl_managed *self)
{
    lent_free(self->context);
}

static void versioned_delete(struct dl_versioned *self)
{
    lent_free(self->context);
}

// A consumer renames the capsule that it takes, and calls the deleter itself.
static void capsule_destroy(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, DL_VERSIONED_CAPSULE))
        versioned_delete(PyCapsule_GetPointer(capsule, DL_VERSIONED_CAPSULE));
    else if (PyCapsule_IsValid(capsule, DL_CAPSULE))
        managed_delete(PyCapsule_GetPointer(capsule, DL_CAPSULE));
}

static bool view_suits_dlpack(const axf_view *view, int64_t width)
{
    bool suits = (view->byte_order != AXF_BIG_ENDIAN || width == 1) && view->offset % width == 0;
    for (int axis = 0; axis < view->rank; axis++)
        suits = suits && view->strides[axis] % width == 0;
    return suits;
}

// `copied` tells the consumer that the memory is its alone.
static bool lent_open(struct lent *lent, const axf_export *exported, bool copied,
                      struct error *error)
{
    const axf_view *view = &exported->view;
    const int64_t width = (int64_t)axf_dtype_size(view->dtype);
    if (!view_suits_dlpack(view, width))
        return error_set(error, STATUS_INVALID,
                         "DLPack cannot describe swapped or unaligned elements");
    if (!mapping_open(&lent->mapping, exported, error))
        return false;
    for (int axis = 0; axis < view->rank; axis++) {
        lent->shape[axis] = view->shape[axis];
        lent->strides[axis] = view->strides[axis] / width;
    }
    // The offset goes into the address, since some consumers ignore byte_offset.
    struct dl_tensor tensor = {
        .data = lent->mapping.address ? mapping_data(&lent->mapping) + view->offset : NULL,
        .device_type = DL_CUDA,
        .device_id = lent->mapping.ordinal,
        .rank = (int32_t)view->rank,
        .code = dl_code(view->dtype),
        .bits = (uint8_t)(8 * width),
        .lanes = 1,
        .shape = lent->shape,
        .strides = lent->strides};
    lent->managed = (struct dl_managed){tensor, lent, managed_delete};
    lent->versioned = (struct dl_versioned){
        DL_MAJOR, DL_MINOR, lent, versioned_delete, copied ? DL_IS_COPIED : 0, tensor};
    return true;
}

// ---- The module's functions ---------------------------------------------------------------------

// (handle, whether of a copy). It gives (descriptor, size, device, uuid, the view's bytes), and the
// caller closes the descriptor.
static PyObject *export_get(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *handle;
    int copies;
    if (!PyArg_ParseTuple(arguments, "O!p", handle_type, &handle, &copies))
        return NULL;
    struct py_call call;
    struct operand *resident;
    axf_tensor *tensor, *copy = NULL;
    axf_export *exported = NULL;
    call_init(&call);
    bool done = operand_read(&resident, &call, handle, "") &&
                call_connect(&call, &(const char *){NULL}) &&
                operand_attach(&tensor, &call, resident, (struct reading){0}, false) &&
                (!copies || UNLOCKED(&call, tensor_duplicate(&copy, &call, tensor, NULL))) &&
                LIBRARY(&call, axf_export_get(&exported, copies ? copy : tensor, NULL));
    const int descriptor = done ? fcntl(exported->descriptor, F_DUPFD_CLOEXEC, 0) : -1;
    PyObject *described = NULL;
    if (descriptor >= 0)
        described =
            Py_BuildValue("iKyy#y#", descriptor, (unsigned long long)exported->size,
                          exported->device, exported->uuid, (Py_ssize_t)sizeof exported->uuid,
                          &exported->view, (Py_ssize_t)sizeof exported->view);
    else if (done)
        PyErr_SetFromErrno(PyExc_OSError);
    axf_export_release(exported);
    axf_tensor_release(copy);
    return call_finish(&call, described);
}

static int export_read(PyObject *tuple, void *address)
{
    axf_export *exported = address;
    const char *uuid, *view;
    Py_ssize_t uuid_size, view_size;
    if (!PyArg_ParseTuple(tuple, "iKyy#y#", &exported->descriptor, &exported->size,
                          &exported->device, &uuid, &uuid_size, &view, &view_size))
        return 0;
    if (uuid_size != sizeof exported->uuid || view_size != sizeof exported->view)
        return PyErr_BadArgument();
    memcpy(exported->uuid, uuid, sizeof exported->uuid);
    memcpy(&exported->view, view, sizeof exported->view);
    return 1;
}

// This process's number for an export's GPU.
static PyObject *export_ordinal(PyObject *Py_UNUSED(module), PyObject *tuple)
{
    axf_export exported;
    struct error error;
    int ordinal;
    if (!export_read(tuple, &exported))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    bool found = gpu_find_exported(&ordinal, &exported, &error);
    PyEval_RestoreThread(thread);
    return found ? PyLong_FromLong(ordinal) : PyErr_Format(PyExc_BufferError, "%s", error.message);
}

// (export, whether the capsule is versioned, whether it is of a copy)
static PyObject *export_map(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    axf_export exported;
    int versioned, copied;
    if (!PyArg_ParseTuple(arguments, "O&pp", export_read, &exported, &versioned, &copied))
        return NULL;
    struct lent *lent = calloc(1, sizeof *lent);
    if (!lent)
        return PyErr_NoMemory();
    struct error error;
    PyThreadState *thread = PyEval_SaveThread();
    bool open = lent_open(lent, &exported, copied, &error);
    PyEval_RestoreThread(thread);
    PyObject *capsule = !open ? PyErr_Format(PyExc_BufferError, "%s", error.message)
                        : versioned
                            ? PyCapsule_New(&lent->versioned, DL_VERSIONED_CAPSULE, capsule_destroy)
                            : PyCapsule_New(&lent->managed, DL_CAPSULE, capsule_destroy);
    if (!capsule)
        lent_free(lent);
    return capsule; // NOLINT(clang-analyzer-unix.Malloc): the capsule has it
}

// (capsule, dtype). For NumPy's capsule of a copy, whose elements are of a dtype that it may lack.
static PyObject *capsule_relabel(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *capsule;
    axf_dtype dtype;
    struct dl_tensor *tensor =
        PyArg_ParseTuple(arguments, "Oi", &capsule, &dtype) ? dl_capsule_tensor(capsule) : NULL;
    if (!tensor)
        return NULL;
    tensor->code = dl_code(dtype);
    if (PyCapsule_IsValid(capsule, DL_VERSIONED_CAPSULE))
        ((struct dl_versioned *)PyCapsule_GetPointer(capsule, DL_VERSIONED_CAPSULE))->flags |=
            DL_IS_COPIED;
    Py_RETURN_NONE;
}

PyMethodDef export_methods[] = {{"export", export_get, METH_VARARGS, NULL},
                                {"export_ordinal", export_ordinal, METH_O, NULL},
                                {"export_map", export_map, METH_VARARGS, NULL},
                                {"capsule_relabel", capsule_relabel, METH_VARARGS, NULL},
                                {0}};
