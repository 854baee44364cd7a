#include "daemon/schedule/placement.h"

#include "kernels/devices/pool.h"
#include "kernels/plan/arithmetic.h"

#include <math.h>

// The cost model for shared memory, which either device could reduce. Times are in nanoseconds and
// rates in bytes a nanosecond, which is GB/s. The figures are those of Xeon cores with AVX-512 and
// of PCIe 5.
static const struct {
    double core_read_rate;   // of one core, from memory or the last cache
    double memory_rate;      // of all cores together
    double link_rate;        // to or from pinned memory; the GPU's kernels hide behind it
    double gpu_latency;      // beyond the CPU's: an upload, two launches and an event
    double pool_latency;     // to gather the pool's threads and merge what they found
    double straggling_tasks; // that the last of all cores to start still has before it
    int64_t thread_bytes;    // the least input that a thread is given
    double exponential[4];   // a core's time for an element of logsumexp, of 1, 2, 4 and 8 bytes
    double product;          // the same for an element of up to 4 bytes; one of 8 takes twice that
    double summary;          // likewise, and dear because it does the work of five
    double moments;          // likewise
    double plain_byte;       // a core's time for a byte of any other accumulator
} model = {
    .core_read_rate = 12,
    .memory_rate = 112,
    .link_rate = 48,
    .gpu_latency = 28000,
    .pool_latency = 4000,
    .straggling_tasks = 2,
    .thread_bytes = 256 << 10,
    .exponential = {0.8, 0.8, 1.2, 3.5},
    .product = 0.5,
    .summary = 0.5,
    .moments = 0.3,
    .plain_byte = 0.05,
};

static double element_time(enum accumulator accumulator, int size)
{
    double width = size == 8 ? 2 : 1;
    switch (accumulator) {
    case ACCUMULATOR_logsumexp:
        return model.exponential[__builtin_ctz((unsigned)size)];
    case ACCUMULATOR_product:
        return model.product * width;
    case ACCUMULATOR_summary:
        return model.summary * width;
    case ACCUMULATOR_moments:
        return model.moments * width;
    default:
        return model.plain_byte * size;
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
    if (threads == 1)
        return alone;
    double task = arithmetic / bytes * (double)model.thread_bytes;
    return fmax(alone / (double)threads, bytes / model.memory_rate) + model.pool_latency +
           model.straggling_tasks * task * (double)threads / cores;
}

static double gpu_time(const struct job *job)
{
    double bytes = (double)job->input_bytes;
    // A region that is never pinned is copied to a slot by one core.
    double copying = job->input->bytes < PIN_MIN_BYTES ? bytes / model.core_read_rate : 0;
    for (int i = 0; i < job->output_count; i++)
        bytes += (double)job->outputs[i].bytes;
    return model.gpu_latency + copying + bytes / model.link_rate;
}

// Whether DMA can take the input from where it lies. Anything else, a file too, passes through the
// CPU's threads on its way to a GPU, and they may as well reduce it.
static bool input_suits_dma(const struct job *job)
{
    struct packing packing;
    if (job->input->kind != BUFFER_SHARED || !job->input->writable)
        return false;
    packing_plan(&packing, &job->plan, 0);
    return packing.run_bytes == job->input_bytes && packing.bytes == job->input_bytes;
}

// The model knows plain reductions alone. Launches may read their input several times.
static struct device *device_quickest(const struct job *job, const struct devices *devices)
{
    bool gpu_wins = devices->count > 1 && job->kind == JOB_REDUCE && !job->agenda &&
                    input_suits_dma(job) &&
                    gpu_time(job) < cpu_time(job, pool_threads(devices->pool));
    return gpu_wins ? devices->all[1] : devices_cpu(devices);
}

// The one discrete device that holds any of the job's buffers, or NULL.
static bool holder_find(struct device **holder, struct job *job)
{
    *holder = job->input ? buffer_holder(job->input) : NULL;
    for (int i = 0; i < BESIDE_COUNT + job->output_count; i++) {
        const struct buffer *buffer =
            i < BESIDE_COUNT ? job_beside(job, i) : job->outputs[i - BESIDE_COUNT].buffer;
        struct device *other = buffer ? buffer_holder(buffer) : NULL;
        // The destination's device runs a copy between two.
        if (other && *holder && other != *holder && job->kind != JOB_COPY)
            return error_set(&job->error, STATUS_INVALID,
                             "the request's data is on both %s and %s: copy it to one first",
                             (*holder)->name, other->name);
        if (other)
            *holder = other;
    }
    return true;
}

bool placement_choose(struct job *job, const struct devices *devices, const char *name)
{
    struct device *holder;
    struct device_name wanted;
    if (!holder_find(&holder, job) || !device_name_parse(&wanted, name, &job->error))
        return false;

    const struct buffer *states = job->kind == JOB_STATE_OPEN ? NULL : job_states(job);
    struct device *device = states ? states->device : NULL;
    const char *reason = device ? "the running state is on" : "the request names";
    if (!device && wanted.kind == NAME_AUTO)
        device = holder ? holder : device_quickest(job, devices);
    if (!device && !devices_find(&device, devices, name, &job->error))
        return false;
    if (holder && holder != device)
        return error_set(&job->error, STATUS_INVALID,
                         "a tensor is on %s, but %s %s: copy it there first", holder->name, reason,
                         device->name);
    job->device = device;
    return true;
}

// Spans are bounded as well as sizes, because each page that is touched may be a fault or a read.
static bool job_is_small(const struct job *job)
{
    // A GPU's allocations stay in order with the releases that make room for them.
    if (job->kind == JOB_ALLOCATE || job->kind == JOB_STATE_OPEN)
        return !job->device->discrete && job->size <= DEVICE_EXPRESS_BYTES;
    if (job->kind == JOB_EXPORT || job->input_bytes > DEVICE_EXPRESS_BYTES ||
        plan_span(&job->plan) > DEVICE_EXPRESS_BYTES ||
        (job->agenda && !agenda_is_within(job, DEVICE_EXPRESS_BYTES)))
        return false;
    int64_t room = DEVICE_EXPRESS_BYTES;
    for (int i = 0; i < job->output_count; i++) {
        room -= job->outputs[i].bytes;
        if (room < 0)
            return false;
    }
    if (job->input_bytes <= DEVICE_EXPRESS_BYTES / (DEVICE_HOST_GAP + 1))
        return true; // even with a gap after each element
    struct packing packing;
    packing_plan(&packing, &job->plan, DEVICE_HOST_GAP);
    return packing.bytes <= DEVICE_EXPRESS_BYTES;
}

struct device *placement_lane(const struct job *job)
{
    return job->device && job_is_small(job) ? job->device->express : job->device;
}
