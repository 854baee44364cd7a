#include "kernels/cuda/device.h"

#include "kernels/cuda/labels.h"
#include "kernels/devices/registry.h"
#include "kernels/devices/transfer.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PADDING = 256, // what cudaMalloc aligns to; kernels read whole 16-byte units
    // Scratch up to this size comes from a pool that keeps as much, at a microsecond a call.
    POOLED_BYTES = 256 << 20,
    GUEST_POOLED_BYTES = 64 << 20, // that the guests' pool keeps of a program's GPU
    GUEST_SLOT_BYTES = 2 << 20,
    POLLS_PER_QUERY = 4096,
    SIGNAL_BYTES = 4096, // a page
};

static bool cuda_lose(struct cuda_device *cuda, cudaError_t result, struct error *error)
{
    if (cuda->fault == cudaSuccess)
        cuda->fault = result;
    return error_set(error, STATUS_DEVICE_LOST, "device lost: %s: %s", cuda->base.name,
                     cudaGetErrorString(cuda->fault));
}

bool cuda_device_check(struct cuda_device *cuda, cudaError_t result, const char *action,
                       struct error *error)
{
    if (result == cudaSuccess)
        return true;
    // An ordinary error is forgotten once it is read. One that poisons the context comes back.
    cudaGetLastError();
    cudaError_t lasting = cudaStreamSynchronize(cuda->stream);
    if (lasting != cudaSuccess)
        return cuda_lose(cuda, lasting, error);
    return error_set(error,
                     result == cudaErrorMemoryAllocation ? STATUS_NO_MEMORY : STATUS_INTERNAL,
                     "%s cannot %s: %s", cuda->base.name, action, cudaGetErrorString(result));
}

bool cuda_device_check_allocation(struct cuda_device *cuda, cudaError_t result, int64_t bytes,
                                  struct error *error)
{
    if (result == cudaSuccess)
        return true;
    char action[48];
    snprintf(action, sizeof action, "allocate %" PRId64 " bytes", bytes);
    return cuda_device_check(cuda, result, action, error);
}

static size_t bytes_padded(int64_t bytes)
{
    return bytes == 0 ? PADDING : ((size_t)bytes + PADDING - 1) / PADDING * PADDING;
}

static bool allocation_is_pooled(const struct cuda_device *cuda, int64_t bytes,
                                 enum allocation kind)
{
    return cuda->queue == QUEUE_GUEST ||
           (kind == ALLOCATION_SCRATCH && cuda->scratch_pool && bytes <= POOLED_BYTES);
}

static bool cuda_allocate(void **data, struct device *device, int64_t bytes, enum allocation kind,
                          struct error *error)
{
    struct cuda_device *cuda = (struct cuda_device *)device;
    if (kind == ALLOCATION_EXPORTABLE)
        return cuda_device_allocate_exportable(data, device, bytes, error);
    void *memory = NULL;
    size_t padded = bytes_padded(bytes);
    cudaError_t result =
        allocation_is_pooled(cuda, bytes, kind)
            ? cudaMallocFromPoolAsync(&memory, padded, cuda->scratch_pool, cuda->stream)
            : cudaMalloc(&memory, padded);
    if (!cuda_device_check_allocation(cuda, result, bytes, error))
        return false;
    if (kind == ALLOCATION_PLAIN &&
        !cuda_device_check(cuda, cudaMemsetAsync(memory, 0, padded, cuda->stream), "clear a buffer",
                           error)) {
        cudaFree(memory);
        return false;
    }
    *data = memory;
    return true;
}

// A fault that shows here is met again, and reported, by the next step.
static void cuda_release(struct device *device, void *data, int64_t bytes, enum allocation kind)
{
    struct cuda_device *cuda = (struct cuda_device *)device;
    if (kind == ALLOCATION_EXPORTABLE)
        cuda_device_release_exportable(cuda, data);
    else if (allocation_is_pooled(cuda, bytes, kind))
        cudaFreeAsync(data, cuda->stream);
    else
        cudaFree(data);
}

static double cuda_cost(const struct device *device, const struct workload *workload)
{
    (void)device;
    return link_cost(workload, workload->pinnable);
}

static bool cuda_device_sums_groups(int *element_bytes, const struct device *device,
                                    const struct plan *plan, int64_t group_count)
{
    return cuda_sums_groups(element_bytes, plan, group_count,
                            ((const struct cuda_device *)device)->shared_bytes);
}

