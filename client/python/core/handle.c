#include "client/python/core/handle.h"

#include <search.h>
#include <unistd.h>

PyTypeObject *handle_type;

// The handles of shared memory by address, so that a view is known however it was made.
static void *regions;

static int region_compare(const void *first, const void *second)
{
    const struct handle *a = first, *b = second;
    return a->end <= b->begin ? -1 : a->begin >= b->end;
}

static struct handle *handle_create(struct connection *connection, void *object,
                                    void (*release)(void *))
{
    struct kept *kept = malloc(sizeof *kept);
    struct handle *handle = kept ? (struct handle *)PyType_GenericAlloc(handle_type, 0) : NULL;
    if (!handle) {
        free(kept);
        release(object);
        return (struct handle *)PyErr_NoMemory();
    }
    *kept = (struct kept){object, release, connection->generation, NULL};
    connection->kept_count++;
    handle->connection = connection;
    handle->kept = kept;
    handle->process = getpid();
    return handle;
}

static void state_release(void *state)
{
    axf_state_release(state);
}

static void tensor_release(void *tensor)
{
    axf_tensor_release(tensor);
}

struct handle *handle_of_state(struct connection *connection, axf_state *state)
{
    return handle_create(connection, state, state_release);
}

struct handle *handle_of_resident(struct connection *connection, axf_tensor *tensor,
                                  const char *name)
{
    struct handle *handle = handle_create(connection, tensor, tensor_release);
    if (handle && !(handle->name = PyBytes_FromString(name)))
        Py_CLEAR(handle);
    return handle;
}

struct handle *handle_of_shared(struct connection *connection, axf_tensor *tensor, size_t size)
{
    struct handle *handle = handle_create(connection, tensor, tensor_release);
    if (!handle)
        return NULL;
    handle->begin = (uintptr_t)axf_tensor_data(tensor);
    handle->end = handle->begin + (size > 0 ? size : 1);
    if (tsearch(handle, &regions, region_compare))
        return handle;
    Py_DECREF(handle);
    return (struct handle *)PyErr_NoMemory();
}

static bool handle_is_current(const struct handle *handle)
{
    return handle->kept->generation == handle->connection->generation;
}

struct handle *shared_find(const void *data, size_t size)
{
    const struct handle key = {.begin = (uintptr_t)data, .end = (uintptr_t)data + 1};
    struct handle **found = tfind(&key, &regions, region_compare);
    return found && key.begin + size <= (*found)->end && handle_is_current(*found) ? *found : NULL;
}

void *handle_object(const struct handle *handle)
{
    if (handle_is_current(handle))
        return handle->kept->object;
    char message[512];
    snprintf(message, sizeof message, "the %s%s %s", handle->name ? "resident tensor @" : "state",
             handle->name ? PyBytes_AsString(handle->name) : "",
             handle->process != getpid() ? "belongs to the parent process"
                                         : "went with an earlier connection to the daemon");
    status_raise(AXF_ERROR_STALE, message);
    return NULL;
}

static void handle_destroy(PyObject *self)
{
    struct handle *handle = (struct handle *)self;
    if (handle->end)
        tdelete(handle, &regions, region_compare);
    connection_drop(handle->connection, handle->kept);
    Py_XDECREF(handle->name);
    Py_XDECREF(handle->like);
    PyObject_Free(self);
    Py_DECREF(handle_type);
}

static PyObject *inherited_get(PyObject *self, void *Py_UNUSED(closure))
{
    const struct handle *handle = (struct handle *)self;
    return PyBool_FromLong(!handle_is_current(handle) && handle->process != getpid());
}

static PyObject *address_get(PyObject *self, void *Py_UNUSED(closure))
{
    return PyLong_FromSize_t(((struct handle *)self)->begin);
}

static PyObject *layout_get(PyObject *self, void *Py_UNUSED(closure))
{
    const axf_tensor *tensor = ((struct handle *)self)->kept->object;
    const axf_view *view = axf_tensor_view(tensor);
    return Py_BuildValue("Nis", shape_tuple(view->shape, view->rank), view->dtype,
                         axf_tensor_device(tensor));
}

static PyGetSetDef attributes[] = {{.name = "is_inherited", .get = inherited_get},
                                   {.name = "address", .get = address_get},
                                   {.name = "layout", .get = layout_get},
                                   {0}};

PyType_Spec handle_definition = {
    .name = "axfold._core.Handle",
    .basicsize = sizeof(struct handle),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){{Py_tp_dealloc, handle_destroy}, {Py_tp_getset, attributes}, {0}},
};
