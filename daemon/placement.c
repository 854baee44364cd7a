#include "daemon/placement.h"

#include "kernels/arithmetic.h"
#include "kernels/cpu/pool.h"

#include <math.h>

// The cost model for shared memory, which either device could reduce. Times are in nanoseconds and
// rates in bytes a nanosecond, which is GB/s. The figures are those of Xeon cores with AVX-512 and
// of PCIe 5.
static const struct {
    double core_read_rate;   // of one core, from memory
    double memory_rate;      // of all cores together
    double link_rate;        // to or from pinned memory; the GPU's kernels hide behind it
    double gpu_latency;      // a hand-off, an upload, a launch and a signal
    double pool_latency;     // to gather the pool's threads and merge what they found
    int64_t thread_bytes;    // the least input that is given to a thread
    int64_t least_gpu_bytes; // smaller regions are never pinned
} model = {
    .core_read_rate = 10,
    .memory_rate = 115,
    .link_rate = 53,
    .gpu_latency = 30000,
    .pool_latency = 20000,
    .thread_bytes = 256 << 10,
    .least_gpu_bytes = 256 << 10,
};

// What one core spends on an element of up to 4 bytes. Elements of 8 bytes fill a vector twice as
// soon, and their exponentials need twice the terms.
static double element_time(enum accumulator accumulator, int size)
{
    double width = size == 8 ? 2 : 1;
    switch (accumulator) {
    case ACCUMULATOR_logsumexp:
        return (size == 4 ? 1.15 : 0.8) * (size == 8 ? 3 : 1);
    case ACCUMULATOR_product:
    case ACCUMULATOR_summary:
        return 0.5 * width;
    case ACCUMULATOR_moments:
        return 0.3 * width;
    default:
        return 0.08 * size; // these keep up with memory
    }
}

static double cpu_time(const struct job *job, int cores)
{
    int size = dtype_size(job->plan.dtype);
    double bytes = (double)job->input_bytes;
    double arithmetic = 0;
    for (int i = 0; i < job->reduction.pass_count; i++)
        arithmetic += bytes / size * element_time(job->reduction.passes[i].accumulator, size);

    int64_t threads = clamp(divide_up(job->input_bytes, model.thread_bytes), 1, cores);
    double alone = fmax(arithmetic, bytes / model.core_read_rate);
    return fmax(alone / (double)threads, bytes / model.memory_rate) +
           (threads > 1 ? model.pool_latency : 0);
}

static double gpu_time(const struct job *job)
{
    double bytes = (double)job->input_bytes;
    for (int i = 0; i < job->output_count; i++)
        bytes += (double)job->outputs[i].bytes;
    return model.gpu_latency + bytes / model.link_rate;
}

// Whether DMA can take the input from where it lies. Anything else, a file too, passes through the
// CPU's threads on its way to a GPU, and they may as well reduce it.
static bool input_suits_dma(const struct job *job)
{
    struct packing packing;
    if (job->input->kind != BUFFER_SHARED || !job->input->writable ||
        job->input->bytes < model.least_gpu_bytes)
        return false;
    packing_plan(&packing, &job->plan, 0);
    return packing.run_bytes == job->input_bytes && packing.bytes == job->input_bytes;
}

static struct device *device_quickest(const struct job *job, const struct devices *devices)
{
    bool gpu_wins = devices->count > 1 && job->kind == JOB_REDUCE && input_suits_dma(job) &&
                    gpu_time(job) < cpu_time(job, pool_threads(devices->pool));
    return gpu_wins ? devices->all[1] : devices_cpu(devices);
}

// The one discrete device that holds any of the job's buffers, or NULL.
static bool holder_find(struct device **holder, struct job *job)
{
    *holder = job->input ? buffer_holder(job->input) : NULL;
    for (int i = 0; i < job->output_count; i++) {
        struct device *other = buffer_holder(job->outputs[i].buffer);
        // The destination's device runs a copy between two.
        if (other && *holder && other != *holder && job->kind != JOB_COPY)
            return error_set(&job->error, STATUS_INVALID_ARGUMENT,
                             "the request's data is on both %s and %s: copy it to one first",
                             (*holder)->name, other->name);
        if (other)
            *holder = other;
    }
    return true;
}

static struct device *state_device(const struct job *job)
{
    if (job->kind == JOB_STATE_ADD)
        return job->outputs[0].buffer->device;
    return job->kind == JOB_STATE_FINISH ? job->input->device : NULL;
}

bool placement_choose(struct job *job, const struct devices *devices, const char *name)
{
    struct device *holder;
    struct device_name wanted;
    if (!holder_find(&holder, job) || !device_name_parse(&wanted, name, &job->error))
        return false;

    struct device *device = state_device(job);
    const char *reason = device ? "the running state is on" : "the request names";
    if (!device && wanted.kind == NAME_AUTO)
        device = holder ? holder : device_quickest(job, devices);
    if (!device && !devices_find(&device, devices, name, &job->error))
        return false;
    if (holder && holder != device)
        return error_set(&job->error, STATUS_INVALID_ARGUMENT,
                         "a tensor is on %s, but %s %s: copy it there first", holder->name, reason,
                         device->name);
    job->device = device;
    return true;
}
