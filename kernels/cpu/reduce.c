// Shares a chunk out as tasks. A task sweeps either all levels of some groups, or some levels of
// one group; the latter leaves partial states, which are then merged in order.
#include "kernels/cpu/reduce.h"

#include "kernels/arithmetic.h"
#include "kernels/cpu/sweep.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

const struct tiling_limits cpu_chunk_limits = {
    .bytes = 256 << 20, // some milliseconds of work, against tens of microseconds to wake threads
    .gap = SWEEP_TILE_GAP,
    .outputs = 64 << 10,
};

enum {
    ENOUGH_TASKS = 128,   // to keep the threads of a large machine evenly busy
    MANY_TASKS = 256,     // more would only break up the streams that each thread reads
    INPUT_PER_STATE = 64, // bytes read for each byte of partial state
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
    int words; // of one output's states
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
        for (uint32_t ops = pass->options.ops; ops; ops &= ops - 1) {
            enum op op = __builtin_ctz(ops);
            int64_t bits[STATES_PITCH];
            job->plan.accumulators[pass->accumulator].finish(bits, states_of_pass(states, pass),
                                                             outputs, op, pass->options.ddof);
            int size = dtype_size(op_result_dtype(op, job->plan.chunk.dtype));
            result_store(job->target->results[op], size, &places, bits, outputs);
        }
    }
}

static void job_merge(const struct job *job, struct states states, struct states others,
                      int outputs)
{
    for (int i = 0; i < job->plan.reduction->pass_count; i++) {
        const struct pass *pass = &job->plan.reduction->passes[i];
        job->plan.accumulators[pass->accumulator].merge(states_of_pass(states, pass),
                                                        states_of_pass(others, pass), outputs);
    }
}

// Joins a group's states to those of the other chunks.
static void job_carry(const struct job *job, int64_t group, struct states states, int outputs)
{
    int64_t *stored = job->target->states;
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
    struct states states;
    int words;
};

static void partial_keep(void *context, int64_t group, struct states states, int outputs)
{
    const struct partial *partial = context;
    (void)group;
    for (int word = 0; word < partial->words; word++) {
        int64_t *row = partial->states.words + word * partial->states.pitch;
        memcpy(row, states.words + word * states.pitch, outputs * sizeof *row);
        memset(row + outputs, 0, (partial->states.pitch - outputs) * sizeof *row);
    }
}

static void job_sweep_split(void *context, int64_t task)
{
    struct job *job = context;
    const struct tiling *tiling = &job->plan.tiling;
    int64_t group = task % tiling->groups;
    int64_t split = task / tiling->groups;
    int64_t first = split * job->task_levels;
    struct partial partial = {job_partial(job, group, split), job->words};
    if (job->error)
        return;
    int error = sweep_run(&job->plan, group, group + 1, first,
                          lesser(first + job->task_levels, tiling->depth), partial_keep, &partial);
    if (error)
        job->error = error;
}

static void job_merge_splits(void *context, int64_t group)
{
    struct job *job = context;
    struct plan tile;
    tiling_tile(&tile, &job->plan.tiling, &job->plan.chunk, group, 0);
    int outputs = (int)plan_outputs(&tile);
    struct states states = job_partial(job, group, 0);
    for (int64_t split = 1; split < job->splits; split++)
        job_merge(job, states, job_partial(job, group, split), outputs);
    job_deliver(job, group, states, outputs);
}

static void job_share_out(struct job *job)
{
    const struct tiling *tiling = &job->plan.tiling;
    int64_t output_bytes = greater(tiling->length, 1) * dtype_size(job->plan.chunk.dtype);
    int64_t worthwhile =
        divide_up(INPUT_PER_STATE * (int64_t)job->plan.reduction->state_bytes, output_bytes);
    int64_t even = divide_up(tiling->depth, divide_up(ENOUGH_TASKS, tiling->groups));
    job->task_levels = lesser(greater(worthwhile, even), job->plan.max_levels);
    job->splits = divide_up(tiling->depth, job->task_levels);
    job->task_groups =
        greater(divide_up(SWEEP_TILE_BYTES, output_bytes * tiling->outputs * tiling->depth),
                tiling->groups / MANY_TASKS);
}

int cpu_reduce(const struct cpu_path *path, struct pool *pool, const struct reduction *reduction,
               const struct plan *chunk, const struct source *source, const struct target *target)
{
    if (plan_outputs(chunk) == 0)
        return 0;
    struct job job = {.target = target, .words = (int)(reduction->state_bytes / sizeof(int64_t))};
    sweep_plan_init(&job.plan, path, reduction, chunk, source);
    job.slots = job.plan.chunk;
    if (!target->states_span_result)
        plan_number_outputs(&job.slots, &job.plan.chunk);
    job_share_out(&job);

    int64_t groups = job.plan.tiling.groups;
    if (job.splits == 1) {
        pool_run(pool, divide_up(groups, job.task_groups), job_sweep_groups, &job);
        return job.error;
    }
    job.partial_pitch = round_up(job.plan.tiling.outputs, CPU_MAX_LANES);
    job.partials = malloc(groups * job.splits * job.partial_pitch * reduction->state_bytes);
    if (!job.partials)
        return ENOMEM;
    pool_run(pool, groups * job.splits, job_sweep_split, &job);
    if (!job.error)
        pool_run(pool, groups, job_merge_splits, &job);
    free(job.partials);
    return job.error;
}
