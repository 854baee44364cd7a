#include "kernels/devices/link.h"

#include "kernels/devices/transfer.h"
#include "kernels/plan/arithmetic.h"

enum {
    RESIDENT_COPY_BYTES = 256 << 20, // a tenth of a millisecond or more
    // Pinned memory needs no slot, and the link rests for some microseconds between two steps.
    PINNED_COPY_BYTES = 64 << 20,
    // A smaller upload has less to gain from running ahead than joining the two queues costs.
    EARLY_UPLOAD_BYTES = 1 << 20,
    DMA_ROW_BYTES = 4096, // shorter rows are packed more quickly by the CPU
};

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
    else if (!source->peer && (source->pinned || destination->pinned) && transfer_is_dense(plan))
        limits.bytes = PINNED_COPY_BYTES;
    return limits;
}

struct tiling_limits link_limits(const struct device *device, struct tiling_limits in_place,
                                 const struct plan *plan, const struct memory *source,
                                 const struct memory *destination)
{
    if (destination)
        return copy_limits(device, plan, source, destination);
    if (source && (!source->resident || !plan_is_native(plan))) {
        in_place.bytes = lesser(in_place.bytes, device->staging_bytes);
        in_place.gap = memory_gap(source);
    }
    return in_place;
}

// The kernels hide behind the link. The figures are those of PCIe 5, in bytes a nanosecond.
double link_cost(const struct workload *workload, bool pinned)
{
    const double latency = 28000; // beyond the CPU's: an upload, two launches and an event
    const double link_rate = 48, core_copy_rate = 12;
    double copying = pinned ? 0 : (double)workload->input_bytes / core_copy_rate;
    return latency + copying +
           ((double)workload->input_bytes + (double)workload->output_bytes) / link_rate;
}

bool link_is_needed(const struct launch *launch)
{
    const struct memory *source = &launch->operands[ROLE_INPUT].memory;
    if (launch->kind == LAUNCH_COPY)
        return !source->resident || source->peer || !launch->destination.resident;
    return launch->kind == LAUNCH_REDUCE && launch_is_plain(launch) &&
           plan_length(launch->plan) > 0 && (!source->resident || !plan_is_native(launch->plan));
}

// ---- Packing ------------------------------------------------------------------------------------

// A chunk at a far edge can span gaps that a whole one skips. Without gaps it always fits.
static void packing_prepare(struct packing *packing, const struct link *link,
                            const struct plan *chunk, const struct memory *source)
{
    packing_plan(packing, chunk, memory_gap(source));
    if (packing->bytes > link->device->staging_bytes)
        packing_plan(packing, chunk, 0);
}

