// Stands in for the CUDA runtime and the GPU's kernels, so that the daemon's own CUDA device runs
// on any machine and can be made to fail. The GPU's memory is the host's, and work is done as it is
// queued. So this tries the daemon's side of a GPU, but not the order of work within streams.
#include "kernels/cpu/launch.h"
#include "kernels/cuda/copy.h"
#include "kernels/cuda/reduce.h"
#include "kernels/devices/transfer.h"
#include "tests/faults/faults.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The signatures are CUDA's, and a mock has no use for much of them.
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters,readability-*)

enum {
    ALIGNMENT = 256,
    SOILED_BYTES = 1 << 20, // of a new block, since a GPU's memory is not cleared either
};

// An event's first query finds it unfinished, so that several steps come to be in flight.
struct CUevent_st {
    bool pending;
};

static char any_handle; // for streams, pools and reducers, which hold nothing

const struct tiling_limits cuda_chunk_limits = {.bytes = 32 << 20, .gap = 32, .outputs = 64 << 10};

// Once a context is poisoned, every call fails.
static cudaError_t context_state(void)
{
    return faults->gpu_poisoned ? cudaErrorIllegalAddress : cudaSuccess;
}

// A fault is not reported by the call that causes it, whose work is not done.
static bool work_runs(cudaError_t *result)
{
    *result = context_state();
    if (fault_is_due(&faults->gpu_poison_countdown))
        faults->gpu_poisoned = true;
    return !faults->gpu_poisoned && !faults->gpu_hung;
}

static cudaError_t queue_state(bool pending)
{
    if (faults->gpu_poisoned)
        return context_state();
    return pending || faults->gpu_hung ? cudaErrorNotReady : cudaSuccess;
}

static cudaError_t block_take(void **data, size_t size)
{
    if (posix_memalign(data, ALIGNMENT, size) != 0) // which faults.c leaves alone
        return cudaErrorMemoryAllocation;
    memset(*data, 0xA5, size < SOILED_BYTES ? size : SOILED_BYTES);
    atomic_fetch_add_explicit(&faults->gpu_block_count, 1, memory_order_relaxed);
    return cudaSuccess;
}

// ---- Devices, streams and events

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = 1;
    faults->gpu_listed = true;
    return context_state();
}

cudaError_t cudaSetDevice(int device)
{
    while (faults->gpu_slow)
        usleep(1000);
    if (faults->gpu_taken)
        return cudaErrorDevicesUnavailable;
    faults->gpu_has_context = true;
    return context_state();
}

cudaError_t cudaDeviceReset(void)
{
    faults->gpu_pin_count = 0;
    faults->gpu_has_context = false;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
    *properties = (struct cudaDeviceProp){.name = "a mock GPU",
                                          .uuid = {MOCK_GPU_UUID},
                                          .totalGlobalMem = (size_t)16 << 30,
                                          .memoryPoolsSupported = 1};
    return context_state();
}

const char *cudaGetErrorString(cudaError_t error)
{
    if (error == cudaErrorDevicesUnavailable)
        return "CUDA-capable device(s) is/are busy or unavailable";
    if (error == cudaErrorIllegalAddress)
        return "an illegal memory access was encountered";
    return error == cudaErrorMemoryAllocation ? "out of memory" : "operation not supported";
}

#if CUDART_VERSION >= 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **function,
                                             __attribute__((unused)) unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *found)
#else
cudaError_t cudaGetDriverEntryPoint(const char *symbol, void **function, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *found)
#endif
{
    return cudaErrorNotSupported;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    *least = *greatest = 0;
    return context_state();
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority)
{
    *stream = (void *)&any_handle;
    return context_state();
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    return queue_state(false);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    return block_take((void **)event, sizeof **event);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    return cudaFree(event);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    event->pending = true;
    return context_state();
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    cudaError_t result = queue_state(event->pending);
    event->pending = false;
    return result;
}

// ---- Memory

cudaError_t cudaMalloc(void **data, size_t size)
{
    if (faults->gpu_poisoned)
        return context_state();
    return fault_is_due(&faults->gpu_allocation_countdown) ? cudaErrorMemoryAllocation
                                                           : block_take(data, size);
}

