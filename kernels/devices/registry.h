// The devices that a process may use. Listing the GPUs loads their drivers, which takes a tenth of
// a second and more, but opens none.
#pragma once

#include "kernels/devices/device.h"
#include "proto/name.h"

enum {
    BACKEND_MAX_DEVICES = 64,
    DEVICES_MAX = 1 + (BACKEND_COUNT - 1) * BACKEND_MAX_DEVICES
};

// The GPUs to list. The CPU is always a device.
struct device_choice {
    int threads;                      // of the CPU, at most; 0 for all that are available
    bool every_gpu;                   // that works
    uint64_t required[BACKEND_COUNT]; // a bit for each ordinal
};

struct devices {
    struct device_choice choice;
    struct pool *pool;
    int count;
    struct device *all[DEVICES_MAX];      // the CPU, then the GPUs by backend and ordinal
    struct error absences[BACKEND_COUNT]; // why a GPU is missing
};

bool device_choice_add(struct device_choice *choice, const char *name, struct error *error);

// Begins with the CPU alone. `devices` is zeroed. Whether or not this succeeds, end with
// devices_destroy, once the GPUs are closed.
bool devices_create(struct devices *devices, const struct device_choice *choice,
                    struct error *error);
// Adds the GPUs, and fails if a required one is missing. `note` gets a line for each that is listed
// or left out.
bool devices_list_gpus(struct devices *devices, void (*note)(const char *subject, const char *text),
                       struct error *error);
void devices_destroy(struct devices *devices);

static inline struct device *devices_cpu(const struct devices *devices)
{
    return devices->all[0];
}

// The device for a new buffer: the one named, and for "auto" the first GPU, or else the CPU. A GPU
// with a refusal counts as missing.
bool devices_find(struct device **device, const struct devices *devices, struct device_name wanted,
                  struct error *error);

// Of both its queues.
bool gpu_open(struct device *gpu, struct error *error);
void gpu_close(struct device *gpu);
