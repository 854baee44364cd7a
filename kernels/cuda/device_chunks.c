// How chunks reach the GPU's kernels, and leave it. Whatever the kernels cannot read where it lies
// (host data, and resident data that is unaligned or byte-swapped) is first packed into the stage.
#include "kernels/cuda/copy.h"
#include "kernels/cuda/device.h"
#include "kernels/devices/transfer.h"
#include "kernels/plan/arithmetic.h"

enum {
    RESIDENT_COPY_BYTES = 256 << 20, // a tenth of a millisecond or more
    // Pinned memory needs no slot, and the link rests for some microseconds between two steps.
    PINNED_COPY_BYTES = 64 << 20,
    // A smaller upload has less to gain from running ahead than joining the two streams costs.
    EARLY_UPLOAD_BYTES = 1 << 20,
    DMA_ROW_BYTES = 4096, // shorter rows are packed more quickly by the CPU
};

static struct cuda_slot *slot_open(struct cuda_device *cuda)
{
    return &cuda->slots[cuda->open_slot];
}

// Comes before a step's first use of its slot's bytes or stage.
static bool slot_use(struct cuda_device *cuda, struct error *error)
{
    slot_open(cuda)->used = true;
    return cuda_device_check(cuda, cuda_device_furnish(cuda), "allocate memory for transfers",
                             error);
}

// The GPU gathers single elements at little cost, so it takes no gaps along.
static int64_t memory_gap(const struct memory *memory)
{
    return memory->resident ? 0 : DEVICE_HOST_GAP;
}

static struct tiling_limits copy_limits(const struct device *device, const struct plan *plan,
                                        const struct memory *source,
                                        const struct memory *destination)
{
    struct tiling_limits limits = {
        .bytes = device->staging_bytes, .gap = memory_gap(source), .outputs = 1};
    if (source->resident && !source->peer && destination->resident)
        limits.bytes = RESIDENT_COPY_BYTES;
    else if ((source->pinned || destination->pinned) && transfer_is_dense(plan))
        limits.bytes = PINNED_COPY_BYTES;
    return limits;
}

struct tiling_limits cuda_device_limits(const struct device *device, const struct plan *plan,
                                        const struct memory *source,
                                        const struct memory *destination)
{
    if (destination)
        return copy_limits(device, plan, source, destination);
    struct tiling_limits limits = cuda_chunk_limits;
    if (source && (!source->resident || !plan_is_native(plan))) {
        limits.bytes = lesser(limits.bytes, device->staging_bytes);
        limits.gap = memory_gap(source);
    }
    return limits;
}

// A chunk at a far edge can span gaps that a whole one skips. Without gaps it always fits.
static void packing_prepare(struct packing *packing, const struct cuda_device *cuda,
                            const struct plan *chunk, const struct memory *source)
{
    packing_plan(packing, chunk, memory_gap(source));
    if (packing->bytes > cuda->base.staging_bytes)
        packing_plan(packing, chunk, 0);
}

static bool packing_is_one_run(const struct packing *packing)
{
    return packing->bytes == packing->run_bytes;
}

static bool bytes_move(struct cuda_device *cuda, void *to, const void *from, int64_t bytes,
                       enum cudaMemcpyKind direction, struct error *error)
{
    return cuda_device_check(
        cuda, cudaMemcpyAsync(to, from, (size_t)bytes, direction, cuda->stream), "copy", error);
}

static bool elements_move(struct cuda_device *cuda, void *to, const void *from,
                          const struct plan *transfer, struct error *error)
{
    return cuda_device_check(cuda, cuda_copy(to, from, transfer, cuda->stream), "copy", error);
}

// The transfer that packs a chunk, and reverses each element's bytes if `swap`.
static void packing_transfer(struct plan *runs, const struct packing *packing,
                             const struct plan *chunk, bool swap)
{
    int size = dtype_size(chunk->dtype);
    *runs = (struct plan){.dtype = chunk->dtype, .swapped = swap, .offset = chunk->offset};
    // A run of several elements stands for one axis or more, so the rank does not grow.
    if (packing->run_bytes > size)
        runs->axes[runs->rank++] =
            (struct plan_axis){.extent = packing->run_bytes / size, .stride = size, .step = size};
    for (int i = packing->run_rank; i < chunk->rank; i++)
        if (chunk->axes[i].stride != 0)
            runs->axes[runs->rank++] = (struct plan_axis){.extent = chunk->axes[i].extent,
                                                          .stride = chunk->axes[i].stride,
                                                          .step = packing->packed.axes[i].stride};
}

// Packs resident data into the stage.
static bool chunk_gather(struct cuda_device *cuda, const struct packing *packing,
                         const struct plan *chunk, const void *data, bool swap, struct error *error)
{
    struct plan runs;
    packing_transfer(&runs, packing, chunk, swap);
    return elements_move(cuda, slot_open(cuda)->stage, data, &runs, error);
}

