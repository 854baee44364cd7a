// Launches the kernels that add to exact totals by atomics: sums by label, and weighted histograms.
#include "kernels/cuda/indexed_params.h"
#include "kernels/cuda/labels.h"
#include "kernels/cuda/runs.h"
#include "kernels/plan/arithmetic.h"

enum {
    BLOCK_SPLITS = TOTALS_THREADS / BLOCK_THREADS,
    WEIGH_WAVES = 4,
    WEIGH_BLOCKS = 3, // on one multiprocessor
    // So that a row's counts fit their words.
    MAX_LANE_ELEMENTS = (1 << 28) / TOTALS_THREADS,
};

static cudaError_t table_sum(const struct cuda_reducer *reducer, const struct launch *launch,
                             const struct plan *plan, struct sum_groups_params *params)
{
    const int64_t table_bytes = group_table_bytes(plan->dtype, launch->group_count);
    const int64_t near = clamp(reducer->card.shared_bytes / table_bytes, 1,
                               lesser(plan_near_outputs(plan), BLOCK_THREADS));
    const int64_t groups = divide_up(plan_outputs(plan), near);
    const struct indexer_limits limits = {
        .items = TOTALS_ITEMS,
        .width = totals_vector_width(dtype_size(plan->dtype)),
        .max_block_outputs = near,
        .blocks = splits_fill_waves(reducer->card.multiprocessors, groups) * groups * BLOCK_SPLITS,
        .min_split_bytes = greater(MIN_SPLIT_BYTES, table_bytes),
        .max_splits = INT32_MAX,
        .max_lane_elements = MAX_LANE_ELEMENTS,
    };
    struct indexer *indexer = &params->indexer;
    indexer_init(indexer, plan, NULL, launch, &limits);
    const int64_t bytes = table_bytes * indexer->block_outputs;
    params->copies = table_copies(indexer->along.divisor, bytes, reducer->card.shared_bytes);
    return reducer_launch_large(reducer, indexed_kernels_of(plan->dtype)->sum_groups,
                                indexer->groups.divisor * divide_up(indexer->splits, BLOCK_SPLITS),
                                TOTALS_THREADS, bytes * params->copies, reducer->card.shared_bytes,
                                params);
}

static cudaError_t partitions_sum(struct cuda_reducer *reducer, const struct launch *launch,
                                  const struct plan *plan, struct sum_groups_params *params)
{
    const int size = dtype_size(plan->dtype), shift = partition_shift(launch->group_count);
    const struct indexer_limits limits = {
        .items = PARTITION_ITEMS,
        .width = totals_vector_width(size),
        .team = BLOCK_THREADS,
        .max_block_outputs = 1,
        .blocks = (int64_t)reducer->card.multiprocessors * PARTITION_BLOCKS,
        .min_split_bytes = MIN_SPLIT_BYTES,
        .max_splits = INT32_MAX,
        .max_lane_elements = INT32_MAX,
    };
    indexer_init(&params->indexer, plan, NULL, launch, &limits);
    const int64_t tiles = params->indexer.steps;
    const int64_t count = divide_up(launch->group_count, INT64_C(1) << shift);
    const int64_t shares = splits_fill_waves(reducer->card.multiprocessors, count);
    const int64_t table_bytes = partition_table_bytes(plan->dtype, launch->group_count);
    params->copies = table_copies(WARP_THREADS, table_bytes, reducer->card.shared_bytes);
    cudaError_t error = scratch_take(reducer, tiles * (PARTITIONS + 1) * (int64_t)sizeof(uint32_t));
    params->partitions = (struct partitioning){
        .elements = ref_address(launch->sort_scratch),
        .rows = ref_address(
            ref_add(launch->sort_scratch, round_up(plan_bytes(plan), sizeof(uint16_t)))),
        .bounds = (uint32_t *)reducer->scratch,
        .shift = (uint32_t)shift,
        .count = divider_make((uint32_t)count),
        .share_tiles = (uint32_t)divide_up(tiles, shares)};
    if (!error)
        error = reducer_launch(reducer, cuda_partition_kernels[__builtin_ctz((unsigned)size)],
                               indexer_blocks(&params->indexer), BLOCK_THREADS, 0, params);
    return error
               ? error
               : reducer_launch_large(reducer, indexed_kernels_of(plan->dtype)->sum_partitions,
                                      count * shares, TOTALS_THREADS, table_bytes * params->copies,
                                      reducer->card.shared_bytes, params);
}

cudaError_t sum_groups_run(struct cuda_reducer *reducer, const struct launch *launch)
{
    struct plan plan;
    struct slot_layout layout;
    plan_trim(&plan, launch->plan);
    slot_layout_init(&layout, launch->reduce.reduction, plan.dtype);
    const enum dtype dtype = launch->operands[ROLE_LABELS].dtype;
    struct sum_groups_params params = {.labels = {.size = dtype_size(dtype),
                                                  .is_signed = dtype_kind(dtype) == KIND_SIGNED,
                                                  .most = dtype == DTYPE_BOOL ? 1 : INT32_MAX,
                                                  .groups = (uint32_t)launch->group_count,
                                                  .too_large = reducer->flags.label_too_large},
                                       .slots = ref_address(launch->reduce.target->states),
                                       .first_output = plan.first_output,
                                       .slot_words = layout.words,
                                       .omit_nan =
                                           launch->reduce.reduction->passes[0].options.omit_nan};
    return launch->sort_scratch.buffer ? partitions_sum(reducer, launch, &plan, &params)
                                       : table_sum(reducer, launch, &plan, &params);
}

cudaError_t weigh_run(void *context, const struct plan *plan, const struct run_cut *runs)
{
    const struct cuda_reducer *reducer = ((const struct running *)context)->reducer;
    const struct launch *launch = ((const struct running *)context)->launch;
    const int64_t bins = launch->table.binning->bins;
    const int64_t table_bytes = group_table_bytes(DTYPE_F64, bins);
    const int64_t usual_bytes = reducer->card.shared_bytes / WEIGH_BLOCKS;
    // Clearing and flushing a row pays only if it gets about as many elements as it has words.
    const bool shared = table_bytes <= reducer->card.shared_bytes &&
                        table_bytes / (int64_t)sizeof(uint32_t) <= plan_length(plan);
    const struct indexer_limits limits = {
        .items = ANY_DTYPE_ITEMS,
        .width = ANY_DTYPE_ITEMS,
        .max_block_outputs = shared ? greater(usual_bytes / table_bytes, 1) : BLOCK_THREADS,
        .blocks = (int64_t)reducer->card.multiprocessors * WEIGH_BLOCKS * WEIGH_WAVES,
        .min_split_bytes = greater(MIN_SPLIT_BYTES, shared ? table_bytes : 0),
        .max_splits = INT32_MAX,
        .max_lane_elements = MAX_LANE_ELEMENTS,
    };
    struct weigh_params params = {.binning = table_binning(&launch->table),
                                  .totals = ref_address(launch->table.counters),
                                  .first_output = plan->first_output,
                                  .dtype = plan->dtype,
                                  .weight_dtype = launch->operands[ROLE_OTHER].dtype};
    indexer_init(&params.indexer, plan, runs, launch, &limits);
    const int64_t bytes = table_bytes * params.indexer.block_outputs;
    params.copies = shared ? table_copies(params.indexer.along.divisor, bytes, usual_bytes) : 0;
    return reducer_launch_large(reducer, cuda_weigh_kernels[runs != NULL],
                                indexer_blocks(&params.indexer), BLOCK_THREADS,
                                bytes * params.copies, reducer->card.shared_bytes, &params);
}
