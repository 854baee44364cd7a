// The OpenCL device: its life, its memory and its steps, and its side of the link. Its buffers are
// cl_mem. Only the daemon has it, so it has no guest queues and runs no segments.
#include "kernels/devices/link.h"
#include "kernels/devices/transfer.h"
#include "kernels/opencl/launch.h"
#include "kernels/opencl/programs.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SLOT_BYTES = 32 << 20,
    SPARE_MAX_BYTES = 256 << 20, // of scratch memory that is kept for the next job
    RESULTS_OFFSET = 256,        // in a page, after its flags
    PAGE_BYTES = RESULTS_OFFSET + DEVICE_MAPPED_RESULT_BYTES,
};

struct step {
    struct slot slot; // whose bytes follow the host's copy of the page
    cl_mem pinned;    // that holds both
    char *copy;
    cl_mem page;
    bool maps_results;
    bool reports;   // the host gets something from it, and so its flags
    cl_event ended; // NULL if it could not be queued
};

struct opencl_device {
    struct device base;
    struct card *card; // the main queue's
    struct card own_card;
    struct pool *pool;

    // The rest is zero while it is closed.
    struct stream stream;
    cl_command_queue uploads; // that run early
    struct step steps[DEVICE_MAX_DEPTH];
    int open_step;
    int oldest_step;
    cl_mem spare;
    int64_t spare_bytes;
};

static bool device_check(struct opencl_device *opencl, struct error *error)
{
    return stream_check(&opencl->stream, opencl->base.name, error);
}

// ---- Memory -------------------------------------------------------------------------------------

static bool opencl_allocate(void **buffer, struct device *device, int64_t bytes,
                            enum allocation kind, struct error *error)
{
    struct opencl_device *opencl = (struct opencl_device *)device;
    if (kind == ALLOCATION_EXPORTABLE)
        return error_set(error, STATUS_UNSUPPORTED, "%s cannot export memory: only CUDA's can",
                         device->name);
    if (bytes > opencl->card->largest_buffer)
        return error_set(error, STATUS_NO_MEMORY,
                         "%s cannot allocate %" PRId64 " bytes: its largest buffer has %" PRId64,
                         device->name, bytes, opencl->card->largest_buffer);
    if (kind == ALLOCATION_SCRATCH && opencl->spare && bytes <= opencl->spare_bytes &&
        bytes > opencl->spare_bytes / 2) {
        *buffer = opencl->spare;
        opencl->spare = NULL;
        return true;
    }
    cl_mem made = stream_allocate(&opencl->stream, bytes, 0);
    stream_clear(&opencl->stream, (struct ref){made, 0}, kind == ALLOCATION_PLAIN ? bytes : 0);
    const bool allocated = device_check(opencl, error);
    if (allocated)
        *buffer = made;
    else if (made)
        cl.ReleaseMemObject(made);
    return allocated;
}

static void opencl_release(struct device *device, void *buffer, int64_t bytes, enum allocation kind)
{
    struct opencl_device *opencl = (struct opencl_device *)device;
    cl_mem dropped = buffer;
    if (kind == ALLOCATION_SCRATCH && bytes <= SPARE_MAX_BYTES) {
        dropped = opencl->spare;
        opencl->spare = buffer;
        opencl->spare_bytes = bytes;
    }
    if (dropped)
        cl.ReleaseMemObject(dropped);
}

// ---- The link -----------------------------------------------------------------------------------

static bool opencl_upload(struct device *device, struct ref to, struct host_rows from, bool early,
                          struct error *error)
{
    struct opencl_device *opencl = (struct opencl_device *)device;
    struct stream *stream = &opencl->stream;
    cl_event uploaded = NULL;
    STREAM_TRY(stream, cl.EnqueueWriteBuffer(early ? opencl->uploads : stream->commands, to.buffer,
                                             CL_FALSE, (size_t)to.offset, (size_t)from.bytes,
                                             from.data, 0, NULL, early ? &uploaded : NULL));
    if (uploaded) {
        STREAM_TRY(stream, cl.Flush(opencl->uploads));
        STREAM_TRY(stream, cl.EnqueueBarrierWithWaitList(stream->commands, 1, &uploaded, NULL));
        cl.ReleaseEvent(uploaded);
        if (stream->result != CL_SUCCESS) // the step must not end before its upload does
            cl.Finish(opencl->uploads);
    }
    return device_check(opencl, error);
}

