// Queues the accumulators' kernels: a pass reads its slices, merges the parts of those that were
// split, and repairs the sums that are in doubt.
#include "kernels/opencl/chunk.h"
#include "kernels/opencl/traversal.h"
#include "kernels/ops/repair.h"
#include "kernels/plan/arithmetic.h"

#include <string.h>

enum {
    LEDGER_SLICES = 4096,  // more keep a card busy with a lane each
    REPAIR_ELEMENTS = 256, // that repay a lane's additions to the ledger
    OWN_REFS = 3,          // of the kernel, before its results
};

struct running {
    const struct chunk *chunk;
    const struct target *target;
    const struct pass *pass;
    enum dtype dtype; // of the pass's program
    struct reduce_params params;
    struct ref refs[OWN_REFS + PASS_MAX_RESULTS];
};

// Names the results of those operations that the pass has.
static void results_list(struct settling *settling, struct ref *results,
                         const struct running *running, uint64_t ops)
{
    const struct reduction_options *options = &running->pass->options;
    settling->result_count = 0;
    for (ops &= running->target->last ? options->ops : 0; ops; ops &= ops - 1) {
        const enum op op = __builtin_ctzll(ops);
        const int i = settling->result_count++;
        settling->ops[i] = (uint8_t)op;
        settling->sizes[i] =
            (uint8_t)dtype_size(op_result_dtype(op, finishing_dtype(options, running->dtype)));
        results[i] = running->target->results[op];
    }
}

static void running_init(struct running *running, const struct chunk *chunk,
                         const struct target *target, const struct reduction *reduction, int pass,
                         enum dtype dtype)
{
    struct slot_layout layout;
    slot_layout_init(&layout, reduction, dtype);
    *running = (struct running){chunk,
                                target,
                                &reduction->passes[pass],
                                reduction->paired ? DTYPE_F64 : dtype,
                                .params = {.settling = {.map = layout.maps[pass],
                                                        .slot_words = (uint32_t)layout.words,
                                                        .ticket = ++chunk->stream->ticket,
                                                        .first = target->first,
                                                        .last = target->last,
                                                        .spans = target->states_span_result,
                                                        .may_overflow = target->may_overflow},
                                           .dtype = (uint8_t)dtype},
                                .refs = {chunk->stream->flags, target->states}};
    memcpy(running->params.settling.options, &running->pass->options,
           sizeof running->pass->options);
    results_list(&running->params.settling, running->refs + OWN_REFS, running, UINT64_MAX);
}

static void running_call(struct running *running, enum dtype dtype, struct ref words)
{
    running->refs[OWN_REFS - 1] = words;
    stream_call(running->chunk->stream,
                &(struct call){KERNEL_reduce, dtype, running->pass->accumulator,
                               CALL_PARAMS(running->params),
                               .items = spread_items(&running->params.spread),
                               .splits = running->params.spread.splits,
                               .chunk_refs = running->chunk->refs, .refs = running->refs,
                               .ref_count = sizeof running->refs / sizeof *running->refs});
}

// Merges so many partial states of each of `count` slices, and settles them.
static void partials_settle(struct running *running, struct ref partials, int64_t first,
                            int64_t count, int64_t parts)
{
    const struct chunk merging = {running->chunk->stream, .lanes_adjoin = count < parts};
    struct reduce_params *params = &running->params;
    params->source = SOURCE_PARTIALS;
    params->parts = (uint32_t)parts;
    params->spread = spread_choose(&merging, count, parts, 1);
    params->spread.first = (uint32_t)first;
    params->keeps_partials = false;
    running_call(running, finishing_dtype(&running->pass->options, running->dtype), partials);
}

// Returns false, and does nothing, if only the general kernel serves.
static bool chunk_traverse(struct running *running)
{
    const struct chunk *chunk = running->chunk;
    struct stream *stream = chunk->stream;
    const struct settling *settling = &running->params.settling;
    const struct reduction_options *options = &running->pass->options;
    bool direct = settling->first && settling->last && !options->widened &&
                  settling->result_count <= TRAVERSAL_MAX_RESULTS;
    struct traversal traversal;
    if ((options->omit_nan && dtype_kind(running->dtype) == KIND_FLOAT) ||
        !traversal_choose(&traversal, stream->card, &stream->walk,
                          chunk->refs[1 + ROLE_INPUT].offset, dtype_size(running->dtype),
                          direct && settling->result_count == 1))
        return false;
    direct &= traversal.splits == 1;
    const int64_t bytes =
        traversal.splits * chunk->slices * running->pass->state_words * (int64_t)sizeof(int64_t);
    if (!direct && bytes > ROOM_USUAL_BYTES)
        return false;

    struct traversal_params *params = &traversal.params;
    memcpy(params->options, options, sizeof *options);
    params->ticket = settling->ticket;
    params->may_overflow = settling->may_overflow;
    struct ref refs[4 + TRAVERSAL_MAX_RESULTS] = {
        chunk->refs[0], chunk->refs[1 + ROLE_INPUT], stream->flags,
        direct ? (struct ref){0} : stream_room(stream, ROOM_WORK, bytes)};
    for (uint32_t i = 0; direct && i < settling->result_count; params->result_count = ++i) {
        params->ops |= (uint32_t)settling->ops[i] << 8 * i;
        params->sizes |= (uint32_t)settling->sizes[i] << 8 * i;
        refs[4 + i] = running->refs[OWN_REFS + i];
    }
    stream_call(stream, &(struct call){traversal.kernel, running->dtype, running->pass->accumulator,
                                       CALL_PARAMS(*params),
                                       .items = traversal.groups * stream->card->group_size,
                                       .splits = traversal.splits, .refs = refs,
                                       .ref_count = sizeof refs / sizeof *refs});
    if (!direct)
        partials_settle(running, refs[3], 0, chunk->slices, traversal.splits);
    return true;
}

