// Chooses a launch's kernels, and queues those of tables and copies.
#include "kernels/opencl/chunk.h"
#include "kernels/plan/arithmetic.h"

#include <string.h>

enum {
    HEAP_TURNOVER = 16 // the elements for each of a heap's entries that repay one more heap
};

#define PACK(words, value) memcpy(words, value, sizeof *(value))

// ---- Histograms and quantiles -------------------------------------------------------------------

static void count_run(const struct chunk *chunk, const struct launch *launch)
{
    const struct table_arguments *table = &launch->table;
    struct count_params params = {spread_choose(chunk, chunk->slices, chunk->length, INT32_MAX),
                                  .weight_dtype = launch->operands[ROLE_OTHER].dtype};
    PACK(params.binning, table->binning);
    params.in_local =
        !params.weight_dtype && 1 << params.spread.lane_bits == chunk->stream->card->group_size &&
        table->binning->row_words <= lesser(LOCAL_COUNTERS, chunk->length / params.spread.splits);
    stream_call(chunk->stream,
                &(struct call){KERNEL_count, launch->plan->dtype, CALL_PARAMS(params),
                               .items = spread_items(&params.spread),
                               .splits = params.spread.splits, .chunk_refs = chunk->refs,
                               CALL_REFS(table->counters, table->cursors, table->edges)});
}

static void rank_run(const struct chunk *chunk, const struct launch *launch)
{
    struct stream *stream = chunk->stream;
    const struct table_arguments *table = &launch->table;
    const uint32_t count = (uint32_t)table->quantiles->count;
    struct rank_params params = {.dtype = launch->plan->dtype};
    PACK(params.binning, table->binning);
    PACK(params.quantiles, table->quantiles);
    const struct ref cursors =
        table->cursors.buffer
            ? table->cursors
            : stream_room(stream, ROOM_WORK,
                          chunk->slices * 2 * count * (int64_t)sizeof(struct cursor));
    stream_call(stream, &(struct call){KERNEL_rank, CALL_PARAMS(params), .items = chunk->slices,
                                       .chunk_refs = chunk->refs,
                                       CALL_REFS(stream->flags, table->counters, cursors)});
    for (; table->binning->shift == 0 && params.quantile < count; params.quantile++)
        stream_call(stream, &(struct call){KERNEL_rank_store, CALL_PARAMS(params),
                                           .items = chunk->slices, .chunk_refs = chunk->refs,
                                           CALL_REFS(cursors, table->results[params.quantile])});
}

static void select_run(const struct chunk *chunk, const struct launch *launch)
{
    const struct table_arguments *table = &launch->table;
    struct select_params params = {.spread = spread_choose(chunk, chunk->slices, chunk->length, 1)};
    PACK(params.quantiles, table->quantiles);
    for (; params.quantile < (uint32_t)table->quantiles->count; params.quantile++)
        stream_call(chunk->stream,
                    &(struct call){KERNEL_select_slices, launch->plan->dtype, CALL_PARAMS(params),
                                   .items = spread_items(&params.spread), .chunk_refs = chunk->refs,
                                   CALL_REFS(table->results[params.quantile])});
}

// ---- Top-k --------------------------------------------------------------------------------------

static void rows_merge(const struct chunk *chunk, struct top_params params, int64_t count,
                       struct ref to, struct ref from)
{
    params.count = (uint32_t)count;
    stream_call(chunk->stream, &(struct call){KERNEL_top_merge, CALL_PARAMS(params), .items = count,
                                              .chunk_refs = chunk->refs, CALL_REFS(to, from)});
}

// The lanes of a long slice fill heaps of their own, which then merge in pairs.
static void top_add_run(const struct chunk *chunk, const struct launch *launch)
{
    struct stream *stream = chunk->stream;
    const struct top *top = launch->top.top;
    const int64_t lane_bytes = chunk->slices * top_row_words(top) * (int64_t)sizeof(int64_t);
    int64_t lanes = greater(
        lesser(lesser(chunk->length / top->k / HEAP_TURNOVER, ROOM_USUAL_BYTES / lane_bytes),
               stream->card->items / chunk->slices),
        1);
    struct top_params params = {.count = (uint32_t)chunk->slices,
                                .lanes = (uint32_t)lanes,
                                .lanes_adjoin = chunk->lanes_adjoin,
                                .by_place = lanes == 1};
    PACK(params.top, top);
    const struct ref rows =
        params.by_place ? launch->top.table : stream_room(stream, ROOM_WORK, lanes * lane_bytes);
    stream_clear(stream, rows, params.by_place ? 0 : lanes * lane_bytes);
    stream_call(stream, &(struct call){KERNEL_top_add, top->dtype, CALL_PARAMS(params),
                                       .items = chunk->slices * lanes, .chunk_refs = chunk->refs,
                                       CALL_REFS(rows)});
    if (params.by_place)
        return;
    for (; lanes > 1; lanes -= lanes / 2)
        rows_merge(chunk, params, lanes / 2 * chunk->slices, rows,
                   ref_add(rows, (lanes - lanes / 2) * lane_bytes));
    params.by_place = true;
    rows_merge(chunk, params, chunk->slices, launch->top.table, rows);
}