static bool packing_is_one_run(const struct packing *packing)
{
    return packing->bytes == packing->run_bytes;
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

// Packs resident data into the stage.
static bool chunk_gather(const struct link *link, const struct packing *packing,
                         const struct plan *chunk, void *buffer, bool swap)
{
    struct plan runs;
    packing_transfer(&runs, packing, chunk, swap);
    return link->class->transfer(link->device, link->slot->stage, buffer, &runs, link->error);
}

// Packs another device's data into the slot's bytes, while this thread waits.
static bool chunk_fetch(const struct link *link, const struct packing *packing,
                        const struct plan *chunk, const struct memory *source)
{
    struct plan runs;
    packing_transfer(&runs, packing, chunk, false);
    const bool fetched = source->peer->class->read(source->peer, link->slot->bytes, source->data,
                                                   &runs, link->error);
    link->device->class->enter(link->device);
    return fetched;
}

// Packs data from elsewhere into device memory: by DMA from where it lies, or through the slot.
static bool chunk_upload(const struct link *link, struct ref to, const struct packing *packing,
                         const struct plan *chunk, const struct memory *source)
{
    struct device *device = link->device;
    const int64_t bytes = packing->bytes, pitch = packing_pitch(packing, chunk);
    if (source->peer && source->peer->class == device->class && link->class->reaches_peers &&
        packing_is_one_run(packing))
        return link->class->move(device, to, (struct ref){source->data, chunk->offset},
                                 source->peer, bytes, link->error);

    struct host_rows rows = {link->slot->bytes, bytes, bytes, bytes};
    if (source->pinned && (pitch > 0 || packing_is_one_run(packing)))
        rows = (struct host_rows){(const char *)source->data + chunk->offset, packing->run_bytes,
                                  pitch > 0 ? pitch : bytes, bytes};
    else if (source->peer
                 ? !chunk_fetch(link, packing, chunk, source)
                 : !transfer_check(
                       transfer_pack(link->slot->bytes, link->pool, packing, chunk,
                                     &(struct source){source->data, source->descriptor, NULL}),
                       link->error))
        return false;
    const bool early = to.buffer == link->slot->stage && bytes >= EARLY_UPLOAD_BYTES;
    return link->class->upload(device, to, rows, early, link->error);
}

// ---- Reductions ---------------------------------------------------------------------------------

static bool stage_swap(const struct link *link, const struct packing *packing)
{
    int size = dtype_size(packing->packed.dtype);
    struct plan all = {.dtype = packing->packed.dtype,
                       .swapped = true,
                       .rank = 1,
                       .axes = {{.extent = packing->bytes / size, .stride = size, .step = size}}};
    return link->class->transfer(link->device, link->slot->stage, link->slot->stage, &all,
                                 link->error);
}

bool link_stage(struct launch *staged, struct plan *plan, const struct link *link,
                const struct launch *launch)
{
    const struct plan *chunk = launch->plan;
    const struct memory *source = &launch->operands[ROLE_INPUT].memory;
    struct packing packing;
    packing_prepare(&packing, link, chunk, source);
    *plan = packing.packed;
    plan->swapped = false;
    *staged = *launch;
    staged->plan = plan;
    staged->operands[ROLE_INPUT].memory =
        (struct memory){.data = link->slot->stage, .resident = true};
    if (source->resident)
        return chunk_gather(link, &packing, chunk, source->data, chunk->swapped);
    return chunk_upload(link, (struct ref){link->slot->stage, 0}, &packing, chunk, source) &&
           (!chunk->swapped || stage_swap(link, &packing));
}

// ---- Copies -------------------------------------------------------------------------------------

static bool copy_within(const struct link *link, const struct plan *chunk, void *to, void *from)
{
    if (!transfer_is_dense(chunk))
        return link->class->transfer(link->device, to, from, chunk, link->error);
    return link->class->move(link->device, (struct ref){to, chunk->first_output},
                             (struct ref){from, chunk->offset}, link->device, transfer_bytes(chunk),
                             link->error);
}

static bool copy_in(const struct link *link, const struct plan *chunk, void *to,
                    const struct memory *source)
{
    struct packing packing;
    packing_prepare(&packing, link, chunk, source);
    if (transfer_is_dense(chunk))
        return chunk_upload(link, (struct ref){to, chunk->first_output}, &packing, chunk, source);
    return chunk_upload(link, (struct ref){link->slot->stage, 0}, &packing, chunk, source) &&
           link->class->transfer(link->device, to, link->slot->stage, &packing.packed, link->error);
}

static bool copy_out(const struct link *link, const struct plan *chunk,
                     const struct memory *destination, const struct memory *source)
{
    struct ref from = {source->data, chunk->offset};
    if (destination->pinned && transfer_is_dense(chunk))
        return link->class->download(link->device, (char *)destination->data + chunk->first_output,
                                     from, transfer_bytes(chunk), link->error);

    struct packing packing;
    packing_prepare(&packing, link, chunk, source);
    if (!packing_is_one_run(&packing)) {
        if (!chunk_gather(link, &packing, chunk, source->data, false))
            return false;
        from = (struct ref){link->slot->stage, 0};
    }
    if (!link->class->download(link->device, link->slot->bytes, from, packing.bytes, link->error))
        return false;
    link->slot->delivery = packing.packed;
    link->slot->destination = destination->data;
    return true;
}

bool link_copy(const struct link *link, const struct launch *copy)
{
    const struct memory *source = &copy->operands[ROLE_INPUT].memory;
    if (!source->resident || source->peer)
        return copy_in(link, copy->plan, copy->destination.data, source);
    return copy->destination.resident
               ? copy_within(link, copy->plan, copy->destination.data, source->data)
               : copy_out(link, copy->plan, &copy->destination, source);
}

void slot_deliver(struct slot *slot, struct pool *pool, const struct error *error)
{
    if (slot->destination && error->status == STATUS_OK) // reading memory cannot fail
        transfer_run(pool, &slot->delivery, &(struct source){.data = slot->bytes},
                     slot->destination);
    slot->destination = NULL;
}
