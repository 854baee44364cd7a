// Queues on this process's GPUs. A call has one to itself while it queues its work, so there are as
// many as calls have ever overlapped. They last as long as the process.
#pragma once

#include "kernels/devices/device.h"

struct guest {
    struct device *device;
    int ordinal;
    int unfinished; // steps, which may be an earlier call's
    struct guest *next;
};

// Enters the GPU's context, and gives a queue whose work goes on `stream`; or NULL.
struct guest *guest_take(int ordinal, void *stream, struct error *error);
// Leaves the context too.
void guest_give_back(struct guest *guest);