static void cuda_enter(struct device *device)
{
    struct cuda_device *cuda = (struct cuda_device *)device;
    const cudaError_t result = cudaSetDevice(cuda->ordinal);
    cuda->fault = cuda->fault != cudaSuccess ? cuda->fault : result;
}

static void cuda_adopt(struct device *device, void *stream)
{
    ((struct cuda_device *)device)->stream = stream;
}

static char *cuda_step_map_results(struct ref *ref, struct device *device)
{
    struct cuda_device *cuda = (struct cuda_device *)device;
    cuda->slots[cuda->open_slot].used = true;
    *ref = (struct ref){cuda->slots[cuda->open_slot].results, 0};
    return ref->buffer;
}

static bool cuda_step_end(struct device *device)
{
    struct cuda_device *cuda = (struct cuda_device *)device;
    struct cuda_slot *slot = &cuda->slots[cuda->open_slot];
    if (cuda->queue == QUEUE_GUEST && !slot->used)
        return false;
    if (cuda->fault == cudaSuccess && !slot->signals)
        cuda->fault = cudaEventRecord(slot->ended, cuda->stream);
    cuda->open_slot = (cuda->open_slot + 1) % DEVICE_MAX_DEPTH;
    return true;
}

static cudaError_t slot_query(struct cuda_device *cuda, const struct cuda_slot *slot)
{
    if (!slot->signals)
        return cudaEventQuery(slot->ended);
    if (*slot->signal)
        return cudaSuccess;
    // After a fault the signal never comes.
    return ++cuda->fruitless_polls % POLLS_PER_QUERY == 0 ? cudaStreamQuery(cuda->stream)
                                                          : cudaErrorNotReady;
}

static bool cuda_step_poll(struct device *device, struct error *error)
{
    struct cuda_device *cuda = (struct cuda_device *)device;
    struct cuda_slot *slot = &cuda->slots[cuda->oldest_slot];
    cudaError_t result = cuda->fault != cudaSuccess ? cuda->fault : slot_query(cuda, slot);
    if (result == cudaErrorNotReady) {
        cudaGetLastError(); // lest the next launch report it as its own
        return false;
    }

    if (result != cudaSuccess)
        cuda_lose(cuda, result, error);
    else if (*slot->label_too_large)
        transfer_check(LABEL_TOO_LARGE, error);
    else if (*slot->changed)
        transfer_check(INPUT_CHANGED, error);
    else if (slot->overflow->ticket)
        transfer_check(RESULT_OVERFLOWED, error);
    slot_deliver(&slot->link, cuda->pool, error);
    slot->signals = slot->used = false;
    *slot->changed = *slot->label_too_large = 0;
    slot->overflow->ticket = 0;
    cuda->oldest_slot = (cuda->oldest_slot + 1) % DEVICE_MAX_DEPTH;
    return true;
}

static bool cuda_pin(struct device *device, void *data, int64_t bytes)
{
    struct cuda_device *cuda = (struct cuda_device *)device;
    return cudaSetDevice(cuda->ordinal) == cudaSuccess &&
           cudaHostRegister(data, (size_t)bytes, cudaHostRegisterPortable) == cudaSuccess;
}

static void cuda_unpin(struct device *device, void *data)
{
    struct cuda_device *cuda = (struct cuda_device *)device;
    cudaSetDevice(cuda->ordinal);
    cudaHostUnregister(data);
}

static void cuda_close(struct device *device)
{
    struct cuda_device *cuda = (struct cuda_device *)device;
    if (!cuda->entered)
        return;
    cudaSetDevice(cuda->ordinal);
    if (cuda->queue != QUEUE_GUEST && cuda->stream) {
        cudaStreamSynchronize(cuda->stream);
        if (cuda->upload_stream)
            cudaStreamDestroy(cuda->upload_stream);
        if (cuda->scratch_pool)
            cudaMemPoolDestroy(cuda->scratch_pool);
        cudaStreamDestroy(cuda->stream);
    }
    cuda_reducer_destroy(cuda->reducer);
    for (int i = 0; i < DEVICE_MAX_DEPTH; i++) {
        if (cuda->slots[i].uploaded)
            cudaEventDestroy(cuda->slots[i].uploaded);
        if (cuda->slots[i].ended)
            cudaEventDestroy(cuda->slots[i].ended);
    }
    cudaFreeHost(cuda->pages);
    cudaFreeHost(cuda->ring);
    cudaFree(cuda->stages);
    // It ends this process's context, which is most of what an idle GPU holds.
    if (cuda->queue == QUEUE_MAIN)
        cudaDeviceReset();
    cudaGetLastError();
    const size_t kept = offsetof(struct cuda_device, entered);
    memset((char *)cuda + kept, 0, sizeof *cuda - kept);
}