static void bytes_download(struct stream *stream, void *to, struct ref from, int64_t bytes,
                           cl_event *ended)
{
    STREAM_TRY(stream,
               cl.EnqueueReadBuffer(stream->commands, from.buffer, CL_FALSE, (size_t)from.offset,
                                    (size_t)bytes, to, 0, NULL, ended));
}

static bool opencl_download(struct device *device, void *to, struct ref from, int64_t bytes,
                            struct error *error)
{
    struct opencl_device *opencl = (struct opencl_device *)device;
    opencl->steps[opencl->open_step].reports = true;
    bytes_download(&opencl->stream, to, from, bytes, NULL);
    return device_check(opencl, error);
}

static bool opencl_move(struct device *device, struct ref to, struct ref from,
                        const struct device *holder, int64_t bytes, struct error *error)
{
    (void)holder;
    struct opencl_device *opencl = (struct opencl_device *)device;
    stream_move(&opencl->stream, to, from, bytes);
    return device_check(opencl, error);
}

static bool elements_move(struct device *device, void *to, void *from, const struct plan *transfer,
                          struct error *error)
{
    struct opencl_device *opencl = (struct opencl_device *)device;
    opencl_transfer(&opencl->stream, to, from, transfer);
    return device_check(opencl, error);
}

static const struct link_class opencl_link = {opencl_upload, opencl_download, opencl_move,
                                              elements_move, .reaches_peers = false};

// The card's streams are its own executors', so this has one in passing.
static bool opencl_read(struct device *device, void *to, void *buffer, const struct plan *transfer,
                        struct error *error)
{
    struct stream stream = {0};
    stream_open(&stream, ((struct opencl_device *)device)->card);
    struct ref from = {buffer, transfer->offset};
    if (!transfer_is_dense(transfer)) {
        from = stream_room(&stream, ROOM_WORK, transfer_bytes(transfer));
        opencl_transfer(&stream, from.buffer, buffer, transfer);
    }
    bytes_download(&stream, to, from, transfer_bytes(transfer), NULL);
    STREAM_TRY(&stream, cl.Finish(stream.commands));
    const bool read = stream_check(&stream, device->name, error);
    stream_close(&stream);
    return read;
}

// ---- Steps --------------------------------------------------------------------------------------

static struct tiling_limits opencl_limits(const struct device *device, const struct plan *plan,
                                          const struct memory *source,
                                          const struct memory *destination)
{
    return link_limits(device, opencl_chunk_limits, plan, source, destination);
}

static double opencl_cost(const struct device *device, const struct workload *workload)
{
    (void)device;
    return link_cost(workload, false);
}

static bool opencl_run(struct device *device, const struct launch *launch, struct error *error)
{
    struct opencl_device *opencl = (struct opencl_device *)device;
    struct step *step = &opencl->steps[opencl->open_step];
    const struct link link = {&opencl_link, device, opencl->pool, &step->slot, error};
    if (launch->kind == LAUNCH_COPY)
        return plan_bytes(launch->plan) == 0 || link_copy(&link, launch);
    struct plan plan;
    struct launch staged;
    const bool crosses = link_is_needed(launch);
    if (crosses && !link_stage(&staged, &plan, &link, launch))
        return false;
    step->reports |= launch->group_count > 0 || launch->kind == LAUNCH_RANK ||
                     (launch->kind == LAUNCH_REDUCE && launch->reduce.target->may_overflow);
    opencl->stream.flags = (struct ref){step->page, 0};
    opencl_launch(&opencl->stream, crosses ? &staged : launch);
    return device_check(opencl, error);
}

static void opencl_enter(struct device *device)
{
    (void)device;
}

static char *opencl_step_map_results(struct ref *ref, struct device *device)
{
    struct opencl_device *opencl = (struct opencl_device *)device;
    struct step *step = &opencl->steps[opencl->open_step];
    step->maps_results = step->reports = true;
    *ref = (struct ref){step->page, RESULTS_OFFSET};
    return step->copy + RESULTS_OFFSET;
}

