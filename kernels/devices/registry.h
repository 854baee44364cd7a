// The set of devices that a process has open.
#pragma once

#include "kernels/devices/device.h"
#include "proto/name.h"

enum {
    BACKEND_MAX_DEVICES = 64,
    DEVICES_MAX = 1 + (BACKEND_COUNT - 1) * BACKEND_MAX_DEVICES
};

// The GPUs to open. The CPU is always a device.
struct device_choice {
    int threads;                      // of the CPU, at most; 0 for all that are available
    bool every_gpu;                   // that works
    uint64_t required[BACKEND_COUNT]; // a bit for each ordinal
};

struct devices {
    struct pool *pool;
    int count;
    struct device *all[DEVICES_MAX];      // the CPU, then the GPUs by backend and ordinal
    struct error absences[BACKEND_COUNT]; // why a GPU is missing
};

bool device_choice_add(struct device_choice *choice, const char *name, struct error *error);

// `devices` is zeroed. `note` gets a line for each device that is opened or left out. Whether or
// not this succeeds, end with devices_close.
bool devices_open(struct devices *devices, const struct device_choice *choice,
                  void (*note)(const char *subject, const char *text), struct error *error);
void devices_close(struct devices *devices);

static inline struct device *devices_cpu(const struct devices *devices)
{
    return devices->all[0];
}

// The device for a new buffer: the one named, and for "auto" the first GPU, or else the CPU.
bool devices_find(struct device **device, const struct devices *devices, const char *name,
                  struct error *error);
