#include "client/python/core/resident.h"

#include "client/common/shape.h"
#include "client/embedded/driver.h"
#include "client/jobs/resident.h"
#include "client/lib/tensor.h"
#include "client/python/core/mapping.h"
#include "client/python/core/values.h"

// The daemon's name for one of this process's GPUs, or "" if it does not have that one.
static axf_status gpu_name_find(char name[DEVICE_NAME_BYTES], axf_client *client, int ordinal)
{
    unsigned char uuid[UUID_BYTES];
    axf_info *info = NULL;
    axf_status status = call_end(client, gpu_identify(uuid, ordinal, &client->error));
    if (status == AXF_OK)
        status = axf_info_get(&info, client, NULL);
    for (size_t i = 0; status == AXF_OK && i < info->device_count; i++)
        if (memcmp(info->devices[i]->uuid, uuid, sizeof uuid) == 0)
            snprintf(name, DEVICE_NAME_BYTES, "%s", info->devices[i]->name);
    axf_info_release(info);
    return status;
}

// The GPU copies by itself if this process can map the destination there. Otherwise the elements
// pass through the host.
static axf_status copy_from_gpu(axf_tensor *to, axf_tensor *from)
{
    const struct own_gpu *source = &from->buffer->gpu;
    axf_export *exported = NULL;
    struct mapping mapping = {0};
    struct error ignored;
    int ordinal;
    bool mapped = axf_export_get(&exported, to, NULL) == AXF_OK &&
                  gpu_find_exported(&ordinal, exported, &ignored) && ordinal == source->ordinal &&
                  mapping_open(&mapping, exported, &ignored) && mapping.address;
    axf_wrap_options options = {.size = sizeof options,
                                .flags = AXF_WRAP_WRITABLE | AXF_WRAP_CUDA,
                                .ordinal = source->ordinal,
                                .stream = source->stream};
    axf_tensor *target = NULL;
    axf_status status = mapped ? axf_tensor_wrap(&target, tensor_client(to), mapping_data(&mapping),
                                                 mapping.size, &exported->view, &options)
                               : AXF_OK;
    if (status == AXF_OK)
        status = axf_copy(mapped ? target : to, from, NULL);
    axf_tensor_release(target);
    axf_export_release(exported);
    axf_client *client = tensor_client(to);
    if (status == AXF_OK && mapped)
        status = call_end(client, mappings_synchronize(&client->error));
    mapping_close(&mapping);
    return status;
}

bool tensor_duplicate(axf_tensor **copy, struct py_call *call, axf_tensor *tensor,
                      const char *device)
{
    axf_client *client = call->job.client;
    const bool on_gpu = tensor->buffer->kind == BUFFER_GPU;
    char same[DEVICE_NAME_BYTES] = "";
    axf_status status = AXF_OK;
    *copy = NULL;
    if (on_gpu && (!device || strcmp(device, "auto") == 0))
        status = gpu_name_find(same, client, tensor->buffer->gpu.ordinal);
    if (status == AXF_OK)
        status = resident_create(copy, client, &tensor->view, *same ? same : device, tensor);
    if (status == AXF_OK)
        status = on_gpu ? copy_from_gpu(*copy, tensor) : axf_copy(*copy, tensor, NULL);
    return operands_check(call, status);
}

// ---- The module's functions ---------------------------------------------------------------------

// (name, x, device, ttl in ms, whether it is shared)
static PyObject *put(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *name, *device;
    PyObject *x;
    Py_ssize_t length;
    long long ttl_ms;
    int shared;
    if (!PyArg_ParseTuple(arguments, "yOz#Lp", &name, &x, &device, &length, &ttl_ms, &shared))
        return NULL;
    axf_name_options options = {
        .size = sizeof options, .ttl_ms = ttl_ms, .flags = shared ? AXF_NAME_SHARE : 0};
    struct py_call call;
    struct operand *input;
    axf_tensor *copy = NULL;
    call_init(&call);
    bool done =
        operand_read(&input, &call, x, "") &&
        call_take(&call, connection_choose(REACH_HOME, false)) &&
        operand_open(&call, input, (struct reading){0}, true) &&
        UNLOCKED(&call, source_measure(input->source) && source_attach(input->source) &&
                            tensor_duplicate(&copy, &call, input->source->tensor, device)) &&
        LIBRARY(&call, axf_name_set(copy, name, &options, NULL));
    if (!done)
        axf_tensor_release(copy);
    return call_finish(&call,
                       done ? (PyObject *)handle_of_resident(call.connection, copy, name) : NULL);
}

static PyObject *lookup(PyObject *Py_UNUSED(module), PyObject *name)
{
    struct py_call call;
    axf_tensor *tensor = NULL;
    const char *text = PyBytes_AsString(name);
    call_init(&call);
    bool found = call_take(&call, connection_choose(REACH_HOME, false)) &&
                 LIBRARY(&call, axf_tensor_from_name(&tensor, call.job.client, text, NULL));
    if (!found)
        axf_tensor_release(tensor);
    return call_finish(&call, found ? (PyObject *)handle_of_resident(call.connection, tensor, text)
                                    : NULL);
}