// The distance between runs, if they are the long rows of one rectangle, and otherwise 0.
static int64_t packing_pitch(const struct packing *packing, const struct plan *chunk)
{
    if (packing_is_one_run(packing) || packing->run_bytes < DMA_ROW_BYTES)
        return 0;
    const struct plan_axis *rows = &chunk->axes[packing->run_rank];
    bool is_rectangle = rows->extent * packing->run_bytes == packing->bytes &&
                        rows->stride >= packing->run_bytes && rows->stride <= INT32_MAX;
    return is_rectangle ? rows->stride : 0;
}

// Packs host data into device memory: by DMA from where it lies, or through this step's slot.
static bool chunk_upload(struct cuda_device *cuda, void *to, const struct packing *packing,
                         const struct plan *chunk, const struct memory *source, cudaStream_t stream,
                         struct error *error)
{
    char *slot = slot_open(cuda)->bytes;
    size_t pitch = (size_t)packing_pitch(packing, chunk);
    bool in_place = source->pinned && (pitch > 0 || packing_is_one_run(packing));
    struct source host = {source->data, source->descriptor};
    if (!in_place && !transfer_check(transfer_pack(slot, cuda->pool, packing, chunk, &host), error))
        return false;

    const char *from = in_place ? (const char *)source->data + chunk->offset : slot;
    size_t bytes = (size_t)packing->bytes;
    size_t width = (size_t)packing->run_bytes;
    cudaError_t result = in_place && pitch > 0
                             ? cudaMemcpy2DAsync(to, width, from, pitch, width, bytes / width,
                                                 cudaMemcpyHostToDevice, stream)
                             : cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream);
    return cuda_device_check(cuda, result, "upload", error);
}

// Packs host data into the stage, beside the kernels of earlier steps.
static bool stage_upload(struct cuda_device *cuda, const struct packing *packing,
                         const struct plan *chunk, const struct memory *source, struct error *error)
{
    struct cuda_slot *slot = slot_open(cuda);
    if (packing->bytes < EARLY_UPLOAD_BYTES || cuda->queue == QUEUE_GUEST)
        return chunk_upload(cuda, slot->stage, packing, chunk, source, cuda->stream, error);
    if (!chunk_upload(cuda, slot->stage, packing, chunk, source, cuda->upload_stream, error))
        return false;
    cudaError_t result = cudaEventRecord(slot->uploaded, cuda->upload_stream);
    if (result == cudaSuccess)
        result = cudaStreamWaitEvent(cuda->stream, slot->uploaded, 0);
    if (result != cudaSuccess) // the step must not end before its upload does
        cudaStreamSynchronize(cuda->upload_stream);
    return cuda_device_check(cuda, result, "upload", error);
}

// Packs another GPU's data into this one's memory. That GPU's stream and stages are its own
// executor's, so scattered data is gathered there in passing memory, while this thread waits.
static bool chunk_fetch(struct cuda_device *cuda, void *to, const struct packing *packing,
                        const struct plan *chunk, const struct memory *source, struct error *error)
{
    int peer = ((const struct cuda_device *)source->peer)->ordinal;
    size_t bytes = (size_t)packing->bytes;
    const char *action = "copy from another GPU";
    if (packing_is_one_run(packing)) {
        const char *from = (const char *)source->data + chunk->offset;
        return cuda_device_check(
            cuda, cudaMemcpyPeerAsync(to, cuda->ordinal, from, peer, bytes, cuda->stream), action,
            error);
    }

    struct plan runs;
    packing_transfer(&runs, packing, chunk, false);
    void *gathered = NULL;
    cudaError_t result = cudaSetDevice(peer);
    if (result == cudaSuccess)
        result = cudaMalloc(&gathered, bytes);
    if (result == cudaSuccess)
        result = cuda_copy(gathered, source->data, &runs, cudaStreamPerThread);
    if (result == cudaSuccess)
        result = cudaStreamSynchronize(cudaStreamPerThread);
    cudaSetDevice(cuda->ordinal);
    if (result == cudaSuccess)
        result = cudaMemcpyPeerAsync(to, cuda->ordinal, gathered, peer, bytes, cuda->stream);
    if (result == cudaSuccess)
        result = cudaStreamSynchronize(cuda->stream);
    cudaFree(gathered);
    return cuda_device_check(cuda, result, action, error);
}

static bool stage_swap(struct cuda_device *cuda, const struct packing *packing, struct error *error)
{
    int size = dtype_size(packing->packed.dtype);
    struct plan all = {.dtype = packing->packed.dtype,
                       .swapped = true,
                       .rank = 1,
                       .axes = {{.extent = packing->bytes / size, .stride = size, .step = size}}};
    return elements_move(cuda, slot_open(cuda)->stage, slot_open(cuda)->stage, &all, error);
}

// Puts a chunk in the stage, and describes it there as a native plan.
static bool chunk_stage(struct plan *staged, struct cuda_device *cuda, const struct plan *chunk,
                        const struct memory *source, struct error *error)
{
    struct packing packing;
    packing_prepare(&packing, cuda, chunk, source);
    *staged = packing.packed;
    staged->swapped = false;
    if (plan_length(chunk) == 0)
        return true;
    if (source->resident)
        return chunk_gather(cuda, &packing, chunk, source->data, chunk->swapped, error);
    return stage_upload(cuda, &packing, chunk, source, error) &&
           (!chunk->swapped || stage_swap(cuda, &packing, error));
}

