// A Handle is the Python object that owns a resident tensor, a shared array's memory or a state.
#pragma once

#include "client/python/core/connection.h"

struct handle {
    PyObject base;
    struct connection *connection;
    struct kept *kept;
    pid_t process;
    PyObject *name; // bytes, of a resident tensor; or NULL
    PyObject *like; // an empty tensor of the library and the GPU of a state's last batch; or NULL
    // Of shared memory.
    uintptr_t begin, end;
};

extern PyType_Spec handle_definition;
extern PyTypeObject *handle_type;

// These take the object, even if they fail. The connection is this thread's, and has made it.
struct handle *handle_of_state(struct connection *connection, axf_state *state);
struct handle *handle_of_resident(struct connection *connection, axf_tensor *tensor,
                                  const char *name);
struct handle *handle_of_shared(struct connection *connection, axf_tensor *tensor, size_t size);

// Raises StaleError unless it is.
void *handle_object(const struct handle *handle);

// The current shared memory that holds these bytes, or NULL. It raises nothing.
struct handle *shared_find(const void *data, size_t size);
