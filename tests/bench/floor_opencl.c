// An OpenCL device's read rate: the best of a few grids, each timed as the median of batches of
// queued launches.
#include "kernels/opencl/stream.h"
#include "tests/bench/common/common.h"

#include <err.h>
#include <math.h>

// Each work-item keeps four loads in flight. The store depends on them all, and all but never runs.
static const char *source =
    "kernel void data_read(global uint4 *data, uint count) {\n"
    "    const uint size = get_local_size(0);\n"
    "    uint4 digest = 0;\n"
    "    for (uint i = 4 * size * get_group_id(0) + get_local_id(0); i < count; i += 4 * "
    "get_global_size(0))\n"
    "        digest += data[i] ^ data[i + size] ^ data[i + 2 * size] ^ data[i + 3 * size];\n"
    "    if ((digest.x ^ digest.y ^ digest.z ^ digest.w) == 0x12345678)\n"
    "        data[0] = digest;\n"
    "}\n";

static double grid_time(struct stream *stream, cl_kernel kernel, size_t items)
{
    double batches[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        const double start = seconds_now();
        for (int i = 0; i < QUEUED_CALLS; i++)
            STREAM_TRY(stream, cl.EnqueueNDRangeKernel(stream->commands, kernel, 1, NULL, &items,
                                                       &(size_t){(size_t)stream->card->group_size},
                                                       0, NULL, NULL));
        STREAM_TRY(stream, cl.Finish(stream->commands));
        batches[batch] = (seconds_now() - start) / QUEUED_CALLS;
    }
    return median(batches, BATCHES);
}

double floor_rate_opencl(int device)
{
    static struct card card;
    static struct stream stream;
    struct error error;
    if (!cards_count(&(int){0}, &error) || !card_describe(&card, device, &error))
        errx(2, "cannot measure the floor: %s", error.message);
    card.context = cl.CreateContext(NULL, 1, &card.id, NULL, NULL, NULL);
    stream_open(&stream, &card);
    cl_mem data = stream_allocate(&stream, FLOOR_BYTES, 0);
    stream_clear(&stream, (struct ref){data, 0}, FLOOR_BYTES);
    cl_program program = cl.CreateProgramWithSource(card.context, 1, &source, NULL, NULL);
    cl.BuildProgram(program, 1, &card.id, "", NULL, NULL);
    cl_kernel kernel = cl.CreateKernel(program, "data_read", NULL);
    const cl_uint count = FLOOR_BYTES / sizeof(cl_uint4);
    STREAM_TRY(&stream, cl.SetKernelArg(kernel, 0, sizeof(cl_mem), &data));
    STREAM_TRY(&stream, cl.SetKernelArg(kernel, 1, sizeof count, &count));
    const double seconds = fmin(grid_time(&stream, kernel, count / 4),
                                grid_time(&stream, kernel, 4 * (size_t)card.items));
    if (!stream_check(&stream, card.name, &error))
        errx(2, "cannot measure the floor: %s", error.message);
    cl.ReleaseKernel(kernel);
    cl.ReleaseProgram(program);
    cl.ReleaseMemObject(data);
    stream_close(&stream);
    cl.ReleaseContext(card.context);
    return FLOOR_BYTES / seconds;
}
