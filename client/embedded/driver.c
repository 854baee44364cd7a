#include "client/embedded/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    CU_ERROR_OUT_OF_MEMORY = 2,
    CU_ERROR_NOT_INITIALIZED = 3,
    CU_EVENT_DISABLE_TIMING = 2,
};

struct driver driver;

static pthread_once_t driver_once = PTHREAD_ONCE_INIT;
static struct error driver_failure;
static int gpu_count;
static void *_Atomic contexts[MAX_GPUS];

bool driver_check(int result, const char *symbol, struct error *error)
{
    if (result == 0)
        return true;
    const char *text = NULL;
    driver.cuGetErrorString(result, &text);
    return error_set(error,
                     result == CU_ERROR_OUT_OF_MEMORY ? STATUS_NO_MEMORY : STATUS_DEVICE_LOST,
                     "%s failed: %s (CUDA error %d)", symbol, text ? text : "unknown", result);
}

static void driver_forbid(void)
{
    error_format(&driver_failure, STATUS_NO_DEVICE,
                 "CUDA cannot start here, as in any child that was forked after its parent had "
                 "used CUDA");
}

static bool driver_load(struct error *error)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return error_set(error, STATUS_NO_DEVICE, "cannot load the CUDA driver: %s", dlerror());
#define X(symbol, parameters)                                                                 \
    if (!(*(void **)&driver.symbol = dlsym(library, #symbol)))                                \
        return error_set(error, STATUS_NO_DEVICE, "the CUDA driver is too old: it has no %s", \
                         #symbol);
    DRIVER_LIST(X)
#undef X
    return true;
}

static void driver_start(void)
{
    if (!driver_load(&driver_failure))
        return;
    int result = driver.cuInit(0);
    if (result == CU_ERROR_NOT_INITIALIZED)
        driver_forbid();
    else if (driver_check(result, "cuInit", &driver_failure) &&
             DRIVER_CALL(&driver_failure, cuDeviceGetCount, &gpu_count))
        pthread_atfork(NULL, NULL, driver_forbid);
    else
        driver_failure.status = STATUS_NO_DEVICE;
}

bool gpus_count(int *count, struct error *error)
{
    pthread_once(&driver_once, driver_start);
    *count = gpu_count < MAX_GPUS ? gpu_count : MAX_GPUS;
    if (driver_failure.status != STATUS_OK)
        *error = driver_failure;
    return driver_failure.status == STATUS_OK;
}

static bool ordinal_check(int ordinal, struct error *error)
{
    int count;
    return gpus_count(&count, error) &&
           ((ordinal >= 0 && ordinal < count) ||
            error_set(error, STATUS_NO_DEVICE, "this process has no cuda:%d", ordinal));
}

bool gpu_identify(unsigned char uuid[UUID_BYTES], int ordinal, struct error *error)
{
    int device;
    return ordinal_check(ordinal, error) && DRIVER_CALL(error, cuDeviceGet, &device, ordinal) &&
           DRIVER_CALL(error, cuDeviceGetUuid_v2, uuid, device);
}

// Two threads may both retain it, and get the same one.
bool context_enter(int ordinal, struct error *error)
{
    if (!ordinal_check(ordinal, error))
        return false;
    void *context = contexts[ordinal];
    int device;
    if (!context) {
        if (!DRIVER_CALL(error, cuDeviceGet, &device, ordinal) ||
            !DRIVER_CALL(error, cuDevicePrimaryCtxRetain, &context, device))
            return false;
        contexts[ordinal] = context;
    }
    return DRIVER_CALL(error, cuCtxPushCurrent_v2, context);
}

void context_leave(void)
{
    void *context;
    driver.cuCtxPopCurrent_v2(&context);
}

bool event_create(void **event, struct error *error)
{
    return DRIVER_CALL(error, cuEventCreate, event, CU_EVENT_DISABLE_TIMING);
}

bool streams_order(void *earlier, void *later, struct error *error)
{
    void *event;
    if (!event_create(&event, error))
        return false;
    bool ordered = DRIVER_CALL(error, cuEventRecord, event, earlier) &&
                   DRIVER_CALL(error, cuStreamWaitEvent, later, event, 0);
    driver.cuEventDestroy_v2(event);
    return ordered;
}
