// Memory that other processes can map. Each buffer is a physical allocation of its own, zeroed to
// the end of its last page and never reused, so a descriptor shows that buffer and nothing else.
// The driver keeps the allocation for as long as a descriptor or a mapping of it exists.
#include "kernels/cuda/device.h"
#include "kernels/cuda/entry_point.h"

#include "kernels/plan/arithmetic.h"

#include <cuda.h>
#include <pthread.h>
#include <stdlib.h>

#define DRIVER_FUNCTIONS(X)          \
    X(cuMemGetAllocationGranularity) \
    X(cuMemCreate)                   \
    X(cuMemRelease)                  \
    X(cuMemAddressReserve)           \
    X(cuMemAddressFree)              \
    X(cuMemMap)                      \
    X(cuMemUnmap)                    \
    X(cuMemSetAccess)                \
    X(cuMemExportToShareableHandle)

static struct {
    cudaError_t failure;
#define X(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)
    DRIVER_FUNCTIONS(X)
#undef X
} driver;

struct cuda_exportable {
    size_t bytes; // whole pages
    CUdeviceptr address;
    CUmemGenericAllocationHandle allocation;
    bool allocated;
    bool mapped;
    LIST_ENTRY(cuda_exportable) link;
};

static void driver_find(void **function, const char *name)
{
    if (driver.failure == cudaSuccess)
        driver.failure = cuda_entry_point(function, name);
    if (driver.failure == cudaSuccess && !*function)
        driver.failure = cudaErrorNotSupported;
}

static void driver_load(void)
{
#define X(name) driver_find((void **)&driver.name, #name);
    DRIVER_FUNCTIONS(X)
#undef X
}

// The runtime numbers its errors as the driver does.
static cudaError_t driver_result(CUresult result)
{
    return (cudaError_t)result;
}

static void *exportable_data(const struct cuda_exportable *memory)
{
    return (void *)(uintptr_t)memory->address; // NOLINT(performance-no-int-to-ptr)
}

static CUresult exportable_map(struct cuda_exportable *memory, int ordinal, int64_t bytes)
{
    CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = ordinal},
    };
    size_t page;
    CUresult result =
        driver.cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    if (result != CUDA_SUCCESS)
        return result;
    memory->bytes = (size_t)round_up(greater(bytes, 1), (int64_t)page);

    result = driver.cuMemCreate(&memory->allocation, memory->bytes, &properties, 0);
    memory->allocated = result == CUDA_SUCCESS;
    if (result == CUDA_SUCCESS)
        result = driver.cuMemAddressReserve(&memory->address, memory->bytes, page, 0, 0);
    if (result == CUDA_SUCCESS)
        result = driver.cuMemMap(memory->address, memory->bytes, 0, memory->allocation, 0);
    if (result != CUDA_SUCCESS)
        return result;
    memory->mapped = true;
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return driver.cuMemSetAccess(memory->address, memory->bytes, &access, 1);
}

static void exportable_destroy(struct cuda_exportable *memory)
{
    if (memory->mapped)
        driver.cuMemUnmap(memory->address, memory->bytes);
    if (memory->address)
        driver.cuMemAddressFree(memory->address, memory->bytes);
    if (memory->allocated)
        driver.cuMemRelease(memory->allocation);
    free(memory);
}

static struct cuda_exportable *exportable_find(const struct cuda_device *cuda, const void *data)
{
    struct cuda_exportable *memory = LIST_FIRST(&cuda->exportables);
    while (memory && exportable_data(memory) != data)
        memory = LIST_NEXT(memory, link);
    return memory;
}

bool cuda_device_allocate_exportable(void **data, struct device *device, int64_t bytes,
                                     struct error *error)
{
    static pthread_once_t loaded = PTHREAD_ONCE_INIT;
    struct cuda_device *cuda = (struct cuda_device *)device;
    pthread_once(&loaded, driver_load);
    struct cuda_exportable *memory = calloc(1, sizeof *memory);
    if (!memory)
        return host_memory_refuse(error);

    cudaError_t result = driver.failure;
    if (result == cudaSuccess)
        result = driver_result(exportable_map(memory, cuda->ordinal, bytes));
    if (result == cudaSuccess)
        result = cudaMemsetAsync(exportable_data(memory), 0, memory->bytes, cuda->stream);
    if (result == cudaSuccess) {
        LIST_INSERT_HEAD(&cuda->exportables, memory, link);
        *data = exportable_data(memory);
        return true;
    }
    exportable_destroy(memory);
    if (result != cudaErrorNotSupported)
        return cuda_device_check_allocation(cuda, result, bytes, error);
    cudaGetLastError(); // lest the next launch report it as its own
    return error_set(error, STATUS_UNSUPPORTED, "the driver of %s cannot export memory",
                     device->name);
}

void cuda_device_release_exportable(struct cuda_device *cuda, void *data)
{
    struct cuda_exportable *memory = exportable_find(cuda, data);
    LIST_REMOVE(memory, link);
    exportable_destroy(memory);
}

bool cuda_device_export(int *descriptor, uint64_t *mapped_bytes, struct device *device, void *data,
                        struct error *error)
{
    struct cuda_device *cuda = (struct cuda_device *)device;
    const struct cuda_exportable *memory = exportable_find(cuda, data);
    if (!memory)
        return error_set(error, STATUS_INVALID,
                         "the tensor was not made exportable: copy it to one that is");
    int made = -1;
    CUresult result = driver.cuMemExportToShareableHandle(
        &made, memory->allocation, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
    if (!cuda_device_check(cuda, driver_result(result), "export a tensor", error))
        return false;
    *descriptor = made;
    *mapped_bytes = memory->bytes;
    return true;
}
