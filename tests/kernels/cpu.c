// Runners for each CPU path that this processor has, from memory and from a file.
#include "kernels/cpu/launch.h"
#include "kernels/devices/transfer.h"
#include "tests/kernels/devices.h"
#include "tests/support/memory.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct way {
    const struct cpu_path *path;
    struct pool *pool;
    enum chunking chunking;
    bool from_file;
    struct memory source;
};

static int chunk_run(void *context, struct launch *launch)
{
    const struct way *way = context;
    launch->operands[ROLE_INPUT].memory = way->source;
    return cpu_launch(way->path, way->pool, launch);
}

static int file_create(const struct trial *trial)
{
    int file = memfd_create("trial", MFD_CLOEXEC);
    if (file < 0 || write(file, trial->data, (size_t)trial->bytes) != trial->bytes)
        cr_assert_fail("cannot write the trial's file");
    return file;
}

static void cpu_trial_run(struct outcome *outcome, const struct runner *runner,
                          const struct trial *trial)
{
    struct way *way = runner->context;
    struct run run;
    run_prepare(&run, trial, &cpu_chunk_limits, way->chunking);
    outcome->memory = memory_take(run.slab_bytes, 1);
    memset(outcome->memory, SLAB_FILL, (size_t)run.slab_bytes);

    way->source = way->from_file ? (struct memory){.descriptor = file_create(trial)}
                                 : (struct memory){.data = trial->data};
    int error = run_chunks(&run, outcome->memory, chunk_run, way);
    if (way->from_file)
        close(way->source.descriptor);
    outcome->overflowed = error == RESULT_OVERFLOWED;
    if (error && !outcome->overflowed)
        snprintf(outcome->error, sizeof outcome->error, "cpu_launch: %s", strerror(error));
    run_collect(outcome, &run);
}

static struct runner *way_add(struct harness *harness, const char *name, int threads,
                              struct way way)
{
    if (threads) {
        way.pool = pool_create(threads);
        cr_assert_not_null(way.pool);
    }
    struct way *kept = memory_take(1, sizeof way);
    *kept = way;
    struct runner *runner =
        harness_add(harness, &(struct runner){.run = cpu_trial_run, .context = kept});
    snprintf(runner->name, sizeof runner->name, "%s%s", way.path->name, name);
    return runner;
}

void cpu_open(struct harness *harness)
{
    static const char *const names[] = {"avx512", "avx2", "portable"};
    const struct cpu_path *best = cpu_path_find(NULL);
    cr_assert_not_null(best);

    harness_start(harness);
    way_add(harness, "", 4, (struct way){.path = best});
    way_add(harness, "/no-pool", 0, (struct way){.path = best})->repeats = true;
    way_add(harness, "/file", 2, (struct way){.path = best, .from_file = true});
    way_add(harness, "/small-chunks", 3, (struct way){.path = best, .chunking = CHUNKS_SMALL});
    way_add(harness, "/spanning-file", 2,
            (struct way){.path = best, .chunking = CHUNKS_SPANNING, .from_file = true});
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const struct cpu_path *path = cpu_path_find(names[i]);
        if (path && path != best)
            way_add(harness, "", 2, (struct way){.path = path});
    }
}

void cpu_close(struct harness *harness)
{
    for (int i = 0; i < harness->runner_count; i++) {
        struct way *way = harness->runners[i].context;
        if (way->pool)
            pool_destroy(way->pool);
        free(way);
    }
    harness_finish(harness);
}
