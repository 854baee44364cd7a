// Launches the kernels of histograms and quantiles.
#include "kernels/cuda/indexed_params.h"
#include "kernels/cuda/runs.h"
#include "kernels/plan/arithmetic.h"

#include <assert.h>

enum {
    COUNT_BLOCKS =
        8, // for each multiprocessor: several waves, so that an uneven last one costs little
    COUNT_PIECE = 16 << 10, // of a run, which repays flushing a row
    BYTE_PATTERNS = 256,
};

static enum count_kind binning_count_kind(const struct binning *binning)
{
    if (binning->kind == BINNING_DIGIT)
        return binning->first ? COUNT_FIRST_DIGIT : COUNT_LATER_DIGIT;
    return binning->kind == BINNING_EDGES    ? COUNT_EDGES
           : binning->kind == BINNING_LISTED ? COUNT_LISTED
                                             : COUNT_ROUNDED;
}

static cudaError_t count_run(void *context, const struct plan *plan, const struct run_cut *runs)
{
    const struct cuda_reducer *reducer = ((const struct running *)context)->reducer;
    const struct launch *launch = ((const struct running *)context)->launch;
    const struct binning *binning = launch->table.binning;
    const int size = dtype_size(plan->dtype);
    const bool by_patterns = binning->kind == BINNING_EDGES && size == 1 && !runs;
    const int64_t slots = (by_patterns ? BYTE_PATTERNS : binning->row_words) + 1;
    // Clearing and flushing a row pays only if it gets about as many elements as it has counters.
    const bool shared = slots <= COUNT_SHARED_WORDS && slots <= plan_length(plan);
    const struct indexer_limits limits = {
        .items = runs ? ANY_DTYPE_ITEMS : items_per_thread(size),
        .width = vector_width(size),
        .max_block_outputs = shared ? COUNT_SHARED_WORDS / slots : BLOCK_THREADS,
        .blocks = (int64_t)reducer->card.multiprocessors * COUNT_BLOCKS,
        .min_split_bytes = (int64_t)MIN_SPLIT_BYTES * size,
        .max_splits = INT32_MAX,
        .max_lane_elements = INT32_MAX,
    };
    struct count_params params = {.binning = table_binning(&launch->table),
                                  .cursors = ref_address(launch->table.cursors),
                                  .table = ref_address(launch->table.counters),
                                  .first_output = plan->first_output,
                                  .dtype = plan->dtype,
                                  .spare = (uint32_t)(shared ? slots - 1 : binning->row_words)};
    indexer_init(&params.indexer, plan, runs, launch, &limits);
    const int64_t words = shared ? slots * params.indexer.block_outputs : 0;
    params.copies = table_copies(params.indexer.along.divisor, words, COUNT_SHARED_WORDS);
    return reducer_launch(
        reducer,
        runs ? cuda_grouped_count_kernels[shared]
             : indexed_kernels_of(plan->dtype)->count[binning_count_kind(binning)][shared],
        indexer_blocks(&params.indexer), BLOCK_THREADS,
        words * params.copies * (int64_t)sizeof(uint32_t), &params);
}

static void results_find(void **results, const struct table_arguments *table)
{
    for (int i = 0; table->results && i < table->quantiles->count; i++)
        results[i] = ref_address(table->results[i]);
}

static cudaError_t select_run(struct cuda_reducer *reducer, const struct launch *launch,
                              const struct plan *plan)
{
    static_assert(SELECT_MAX_BYTES <= BLOCK_THREADS * SELECT_THREAD_BYTES, "a block holds a slice");
    const int size = dtype_size(plan->dtype);
    const int64_t length = plan_length(plan);
    uint32_t team_bits = 0;
    while (SELECT_THREAD_BYTES << team_bits < length * size)
        team_bits++;
    // With an odd number of units, neighbouring slices begin in different banks.
    const int bytes =
        length <= SORTED_LENGTH ? SORTED_LENGTH * size : SELECT_THREAD_BYTES << team_bits;
    struct select_params params = {.quantiles = *launch->table.quantiles,
                                   .first_output = plan->first_output,
                                   .length = (uint32_t)length,
                                   .pitch = (uint32_t)(bytes | UNIT_BYTES),
                                   .team_bits = team_bits};
    const struct indexer_limits limits = {.items = items_per_thread(size),
                                          .width = vector_width(size),
                                          .max_block_outputs = BLOCK_THREADS >> team_bits,
                                          .min_split_bytes = 1,
                                          .max_splits = 1,
                                          .max_lane_elements = INT32_MAX};
    indexer_init(&params.indexer, plan, NULL, launch, &limits);
    results_find(params.results, &launch->table);
    return reducer_launch(reducer, indexed_kernels_of(plan->dtype)->select,
                          indexer_blocks(&params.indexer), BLOCK_THREADS,
                          (int64_t)(BLOCK_THREADS >> team_bits) * params.pitch, &params);
}

static cudaError_t rank_run(struct cuda_reducer *reducer, const struct launch *launch,
                            const struct plan *plan)
{
    struct rank_params params = {.binning = *launch->table.binning,
                                 .quantiles = *launch->table.quantiles,
                                 .cursors = ref_address(launch->table.cursors),
                                 .table = ref_address(launch->table.counters),
                                 .changed = reducer->flags.changed,
                                 .first_output = plan->first_output,
                                 .dtype = plan->dtype};
    indexer_init_outputs(&params.indexer, plan);
    results_find(params.results, &launch->table);
    if (params.binning.bins < BLOCK_THREADS)
        return reducer_launch_each(reducer, cuda_narrow_rank_kernel, params.indexer.outputs,
                                   &params);
    return reducer_launch(reducer, cuda_rank_kernel, params.indexer.outputs, BLOCK_THREADS, 0,
                          &params);
}

cudaError_t table_run(struct cuda_reducer *reducer, const struct launch *launch)
{
    struct plan plan;
    plan_trim(&plan, launch->plan);
    if (plan_outputs(&plan) == 0 || (launch->kind == LAUNCH_COUNT && plan_length(&plan) == 0))
        return cudaSuccess;
    if (launch->kind != LAUNCH_COUNT)
        return (launch->kind == LAUNCH_RANK ? rank_run : select_run)(reducer, launch, &plan);
    run_taker *count = launch->operands[ROLE_OTHER].dtype ? weigh_run : count_run;
    struct running running = {reducer, launch};
    if (launch->group_count == 0)
        return count(&running, &plan, NULL);
    const struct run_limits limits = {.least_piece = COUNT_PIECE, .most_piece = COUNT_PIECE};
    return runs_take(reducer, launch, limits, count, &running);
}
