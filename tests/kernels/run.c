#include "kernels/ops/slot.h"
#include "tests/kernels/devices.h"

#include <inttypes.h>

enum {
    GUARD_BYTES = 256,
    SPANNING_MAX_BYTES = 16 << 20,
};

// Everything is drawn from the trial's own numbers, so that a repeat is cut and placed alike.
static struct random run_random(const struct trial *trial)
{
    return random_start((uint64_t)trial->bytes, trial->options.ops);
}

static struct tiling_limits limits_shrink(const struct trial *trial,
                                          const struct tiling_limits *usual)
{
    struct random random = run_random(trial);
    int64_t bytes = trial_outputs(trial) * trial_length(trial) * dtype_size(trial->view.dtype);
    struct tiling_limits limits = *usual;
    limits.bytes = 16 + bytes / random_between(&random, 2, 12);
    limits.gap = random_chance(&random, 0.5) ? usual->gap : 0;
    limits.outputs = 1 + trial_outputs(trial) / random_between(&random, 1, 4);
    if (limits.bytes > usual->bytes)
        limits.bytes = usual->bytes;
    if (limits.outputs > usual->outputs)
        limits.outputs = usual->outputs;
    return limits;
}

// Takes room in the slab that is aligned to `unit`, and often to nothing more.
static int64_t slab_reserve(struct run *run, struct random *random, int64_t bytes, int64_t unit)
{
    int64_t offset = (run->slab_bytes + GUARD_BYTES - 1) / GUARD_BYTES * GUARD_BYTES;
    if (random_chance(random, 0.5))
        offset += unit * random_between(random, 1, 3);
    run->slab_bytes = offset + bytes + GUARD_BYTES;
    return offset;
}

void run_prepare(struct run *run, const struct trial *trial, const struct tiling_limits *usual,
                 enum chunking chunking)
{
    *run = (struct run){.trial = trial, .slab_bytes = GUARD_BYTES};
    struct tiling_limits limits = chunking == CHUNKS_USUAL ? *usual : limits_shrink(trial, usual);
    reduction_init(&run->reduction, &trial->options);
    plan_build(&run->plan, &trial->view, trial->axes, run->reduction.indexed);
    tiling_cut(&run->tiling, &run->plan, &limits);

    struct slot_layout layout;
    slot_layout_init(&layout, &run->reduction, trial->view.dtype);
    int64_t state_bytes = run->tiling.depth > 1 ? layout.words * (int64_t)sizeof(int64_t) : 0;
    run->spanning =
        chunking == CHUNKS_SPANNING && trial_outputs(trial) * state_bytes <= SPANNING_MAX_BYTES;
    run->states_bytes = state_bytes * (run->spanning ? trial_outputs(trial) : run->tiling.outputs);

    struct random random = run_random(trial);
    OPS_EACH (op, trial->options.ops)
        run->result_offsets[op] = slab_reserve(run, &random, trial_result_bytes(trial, op),
                                               dtype_size(op_result_dtype(op, trial->view.dtype)));
    run->states_offset = slab_reserve(run, &random, run->states_bytes, 8);
}

int run_chunks(const struct run *run, unsigned char *slab, chunk_reduce *reduce, void *context)
{
    const struct tiling *tiling = &run->tiling;
    struct target target = {
        .states = {run->states_bytes ? slab : NULL, run->states_offset},
        .states_span_result = run->spanning,
    };
    OPS_EACH (op, run->trial->options.ops)
        target.results[op] = (struct ref){slab, run->result_offsets[op]};

    for (int64_t i = 0; i < tiling->groups * tiling->depth; i++) {
        // Spanning states must outlast the other groups' chunks, as they do for a pipe.
        int64_t group = run->spanning ? i % tiling->groups : i / tiling->depth;
        int64_t level = run->spanning ? i / tiling->groups : i % tiling->depth;
        struct plan chunk;
        tiling_tile(&chunk, tiling, &run->plan, group, level);
        target.first = level == 0;
        target.last = level == tiling->depth - 1;
        int error = reduce(context, &(struct launch){.kind = LAUNCH_REDUCE,
                                                     .plan = &chunk,
                                                     .operands = {{.dtype = chunk.dtype}},
                                                     .reduce = {&run->reduction, &target}});
        if (error)
            return error;
    }
    return 0;
}

static void guard_check(struct outcome *outcome, int64_t begin, int64_t end, const char *following)
{
    const unsigned char *slab = outcome->memory;
    for (int64_t i = begin; i < end && !*outcome->error; i++)
        if (slab[i] != SLAB_FILL)
            snprintf(outcome->error, sizeof outcome->error,
                     "byte %" PRId64 " of the %" PRId64 " that guard the start of %s was written",
                     i - begin, end - begin, following);
}

void run_collect(struct outcome *outcome, const struct run *run)
{
    int64_t begin = 0;
    OPS_EACH (op, run->trial->options.ops) {
        guard_check(outcome, begin, run->result_offsets[op], op_name(op));
        begin = run->result_offsets[op] + trial_result_bytes(run->trial, op);
        outcome->results[op] = (char *)outcome->memory + run->result_offsets[op];
    }
    guard_check(outcome, begin, run->states_offset, "the states");
    guard_check(outcome, run->states_offset + run->states_bytes, run->slab_bytes, "nothing");
}
