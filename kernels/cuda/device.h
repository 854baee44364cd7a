// What the parts of the CUDA device share: device.c holds its life and memory, device_chunks.c
// moves and reduces data, and device_export.c lends memory to clients.
//
// One stream orders a queue's work, and early uploads run ahead on a second.
#pragma once

#include "kernels/cuda/reduce.h"
#include "kernels/devices/link.h"

#include <sys/queue.h>

enum {
    // 0.6 ms on PCIe 5. Between two steps the pool's threads idle for some tens of microseconds and
    // the link for a few, and a job that arrives waits for whole steps.
    CUDA_SLOT_BYTES = 32 << 20,
};

struct cuda_slot {
    struct slot link; // a guest has its memory only once it has needed it
    char *results;    // pinned
    bool used;        // by the step that has it
    cudaEvent_t uploaded;
    // A step whose last work is a reduction in place ends with a signal, and any other with an
    // event.
    bool signals;
    _Atomic uint32_t *signal; // in pinned memory
    cudaEvent_t ended;
    uint32_t *changed;         // for the step's launches, in pinned memory
    uint32_t *label_too_large; // likewise
    struct alarm *overflow;    // likewise
};

struct cuda_device {
    struct device base;
    int ordinal;
    enum queue queue;
    bool has_pools;
    int shared_bytes;
    struct pool *pool;

    // The rest is zero while it is closed.
    bool entered; // it has a context
    cudaStream_t stream;
    cudaStream_t upload_stream; // NULL for a guest
    cudaMemPool_t scratch_pool; // NULL where the card has no pools
    struct cuda_reducer *reducer;
    char *stages;
    char *ring;  // the slots' bytes
    char *pages; // their results and flags
    struct cuda_slot slots[DEVICE_MAX_DEPTH];
    int open_slot;   // of the step that is being queued
    int oldest_slot; // of the step that step_poll asks about
    unsigned fruitless_polls;
    cudaError_t fault; // the error that made the device unusable
    LIST_HEAD(, cuda_exportable) exportables;
};

// Turns a CUDA result into the usual bool and error, and finds out whether the device survived.
// `action` completes "cannot ...".
bool cuda_device_check(struct cuda_device *cuda, cudaError_t result, const char *action,
                       struct error *error);

bool cuda_device_check_allocation(struct cuda_device *cuda, cudaError_t result, int64_t bytes,
                                  struct error *error);

// Gives the slots their bytes and stages, unless they have them.
cudaError_t cuda_device_furnish(struct cuda_device *cuda);

void cuda_device_release_exportable(struct cuda_device *cuda, void *data);

bool cuda_device_allocate_exportable(void **data, struct device *device, int64_t bytes,
                                     struct error *error);

// These are members of the device's class.
bool cuda_device_export(int *descriptor, uint64_t *mapped_bytes, struct device *device, void *data,
                        struct error *error);
struct tiling_limits cuda_device_limits(const struct device *device, const struct plan *plan,
                                        const struct memory *source,
                                        const struct memory *destination);
bool cuda_device_read(struct device *device, void *to, void *buffer, const struct plan *transfer,
                      struct error *error);
bool cuda_device_launch(struct device *device, const struct launch *launch, struct error *error);
