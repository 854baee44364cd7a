// The names of resident tensors and of devices.
#pragma once

#include "proto/status.h"

enum {
    NAME_MAX_BYTES = 255 // without the terminator
};

// A tensor's name holds nothing that a shell, a terminal or "USER/NAME" would read as anything
// else.
bool name_check(const char *name, struct error *error);

// X(name), in the order in which "auto" prefers them. The folder kernels/NAME defines NAME_backend,
// and its devices go by NAME:N.
#define GPU_BACKEND_LIST(X) X(cuda) X(opencl)

enum backend_id {
    BACKEND_AUTO = -1,
    BACKEND_cpu,
#define X(name) BACKEND_##name,
    GPU_BACKEND_LIST(X)
#undef X
    BACKEND_COUNT
};

#define BACKEND_NAMES(name) ", " #name "[:N]"
#define DEVICE_NAMES "auto, cpu" GPU_BACKEND_LIST(BACKEND_NAMES)

// What a device's name asks for.
struct device_name {
    enum backend_id backend;
    int ordinal; // -1 for any
};

bool device_name_parse(struct device_name *name, const char *text, struct error *error);