static void slices_reduce(struct running *running, int64_t first, int64_t count, int64_t units)
{
    const struct chunk *chunk = running->chunk;
    struct reduce_params *params = &running->params;
    const enum dtype finishing = finishing_dtype(&running->pass->options, running->dtype);
    const int64_t split_bytes = count * running->pass->state_words * (int64_t)sizeof(int64_t);
    params->source = SOURCE_ELEMENTS;
    params->spread = spread_choose(chunk, count, units, greater(ROOM_USUAL_BYTES / split_bytes, 1));
    params->spread.first = (uint32_t)first;
    params->parts = params->spread.splits;
    params->keeps_partials = params->parts > 1 || finishing != running->dtype;
    if (!params->keeps_partials) {
        running_call(running, running->dtype, (struct ref){0});
        return;
    }
    const struct ref partials = stream_room(chunk->stream, ROOM_WORK, params->parts * split_bytes);
    running_call(running, running->dtype, partials);
    partials_settle(running, partials, first, count, params->parts);
}

static void sums_repair(const struct running *running)
{
    const struct chunk *chunk = running->chunk;
    struct stream *stream = chunk->stream;
    const int64_t items = stream->card->items / 4;
    const int64_t lanes = chunk->slices > LEDGER_SLICES ? 1
                                                        : clamp(chunk->length / REPAIR_ELEMENTS, 1,
                                                                greater(items / chunk->slices, 1));
    struct repair_params params = {running->params.settling, (uint32_t)chunk->slices,
                                   (uint32_t)lanes, chunk->lanes_adjoin, running->dtype};
    struct ref refs[5] = {stream->flags, running->target->states};
    if (lanes > 1)
        refs[2] = stream_room(stream, ROOM_LEDGER,
                              (int64_t)sizeof(int64_t) * LEDGER_SLICES * TOTAL_MAX_WORDS);
    results_list(&params.settling, refs + 3, running, TOTAL_OPS);
    struct call call = {KERNEL_repair_add,
                        CALL_PARAMS(params),
                        .items = lesser(chunk->slices * lanes, items),
                        .chunk_refs = chunk->refs,
                        .refs = refs,
                        .ref_count = sizeof refs / sizeof *refs};
    stream_call(stream, &call);
    call.kernel = KERNEL_repair_finish;
    call.items = lanes > 1 ? chunk->slices : 0;
    stream_call(stream, &call);
}

void opencl_reduce(const struct chunk *chunk, const struct launch *launch)
{
    const struct reduction *reduction = launch->reduce.reduction;
    const enum dtype dtype = launch->plan->dtype;
    const int64_t batch = reduction->paired ? PAIR_BATCH : BATCH_OF(dtype_size(dtype));
    const int64_t units =
        chunk->length == 0 ? 0 : chunk->length / chunk->line * divide_up(chunk->line, batch);
    for (int pass = 0; pass < reduction->pass_count; pass++) {
        struct running running;
        running_init(&running, chunk, launch->reduce.target, reduction, pass, dtype);
        running.params.other_dtype = (uint8_t)launch->operands[ROLE_OTHER].dtype;
        // States that another program finishes pass through the working memory.
        const int64_t most = running.pass->options.widened
                                 ? ROOM_USUAL_BYTES / sizeof(int64_t) / PASS_MAX_WORDS
                                 : INT32_MAX;
        const bool traversed = chunk->stream->card->has_traversals && chunk->length > 0 &&
                               launch_is_plain(launch) && chunk_traverse(&running);
        for (int64_t first = 0; first < chunk->slices && !traversed; first += most)
            slices_reduce(&running, first, lesser(chunk->slices - first, most), units);
        if (chunk->length > 0 && pass_may_need_repair(running.pass, dtype))
            sums_repair(&running);
    }
}

void opencl_merge(struct stream *stream, const struct word_arguments *words)
{
    const struct plan slots = {
        .dtype = words->dtype, .rank = 1, .axes = {{.extent = words->count, .step = 1}}};
    const struct target target = {.states = words->to};
    struct chunk chunk;
    chunk_open(&chunk, stream, &(struct launch){.plan = &slots});
    for (int pass = 0; pass < words->reduction->pass_count; pass++) {
        struct running running;
        running_init(&running, &chunk, &target, words->reduction, pass, words->dtype);
        running.params.source = SOURCE_SAVED;
        running.params.index_shift = words->index_shift;
        running.params.spread = (struct spread){.count = (uint32_t)words->count, .splits = 1};
        running_call(&running, running.dtype, words->from);
    }
}
