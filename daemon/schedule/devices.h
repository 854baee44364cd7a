// The daemon's devices, each with two lanes and their executors, and their names.
#pragma once

#include "daemon/schedule/executor.h"

enum {
    DEVICES_MAX_GPUS = 64
};

// What a device's name asks for.
struct device_name {
    enum {
        NAME_AUTO,
        NAME_CPU,
        NAME_CUDA
    } kind;
    int ordinal; // -1 for a bare "cuda"
};

// The GPUs to open. The CPU is always a device.
struct device_choice {
    bool every_gpu;         // that works
    uint64_t required_gpus; // bit n stands for cuda:n
    const char *cpu_path;
};

struct devices {
    struct pool *pool;
    int count;
    struct device *all[1 + DEVICES_MAX_GPUS]; // the CPU, then the GPUs by ordinal
    int64_t main_jobs;                        // waiting or running on any main lane
    struct error absence;                     // why a GPU is missing
};

bool device_name_parse(struct device_name *name, const char *text, struct error *error);

// `devices` is zeroed. Whether or not this succeeds, end with devices_stop and devices_close.
bool devices_open(struct devices *devices, const struct device_choice *choice,
                  executor_callback *callback, void *context, struct error *error);
// Ends the executors, which hold no jobs by then.
void devices_stop(struct devices *devices);
void devices_close(struct devices *devices);

struct device *devices_cpu(const struct devices *devices);
bool devices_discrete_are_busy(const struct devices *devices);
// False if an executor has had work, and got nowhere with it, for that long.
bool devices_are_moving(const struct devices *devices, uint64_t patience_ns);

// The device for a new buffer: the one named, and for "auto" the first GPU, or else the CPU.
bool devices_find(struct device **device, const struct devices *devices, const char *name,
                  struct error *error);
