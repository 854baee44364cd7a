#include "client/embedded/reduce.h"

#include "client/embedded/run.h"

bool embedded_reduce(axf_result *result, const struct spec *spec, const struct inputs *inputs,
                     const char *device)
{
    const struct buffer *gpu = gpu_find(inputs->tensors, ROLE_COUNT);
    gpu = gpu ? gpu : gpu_find(result->tensors, result->count);
    struct run run;
    if ((gpu && !device_check_own(device, gpu->gpu.ordinal, &gpu->client->error)) ||
        !run_begin(&run, inputs->client, gpu ? &gpu->gpu : NULL))
        return false;
    if (!run_read(&run, inputs->tensors, ROLE_COUNT) || !run_write_results(&run, spec, result))
        return run_end(&run, false);
    pipeline_plan_reduce(&run.pipeline, spec);
    return run_end(&run, run_execute(&run));
}

bool embedded_copy(const axf_tensor *to, const axf_tensor *from)
{
    const struct buffer *gpu = gpu_find(from, 1) ? from->buffer : gpu_find(to, 1);
    struct run run;
    struct view destination;
    if (!run_begin(&run, tensor_client(to), gpu ? &gpu->gpu : NULL))
        return false;
    if (!run_read(&run, from, 1) || !run_write(&destination, &run, to))
        return run_end(&run, false);
    pipeline_plan_copy(&run.pipeline, &destination);
    return run_end(&run, run_execute(&run));
}

// It fails only where the context is gone, and the memory with it.
static void allocation_dispose(struct buffer *buffer)
{
    struct error ignored;
    struct guest *guest = guest_take(buffer->gpu.ordinal, buffer->gpu.stream, &ignored);
    if (!guest)
        return;
    guest->device->class->release(guest->device, buffer->gpu.data, buffer->size,
                                  ALLOCATION_SCRATCH);
    guest_give_back(guest);
}

struct buffer *embedded_allocate(axf_client *client, const struct own_gpu *place, int64_t bytes)
{
    struct error *error = &client->error;
    struct buffer *buffer = buffer_create(client, BUFFER_GPU, bytes, 0);
    struct guest *guest = buffer ? guest_take(place->ordinal, place->stream, error) : NULL;
    if (guest) {
        buffer->writable = true;
        buffer->gpu = *place;
        if (guest->device->class->allocate(&buffer->gpu.data, guest->device, bytes,
                                           ALLOCATION_SCRATCH, error))
            buffer->dispose = allocation_dispose;
        guest_give_back(guest);
    }
    if (buffer && buffer->dispose)
        return buffer;
    buffer_unreference(buffer);
    return NULL;
}
