// How launches reach the GPU's stream, and CUDA's side of the link (kernels/devices/link.h).
#include "kernels/cuda/copy.h"
#include "kernels/cuda/device.h"
#include "kernels/devices/transfer.h"

struct tiling_limits cuda_device_limits(const struct device *device, const struct plan *plan,
                                        const struct memory *source,
                                        const struct memory *destination)
{
    return link_limits(device, cuda_chunk_limits, plan, source, destination);
}

static cudaError_t rows_upload(struct ref to, struct host_rows from, cudaStream_t stream)
{
    const size_t width = (size_t)from.width, bytes = (size_t)from.bytes;
    return width < bytes
               ? cudaMemcpy2DAsync(ref_address(to), width, from.data, (size_t)from.pitch, width,
                                   bytes / width, cudaMemcpyHostToDevice, stream)
               : cudaMemcpyAsync(ref_address(to), from.data, bytes, cudaMemcpyHostToDevice, stream);
}

static bool cuda_upload(struct device *device, struct ref to, struct host_rows from, bool early,
                        struct error *error)
{
    struct cuda_device *cuda = (struct cuda_device *)device;
    if (!early || !cuda->upload_stream)
        return cuda_device_check(cuda, rows_upload(to, from, cuda->stream), "upload", error);
    cudaEvent_t uploaded = cuda->slots[cuda->open_slot].uploaded;
    cudaError_t result = rows_upload(to, from, cuda->upload_stream);
    if (result == cudaSuccess)
        result = cudaEventRecord(uploaded, cuda->upload_stream);
    if (result == cudaSuccess)
        result = cudaStreamWaitEvent(cuda->stream, uploaded, 0);
    if (result != cudaSuccess) // the step must not end before its upload does
        cudaStreamSynchronize(cuda->upload_stream);
    return cuda_device_check(cuda, result, "upload", error);
}

static bool cuda_download(struct device *device, void *to, struct ref from, int64_t bytes,
                          struct error *error)
{
    struct cuda_device *cuda = (struct cuda_device *)device;
    return cuda_device_check(
        cuda,
        cudaMemcpyAsync(to, ref_address(from), (size_t)bytes, cudaMemcpyDeviceToHost, cuda->stream),
        "copy", error);
}

static bool cuda_move(struct device *device, struct ref to, struct ref from,
                      const struct device *holder, int64_t bytes, struct error *error)
{
    struct cuda_device *cuda = (struct cuda_device *)device;
    const int peer = ((const struct cuda_device *)holder)->ordinal;
    const cudaError_t result =
        peer == cuda->ordinal
            ? cudaMemcpyAsync(ref_address(to), ref_address(from), (size_t)bytes,
                              cudaMemcpyDeviceToDevice, cuda->stream)
            : cudaMemcpyPeerAsync(ref_address(to), cuda->ordinal, ref_address(from), peer,
                                  (size_t)bytes, cuda->stream);
    return cuda_device_check(cuda, result, "copy", error);
}

static bool cuda_transfer(struct device *device, void *to, void *from, const struct plan *transfer,
                          struct error *error)
{
    struct cuda_device *cuda = (struct cuda_device *)device;
    return cuda_device_check(cuda, cuda_copy(to, from, transfer, cuda->stream), "copy", error);
}

static const struct link_class cuda_link = {cuda_upload, cuda_download, cuda_move, cuda_transfer,
                                            .reaches_peers = true};

// The GPU's streams and stages are its own executors', so this gathers in passing memory.
bool cuda_device_read(struct device *device, void *to, void *buffer, const struct plan *transfer,
                      struct error *error)
{
    const size_t bytes = (size_t)transfer_bytes(transfer);
    const char *from = (const char *)buffer + transfer->offset;
    void *gathered = NULL;
    cudaError_t result = cudaSetDevice(((struct cuda_device *)device)->ordinal);
    if (result == cudaSuccess && !transfer_is_dense(transfer) &&
        (result = cudaMalloc(&gathered, bytes)) == cudaSuccess)
        result = cuda_copy(gathered, buffer, transfer, cudaStreamPerThread);
    if (result == cudaSuccess)
        result = cudaMemcpyAsync(to, gathered ? gathered : from, bytes, cudaMemcpyDeviceToHost,
                                 cudaStreamPerThread);
    if (result == cudaSuccess)
        result = cudaStreamSynchronize(cudaStreamPerThread);
    cudaFree(gathered);
    cudaGetLastError();
    return result == cudaSuccess ||
           error_set(error,
                     result == cudaErrorMemoryAllocation ? STATUS_NO_MEMORY : STATUS_INTERNAL,
                     "%s cannot be read: %s", device->name, cudaGetErrorString(result));
}

bool cuda_device_launch(struct device *device, const struct launch *launch, struct error *error)
{
    struct cuda_device *cuda = (struct cuda_device *)device;
    struct cuda_slot *slot = &cuda->slots[cuda->open_slot];
    const struct link link = {&cuda_link, device, cuda->pool, &slot->link, error};
    const bool guest = cuda->queue == QUEUE_GUEST, crosses = link_is_needed(launch);
    slot->signals = false; // an earlier reduction's signal would come before this work's end
    slot->used |= crosses;
    if (crosses &&
        !cuda_device_check(cuda, cuda_device_furnish(cuda), "allocate memory for transfers", error))
        return false;
    if (launch->kind == LAUNCH_COPY)
        return link_copy(&link, launch);

    struct cuda_flags flags = {.changed = guest ? NULL : slot->changed,
                               .label_too_large = slot->label_too_large};
    slot->used |= launch->group_count > 0;
    if (launch->kind == LAUNCH_REDUCE && launch->reduce.target->may_overflow) {
        flags.overflow = slot->overflow;
        slot->used = true;
    }
    struct plan plan;
    struct launch staged;
    if (crosses && !link_stage(&staged, &plan, &link, launch))
        return false;
    if (!crosses && !guest && launch->kind == LAUNCH_REDUCE && launch_is_plain(launch) &&
        plan_length(launch->plan) > 0) {
        *slot->signal = 0;
        flags.ended = (uint32_t *)slot->signal;
    }
    const cudaError_t result =
        cuda_launch(cuda->reducer, cuda->stream, crosses ? &staged : launch, flags);
    slot->signals = flags.ended && result == cudaSuccess;
    return cuda_device_check(cuda, result, "reduce", error);
}
