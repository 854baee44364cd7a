// Maps the daemon's GPU memory into this process, in the primary context, which is the one that
// PyTorch and CuPy use. The driver is loaded at the first need and never unloaded, and a context
// is never released, so a mapping can be closed at any time. The calling thread's current context
// is left as it was. A forked child leaves its parent's mappings alone.
#include "client/python/shim/shim.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

// From cuda.h, which a build without CUDA does not have.
enum {
    CU_ERROR_NOT_INITIALIZED = 3,
    CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR = 1,
    CU_MEM_LOCATION_TYPE_DEVICE = 1,
    CU_MEM_ACCESS_FLAGS_PROT_READWRITE = 3
};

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
    X(cuMemImportFromShareableHandle, (uint64_t *, void *, int))             \
    X(cuMemAddressReserve, (uint64_t *, size_t, size_t, uint64_t, uint64_t)) \
    X(cuMemMap, (uint64_t, size_t, size_t, uint64_t, uint64_t))              \
    X(cuMemSetAccess, (uint64_t, size_t, const struct access *, size_t))     \
    X(cuMemUnmap, (uint64_t, size_t))                                        \
    X(cuMemAddressFree, (uint64_t, size_t))                                  \
    X(cuMemRelease, (uint64_t))

static struct {
#define X(symbol, parameters) int(*symbol) parameters; // NOLINT(bugprone-macro-parentheses)
    DRIVER_LIST(X)
#undef X
} driver;

#define DRIVER_CALL(failure, symbol, ...) result_check(driver.symbol(__VA_ARGS__), #symbol, failure)

enum {
    MAX_GPUS = 64
};

static struct {
    void *_Atomic context;
    atomic_int mapping_count;
} gpus[MAX_GPUS];

static pthread_once_t driver_once = PTHREAD_ONCE_INIT;
static struct failure driver_failure; // empty if it was loaded
static atomic_int driver_process;     // that has initialised it, or 0

static void driver_load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        failure_set(&driver_failure, "cannot load the CUDA driver: %s", dlerror());
        return;
    }
#define X(symbol, parameters)                                  \
    if (!(*(void **)&driver.symbol = dlsym(library, #symbol))) \
        failure_set(&driver_failure, "the CUDA driver is too old: it has no %s", #symbol);
    DRIVER_LIST(X)
#undef X
}

static bool result_check(int result, const char *symbol, struct failure *failure)
{
    if (result == 0)
        return true;
    const char *text = NULL;
    driver.cuGetErrorString(result, &text);
    return failure_set(failure, "%s failed: %s (CUDA error %d)", symbol, text ? text : "unknown",
                       result);
}

static bool driver_start(struct failure *failure)
{
    pthread_once(&driver_once, driver_load);
    if (driver_failure.text[0])
        return failure_set(failure, "%s", driver_failure.text);
    bool forked = driver_process != 0 && driver_process != getpid();
    int result = forked ? CU_ERROR_NOT_INITIALIZED : driver.cuInit(0);
    if (result == CU_ERROR_NOT_INITIALIZED)
        return failure_set(failure, "CUDA cannot start here, as in any child that was forked after "
                                    "its parent had used CUDA");
    if (result == 0)
        driver_process = getpid();
    return result_check(result, "cuInit", failure);
}

bool axp_cuda_find(int *ordinal, const axf_export *exported, struct failure *failure)
{
    int count;
    if (!driver_start(failure) || !DRIVER_CALL(failure, cuDeviceGetCount, &count))
        return false;
    for (*ordinal = 0; *ordinal < count && *ordinal < MAX_GPUS; ++*ordinal) {
        int device;
        unsigned char uuid[sizeof exported->uuid];
        if (!DRIVER_CALL(failure, cuDeviceGet, &device, *ordinal) ||
            !DRIVER_CALL(failure, cuDeviceGetUuid_v2, uuid, device))
            return false;
        if (memcmp(uuid, exported->uuid, sizeof uuid) == 0)
            return true;
    }
    return failure_set(failure,
                       "this process cannot see the daemon's %s; check CUDA_VISIBLE_DEVICES",
                       exported->device);
}

// Two threads may both retain it, and get the same one.
static bool context_enter(int ordinal, struct failure *failure)
{
    void *context = gpus[ordinal].context;
    int device;
    if (!context && (!DRIVER_CALL(failure, cuDeviceGet, &device, ordinal) ||
                     !DRIVER_CALL(failure, cuDevicePrimaryCtxRetain, &context, device)))
        return false;
    gpus[ordinal].context = context;
    return DRIVER_CALL(failure, cuCtxPushCurrent_v2, context);
}

static void context_leave(void)
{
    void *context;
    driver.cuCtxPopCurrent_v2(&context);
}

static bool memory_map(struct mapping *mapping, struct failure *failure)
{
    struct access access = {CU_MEM_LOCATION_TYPE_DEVICE, mapping->ordinal,
                            CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    uint64_t address;
    if (!DRIVER_CALL(failure, cuMemAddressReserve, &address, mapping->size, 0, 0, 0))
        return false;
    if (DRIVER_CALL(failure, cuMemMap, address, mapping->size, 0, mapping->handle, 0)) {
        if (DRIVER_CALL(failure, cuMemSetAccess, address, mapping->size, &access, 1)) {
            mapping->address = address;
            gpus[mapping->ordinal].mapping_count++;
            return true;
        }
        driver.cuMemUnmap(address, mapping->size);
    }
    driver.cuMemAddressFree(address, mapping->size);
    return false;
}

bool mapping_open(struct mapping *mapping, const axf_export *exported, struct failure *failure)
{
    *mapping = (struct mapping){.size = exported->size, .process = getpid()};
    if (!axp_cuda_find(&mapping->ordinal, exported, failure))
        return false;
    if (view_count_elements(&exported->view) == 0)
        return true;
    if (!context_enter(mapping->ordinal, failure))
        return false;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes the descriptor so
    void *descriptor = (void *)(intptr_t)exported->descriptor;
    bool mapped = DRIVER_CALL(failure, cuMemImportFromShareableHandle, &mapping->handle, descriptor,
                              CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    if (mapped && !memory_map(mapping, failure)) {
        driver.cuMemRelease(mapping->handle);
        mapped = false;
    }
    context_leave();
    return mapped;
}

void mapping_close(const struct mapping *mapping)
{
    if (!mapping->address || mapping->process != getpid())
        return;
    // It fails once the driver has shut down, and then the process's end takes the mapping.
    struct failure ignored;
    if (context_enter(mapping->ordinal, &ignored)) {
        // A consumer lets go of a tensor while kernels that use it are still queued.
        driver.cuCtxSynchronize();
        driver.cuMemUnmap(mapping->address, mapping->size);
        driver.cuMemAddressFree(mapping->address, mapping->size);
        driver.cuMemRelease(mapping->handle);
        context_leave();
    }
    gpus[mapping->ordinal].mapping_count--;
}

bool axp_cuda_synchronize(struct failure *failure)
{
    if (driver_process == 0 || driver_process != getpid())
        return true;
    for (int ordinal = 0; ordinal < MAX_GPUS; ordinal++) {
        if (gpus[ordinal].mapping_count == 0)
            continue;
        if (!context_enter(ordinal, failure))
            return false;
        int result = driver.cuCtxSynchronize();
        context_leave();
        if (!result_check(result, "cuCtxSynchronize", failure))
            return false;
    }
    return true;
}