// A step ends once the host has its page, if that may hold anything. A copy costs microseconds.
static bool opencl_step_end(struct device *device)
{
    struct opencl_device *opencl = (struct opencl_device *)device;
    struct stream *stream = &opencl->stream;
    struct step *step = &opencl->steps[opencl->open_step];
    ((struct flags *)step->copy)->stale = true;
    if (step->reports)
        bytes_download(stream, step->copy, (struct ref){step->page, 0},
                       step->maps_results ? PAGE_BYTES : sizeof(struct flags), &step->ended);
    else
        STREAM_TRY(stream, cl.EnqueueMarkerWithWaitList(stream->commands, 0, NULL, &step->ended));
    STREAM_TRY(stream, cl.Flush(stream->commands));
    if (stream->result != CL_SUCCESS)
        cl.Finish(stream->commands);
    stream->result = CL_SUCCESS;
    stream_trim_rooms(stream);
    opencl->open_step = (opencl->open_step + 1) % DEVICE_MAX_DEPTH;
    return true;
}

static void flags_check(struct opencl_device *opencl, const struct step *step, struct error *error)
{
    const struct flags *flags = (const struct flags *)step->copy;
    if (!flags->changed && !flags->overflowed && !flags->label_too_large)
        return;
    transfer_check(flags->label_too_large ? LABEL_TOO_LARGE
                   : flags->changed       ? INPUT_CHANGED
                                          : RESULT_OVERFLOWED,
                   error);
    stream_clear(&opencl->stream, (struct ref){step->page, 0}, sizeof *flags);
    device_check(opencl, error);
}

static bool opencl_step_poll(struct device *device, struct error *error)
{
    struct opencl_device *opencl = (struct opencl_device *)device;
    struct step *step = &opencl->steps[opencl->oldest_step];
    cl_int status = CL_INVALID_EVENT;
    if (step->ended)
        cl.GetEventInfo(step->ended, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                        NULL);
    if (status > CL_COMPLETE)
        return false;

    if (status < CL_COMPLETE)
        error_format(error, STATUS_DEVICE_LOST, "device lost: %s: OpenCL error %d", device->name,
                     status);
    else if (step->reports && ((const struct flags *)step->copy)->stale)
        error_format(error, STATUS_DEVICE_LOST, "device lost: %s no longer runs its commands",
                     device->name);
    else if (step->reports)
        flags_check(opencl, step, error);
    slot_deliver(&step->slot, opencl->pool, error);
    if (step->ended)
        cl.ReleaseEvent(step->ended);
    step->ended = NULL;
    step->maps_results = step->reports = false;
    opencl->oldest_step = (opencl->oldest_step + 1) % DEVICE_MAX_DEPTH;
    return true;
}

// ---- Code ---------------------------------------------------------------------------------------

static bool opencl_has_code(const struct device *device, const struct code_list *list)
{
    const struct card *card = ((const struct opencl_device *)device)->card;
    for (enum dtype dtype = 0; dtype < DTYPE_END; dtype++)
        for (uint32_t left = list->accumulators[dtype]; left; left &= left - 1)
            if (!card->programs[dtype][__builtin_ctz(left)])
                return false;
    return true;
}

static void opencl_build_code(struct device *device, const struct code_list *list)
{
    for (enum dtype dtype = 0; dtype < DTYPE_END; dtype++)
        for (uint32_t left = list->accumulators[dtype]; left; left &= left - 1)
            program_get(((struct opencl_device *)device)->card, dtype, __builtin_ctz(left),
                        &(struct error){0});
}

// ---- Life ---------------------------------------------------------------------------------------

// A buffer that the driver allocates on the host, once mapped, is memory that it reaches by DMA.
static void step_furnish(struct step *step, struct stream *stream, int64_t bytes)
{
    step->page = stream_allocate(stream, PAGE_BYTES, 0);
    stream_clear(stream, (struct ref){step->page, 0}, PAGE_BYTES);
    step->slot.stage = stream_allocate(stream, bytes, 0);
    step->pinned = stream_allocate(stream, PAGE_BYTES + bytes, CL_MEM_ALLOC_HOST_PTR);
    if (stream->result == CL_SUCCESS)
        step->copy =
            cl.EnqueueMapBuffer(stream->commands, step->pinned, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                                0, (size_t)(PAGE_BYTES + bytes), 0, NULL, NULL, &stream->result);
    step->slot.bytes = step->copy ? step->copy + PAGE_BYTES : NULL;
}

