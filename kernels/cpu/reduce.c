// Shares a chunk out as tasks. A task sweeps either all levels of some groups, or some levels of
// one group; the latter leaves partial states, which are then merged in order.
#include "kernels/cpu/launch.h"
#include "kernels/cpu/sweep.h"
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
};

struct job {
    struct sweep_plan plan;
    const struct target *target;
    struct plan slots; // the chunk, with the places of its states as its outputs
    int64_t task_groups;
    int64_t task_levels;
    int64_t splits;
    int64_t *partials;
    int64_t partial_pitch;
    int64_t slices;             // of a group
    _Atomic int *merged_slices; // by group
    int words;                  // of one output's states
    _Atomic int error;
};

// Where a group's outputs go.
struct places {
    int64_t first;
    bool consecutive;
    int64_t offsets[CPU_MAX_COLUMNS]; // unless consecutive
};

static void outputs_list(int64_t *offsets, const struct plan *tile)
{
    int64_t count = 1;
    offsets[0] = 0;
    for (int i = 0; i < tile->rank; i++) {
        const struct plan_axis axis = tile->axes[i];
        if (axis.reduced)
            continue;
        for (int64_t place = 1; place < axis.extent; place++)
            for (int64_t j = 0; j < count; j++)
                offsets[place * count + j] = offsets[j] + place * axis.step;
        count *= axis.extent;
    }
}

static void places_find(struct places *places, const struct job *job, const struct plan *numbered,
                        int64_t group)
{
    struct plan tile;
    tiling_tile(&tile, &job->plan.tiling, numbered, group, 0);
    places->first = tile.first_output;
    places->consecutive = true;
    int64_t step = 1;
    for (int i = 0; i < tile.rank; i++) {
        if (!tile.axes[i].reduced && tile.axes[i].extent > 1) {
            places->consecutive &= tile.axes[i].step == step;
            step *= tile.axes[i].extent;
        }
    }
    if (!places->consecutive)
        outputs_list(places->offsets, &tile);
}

static inline int64_t places_at(const struct places *places, int output)
{
    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): all of a tile's are listed
    return places->first + (places->consecutive ? output : places->offsets[output]);
}

#define STORE(type)                   \
    for (int i = 0; i < outputs; i++) \
    ((type *)result)[places_at(places, i)] = (type)bits[i]

static void result_store(void *restrict result, int size, const struct places *places,
                         const int64_t *bits, int outputs)
{
    if (size == 1)
        STORE(uint8_t);
    else if (size == 2)
        STORE(uint16_t);
    else if (size == 4)
        STORE(uint32_t);
    else
        STORE(uint64_t);
}

static void job_finish(const struct job *job, int64_t group, struct states states, int outputs)
{
    const struct reduction *reduction = job->plan.reduction;
    struct places places;
    places_find(&places, job, &job->plan.chunk, group);
    for (int i = 0; i < reduction->pass_count; i++) {
        const struct pass *pass = &reduction->passes[i];
        const enum dtype dtype = finishing_dtype(&pass->options, job->plan.chunk.dtype);
        for (uint64_t ops = pass->options.ops; ops; ops &= ops - 1) {
            enum op op = __builtin_ctzll(ops);
            int64_t bits[STATES_PITCH];
            job->plan.finishers[pass->accumulator].finish(
                bits, states_of_pass(states, pass), outputs,
                (struct wanted){op, dtype, pass->options.ddof, pass->options.widened});
            int size = dtype_size(op_result_dtype(op, dtype));
            result_store(ref_address(job->target->results[op]), size, &places, bits, outputs);
        }
    }
}

static void job_merge(const struct job *job, struct states states, struct states others,
                      int outputs)
{
    for (int i = 0; i < job->plan.reduction->pass_count; i++) {
        const struct pass *pass = &job->plan.reduction->passes[i];
        job->plan.mergers[pass->accumulator].merge(states_of_pass(states, pass),
                                                   states_of_pass(others, pass), outputs);
    }
}

// Joins a group's states to those of the other chunks.
static void job_carry(const struct job *job, int64_t group, struct states states, int outputs)
{
    int64_t *stored = ref_address(job->target->states);
    struct places slots;
    places_find(&slots, job, &job->slots, group);
    if (!job->target->first) {
        int64_t words[STATES_MAX_WORDS * STATES_PITCH];
        struct states earlier = {words, STATES_PITCH};
        for (int i = 0; i < outputs; i++)
            for (int word = 0; word < job->words; word++)
                words[word * STATES_PITCH + i] = stored[places_at(&slots, i) * job->words + word];
        states_pad(earlier, job->words, outputs);
        job_merge(job, states, earlier, outputs);
    }
    for (int i = 0; i < outputs && !job->target->last; i++)
        for (int word = 0; word < job->words; word++)
            stored[places_at(&slots, i) * job->words + word] =
                states.words[word * states.pitch + i];
}

static void job_deliver(void *context, int64_t group, struct states states, int outputs)
{
    const struct job *job = context;
    if (!job->target->first || !job->target->last)
        job_carry(job, group, states, outputs);
    if (job->target->last)
        job_finish(job, group, states, outputs);
}

static void job_sweep_groups(void *context, int64_t task)
{
    struct job *job = context;
    const struct tiling *tiling = &job->plan.tiling;
    int64_t first = task * job->task_groups;
    if (job->error)
        return;
    int error = sweep_run(&job->plan, first, lesser(first + job->task_groups, tiling->groups), 0,
                          tiling->depth, job_deliver, job);
    if (error)
        job->error = error;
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
        job_merge(partial->job, partial->states, states, outputs);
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
        int error = sweep_run(plan, group, group + 1, level, lesser(level + plan->max_levels, end),
                              partial_add, &partial);
        if (error)
            job->error = error;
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
        job_merge(job, (struct states){states.words + first, states.pitch},
                  (struct states){job_partial(job, group, split).words + first, states.pitch},
                  (int)lesser(SLICE_OUTPUTS, states.pitch - first));
    if (atomic_fetch_add(&job->merged_slices[group], 1) < job->slices - 1)
        return;
    struct plan tile;
    tiling_tile(&tile, &job->plan.tiling, &job->plan.chunk, group, 0);
    job_deliver(job, group, states, (int)plan_outputs(&tile));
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
    job->slots = job->plan.chunk;
    if (!job->target->states_span_result)
        plan_number_outputs(&job->slots, &job->plan.chunk);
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
    struct job job = {.target = launch->reduce.target};
    sweep_plan_init(&job.plan, path, launch);
    return job_run(&job, pool);
}