// (x, whether as unsigned integers). It gives a NumPy array of any operand's elements.
static PyObject *download(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *x;
    int raw;
    if (!PyArg_ParseTuple(arguments, "Op", &x, &raw))
        return NULL;
    struct py_call call;
    struct operand *input;
    call_init(&call);
    if (!operand_read(&input, &call, x, "") || !call_connect(&call, &(const char *){NULL}) ||
        !operand_open(&call, input, (struct reading){0}, true) ||
        !UNLOCKED(&call, source_measure(input->source) && source_attach(input->source)))
        return call_finish(&call, NULL);
    axf_tensor *tensor = input->source->tensor;
    axf_view view = tensor->view;
    if (raw)
        view.dtype = (axf_dtype)dtype_from_kind(KIND_UNSIGNED, (int)axf_dtype_size(view.dtype));
    void *data;
    PyObject *array = array_create(&data, &view);
    if (array && !UNLOCKED(&call, operands_check(&call, axf_download(data, packed_bytes(&view),
                                                                     tensor, NULL))))
        Py_CLEAR(array);
    return call_finish(&call, array);
}

static PyObject *name_remove(PyObject *Py_UNUSED(module), PyObject *name)
{
    struct py_call call;
    call_init(&call);
    const char *text = PyBytes_AsString(name);
    bool removed = call_take(&call, connection_choose(REACH_DAEMON, false)) &&
                   LIBRARY(&call, axf_name_remove(call.job.client, text, NULL));
    return call_finish(&call, removed ? Py_NewRef(Py_None) : NULL);
}

static PyObject *names_list(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    struct py_call call;
    axf_name_list *list = NULL;
    call_init(&call);
    bool listed = call_take(&call, connection_choose(REACH_DAEMON, false)) &&
                  LIBRARY(&call, axf_name_list_get(&list, call.job.client, NULL));
    PyObject *names = listed ? PyList_New(0) : NULL;
    for (size_t i = 0; names && i < list->count; i++)
        if (!list_append(names, PyUnicode_FromString(list->names[i]->name)))
            Py_CLEAR(names);
    axf_name_list_release(list);
    return call_finish(&call, names);
}

static PyObject *devices_list(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    struct py_call call;
    axf_info *info = NULL;
    call_init(&call);
    bool listed = call_take(&call, connection_choose(REACH_DAEMON, false)) &&
                  LIBRARY(&call, axf_info_get(&info, call.job.client, NULL));
    PyObject *names = listed ? PyList_New(0) : NULL;
    for (size_t i = 0; names && i < info->device_count; i++)
        if (!list_append(names, PyUnicode_FromString(info->devices[i]->name)))
            Py_CLEAR(names);
    axf_info_release(info);
    return call_finish(&call, names);
}

// (dtype, shape)
static PyObject *shared_create(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    axf_dtype dtype;
    PyObject *extents;
    int64_t shape[AXF_MAX_RANK];
    const int rank = PyArg_ParseTuple(arguments, "iO!", &dtype, &PyTuple_Type, &extents)
                         ? shape_read(shape, extents)
                         : -1;
    struct py_call call;
    axf_tensor *tensor = NULL;
    call_init(&call);
    bool made =
        rank >= 0 && call_take(&call, connection_choose(REACH_HOME, false)) &&
        LIBRARY(&call, axf_tensor_create(&tensor, call.job.client, dtype, rank, shape, NULL, NULL));
    if (!made)
        axf_tensor_release(tensor);
    return call_finish(&call, made ? (PyObject *)handle_of_shared(call.connection, tensor,
                                                                  packed_bytes(&tensor->view))
                                   : NULL);
}

static PyObject *is_shared(PyObject *Py_UNUSED(module), PyObject *object)
{
    struct loan loan;
    if (!loan_take(&loan, object))
        return NULL;
    const struct handle *shared = loan.on_gpu ? NULL : shared_find(loan.data, loan.size);
    PyObject *answer = PyBool_FromLong(shared && connection_is_alive(shared->connection));
    Py_DECREF(loan.keeper);
    return answer;
}

PyMethodDef resident_methods[] = {{"put", put, METH_VARARGS, NULL},
                                  {"lookup", lookup, METH_O, NULL},
                                  {"download", download, METH_VARARGS, NULL},
                                  {"remove", name_remove, METH_O, NULL},
                                  {"names", names_list, METH_NOARGS, NULL},
                                  {"devices", devices_list, METH_NOARGS, NULL},
                                  {"shared_create", shared_create, METH_VARARGS, NULL},
                                  {"is_shared", is_shared, METH_O, NULL},
                                  {0}};
