// The daemon takes no more of the GPUs than its jobs need. It lists them when a request could first
// use one, opens one for its first job, builds what code that lacks, and closes that again once it
// is idle. Workers do the slow parts, and every session is woken when one has ended. Required GPUs
// are open all along.
#pragma once

#include "daemon/schedule/executor.h"

struct service;

struct gpu {
    struct service *service;
    struct device *device;
    enum {
        GPU_CLOSED,
        GPU_CHANGING, // a worker has it
        GPU_OPEN,
    } state;
    uint64_t since_ms; // when it was last seen in use, or refused to open
    uv_work_t work;
    struct error failure;    // the worker's
    bool building;           // it is open meanwhile, and serves the jobs that it has code for
    struct code_list built;  // the worker's
    struct code_list failed; // its job goes on, to be told why by its launch
};

struct gpus {
    enum {
        GPUS_UNLISTED,
        GPUS_LISTING,
        GPUS_LISTED,
    } state;
    uv_work_t work;
    struct devices listed;       // the worker's
    struct gpu all[DEVICES_MAX]; // by the device's index
    uint64_t idle_ms;            // after which one is closed; 0 for never
};

// Opens those that are required, before it returns.
bool gpus_start(struct service *service, struct error *error);
// Closes those that are open, once the loop's workers have ended.
void gpus_finish(struct service *service);

// These return whether it has been done, and otherwise see to it.
bool gpus_list(struct service *service);
// Takes the CPU too.
bool gpus_open(struct service *service, struct device *device);
// For one that is open, and builds its code as it goes.
bool gpus_build(struct service *service, struct device *device, const struct code_list *list);

// Closes those that are idle. It is to be called about once a second.
void gpus_tend(struct service *service);
