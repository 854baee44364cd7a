// Stands in for libcuda.so.1, with two GPUs whose memory is the host's. It is compiled against no
// header, keeps count of what is held, and refuses what the driver would.
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int depth, handles, reservations, mappings, synchronizations, refuse_access;

int cuInit(unsigned flags)
{
    return flags != 0;
}

int cuGetErrorString(int error, const char **text)
{
    *text = error ? "refused" : "no error";
    return 0;
}

int cuDeviceGetCount(int *count)
{
    *count = 2;
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return 0;
}

int cuDeviceGetUuid_v2(unsigned char *uuid, int device)
{
    memset(uuid, 'a' + device, 16);
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    *context = &depth;
    return device != 1;
}

int cuCtxPushCurrent_v2(void *context)
{
    depth++;
    return context != &depth;
}

int cuCtxPopCurrent_v2(void **context)
{
    *context = &depth;
    return --depth < 0;
}

int cuCtxSynchronize(void)
{
    synchronizations++;
    return depth == 0;
}

// Mapping needs none of these.
#define REFUSE(name) \
    int name(void)   \
    {                \
        return 1;    \
    }

REFUSE(cuStreamSynchronize)
REFUSE(cuStreamIsCapturing)
REFUSE(cuStreamWaitEvent)
REFUSE(cuEventCreate)
REFUSE(cuEventRecord)
REFUSE(cuEventDestroy_v2)

int cuMemImportFromShareableHandle(uint64_t *handle, void *descriptor, int type)
{
    handles++;
    *handle = (uint64_t)dup((int)(intptr_t)descriptor);
    return type != 1 || depth == 0;
}

int cuMemAddressReserve(void **address, size_t size, size_t alignment, void *wish, uint64_t flags)
{
    reservations++;
    *address = mmap(wish, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return *address == MAP_FAILED || alignment != 0 || flags != 0;
}

int cuMemMap(void *address, size_t size, size_t offset, uint64_t handle, uint64_t flags)
{
    mappings++;
    void *mapped = mmap(address, size, PROT_NONE, MAP_SHARED | MAP_FIXED, (int)handle, 0);
    return mapped != address || offset != 0 || flags != 0;
}

int cuMemSetAccess(void *address, size_t size, const int *access, size_t count)
{
    return refuse_access || count != 1 || memcmp(access, (int[]){1, 1, 3}, 3 * sizeof(int)) != 0 ||
           mprotect(address, size, PROT_READ | PROT_WRITE) != 0;
}

int cuMemUnmap(void *address, size_t size)
{
    mappings--;
    return mprotect(address, size, PROT_NONE) != 0;
}

int cuMemAddressFree(void *address, size_t size)
{
    reservations--;
    return munmap(address, size) != 0;
}

int cuMemRelease(uint64_t handle)
{
    handles--;
    return close((int)handle) != 0;
}