static void cuda_destroy(struct device *device)
{
    free(device);
}

static cudaError_t scratch_pool_create(struct cuda_device *cuda, uint64_t kept)
{
    struct cudaMemPoolProps properties = {
        .allocType = cudaMemAllocationTypePinned,
        .location = {.type = cudaMemLocationTypeDevice, .id = cuda->ordinal},
    };
    cudaError_t result = cudaMemPoolCreate(&cuda->scratch_pool, &properties);
    if (result != cudaSuccess)
        return result;
    return cudaMemPoolSetAttribute(cuda->scratch_pool, cudaMemPoolAttrReleaseThreshold, &kept);
}

static cudaError_t slots_create(struct cuda_device *cuda)
{
    const size_t bytes = DEVICE_MAPPED_RESULT_BYTES + SIGNAL_BYTES;
    cudaError_t result = cudaMallocHost((void **)&cuda->pages, DEVICE_MAX_DEPTH * bytes);
    for (int i = 0; i < DEVICE_MAX_DEPTH && result == cudaSuccess; i++) {
        struct cuda_slot *slot = &cuda->slots[i];
        slot->results = cuda->pages + (size_t)i * bytes;
        slot->signal = (void *)(slot->results + DEVICE_MAPPED_RESULT_BYTES);
        slot->changed = (uint32_t *)(slot->results + DEVICE_MAPPED_RESULT_BYTES) + 1;
        slot->label_too_large = slot->changed + 1;
        *slot->changed = *slot->label_too_large = 0;
        slot->overflow = (struct alarm *)slot->signal + 1;
        slot->overflow->ticket = 0;
        result = cudaEventCreateWithFlags(&slot->uploaded, cudaEventDisableTiming);
        if (result == cudaSuccess)
            result = cudaEventCreateWithFlags(&slot->ended, cudaEventDisableTiming);
    }
    return result;
}

cudaError_t cuda_device_furnish(struct cuda_device *cuda)
{
    if (cuda->slots->link.bytes)
        return cudaSuccess;
    const size_t bytes = (size_t)cuda->base.staging_bytes;
    cudaError_t result =
        cuda->stages ? cudaSuccess : cudaMalloc((void **)&cuda->stages, DEVICE_MAX_DEPTH * bytes);
    if (result == cudaSuccess)
        result = cudaMallocHost((void **)&cuda->ring, DEVICE_MAX_DEPTH * bytes);
    for (int i = 0; i < DEVICE_MAX_DEPTH && result == cudaSuccess; i++) {
        cuda->slots[i].link.stage = cuda->stages + (size_t)i * bytes;
        cuda->slots[i].link.bytes = cuda->ring + (size_t)i * bytes;
    }
    return result;
}

static cudaError_t owner_prepare(struct cuda_device *cuda)
{
    // The express queue's blocks take the first places that a running kernel's blocks leave.
    int priorities[2];
    cudaError_t result =
        cudaDeviceGetStreamPriorityRange(&priorities[QUEUE_MAIN], &priorities[QUEUE_EXPRESS]);
    if (result == cudaSuccess)
        result = cudaStreamCreateWithPriority(&cuda->stream, cudaStreamNonBlocking,
                                              priorities[cuda->queue]);
    if (result == cudaSuccess)
        result = cudaStreamCreateWithPriority(&cuda->upload_stream, cudaStreamNonBlocking,
                                              priorities[cuda->queue]);
    if (result == cudaSuccess && cuda->has_pools)
        result = scratch_pool_create(cuda, POOLED_BYTES);
    if (result == cudaSuccess)
        result = cuda_device_furnish(cuda);
    if (result == cudaSuccess)
        result = cuda_reducer_create(&cuda->reducer, NULL);
    // The stream does not wait for work on the default one, so let all setting up end here.
    return result == cudaSuccess ? cudaDeviceSynchronize() : result;
}

