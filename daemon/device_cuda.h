// What the two halves of the CUDA device share: device_cuda.c holds its life and memory, and
// device_cuda_chunks.c moves and reduces data.
//
// Everything goes on one stream. Each unfinished step owns a slot of a pinned ring, so the host
// fills or empties one slot while the GPU works on the others. The stream's order lets all steps
// share one stage in device memory.
#pragma once

#include "daemon/device.h"
#include "kernels/cuda/reduce.h"

enum {
    // A third of a millisecond on PCIe 5: long beside a launch, and short for a job that waits.
    CUDA_SLOT_BYTES = 16 << 20,
};

struct cuda_slot {
    char *bytes;
    // A step that only launches kernels ends with a signal, and any other with an event.
    bool signals;
    _Atomic uint32_t *signal; // in pinned memory
    cudaEvent_t ended;
    // Once the step has ended, the host runs `delivery` from the slot into `destination`, if set.
    void *destination;
    struct plan delivery;
};

struct cuda_device {
    struct device base;
    int ordinal;
    struct pool *pool;
    cudaStream_t stream;
    cudaMemPool_t scratch_pool; // NULL where the card has no pools
    struct cuda_reducer *reducer;
    char *stage; // CUDA_SLOT_BYTES of device memory
    char *ring;  // the slots' bytes, and then their signals
    struct cuda_slot slots[DEVICE_MAX_DEPTH];
    int open_slot;   // of the step that is being queued
    int oldest_slot; // of the step that step_poll asks about
    unsigned fruitless_polls;
    cudaError_t fault; // the error that made the device unusable
};

// Turns a CUDA result into the usual bool and error, and finds out whether the device survived.
// `action` completes "cannot ...".
bool cuda_device_check(struct cuda_device *cuda, cudaError_t result, const char *action,
                       struct error *error);

// These are members of the device's class.
struct tiling_limits cuda_device_reduce_limits(const struct plan *plan,
                                               const struct memory *source);
struct tiling_limits cuda_device_copy_limits(const struct memory *source,
                                             const struct memory *destination);
bool cuda_device_reduce(struct device *device, const struct reduction *reduction,
                        const struct plan *chunk, const struct memory *source,
                        const struct target *target, struct error *error);
bool cuda_device_copy(struct device *device, const struct plan *chunk, const struct memory *source,
                      const struct memory *destination, struct error *error);