static void top_store_run(const struct chunk *chunk, const struct launch *launch)
{
    const struct top *top = launch->top.top;
    const int64_t bytes = chunk->slices * top_row_words(top) * (int64_t)sizeof(int64_t);
    const struct ref copies = stream_room(chunk->stream, ROOM_WORK, bytes),
                     *results = launch->top.results;
    stream_move(chunk->stream, copies, launch->top.table, bytes);
    struct top_params params = {.count = (uint32_t)chunk->slices};
    PACK(params.top, top);
    for (; params.direction < (uint32_t)top->direction_count; params.direction++) {
        const bool least = top->least[params.direction];
        stream_call(chunk->stream,
                    &(struct call){KERNEL_top_store, CALL_PARAMS(params), .items = chunk->slices,
                                   .chunk_refs = chunk->refs,
                                   CALL_REFS(copies, results[least ? OP_BOTTOMK : OP_TOPK],
                                             results[least ? OP_ARGBOTTOMK : OP_ARGTOPK])});
    }
}

static void top_merge_run(struct stream *stream, const struct word_arguments *words)
{
    struct top_params params = {.index_shift = words->index_shift};
    PACK(params.top, words->top);
    rows_merge(&(struct chunk){.stream = stream}, params, words->count, words->to, words->from);
}

// ---- Choosing -----------------------------------------------------------------------------------

static void plan_run(struct stream *stream, const struct launch *launch)
{
    if (plan_outputs(launch->plan) == 0)
        return;
    struct chunk chunk;
    chunk_open(&chunk, stream, launch);
    if (launch->kind == LAUNCH_REDUCE)
        opencl_reduce(&chunk, launch);
    else if (launch->kind == LAUNCH_COUNT)
        count_run(&chunk, launch);
    else if (launch->kind == LAUNCH_RANK)
        rank_run(&chunk, launch);
    else if (launch->kind == LAUNCH_SELECT)
        select_run(&chunk, launch);
    else if (launch->kind == LAUNCH_TOP_ADD)
        top_add_run(&chunk, launch);
    else
        top_store_run(&chunk, launch);
}

void opencl_launch(struct stream *stream, const struct launch *launch)
{
    const struct word_arguments *words = &launch->words;
    switch (launch->kind) {
    case LAUNCH_MERGE:
        opencl_merge(stream, words);
        break;
    case LAUNCH_TOP_MERGE:
        top_merge_run(stream, words);
        break;
    case LAUNCH_ADD:
        stream_call(stream,
                    &(struct call){KERNEL_add, CALL_PARAMS(words->count), .items = words->count,
                                   CALL_REFS(words->to, words->from)});
        break;
    case LAUNCH_CLEAR:
        stream_clear(stream, words->to, words->count * (int64_t)sizeof(int64_t));
        break;
    default:
        plan_run(stream, launch);
    }
}

void opencl_transfer(struct stream *stream, void *to, void *from, const struct plan *transfer)
{
    const int size = dtype_size(transfer->dtype);
    struct transfer_params params = {.rank = (uint32_t)transfer->rank,
                                     .count = (uint32_t)plan_outputs(transfer),
                                     .size = (uint32_t)size,
                                     .swapped = transfer->swapped};
    int64_t places = transfer->offset | transfer->first_output;
    for (int i = 0; i < transfer->rank; i++) {
        params.axes[i].stride = transfer->axes[i].stride;
        params.axes[i].step = transfer->axes[i].step;
        params.axes[i].extent = (uint32_t)transfer->axes[i].extent;
        places |= transfer->axes[i].stride | transfer->axes[i].step;
    }
    params.by_bytes = transfer->swapped || places % size != 0;
    stream_call(stream,
                &(struct call){KERNEL_transfer, CALL_PARAMS(params), .items = params.count,
                               CALL_REFS({to, transfer->first_output}, {from, transfer->offset})});
}
