// How chunks reach the GPU's kernels, and leave it. Whatever the kernels cannot read where it lies
// (host data, and resident data that is unaligned or byte-swapped) is first packed into the stage.
#include "daemon/device_cuda.h"
#include "daemon/transfer.h"
#include "kernels/arithmetic.h"
#include "kernels/cuda/copy.h"

enum {
    HOST_GAP = 1024,                 // cheaper to send along than to skip with another read
    RESIDENT_COPY_BYTES = 256 << 20, // a tenth of a millisecond or more
};

// The GPU gathers single elements at little cost, so it takes no gaps along.
static int64_t memory_gap(const struct memory *memory)
{
    return memory->resident ? 0 : HOST_GAP;
}

struct tiling_limits cuda_device_reduce_limits(const struct plan *plan, const struct memory *source)
{
    struct tiling_limits limits = cuda_chunk_limits;
    if (!source->resident || !plan_is_native(plan)) {
        limits.bytes = lesser(limits.bytes, CUDA_SLOT_BYTES);
        limits.gap = memory_gap(source);
    }
    return limits;
}

struct tiling_limits cuda_device_copy_limits(const struct memory *source,
                                             const struct memory *destination)
{
    bool within = source->resident && destination->resident;
    return (struct tiling_limits){.bytes = within ? RESIDENT_COPY_BYTES : CUDA_SLOT_BYTES,
                                  .gap = memory_gap(source),
                                  .outputs = 1};
}

// A chunk at a far edge can span gaps that a whole one skips. Without gaps it always fits.
static void packing_prepare(struct packing *packing, const struct plan *chunk,
                            const struct memory *source)
{
    packing_plan(packing, chunk, memory_gap(source));
    if (packing->bytes > CUDA_SLOT_BYTES)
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

// Packs host data into device memory: by DMA from where it lies, or through this step's slot.
static bool chunk_upload(struct cuda_device *cuda, void *to, const struct packing *packing,
                         const struct plan *chunk, const struct memory *source, struct error *error)
{
    if (source->pinned && packing_is_one_run(packing))
        return bytes_move(cuda, to, (const char *)source->data + chunk->offset, packing->bytes,
                          cudaMemcpyHostToDevice, error);

    char *slot = cuda->slots[cuda->open_slot].bytes;
    struct source from = {source->data, source->descriptor};
    return transfer_check(transfer_pack(slot, cuda->pool, packing, chunk, &from), error) &&
           bytes_move(cuda, to, slot, packing->bytes, cudaMemcpyHostToDevice, error);
}

// Packs resident data into the stage, and reverses each element's bytes if `swap`.
static bool chunk_gather(struct cuda_device *cuda, const struct packing *packing,
                         const struct plan *chunk, const void *data, bool swap, struct error *error)
{
    int size = dtype_size(chunk->dtype);
    struct plan runs = {.dtype = chunk->dtype, .swapped = swap, .offset = chunk->offset};
    // A run of several elements stands for one axis or more, so the rank does not grow.
    if (packing->run_bytes > size)
        runs.axes[runs.rank++] =
            (struct plan_axis){.extent = packing->run_bytes / size, .stride = size, .step = size};
    for (int i = packing->run_rank; i < chunk->rank; i++)
        if (chunk->axes[i].stride != 0)
            runs.axes[runs.rank++] = (struct plan_axis){.extent = chunk->axes[i].extent,
                                                        .stride = chunk->axes[i].stride,
                                                        .step = packing->packed.axes[i].stride};
    return elements_move(cuda, cuda->stage, data, &runs, error);
}

static bool stage_swap(struct cuda_device *cuda, const struct packing *packing, struct error *error)
{
    int size = dtype_size(packing->packed.dtype);
    struct plan all = {.dtype = packing->packed.dtype,
                       .swapped = true,
                       .rank = 1,
                       .axes = {{.extent = packing->bytes / size, .stride = size, .step = size}}};
    return elements_move(cuda, cuda->stage, cuda->stage, &all, error);
}

// Puts a chunk in the stage, and describes it there as a native plan.
static bool chunk_stage(struct plan *staged, struct cuda_device *cuda, const struct plan *chunk,
                        const struct memory *source, struct error *error)
{
    struct packing packing;
    packing_prepare(&packing, chunk, source);
    *staged = packing.packed;
    staged->swapped = false;
    if (plan_length(chunk) == 0)
        return true;
    if (source->resident)
        return chunk_gather(cuda, &packing, chunk, source->data, chunk->swapped, error);
    return chunk_upload(cuda, cuda->stage, &packing, chunk, source, error) &&
           (!chunk->swapped || stage_swap(cuda, &packing, error));
}

bool cuda_device_reduce(struct device *device, const struct reduction *reduction,
                        const struct plan *chunk, const struct memory *source,
                        const struct target *target, struct error *error)
{
    struct cuda_device *cuda = (struct cuda_device *)device;
    const void *data = source->data;
    struct plan staged;
    bool in_place = source->resident && plan_is_native(chunk);
    cuda->slots[cuda->open_slot].signals = in_place;
    if (!in_place) {
        if (!chunk_stage(&staged, cuda, chunk, source, error))
            return false;
        chunk = &staged;
        data = cuda->stage;
    }
    return cuda_device_check(
        cuda,
        cuda_reduce(cuda->reducer, reduction, chunk, data, in_place && source->settled, target),
        "reduce", error);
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
    packing_prepare(&packing, chunk, source);
    if (transfer_is_dense(chunk))
        return chunk_upload(cuda, (char *)destination->data + chunk->first_output, &packing, chunk,
                            source, error);
    return chunk_upload(cuda, cuda->stage, &packing, chunk, source, error) &&
           elements_move(cuda, destination->data, cuda->stage, &packing.packed, error);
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
    packing_prepare(&packing, chunk, source);
    if (!packing_is_one_run(&packing)) {
        if (!chunk_gather(cuda, &packing, chunk, source->data, false, error))
            return false;
        from = cuda->stage;
    }
    struct cuda_slot *slot = &cuda->slots[cuda->open_slot];
    if (!bytes_move(cuda, slot->bytes, from, packing.bytes, cudaMemcpyDeviceToHost, error))
        return false;
    slot->delivery = packing.packed;
    slot->destination = destination->data;
    return true;
}

bool cuda_device_copy(struct device *device, const struct plan *chunk, const struct memory *source,
                      const struct memory *destination, struct error *error)
{
    struct cuda_device *cuda = (struct cuda_device *)device;
    if (!source->resident)
        return copy_in(cuda, chunk, source, destination, error);
    if (!destination->resident)
        return copy_out(cuda, chunk, source, destination, error);
    return copy_within(cuda, chunk, source, destination, error);
}
