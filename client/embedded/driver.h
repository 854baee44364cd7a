// The CUDA driver, which is loaded at the first need and never unloaded. All work is in a GPU's
// primary context, the one that PyTorch, CuPy and JAX use. A context is never released, so what was
// made in it can be destroyed at any time.
#pragma once

#include "proto/status.h"

#include <stddef.h>
#include <stdint.h>

enum {
    MAX_GPUS = 64,
    UUID_BYTES = 16
};

// From cuda.h, which a build without CUDA does not have.
#define CU_STREAM_PER_THREAD ((void *)2)

struct access {
    int location_type, location_id, flags;
};

// X(symbol, parameters). Each returns a CUresult, which is 0 for success.
#define DRIVER_LIST(X)                                                       \
    X(cuInit, (unsigned))                                                    \
    X(cuGetErrorString, (int, const char **))                                \
    X(cuDeviceGetCount, (int *))                                             \
    X(cuDeviceGet, (int *, int))                                             \
    X(cuDeviceGetUuid_v2, (unsigned char *, int))                            \
    X(cuDevicePrimaryCtxRetain, (void **, int))                              \
    X(cuCtxPushCurrent_v2, (void *))                                         \
    X(cuCtxPopCurrent_v2, (void **))                                         \
    X(cuCtxSynchronize, (void))                                              \
    X(cuStreamSynchronize, (void *))                                         \
    X(cuStreamIsCapturing, (void *, int *))                                  \
    X(cuStreamWaitEvent, (void *, void *, unsigned))                         \
    X(cuEventCreate, (void **, unsigned))                                    \
    X(cuEventRecord, (void *, void *))                                       \
    X(cuEventDestroy_v2, (void *))                                           \
    X(cuMemImportFromShareableHandle, (uint64_t *, void *, int))             \
    X(cuMemAddressReserve, (uint64_t *, size_t, size_t, uint64_t, uint64_t)) \
    X(cuMemMap, (uint64_t, size_t, size_t, uint64_t, uint64_t))              \
    X(cuMemSetAccess, (uint64_t, size_t, const struct access *, size_t))     \
    X(cuMemUnmap, (uint64_t, size_t))                                        \
    X(cuMemAddressFree, (uint64_t, size_t))                                  \
    X(cuMemRelease, (uint64_t))

extern struct driver {
#define X(symbol, parameters) int(*symbol) parameters; // NOLINT(bugprone-macro-parentheses)
    DRIVER_LIST(X)
#undef X
} driver;

#define DRIVER_CALL(error, symbol, ...) driver_check(driver.symbol(__VA_ARGS__), #symbol, error)
bool driver_check(int result, const char *symbol, struct error *error);

// Loads the driver if need be, and gives this process's GPUs. Its failures, and those of the next
// two, are STATUS_NO_DEVICE.
bool gpus_count(int *count, struct error *error);
bool gpu_identify(unsigned char uuid[UUID_BYTES], int ordinal, struct error *error);
// Makes the GPU's context current, until context_leave puts back the one that was.
bool context_enter(int ordinal, struct error *error);
void context_leave(void);

// These are called within a context.
bool event_create(void **event, struct error *error);
// What is queued on `later` from now on waits for what has been queued on `earlier`.
bool streams_order(void *earlier, void *later, struct error *error);
