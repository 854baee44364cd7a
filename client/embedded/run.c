#include "client/embedded/run.h"

#include "client/embedded/driver.h"
#include "client/embedded/host.h"
#include "client/lib/connection/progress.h"
#include "proto/spin.h"

enum {
    BASE_ALIGNMENT = 64,    // of storage, by which the engine judges the alignment of elements
    LONE_BYTES = 256 << 10, // one thread's least share, so that this much needs no pool
    // Most steps end within this, and a nap adds to their latency.
    SPIN_FOR_STEP_NS = 2 * 1000 * 1000,
    NAP_NANOSECONDS = 50 * 1000,
};

const struct buffer *gpu_find(const axf_tensor *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (tensors[i].buffer && tensors[i].buffer->kind == BUFFER_GPU)
            return tensors[i].buffer;
    return NULL;
}

bool run_begin(struct run *run, axf_client *client, const struct own_gpu *place)
{
    run->client = client;
    run->error.status = STATUS_OK;
    run->guest = place ? guest_take(place->ordinal, place->stream, &client->error) : NULL;
    if (place ? !run->guest : !host_open(&run->device, false, &client->error))
        return false;
    if (place) {
        run->device = run->guest->device;
        run->stream = place->stream;
    }
    run->tensor_count = 0;
    pipeline_init(&run->pipeline, &run->error);
    // A program may flush subnormal numbers to zero, or round another way.
    fegetmode(&run->callers_mode);
    fesetmode(FE_DFL_MODE);
    return true;
}

// Whether its stream is another than the run's, and than those of the tensors before it.
static bool stream_is_new(const struct run *run, int index)
{
    const struct buffer *buffer = run->buffers[index];
    bool known = buffer->kind != BUFFER_GPU || buffer->gpu.stream == run->stream;
    for (int i = 0; i < index && !known; i++)
        known = run->buffers[i]->kind == BUFFER_GPU &&
                run->buffers[i]->gpu.stream == buffer->gpu.stream;
    return !known;
}

bool run_end(struct run *run, bool succeeded)
{
    for (int i = 0; i < run->tensor_count; i++)
        if (stream_is_new(run, i))
            succeeded &= streams_order(run->stream, run->buffers[i]->gpu.stream, &run->error);
    if (run->guest)
        guest_give_back(run->guest);
    fesetmode(&run->callers_mode);
    if (!succeeded)
        run->client->error = run->error;
    return succeeded;
}

// ---- Its tensors --------------------------------------------------------------------------------

struct storage *run_bind(struct view *view, struct run *run, const axf_tensor *tensor)
{
    const struct buffer *buffer = tensor->buffer;
    const bool on_gpu = buffer->kind == BUFFER_GPU;
    if (on_gpu && (!run->guest || buffer->gpu.ordinal != run->guest->ordinal)) {
        error_format(&run->error, STATUS_INVALID,
                     "the request's data is on both %s and cuda:%d: copy it to one first",
                     run->device->name, buffer->gpu.ordinal);
        return NULL;
    }
    *view = view_import(&tensor->view);
    view->swapped &= dtype_size(view->dtype) > 1;
    char *data = on_gpu ? buffer->gpu.data : (char *)buffer->data;
    const int64_t skew = (int64_t)((uintptr_t)data % BASE_ALIGNMENT);
    view->offset += skew;
    // The layout of no elements has not been checked, and storage without an address is a file.
    if (axf_tensor_count(tensor) == 0) {
        view_init(view, tensor->view.dtype, tensor->view.rank, tensor->view.shape, &run->error);
        data = data ? data : (char *)run;
    }

    const int index = run->tensor_count++;
    run->buffers[index] = buffer;
    run->storages[index] = (struct storage){.data = (void *)((uintptr_t)data - (uintptr_t)skew),
                                            .bytes = buffer->size + skew,
                                            .device = on_gpu ? run->device : NULL,
                                            .borrowed = true};
    bool ordered =
        !stream_is_new(run, index) || streams_order(buffer->gpu.stream, run->stream, &run->error);
    return ordered ? &run->storages[index] : NULL;
}

bool run_read(struct run *run, const axf_tensor *operands, size_t count)
{
    for (enum role role = 0; role < count; role++) {
        struct view view;
        struct storage *storage =
            operands[role].buffer ? run_bind(&view, run, &operands[role]) : NULL;
        if (storage)
            pipeline_set_operand(&run->pipeline, role, storage, &view);
        else if (operands[role].buffer)
            return false;
    }
    return true;
}

