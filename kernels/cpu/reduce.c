// Shares a chunk out as tasks. A task sweeps either all levels of some groups, or some levels of
// one group; the latter leaves partial states, which are then merged in order.
#include "kernels/cpu/delivery.h"
#include "kernels/cpu/launch.h"
#include "kernels/plan/arithmetic.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

const struct tiling_limits cpu_chunk_limits = {
    .bytes = 256 << 20, // some milliseconds of work, against tens of microseconds to wake threads
    .gap = SWEEP_TILE_GAP,
    .outputs = 64 << 10,
};

enum {
    ENOUGH_TASKS = 256,    // to keep the threads of a large machine evenly busy
    INPUT_PER_STATE = 128, // bytes read for each byte of partial state
    // A chunk that would have fewer tasks than this bears more states, or most threads would idle.
    FEW_TASKS = 8,
    LEAST_INPUT_PER_STATE = 16,
    SLICE_OUTPUTS = 128, // that one task merges, so that threads share the merging of a group
    TROUBLED = -1,
};

struct job {
    struct sweep_plan plan;
    struct delivery delivery;
    int64_t task_groups;
    int64_t task_levels;
    int64_t splits;
    int64_t *partials;
    int64_t partial_pitch;
    int64_t slices;             // of a group
    _Atomic int *merged_slices; // by group; TROUBLED once it has been delivered so
    int words;                  // of one output's states
    _Atomic int error;
};

static void job_note(struct job *job, int error)
{
    if (error)
        job->error = error;
}

static void job_deliver(void *context, int64_t group, struct states states, int outputs)
{
    struct job *job = context;
    if (delivery_take(&job->delivery, group, states, outputs))
        job_note(job, delivery_mend(&job->delivery, group, NULL));
}

static void job_sweep_groups(void *context, int64_t task)
{
    struct job *job = context;
    const struct tiling *tiling = &job->plan.tiling;
    int64_t first = task * job->task_groups;
    if (job->error)
        return;
    job_note(job, sweep_run(&job->plan, first, lesser(first + job->task_groups, tiling->groups), 0,
                            tiling->depth, job_deliver, job));
}

static struct states job_partial(const struct job *job, int64_t group, int64_t split)
{
    int64_t number = group * job->splits + split;
    return (struct states){job->partials + number * job->words * job->partial_pitch,
                           job->partial_pitch};
}

struct partial {
    const struct job *job;
    struct states states;
    bool empty;
};

static void partial_add(void *context, int64_t group, struct states states, int outputs)
{
    struct partial *partial = context;
    (void)group;
    if (!partial->empty) {
        states_merge(&partial->job->plan, partial->states, states, outputs);
        return;
    }
    for (int word = 0; word < partial->job->words; word++) {
        int64_t *row = partial->states.words + word * partial->states.pitch;
        memcpy(row, states.words + word * states.pitch, outputs * sizeof *row);
        memset(row + outputs, 0, (partial->states.pitch - outputs) * sizeof *row);
    }
    partial->empty = false;
}

static void job_sweep_split(void *context, int64_t task)
{
    struct job *job = context;
    const struct sweep_plan *plan = &job->plan;
    int64_t group = task % plan->tiling.groups;
    int64_t split = task / plan->tiling.groups;
    int64_t end = lesser((split + 1) * job->task_levels, plan->tiling.depth);
    struct partial partial = {job, job_partial(job, group, split), true};
    for (int64_t level = split * job->task_levels; level < end && !job->error;
         level += plan->max_levels) {
        job_note(job, sweep_run(plan, group, group + 1, level,
                                lesser(level + plan->max_levels, end), partial_add, &partial));
    }
}

// Merges one slice of a group's outputs into the first split. The last to end delivers.
static void job_merge_splits(void *context, int64_t task)
{
    struct job *job = context;
    int64_t group = task / job->slices;
    int64_t first = task % job->slices * SLICE_OUTPUTS;
    struct states states = job_partial(job, group, 0);
    for (int64_t split = 1; split < job->splits; split++)
        states_merge(&job->plan, (struct states){states.words + first, states.pitch},
                     (struct states){job_partial(job, group, split).words + first, states.pitch},
                     (int)lesser(SLICE_OUTPUTS, states.pitch - first));
    if (atomic_fetch_add(&job->merged_slices[group], 1) < job->slices - 1)
        return;
    struct plan tile;
    tiling_tile(&tile, &job->plan.tiling, &job->plan.chunk, group, 0);
    if (delivery_take(&job->delivery, group, states, (int)plan_outputs(&tile)))
        job->merged_slices[group] = TROUBLED;
}

static int job_run_split(struct job *job, struct pool *pool)
{
    const struct tiling *tiling = &job->plan.tiling;
    job->partial_pitch = round_up(tiling->outputs, CPU_MAX_LANES);
    job->slices = divide_up(tiling->outputs, SLICE_OUTPUTS);
    job->partials =
        aligned_alloc(CPU_CACHE_LINE, tiling->groups * job->splits * job->partial_pitch *
                                          job->plan.reduction->state_bytes);
    job->merged_slices = calloc(tiling->groups, sizeof *job->merged_slices);
    if (!job->partials || !job->merged_slices)
        job->error = ENOMEM;
    else
        pool_run(pool, tiling->groups * job->splits, job_sweep_split, job);
    if (!job->error)
        pool_run(pool, tiling->groups * job->slices, job_merge_splits, job);
    for (int64_t group = 0; group < tiling->groups && !job->error; group++)
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): that is an error already
        if (job->merged_slices[group] == TROUBLED)
            job->error = delivery_mend(&job->delivery, group, pool);
    free(job->partials);
    free(job->merged_slices);
    return job->error;
}

// The number of threads has no say, since the splits decide how a result is rounded.
static void job_share_out(struct job *job)
{
    const struct tiling *tiling = &job->plan.tiling;
    int64_t output_bytes = greater(tiling->length, 1) * dtype_size(job->plan.chunk.dtype);
    int64_t state_bytes = job->plan.reduction->state_bytes;
    int64_t cheap = divide_up(INPUT_PER_STATE * state_bytes, output_bytes);
    int64_t bearable = divide_up(LEAST_INPUT_PER_STATE * state_bytes, output_bytes);
    int64_t for_few = divide_up(tiling->depth, divide_up(FEW_TASKS, tiling->groups));
    int64_t for_enough = divide_up(tiling->depth, divide_up(ENOUGH_TASKS, tiling->groups));
    job->task_levels = greater(lesser(cheap, greater(for_few, bearable)), for_enough);
    job->splits = divide_up(tiling->depth, job->task_levels);
    job->task_groups =
        greater(divide_up(SWEEP_TILE_BYTES, output_bytes * tiling->outputs * tiling->depth),
                tiling->groups / ENOUGH_TASKS);
}

static int job_run(struct job *job, struct pool *pool)
{
    job->words = reduction_words(job->plan.reduction);
    job_share_out(job);

    if (job->splits > 1 || job->plan.tiling.depth > job->plan.max_levels)
        return job_run_split(job, pool);
    pool_run(pool, divide_up(job->plan.tiling.groups, job->task_groups), job_sweep_groups, job);
    return job->error;
}

int cpu_reduce(const struct cpu_path *path, struct pool *pool, const struct launch *launch)
{
    if (plan_outputs(launch->plan) == 0)
        return 0;
    struct job job;
    job.error = 0;
    sweep_plan_init(&job.plan, path, launch);
    delivery_init(&job.delivery, &job.plan, launch->reduce.target);
    return job_run(&job, pool);
}