static bool opencl_open(struct device *device, struct error *error)
{
    struct opencl_device *opencl = (struct opencl_device *)device;
    struct stream *stream = &opencl->stream;
    struct card *card = opencl->card =
        &((struct opencl_device *)device->queues[QUEUE_MAIN])->own_card;
    if (!card->context)
        card->context = cl.CreateContext(NULL, 1, &card->id, NULL, NULL, &stream->result);
    if (card->context)
        stream_open(stream, card);
    if (stream->commands)
        opencl->uploads = cl.CreateCommandQueue(card->context, card->id, 0, &stream->result);
    for (int i = 0; i < DEVICE_MAX_DEPTH; i++)
        step_furnish(&opencl->steps[i], stream, device->staging_bytes);
    if (device_check(opencl, error) && program_get(card, DTYPE_NONE, ACCUMULATOR_none, error))
        return true;
    error->status = STATUS_NO_DEVICE;
    return false;
}

static void buffer_release(cl_mem buffer)
{
    if (buffer)
        cl.ReleaseMemObject(buffer);
}

static void opencl_close(struct device *device)
{
    struct opencl_device *opencl = (struct opencl_device *)device;
    for (struct step *step = opencl->steps; step < opencl->steps + DEVICE_MAX_DEPTH; step++) {
        if (step->copy)
            cl.EnqueueUnmapMemObject(opencl->stream.commands, step->pinned, step->copy, 0, NULL,
                                     NULL);
        buffer_release(step->pinned);
        buffer_release(step->slot.stage);
        buffer_release(step->page);
    }
    buffer_release(opencl->spare);
    if (opencl->uploads)
        cl.ReleaseCommandQueue(opencl->uploads);
    stream_close(&opencl->stream);
    struct card *card = &opencl->own_card;
    programs_release(card);
    if (card->context)
        cl.ReleaseContext(card->context);
    card->context = NULL;
    const size_t kept = offsetof(struct opencl_device, stream);
    memset((char *)opencl + kept, 0, sizeof *opencl - kept);
}

static void opencl_destroy(struct device *device)
{
    free(device);
}

static const struct device_class opencl_class = {
    .destroy = opencl_destroy,
    .allocate = opencl_allocate,
    .release = opencl_release,
    .limits = opencl_limits,
    .cost = opencl_cost,
    .sort_bytes = opencl_sort_bytes,
    .launch = opencl_run,
    .open = opencl_open,
    .close = opencl_close,
    .enter = opencl_enter,
    .step_map_results = opencl_step_map_results,
    .step_end = opencl_step_end,
    .step_poll = opencl_step_poll,
    .read = opencl_read,
    .has_code = opencl_has_code,
    .build_code = opencl_build_code,
};

static bool opencl_create(struct device **device, struct pool *pool, int ordinal, enum queue queue,
                          struct error *error)
{
    struct opencl_device *opencl = calloc(1, sizeof *opencl);
    if (!opencl)
        return host_memory_refuse(error);
    struct card *card = &opencl->own_card;
    if (!card_describe(card, ordinal, error)) {
        free(opencl);
        return false;
    }
    opencl->base =
        (struct device){.class = &opencl_class,
                        .total_bytes = card->total_bytes,
                        .discrete = true,
                        .selects_groups = true,
                        .unsuited = card->is_cpu ? "it is a CPU" : NULL,
                        .depth = DEVICE_MAX_DEPTH,
                        .staging_bytes = queue == QUEUE_MAIN ? SLOT_BYTES : DEVICE_EXPRESS_BYTES};
    snprintf(opencl->base.name, sizeof opencl->base.name, "opencl:%d", ordinal);
    memcpy(opencl->base.description, card->name, sizeof opencl->base.description);
    memcpy(opencl->base.uuid, card->uuid, sizeof card->uuid);
    opencl->pool = pool;
    *device = &opencl->base;
    return true;
}

const struct backend opencl_backend = {.count = cards_count, .create = opencl_create};
