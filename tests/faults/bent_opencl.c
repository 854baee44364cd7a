// Stands between the daemon and the real OpenCL loader, and bends some answers as `faults` says.
#include "kernels/opencl/api.h"
#include "tests/faults/faults.h"

#include <CL/cl_ext.h>
#include <string.h>
#include <unistd.h>

static struct opencl_calls real;

static cl_int device_describe(cl_device_id id, cl_device_info property, size_t size, void *value,
                              size_t *used)
{
    const cl_int result = real.GetDeviceInfo(id, property, size, value, used);
    if (property == CL_DEVICE_TYPE && faults->opencl_is_gpu)
        *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
    if (property == CL_DEVICE_UUID_KHR && faults->opencl_is_mock_gpu)
        memcpy(value, MOCK_GPU_UUID, sizeof MOCK_GPU_UUID);
    if (property == CL_DEVICE_EXTENSIONS && faults->opencl_lacks_f64)
        *strstr(value, "cl_khr_fp64") = '_';
    return result;
}

static cl_int event_describe(cl_event event, cl_event_info property, size_t size, void *value,
                             size_t *used)
{
    const cl_int result = real.GetEventInfo(event, property, size, value, used);
    if (faults->opencl_lost && *(cl_int *)value == CL_COMPLETE)
        *(cl_int *)value = CL_OUT_OF_RESOURCES;
    return result;
}

static cl_int buffer_read(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                          size_t size, void *to, cl_uint count, const cl_event *awaited,
                          cl_event *ended)
{
    return faults->opencl_skips_reads ? real.EnqueueMarkerWithWaitList(queue, count, awaited, ended)
                                      : real.EnqueueReadBuffer(queue, buffer, blocks, offset, size,
                                                               to, count, awaited, ended);
}

static cl_program program_create(cl_context context, cl_uint count, const char **texts,
                                 const size_t *lengths, cl_int *result)
{
    faults->opencl_source_count++;
    return real.CreateProgramWithSource(
        context, count, faults->opencl_builds_fail ? (const char *[]){"#error as asked"} : texts,
        lengths, result);
}

static cl_int program_build(cl_program program, cl_uint count, const cl_device_id *ids,
                            const char *options, void (*notify)(cl_program, void *), void *context)
{
    while (faults->opencl_builds_hang)
        usleep(1000);
    return real.BuildProgram(program, count, ids, options, notify, context);
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's own names
bool __real_opencl_load(struct error *error);
bool __wrap_opencl_load(struct error *error);

bool __wrap_opencl_load(struct error *error)
{
    const bool loaded = __real_opencl_load(error);
    if (loaded && !real.GetDeviceInfo) {
        real = cl;
        cl.GetDeviceInfo = device_describe;
        cl.GetEventInfo = event_describe;
        cl.EnqueueReadBuffer = buffer_read;
        cl.CreateProgramWithSource = program_create;
        cl.BuildProgram = program_build;
    }
    return loaded;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
