// The CPU as a device. It works in place on any host memory, on the pool's threads.
#include "kernels/devices/device.h"
#include "kernels/cpu/reduce.h"
#include "kernels/devices/transfer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <uv.h>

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

// The kernel grants more than it has, and would end the daemon once the pages were touched.
static bool host_has_room(int64_t bytes)
{
    static const char label[] = "MemAvailable:";
    FILE *table = fopen("/proc/meminfo", "re");
    if (!table)
        return true;
    bool has_room = true;
    for (char line[128]; fgets(line, sizeof line, table);)
        if (strncmp(line, label, strlen(label)) == 0)
            has_room = bytes / 1024 <= strtoll(line + strlen(label), NULL, 10);
    fclose(table);
    return has_room;
}

static bool cpu_allocate(void **data, struct device *device, int64_t bytes, struct error *error)
{
    if (bytes < MAPPED_BYTES) {
        size_t padded = ((size_t)bytes / ALIGNMENT + 1) * ALIGNMENT;
        *data = aligned_alloc(ALIGNMENT, padded);
        if (*data)
            memset(*data, 0, padded);
    } else if (bytes >= CHECKED_BYTES && !host_has_room(bytes)) {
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

static void cpu_release(struct device *device, void *data, int64_t bytes)
{
    (void)device;
    if (bytes < MAPPED_BYTES)
        free(data);
    else
        munmap(data, (size_t)bytes);
}

static struct tiling_limits cpu_reduce_limits(const struct plan *plan, const struct memory *source)
{
    (void)plan;
    (void)source;
    return cpu_chunk_limits;
}

static struct tiling_limits cpu_copy_limits(const struct plan *plan, const struct memory *source,
                                            const struct memory *destination)
{
    (void)plan;
    (void)source;
    (void)destination;
    return (struct tiling_limits){.bytes = COPY_CHUNK_BYTES, .outputs = 1};
}

static bool cpu_reduce_chunk(struct device *device, const struct reduction *reduction,
                             const struct plan *chunk, const struct memory *source,
                             const struct target *target, struct error *error)
{
    struct cpu_device *cpu = (struct cpu_device *)device;
    struct source from = {source->data, source->descriptor};
    return transfer_check(cpu_reduce(cpu->path, cpu->pool, reduction, chunk, &from, target), error);
}

static bool cpu_copy_chunk(struct device *device, const struct plan *chunk,
                           const struct memory *source, const struct memory *destination,
                           struct error *error)
{
    struct cpu_device *cpu = (struct cpu_device *)device;
    struct source from = {source->data, source->descriptor};
    return transfer_check(transfer_run(cpu->pool, chunk, &from, destination->data), error);
}

static bool cpu_run_launch(struct device *device, const struct launch *launch, struct error *error)
{
    struct cpu_device *cpu = (struct cpu_device *)device;
    uint32_t changed = 0;
    struct launch watched = *launch;
    watched.changed = &changed;
    return transfer_check(cpu_launch(cpu->path, cpu->pool, &watched), error) &&
           (!changed || input_change_refuse(error));
}

static const struct device_class cpu_class = {
    .destroy = cpu_destroy,
    .allocate = cpu_allocate,
    .release = cpu_release,
    .scratch_take = cpu_allocate,
    .scratch_return = cpu_release,
    .reduce_limits = cpu_reduce_limits,
    .copy_limits = cpu_copy_limits,
    .launch_limits = &cpu_chunk_limits,
    .staging_bytes = STAGING_BYTES,
    .reduce = cpu_reduce_chunk,
    .copy = cpu_copy_chunk,
    .run = cpu_run_launch,
};

// The machine's memory, or the control group's share of it.
static int64_t host_memory_bytes(void)
{
    uint64_t total = uv_get_total_memory();
    uint64_t limit = uv_get_constrained_memory();
    return (int64_t)(limit > 0 && limit < total ? limit : total);
}

bool device_cpu_create(struct device **device, struct pool *pool, const char *path,
                       struct error *error)
{
    const struct cpu_path *found = cpu_path_find(path);
    if (!found)
        return error_set(error, STATUS_NO_DEVICE,
                         "this processor has no path '%s': AXFOLD_CPU_PATH takes avx512, avx2 or "
                         "portable",
                         path ? path : "");
    struct cpu_device *cpu = malloc(sizeof *cpu);
    if (!cpu)
        return host_memory_refuse(error);

    *cpu = (struct cpu_device){
        .base = {.class = &cpu_class,
                 .name = "cpu",
                 .total_bytes = host_memory_bytes(),
                 .depth = 1},
        .pool = pool,
        .path = found,
    };
    int threads = pool_threads(pool);
    snprintf(cpu->base.description, sizeof cpu->base.description, "%d thread%s, %s", threads,
             threads == 1 ? "" : "s", cpu_path_name(found));
    *device = &cpu->base;
    return true;
}
