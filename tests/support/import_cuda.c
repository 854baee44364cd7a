#include "kernels/cuda/entry_point.h"
#include "tests/support/import.h"

#include <criterion/criterion.h>
#include <cuda.h>
#include <cuda_runtime_api.h>

// The driver is looked up at run time, so that the tests start without one.
#define DRIVER_MUST(function, ...)                                                           \
    cr_assert_eq(((__typeof__(&function))driver_find(#function))(__VA_ARGS__), CUDA_SUCCESS, \
                 #function)

static void runtime_must(cudaError_t error)
{
    cr_assert_eq(error, cudaSuccess, "%s", cudaGetErrorString(error));
}

static void *driver_find(const char *name)
{
    void *function = NULL;
    runtime_must(cuda_entry_point(&function, name));
    cr_assert_not_null(function, "the driver has no %s", name);
    return function;
}

struct import import_open(const axf_export *exported)
{
    struct import import = {.size = exported->size};
    CUmemAccessDesc access = {.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = 0},
                              .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    runtime_must(cudaSetDevice(0));
    DRIVER_MUST(cuMemImportFromShareableHandle, &import.handle,
                (void *)(intptr_t)exported->descriptor, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    DRIVER_MUST(cuMemAddressReserve, &import.address, import.size, 0, 0, 0);
    DRIVER_MUST(cuMemMap, import.address, import.size, 0, import.handle, 0);
    DRIVER_MUST(cuMemSetAccess, import.address, import.size, &access, 1);
    return import;
}

void import_close(struct import import)
{
    DRIVER_MUST(cuMemUnmap, import.address, import.size);
    DRIVER_MUST(cuMemAddressFree, import.address, import.size);
    DRIVER_MUST(cuMemRelease, import.handle);
}

void import_read(void *bytes, struct import import, size_t offset, size_t size)
{
    runtime_must(
        cudaMemcpy(bytes, (void *)(import.address + offset), size, cudaMemcpyDeviceToHost));
}

void import_write(struct import import, size_t offset, const void *bytes, size_t size)
{
    runtime_must(
        cudaMemcpy((void *)(import.address + offset), bytes, size, cudaMemcpyHostToDevice));
    runtime_must(cudaDeviceSynchronize());
}

void *gpu_allocate(size_t size)
{
    void *data;
    runtime_must(cudaMalloc(&data, size));
    return data;
}

void gpu_free(void *data)
{
    runtime_must(cudaFree(data));
}

void *gpu_stream_create(void)
{
    cudaStream_t stream;
    runtime_must(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}