// A GPU's guests share one pool, which lasts as long as the process.
static cudaError_t guest_prepare(struct cuda_device *cuda)
{
    static _Atomic(cudaMemPool_t) pools[BACKEND_MAX_DEVICES];
    cudaMemPool_t shared = pools[cuda->ordinal];
    if (!shared) {
        cudaError_t result = scratch_pool_create(cuda, GUEST_POOLED_BYTES);
        // To reuse memory, the pool would otherwise make one of the program's streams wait for
        // another.
        if (result == cudaSuccess)
            result = cudaMemPoolSetAttribute(cuda->scratch_pool,
                                             cudaMemPoolReuseAllowInternalDependencies, &(int){0});
        if (result != cudaSuccess)
            return result;
        if (!atomic_compare_exchange_strong(&pools[cuda->ordinal], &shared, cuda->scratch_pool))
            cudaMemPoolDestroy(cuda->scratch_pool);
    }
    cuda->scratch_pool = pools[cuda->ordinal];
    return cuda_reducer_create(&cuda->reducer, cuda->scratch_pool);
}

static bool cuda_open(struct device *device, struct error *error)
{
    struct cuda_device *cuda = (struct cuda_device *)device;
    cudaError_t result = cudaSetDevice(cuda->ordinal);
    if ((cuda->entered = result == cudaSuccess))
        result = slots_create(cuda);
    if (result == cudaSuccess)
        result = cuda->queue == QUEUE_GUEST ? guest_prepare(cuda) : owner_prepare(cuda);
    cudaGetLastError();
    return result == cudaSuccess ||
           error_set(error, STATUS_NO_DEVICE, "%s", cudaGetErrorString(result));
}

static const struct device_class cuda_class = {
    .destroy = cuda_destroy,
    .allocate = cuda_allocate,
    .release = cuda_release,
    .export = cuda_device_export,
    .limits = cuda_device_limits,
    .cost = cuda_cost,
    .sort_bytes = cuda_sort_bytes,
    .sums_groups = cuda_device_sums_groups,
    .launch = cuda_device_launch,
    .open = cuda_open,
    .close = cuda_close,
    .read = cuda_device_read,
    .enter = cuda_enter,
    .adopt = cuda_adopt,
    .step_map_results = cuda_step_map_results,
    .step_end = cuda_step_end,
    .step_poll = cuda_step_poll,
    .pin = cuda_pin,
    .unpin = cuda_unpin,
};

static bool cuda_count(int *count, struct error *error)
{
    *count = 0; // without a driver CUDA leaves it unwritten
    cudaError_t result = cudaGetDeviceCount(count);
    if (result == cudaErrorInsufficientDriver)
        return error_set(error, STATUS_NO_DEVICE,
                         "there is no NVIDIA driver, or it is older than CUDA %d.%d",
                         CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
    if (result == cudaSuccess && *count == 0)
        result = cudaErrorNoDevice;
    return result == cudaSuccess ||
           error_set(error, STATUS_NO_DEVICE, "%s", cudaGetErrorString(result));
}

static bool cuda_create(struct device **device, struct pool *pool, int ordinal, enum queue queue,
                        struct error *error)
{
    struct cudaDeviceProp properties;
    const cudaError_t result = cudaGetDeviceProperties(&properties, ordinal);
    if (result != cudaSuccess) {
        cudaGetLastError();
        return error_set(error, STATUS_NO_DEVICE, "%s", cudaGetErrorString(result));
    }
    struct cuda_device *cuda = calloc(1, sizeof *cuda);
    if (!cuda)
        return host_memory_refuse(error);
    cuda->base = (struct device){.class = &cuda_class,
                                 .total_bytes = (int64_t)properties.totalGlobalMem,
                                 .discrete = true,
                                 .selects_top = true,
                                 .depth = DEVICE_MAX_DEPTH,
                                 .staging_bytes = queue == QUEUE_MAIN      ? CUDA_SLOT_BYTES
                                                  : queue == QUEUE_EXPRESS ? DEVICE_EXPRESS_BYTES
                                                                           : GUEST_SLOT_BYTES};
    snprintf(cuda->base.name, sizeof cuda->base.name, "cuda:%d", ordinal);
    snprintf(cuda->base.description, sizeof cuda->base.description, "%.95s", properties.name);
    memcpy(cuda->base.uuid, properties.uuid.bytes, sizeof cuda->base.uuid);
    cuda->ordinal = ordinal;
    cuda->queue = queue;
    cuda->has_pools = properties.memoryPoolsSupported;
    cuda->shared_bytes = (int)properties.sharedMemPerBlockOptin;
    cuda->pool = pool;
    *device = &cuda->base;
    return true;
}

const struct backend cuda_backend = {.count = cuda_count, .create = cuda_create};