cudaError_t cudaMallocHost(void **data, size_t size)
{
    return block_take(data, size);
}

cudaError_t cudaMallocFromPoolAsync(void **data, size_t size, cudaMemPool_t pool,
                                    cudaStream_t stream)
{
    return cudaMalloc(data, size);
}

cudaError_t cudaFree(void *data)
{
    atomic_fetch_sub_explicit(&faults->gpu_block_count, data != NULL, memory_order_relaxed);
    free(data);
    return context_state();
}

cudaError_t cudaFreeHost(void *data)
{
    return cudaFree(data);
}

cudaError_t cudaFreeAsync(void *data, cudaStream_t stream)
{
    return cudaFree(data);
}

cudaError_t cudaHostRegister(void *data, size_t size, unsigned flags)
{
    atomic_fetch_add_explicit(&faults->gpu_pin_count, 1, memory_order_relaxed);
    return context_state();
}

cudaError_t cudaHostUnregister(void *data)
{
    atomic_fetch_sub_explicit(&faults->gpu_pin_count, 1, memory_order_relaxed);
    return context_state();
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const struct cudaMemPoolProps *properties)
{
    *pool = (void *)&any_handle;
    return context_state();
}

// ---- Work

cudaError_t cudaMemsetAsync(void *data, int value, size_t size, cudaStream_t stream)
{
    cudaError_t result;
    if (work_runs(&result))
        memset(data, value, size);
    return result;
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                              size_t width, size_t height, enum cudaMemcpyKind kind,
                              cudaStream_t stream)
{
    cudaError_t result;
    if (work_runs(&result))
        for (size_t row = 0; row < height; row++)
            memcpy((char *)to + row * to_pitch, (const char *)from + row * from_pitch, width);
    return result;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    cudaError_t result;
    if (work_runs(&result))
        memcpy(to, from, size);
    return result;
}

cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
                                size_t size, cudaStream_t stream)
{
    return cudaErrorNotSupported;
}

cudaError_t cuda_copy(void *destination, const void *source, const struct plan *plan,
                      cudaStream_t stream)
{
    cudaError_t result;
    if (!work_runs(&result))
        return result;
    // The kernel can swap a stage's bytes in place, and transfer_run cannot.
    void *before = NULL;
    if (source == destination && plan->offset == plan->first_output && plan->swapped) {
        size_t bytes = (size_t)plan_end(plan);
        if (posix_memalign(&before, ALIGNMENT, bytes) != 0)
            return cudaErrorMemoryAllocation;
        source = memcpy(before, source, bytes);
    }
    transfer_run(NULL, plan, &(struct source){.data = source}, destination);
    free(before);
    return cudaSuccess;
}

cudaError_t cuda_reducer_create(struct cuda_reducer **created, cudaMemPool_t pool)
{
    *created = (void *)&any_handle;
    return context_state();
}

void cuda_reducer_destroy(struct cuda_reducer *reducer)
{
}

cudaError_t cuda_launch(struct cuda_reducer *reducer, cudaStream_t stream,
                        const struct launch *launch, struct cuda_flags flags)
{
    cudaError_t result;
    if (!work_runs(&result))
        return result;
    int failure = cpu_launch(cpu_path_find(NULL), NULL, launch);
    if (failure == INPUT_CHANGED && flags.changed)
        *flags.changed = 1;
    if (failure > 0)
        return cudaErrorMemoryAllocation;
    if (flags.ended)
        *flags.ended = 1;
    return cudaSuccess;
}

// ---- Calls that have nothing to do here

#define NOTHING(call)           \
    cudaError_t call            \
    {                           \
        return context_state(); \
    }

NOTHING(cudaGetLastError(void))
NOTHING(cudaDeviceSynchronize(void))
NOTHING(cudaStreamSynchronize(cudaStream_t stream))
NOTHING(cudaStreamDestroy(cudaStream_t stream))
NOTHING(cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags))
NOTHING(cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value))
NOTHING(cudaMemPoolDestroy(cudaMemPool_t pool))
// NOLINTEND(misc-unused-parameters,readability-*)