// A plain reduction, whose input may be anywhere.
static bool chunk_reduce(struct cuda_device *cuda, const struct launch *launch,
                         struct cuda_flags flags, struct error *error)
{
    struct cuda_slot *slot = slot_open(cuda);
    const struct memory *source = &launch->operands[ROLE_INPUT].memory;
    cudaError_t result;
    if (source->resident && plan_is_native(launch->plan)) {
        *slot->signal = 0;
        flags.ended = cuda->queue == QUEUE_GUEST ? NULL : (uint32_t *)slot->signal;
        result = cuda_launch(cuda->reducer, cuda->stream, launch, flags);
        slot->signals = flags.ended && result == cudaSuccess;
    } else {
        struct plan plan;
        struct launch staged = *launch;
        staged.plan = &plan;
        staged.operands[ROLE_INPUT].memory = (struct memory){.data = slot->stage, .resident = true};
        if (!slot_use(cuda, error) || !chunk_stage(&plan, cuda, launch->plan, source, error))
            return false;
        result = cuda_launch(cuda->reducer, cuda->stream, &staged, flags);
    }
    return cuda_device_check(cuda, result, "reduce", error);
}

static bool copy_within(struct cuda_device *cuda, const struct plan *chunk,
                        const struct memory *source, const struct memory *destination,
                        struct error *error)
{
    if (!transfer_is_dense(chunk))
        return elements_move(cuda, destination->data, source->data, chunk, error);
    return bytes_move(cuda, (char *)destination->data + chunk->first_output,
                      (const char *)source->data + chunk->offset, transfer_bytes(chunk),
                      cudaMemcpyDeviceToDevice, error);
}

static bool copy_in(struct cuda_device *cuda, const struct plan *chunk, const struct memory *source,
                    const struct memory *destination, struct error *error)
{
    struct packing packing;
    packing_prepare(&packing, cuda, chunk, source);
    if (transfer_is_dense(chunk)) {
        char *to = (char *)destination->data + chunk->first_output;
        return source->peer ? chunk_fetch(cuda, to, &packing, chunk, source, error)
                            : chunk_upload(cuda, to, &packing, chunk, source, cuda->stream, error);
    }
    char *stage = slot_open(cuda)->stage;
    return (source->peer ? chunk_fetch(cuda, stage, &packing, chunk, source, error)
                         : stage_upload(cuda, &packing, chunk, source, error)) &&
           elements_move(cuda, destination->data, stage, &packing.packed, error);
}

static bool copy_out(struct cuda_device *cuda, const struct plan *chunk,
                     const struct memory *source, const struct memory *destination,
                     struct error *error)
{
    const char *from = (const char *)source->data + chunk->offset;
    if (destination->pinned && transfer_is_dense(chunk))
        return bytes_move(cuda, (char *)destination->data + chunk->first_output, from,
                          transfer_bytes(chunk), cudaMemcpyDeviceToHost, error);

    struct packing packing;
    packing_prepare(&packing, cuda, chunk, source);
    if (!packing_is_one_run(&packing)) {
        if (!chunk_gather(cuda, &packing, chunk, source->data, false, error))
            return false;
        from = slot_open(cuda)->stage;
    }
    struct cuda_slot *slot = slot_open(cuda);
    if (!bytes_move(cuda, slot->bytes, from, packing.bytes, cudaMemcpyDeviceToHost, error))
        return false;
    slot->delivery = packing.packed;
    slot->destination = destination->data;
    return true;
}

bool cuda_device_launch(struct device *device, const struct launch *launch, struct error *error)
{
    struct cuda_device *cuda = (struct cuda_device *)device;
    struct cuda_slot *slot = slot_open(cuda);
    const struct memory *source = &launch->operands[ROLE_INPUT].memory;
    slot->signals = false; // an earlier reduction's signal would come before this work's end
    struct cuda_flags flags = {.changed = cuda->queue == QUEUE_GUEST ? NULL : slot->changed};
    if (launch->kind == LAUNCH_REDUCE && launch->reduce.target->may_overflow) {
        flags.overflow = slot->overflow;
        slot->used = true;
    }
    if (launch->kind == LAUNCH_REDUCE && launch_is_plain(launch))
        return chunk_reduce(cuda, launch, flags, error);
    if (launch->kind != LAUNCH_COPY) {
        return cuda_device_check(cuda, cuda_launch(cuda->reducer, cuda->stream, launch, flags),
                                 "reduce", error);
    }
    if (!source->resident || source->peer)
        return slot_use(cuda, error) &&
               copy_in(cuda, launch->plan, source, &launch->destination, error);
    if (!launch->destination.resident)
        return slot_use(cuda, error) &&
               copy_out(cuda, launch->plan, source, &launch->destination, error);
    return copy_within(cuda, launch->plan, source, &launch->destination, error);
}
