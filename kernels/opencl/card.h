// An OpenCL device, and what both its queues share.
#pragma once

#include "kernels/devices/device.h"
#include "kernels/opencl/api.h"

struct card {
    cl_device_id id;
    char name[96];
    char driver[96];
    uint8_t uuid[16]; // zeros if it does not say
    bool is_cpu;
    bool has_traversals; // kernels/traversals.cl, which a CPU takes long to build and gains little
                         // by
    int64_t total_bytes;
    int64_t largest_buffer;
    int group_size; // of every kernel: a power of two
    int64_t items;  // that keep it busy

    // While it is open.
    cl_context context;
    _Atomic(cl_program) programs[DTYPE_END][ACCUMULATOR_COUNT + 1]; // see programs.h
};

// Cards are numbered over all platforms, and those that are CPUs come last.
bool cards_count(int *count, struct error *error);
// Fails for one that lacks what the kernels need.
bool card_describe(struct card *card, int ordinal, struct error *error);