bool run_write(struct view *view, struct run *run, const axf_tensor *tensor)
{
    struct storage *storage = run_bind(view, run, tensor);
    return storage && pipeline_add_destination(&run->pipeline, storage, view);
}

bool run_write_results(struct run *run, const struct spec *spec, axf_result *result)
{
    for (size_t i = 0; i < spec->op_count; i++) {
        struct view view;
        if (!run_write(&view, run, &result->tensors[i]) ||
            !spec_check_output(spec, spec->ops[i], &view, &run->error))
            return false;
        pipeline_add_result(&run->pipeline, spec->ops[i], run->pipeline.output_count - 1, 0,
                            view_bytes(&view));
    }
    memcpy(result->device, run->device->name, sizeof run->device->name);
    return true;
}

// ---- Executing ----------------------------------------------------------------------------------

// Fails if the call is to give up, or has failed already.
static bool run_check_time(struct run *run)
{
    axf_client *client = run->client;
    if (run->error.status != STATUS_OK)
        return false;
    if (deadline_remaining_ms(client->call.deadline) == 0)
        return error_set(&run->error, STATUS_TIMEOUT, "timed out");
    if (progress_report(client))
        return true;
    run->error = client->error;
    return false;
}

// Waits until at most `left` of the queue's steps are unfinished. The first `*foreign` of them are
// those of earlier calls, which may have given up, and so must deliver nothing.
static bool steps_await(struct run *run, int *foreign, int left)
{
    struct device *device = run->device;
    for (int64_t since = 0; run->guest->unfinished > 0;) {
        struct error forsaken;
        forsaken.status = STATUS_CANCELLED;
        if (device->class->step_poll(device, *foreign > 0 ? &forsaken : &run->error)) {
            run->guest->unfinished--;
            *foreign -= *foreign > 0;
        } else if (run->guest->unfinished <= left || !run_check_time(run)) {
            break;
        } else if (!spin_continues(&since, SPIN_FOR_STEP_NS)) {
            nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
        }
    }
    return run->error.status == STATUS_OK;
}

static bool pipeline_writes_host(const struct pipeline *pipeline)
{
    for (int i = 0; i < pipeline->output_count; i++)
        if (!storage_holder(pipeline->outputs[i].storage))
            return true;
    return false;
}

static void gpu_execute(struct run *run)
{
    struct pipeline *pipeline = &run->pipeline;
    struct device *device = run->device;
    int foreign = run->guest->unfinished;
    for (bool continues = true; continues;) {
        // After a failure there may be no room, but then the step only takes note of it.
        bool has_room =
            run->guest->unfinished < device->depth || steps_await(run, &foreign, device->depth - 1);
        continues = pipeline_step(pipeline);
        if (has_room)
            run->guest->unfinished += device->class->step_end(device);
        if (continues)
            run_check_time(run);
    }
    if ((pipeline_writes_host(pipeline) || pipeline_may_fail_late(pipeline)) &&
        run->error.status == STATUS_OK)
        steps_await(run, &foreign, 0);
}

static void host_execute(struct run *run)
{
    struct pipeline *pipeline = &run->pipeline;
    struct call *call = &run->client->call;
    while (host_step(pipeline)) {
        if (!call->counts_progress)
            call->progress = (axf_progress){(uint64_t)pipeline_queued_bytes(pipeline),
                                            (uint64_t)pipeline_input_bytes(pipeline)};
        run_check_time(run);
    }
}

static bool pipeline_needs_pool(const struct pipeline *pipeline)
{
    bool large = pipeline_input_bytes(pipeline) > LONE_BYTES;
    for (int i = 0; i < pipeline->output_count; i++)
        large |= pipeline->outputs[i].bytes > LONE_BYTES;
    return large;
}

bool run_execute(struct run *run)
{
    struct pipeline *pipeline = &run->pipeline;
    if (!run->guest && pipeline_needs_pool(pipeline) && !host_open(&run->device, true, &run->error))
        return false;
    int capturing = 0;
    if (run->guest && pipeline_may_fail_late(pipeline) &&
        !DRIVER_CALL(&run->error, cuStreamIsCapturing, run->stream, &capturing))
        return false;
    if (capturing)
        return error_set(&run->error, STATUS_UNSUPPORTED,
                         "%s must be waited for, so a CUDA graph cannot hold it",
                         pipeline->may_overflow ? "an integer sum or product that could overflow"
                                                : "the check of a reduction's labels");
    pipeline_compile(pipeline, run->device);
    if (run->guest)
        gpu_execute(run);
    else
        host_execute(run);
    pipeline_end(pipeline);
    return run->error.status == STATUS_OK;
}
