// The CPU's read rate: vector loads on every thread, from one stream of memory or from several.
#include "kernels/devices/pool.h"
#include "tests/bench/floor.h"

#include <err.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>

#if defined(__x86_64__) && !defined(__clang__)
#define WIDEST_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define WIDEST_VECTORS
#endif

typedef uint64_t vector __attribute__((vector_size(32)));

enum {
    TASK_BYTES = 4 << 20,
    TASKS = FLOOR_BYTES / TASK_BYTES,
    TASK_VECTORS = TASK_BYTES / sizeof(vector),
};

struct reading {
    vector *data;
    int streams;
    vector digests[TASKS]; // stored, so that the loads stay
};

static void task_fill(void *context, int64_t task)
{
    struct reading *reading = context;
    memset(reading->data + task * TASK_VECTORS, (int)task | 1, TASK_BYTES);
}

WIDEST_VECTORS static void task_read(void *context, int64_t task)
{
    struct reading *reading = context;
    const vector *data = reading->data + task * TASK_VECTORS;
    int64_t length = TASK_VECTORS / reading->streams;
    vector digest = {0};
    for (int64_t i = 0; i < length; i += 4)
        for (const vector *at = data + i; at < data + TASK_VECTORS; at += length)
            digest ^= (at[0] ^ at[1]) ^ (at[2] ^ at[3]);
    reading->digests[task] = digest;
}

double floor_rate_cpu(void)
{
    static struct reading reading;
    struct pool *pool = pool_create(0);
    reading.data =
        mmap(NULL, FLOOR_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!pool || reading.data == MAP_FAILED)
        err(2, "cannot measure the floor");
    madvise(reading.data, FLOOR_BYTES, MADV_HUGEPAGE);
    pool_run(pool, TASKS, task_fill, &reading);

    double best = INFINITY;
    for (int i = 0; i < 3 * BATCHES; i++) {
        reading.streams = 1 << i % 3;
        double start = seconds_now();
        pool_run(pool, TASKS, task_read, &reading);
        best = fmin(best, seconds_now() - start);
    }
    munmap(reading.data, FLOOR_BYTES);
    pool_destroy(pool);
    return FLOOR_BYTES / best;
}
