// The CPU as a device. It works in place on any host memory, on the pool's threads.
#include "kernels/devices/device.h"
#include "kernels/cpu/launch.h"
#include "kernels/cpu/sort.h"
#include "kernels/devices/host_memory.h"
#include "kernels/devices/transfer.h"
#include "kernels/plan/arithmetic.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    ALIGNMENT = 64,              // a cache line
    MAPPED_BYTES = 1 << 20,      // from here on, fresh pages are cheaper than clearing old ones
    CHECKED_BYTES = 64 << 20,    // and from here on, asking what the host has left costs little
    COPY_CHUNK_BYTES = 32 << 20, // about a millisecond on many cores
    // Enough to share among the threads, and still in the last cache when a launch reads it.
    STAGING_BYTES = 8 << 20,
};

struct cpu_device {
    struct device base;
    struct pool *pool;
    const struct cpu_path *path;
};

static void cpu_destroy(struct device *device)
{
    free(device);
}

static bool cpu_allocate(void **data, struct device *device, int64_t bytes, enum allocation kind,
                         struct error *error)
{
    if (kind == ALLOCATION_EXPORTABLE)
        return error_set(error, STATUS_UNSUPPORTED,
                         "%s has no exportable memory: use shared memory", device->name);
    if (bytes < MAPPED_BYTES) {
        size_t padded = ((size_t)bytes / ALIGNMENT + 1) * ALIGNMENT;
        *data = aligned_alloc(ALIGNMENT, padded);
        if (*data && kind != ALLOCATION_SCRATCH)
            memset(*data, 0, padded);
    } else if (bytes >= CHECKED_BYTES && bytes > host_memory_available()) {
        // The kernel grants more than it has, and would end the process once the pages were
        // touched.
        *data = NULL;
    } else {
        *data =
            mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (*data == MAP_FAILED)
            *data = NULL;
        else
            madvise(*data, (size_t)bytes, MADV_HUGEPAGE);
    }
    return *data || error_set(error, STATUS_NO_MEMORY, "%s is out of memory for %" PRId64 " bytes",
                              device->name, bytes);
}

static void cpu_release(struct device *device, void *data, int64_t bytes, enum allocation kind)
{
    (void)device;
    (void)kind;
    if (bytes < MAPPED_BYTES)
        free(data);
    else
        munmap(data, (size_t)bytes);
}

static struct tiling_limits cpu_limits(const struct device *device, const struct plan *plan,
                                       const struct memory *source,
                                       const struct memory *destination)
{
    (void)device;
    (void)plan;
    (void)source;
    return destination ? (struct tiling_limits){.bytes = COPY_CHUNK_BYTES, .outputs = 1}
                       : cpu_chunk_limits;
}

// Times are in nanoseconds and rates in bytes a nanosecond, which is GB/s. The figures are those of
// Xeon cores with AVX-512.
static const struct {
    double core_read_rate;   // of one core, from memory or the last cache
    double memory_rate;      // of all cores together
    double pool_latency;     // to gather the pool's threads and merge what they found
    double straggling_tasks; // that the last of all cores to start still has before it
    int64_t thread_bytes;    // the least input that a thread is given
    double exponential[4];   // a core's time for an element of logsumexp, of 1, 2, 4 and 8 bytes
    // The same for an element of up to 4 bytes; one of 8 takes twice that.
    double dear_element[ACCUMULATOR_COUNT];
    double plain_byte; // a core's time for a byte of any other accumulator
} model = {
    .core_read_rate = 12,
    .memory_rate = 112,
    .pool_latency = 4000,
    .straggling_tasks = 2,
    .thread_bytes = 256 << 10,
    .exponential = {0.8, 0.8, 1.2, 3.5},
    .dear_element =
        {[ACCUMULATOR_product] = 0.5, [ACCUMULATOR_summary] = 0.5, [ACCUMULATOR_moments] = 0.3},
    .plain_byte = 0.05,
};

static double element_time(enum accumulator accumulator, int size)
{
    if (accumulator == ACCUMULATOR_logsumexp)
        return model.exponential[__builtin_ctz((unsigned)size)];
    double dear = model.dear_element[accumulator];
    return dear > 0 ? dear * (size == 8 ? 2 : 1) : model.plain_byte * size;
}

static double cpu_cost(const struct device *device, const struct workload *workload)
{
    const int cores = pool_threads(((const struct cpu_device *)device)->pool);
    const int size = dtype_size(workload->dtype);
    double bytes = (double)workload->input_bytes;
    double arithmetic = 0;
    for (int i = 0; i < workload->reduction->pass_count; i++)
        arithmetic += bytes / size * element_time(workload->reduction->passes[i].accumulator, size);

    int64_t threads = clamp(divide_up(workload->input_bytes, model.thread_bytes), 1, cores);
    double alone = fmax(arithmetic, bytes / model.core_read_rate);
    if (threads == 1)
        return alone;
    double task = arithmetic / bytes * (double)model.thread_bytes;
    return fmax(alone / (double)threads, bytes / model.memory_rate) + model.pool_latency +
           model.straggling_tasks * task * (double)threads / cores;
}

static bool cpu_device_launch(struct device *device, const struct launch *launch,
                              struct error *error)
{
    struct cpu_device *cpu = (struct cpu_device *)device;
    return transfer_check(cpu_launch(cpu->path, cpu->pool, launch), error);
}

static int64_t cpu_sort_bytes(const struct launch *launch)
{
    struct grouping grouping;
    sort_lay_out(&grouping, launch);
    return grouping.bytes;
}

static const struct device_class cpu_class = {
    .destroy = cpu_destroy,
    .allocate = cpu_allocate,
    .release = cpu_release,
    .limits = cpu_limits,
    .cost = cpu_cost,
    .sort_bytes = cpu_sort_bytes,
    .launch = cpu_device_launch,
};

static bool cpu_create(struct device **device, struct pool *pool, int ordinal, enum queue queue,
                       struct error *error)
{
    (void)ordinal;
    (void)queue;
    const char *name = getenv("AXFOLD_CPU_PATH");
    const struct cpu_path *path = cpu_path_find(name && *name ? name : NULL);
    if (!path)
        return error_set(error, STATUS_NO_DEVICE,
                         "this processor has no path '%s': AXFOLD_CPU_PATH takes avx512, avx2 or "
                         "portable",
                         name ? name : "");
    struct cpu_device *cpu = malloc(sizeof *cpu);
    if (!cpu)
        return host_memory_refuse(error);

    *cpu = (struct cpu_device){
        .base = {.class = &cpu_class,
                 .name = "cpu",
                 .total_bytes = host_memory_total(),
                 .selects_groups = true,
                 .depth = 1,
                 .staging_bytes = STAGING_BYTES},
        .pool = pool,
        .path = path,
    };
    int threads = pool_threads(pool);
    snprintf(cpu->base.description, sizeof cpu->base.description, "%d thread%s, %s", threads,
             threads == 1 ? "" : "s", path->name);
    *device = &cpu->base;
    return true;
}

const struct backend cpu_backend = {.create = cpu_create};
