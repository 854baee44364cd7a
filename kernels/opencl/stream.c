#include "kernels/opencl/stream.h"

#include "kernels/opencl/programs.h"
#include "kernels/plan/arithmetic.h"

#include <string.h>

enum {
    PADDING = 256
};

void stream_open(struct stream *stream, struct card *card)
{
    stream->card = card;
    stream->commands = cl.CreateCommandQueue(card->context, card->id, 0, &stream->result);
}

static void rooms_release(struct stream *stream, int64_t kept_bytes)
{
    for (enum room room = 0; room < ROOM_COUNT; room++) {
        if (stream->rooms[room].bytes > kept_bytes) {
            cl.ReleaseMemObject(stream->rooms[room].buffer);
            stream->rooms[room].bytes = 0;
        }
    }
}

void stream_close(struct stream *stream)
{
    if (stream->commands) {
        cl.Finish(stream->commands);
        cl.ReleaseCommandQueue(stream->commands);
    }
    rooms_release(stream, 0);
    for (enum dtype dtype = 0; dtype < DTYPE_END; dtype++)
        for (size_t i = 0; i < sizeof *stream->kernels / sizeof(cl_kernel); i++)
            if (stream->kernels[dtype][i])
                cl.ReleaseKernel(stream->kernels[dtype][i]);
    memset(stream, 0, sizeof *stream);
}

// OpenCL has no code for a device that is lost. One that cannot finish its queue is.
bool stream_check(struct stream *stream, const char *name, struct error *error)
{
    const cl_int result = stream->result;
    stream->result = CL_SUCCESS;
    if (result == CL_SUCCESS)
        return true;
    stream->walk.outputs = 0;
    if (result == CL_BUILD_PROGRAM_FAILURE)
        return error_set(error, stream->build_failure.status, "%s", stream->build_failure.message);
    if (stream->commands && cl.Finish(stream->commands) != CL_SUCCESS)
        return error_set(error, STATUS_DEVICE_LOST, "device lost: %s: OpenCL error %d", name,
                         result);
    if (result == CL_MEM_OBJECT_ALLOCATION_FAILURE || result == CL_OUT_OF_HOST_MEMORY ||
        result == CL_INVALID_BUFFER_SIZE)
        return error_set(error, STATUS_NO_MEMORY, "%s is out of memory", name);
    return error_set(error, STATUS_INTERNAL, "%s failed with OpenCL error %d", name, result);
}

cl_mem stream_allocate(struct stream *stream, int64_t bytes, cl_mem_flags flags)
{
    if (stream->result != CL_SUCCESS)
        return NULL;
    return cl.CreateBuffer(stream->card->context, CL_MEM_READ_WRITE | flags,
                           (size_t)round_up(greater(bytes, 1), PADDING), NULL, &stream->result);
}

void stream_clear(struct stream *stream, struct ref first, int64_t bytes)
{
    const int64_t zero = 0;
    if (bytes > 0)
        STREAM_TRY(stream,
                   cl.EnqueueFillBuffer(stream->commands, first.buffer, &zero, sizeof zero,
                                        (size_t)first.offset, (size_t)round_up(bytes, sizeof zero),
                                        0, NULL, NULL));
}

void stream_move(struct stream *stream, struct ref to, struct ref from, int64_t bytes)
{
    if (bytes > 0)
        STREAM_TRY(stream, cl.EnqueueCopyBuffer(stream->commands, from.buffer, to.buffer,
                                                (size_t)from.offset, (size_t)to.offset,
                                                (size_t)bytes, 0, NULL, NULL));
}

// A buffer that is released lasts until the commands that use it have ended.
struct ref stream_room(struct stream *stream, enum room room, int64_t bytes)
{
    if (stream->rooms[room].bytes < greater(bytes, 1)) {
        if (stream->rooms[room].bytes > 0)
            cl.ReleaseMemObject(stream->rooms[room].buffer);
        stream->rooms[room].buffer = stream_allocate(stream, bytes, 0);
        stream->rooms[room].bytes = stream->rooms[room].buffer ? greater(bytes, 1) : 0;
        if (room == ROOM_LEDGER)
            stream_clear(stream, (struct ref){stream->rooms[room].buffer, 0}, bytes);
    }
    return (struct ref){stream->rooms[room].buffer, 0};
}

void stream_trim_rooms(struct stream *stream)
{
    rooms_release(stream, ROOM_USUAL_BYTES);
}

static cl_kernel kernel_get(struct stream *stream, const struct call *call)
{
    static const char *const names[] = {
#define X(name) #name,
        KERNEL_LIST(X)
#undef X
    };
    const enum accumulator accumulator =
        call->kernel < ACCUMULATOR_KERNELS ? call->accumulator : ACCUMULATOR_none;
    cl_kernel *kernel =
        &stream->kernels[call->dtype][accumulator * ACCUMULATOR_KERNELS + call->kernel];
    if (*kernel)
        return *kernel;
    cl_program program =
        program_get(stream->card, call->dtype, accumulator, &stream->build_failure);
    if (program)
        *kernel = cl.CreateKernel(program, names[call->kernel], &stream->result);
    else
        stream->result = CL_BUILD_PROGRAM_FAILURE;
    return *kernel;
}

static cl_uint refs_pass(struct stream *stream, cl_kernel kernel, cl_uint number,
                         const struct ref *refs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        STREAM_TRY(stream,
                   cl.SetKernelArg(kernel, number++, sizeof refs[i].buffer, &refs[i].buffer));
        STREAM_TRY(stream,
                   cl.SetKernelArg(kernel, number++, sizeof refs[i].offset, &refs[i].offset));
    }
    return number;
}

void stream_call(struct stream *stream, const struct call *call)
{
    cl_kernel kernel =
        stream->result == CL_SUCCESS && call->items > 0 ? kernel_get(stream, call) : NULL;
    if (!kernel)
        return;
    STREAM_TRY(stream, cl.SetKernelArg(kernel, 0, call->params_size, call->params));
    const cl_uint next =
        refs_pass(stream, kernel, 1, call->chunk_refs, call->chunk_refs ? CHUNK_REFS : 0);
    refs_pass(stream, kernel, next, call->refs, call->ref_count);
    const int64_t group = call->kernel == KERNEL_walk_store ? 1 : stream->card->group_size;
    const size_t grid[] = {(size_t)round_up(call->items, group), (size_t)greater(call->splits, 1)};
    STREAM_TRY(stream, cl.EnqueueNDRangeKernel(stream->commands, kernel, 2, NULL, grid,
                                               (size_t[]){(size_t)group, 1}, 0, NULL, NULL));
}
