// Runs a launch: chooses its kernel, and fills in the parameters.
#include "kernels/cuda/indexed_params.h"
#include "kernels/cuda/reducer.h"
#include "kernels/plan/arithmetic.h"

enum {
    // For each multiprocessor: several waves, so that an uneven last one costs little.
    OPERANDS_BLOCKS = 12,
    COUNT_BLOCKS = 8,
    MIN_SPLIT_BYTES = 32 << 10,
    // Two inputs have large states and short runs. With these, a part's fit the scratch.
    PAIR_PART_ELEMENTS = 1 << 29,
    PAIR_PART_MIN_OUTPUTS = 64,
    UNSPLIT_LENGTH = 256, // even in fragments that are nearly empty, one lane can take it
    BYTE_PATTERNS = 256,
};

static const struct indexed_kernels *const kernel_tables[DTYPE_END] = {
#define X(constant, ...) [DTYPE_##constant] = &indexed_kernels_##constant,
    DTYPE_LIST(X)
#undef X
};

static int64_t indexer_blocks(const struct indexer *indexer)
{
    return (int64_t)indexer->groups.divisor * indexer->splits;
}

static const void *operands_kernel(enum accumulator accumulator, enum dtype dtype, enum dtype other)
{
    const struct pair_kernels *pairs = pair_kernels_of(accumulator);
    if (!pairs)
        return kernel_tables[dtype]->masked[accumulator];
    if (accumulator == ACCUMULATOR_difference && lesser(dtype, other) >= DTYPE_F16 &&
        greater(dtype, other) <= DTYPE_F32)
        return cuda_usual_difference_kernels[dtype - DTYPE_F16][other - DTYPE_F16];
    return pairs->pairs[__builtin_ctz((unsigned)dtype_size(dtype))]
                       [__builtin_ctz((unsigned)dtype_size(other))];
}

static cudaError_t operands_read(struct part *part)
{
    if (plan_length(&part->plan) == 0)
        return part_merge(part, 0);
    const struct launch *launch = part->launch;
    const enum accumulator accumulator = part->pass->accumulator;
    const struct pair_kernels *pairs = pair_kernels_of(accumulator);
    const int size = dtype_size(part->plan.dtype);
    const int other_size = pairs ? dtype_size(launch->operands[ROLE_OTHER].dtype) : 1;
    const int64_t split_bytes = plan_outputs(&part->plan) * part_state_bytes(part);
    const struct indexer_limits limits = {
        .items = pairs ? pair_items_per_thread(size, other_size) : items_per_thread(size),
        .width = pairs ? PAIR_BATCH : vector_width(size),
        .max_block_outputs = BLOCK_THREADS,
        .blocks = (int64_t)part->reducer->card.multiprocessors * OPERANDS_BLOCKS,
        .min_split_bytes = MIN_SPLIT_BYTES,
        .max_splits = SCRATCH_BYTES / split_bytes,
        .max_lane_elements = LANE_MAX_BYTES / (pairs ? (int)sizeof(double) : size),
    };
    struct operands_params params = {.dtype = part->plan.dtype,
                                     .other_dtype = launch->operands[ROLE_OTHER].dtype};
    indexer_init(&params.indexer, &part->plan, launch, &limits);

    const int64_t splits = params.indexer.splits;
    const bool partial = splits > 1 || !target_is_direct(part->target, part->pass);
    struct plan plan = part->plan;
    if (partial) {
        cudaError_t error = scratch_take(part->reducer, splits * split_bytes);
        if (error)
            return error;
        plan_number_outputs(&plan, &part->plan);
        indexer_init(&params.indexer, &plan, launch, &limits);
    }
    sink_init(&params.sink, part, &plan, partial);
    cudaError_t error = reducer_launch(
        part->reducer, operands_kernel(accumulator, plan.dtype, launch->operands[ROLE_OTHER].dtype),
        indexer_blocks(&params.indexer), BLOCK_THREADS,
        (int64_t)BLOCK_THREADS * part_state_bytes(part), &params);
    return error || !partial ? error : part_merge(part, splits);
}

static cudaError_t operands_run(struct cuda_reducer *reducer, const struct launch *launch)
{
    const struct plan *plan = launch->plan;
    // Short reductions are never split, and so need no scratch however many they are.
    const int64_t length = greater(plan_length(plan), 1);
    const bool direct = target_is_direct(launch->reduce.target, launch->reduce.reduction->passes) &&
                        length <= UNSPLIT_LENGTH;
    int64_t outputs = direct ? INT32_MAX : PART_OUTPUTS;
    if (launch->reduce.reduction->paired && !direct)
        outputs = clamp(PAIR_PART_ELEMENTS / length, PAIR_PART_MIN_OUTPUTS, PART_OUTPUTS);
    struct part part = {.reducer = reducer, .target = launch->reduce.target, .launch = launch};
    return parts_run(&part, launch->reduce.reduction, plan, outputs, operands_read,
                     &(uint32_t *){NULL});
}

static enum count_kind binning_count_kind(const struct binning *binning)
{
    if (binning->kind == BINNING_DIGIT)
        return binning->first ? COUNT_FIRST_DIGIT : COUNT_LATER_DIGIT;
    return binning->kind == BINNING_EDGES    ? COUNT_EDGES
           : binning->kind == BINNING_LISTED ? COUNT_LISTED
                                             : COUNT_ROUNDED;
}

static cudaError_t count_run(struct cuda_reducer *reducer, const struct launch *launch,
                             const struct plan *plan)
{
    const struct binning *binning = launch->table.binning;
    const int size = dtype_size(plan->dtype);
    const bool by_patterns = binning->kind == BINNING_EDGES && size == 1;
    const int64_t slots = (by_patterns ? BYTE_PATTERNS : binning->row_words) + 1;
    // Clearing and flushing a row pays only if it gets about as many elements as it has counters.
    const bool shared = slots <= COUNT_SHARED_WORDS && slots <= plan_length(plan);
    const struct indexer_limits limits = {
        .items = items_per_thread(size),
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
                                  .spare = (uint32_t)(shared ? slots - 1 : binning->row_words),
                                  .copies = 1};
    indexer_init(&params.indexer, plan, launch, &limits);
    const int64_t words = shared ? slots * params.indexer.block_outputs : 0;
    while (params.copies < lesser(params.indexer.along.divisor, WARP_THREADS) &&
           words * params.copies * 2 <= COUNT_SHARED_WORDS)
        params.copies *= 2;
    return reducer_launch(reducer,
                          kernel_tables[plan->dtype]->count[binning_count_kind(binning)][shared],
                          indexer_blocks(&params.indexer), BLOCK_THREADS,
                          words * params.copies * (int64_t)sizeof(uint32_t), &params);
}

static void results_find(void **results, const struct table_arguments *table)
{
    for (int i = 0; table->results && i < table->quantiles->count; i++)
        results[i] = ref_address(table->results[i]);
}

// An odd multiple of what a team reads at once, so that the teams of a warp use different banks.
static int64_t slice_pitch(int64_t length, int size, int64_t team)
{
    const int64_t stride = clamp(team * size, greater(size, 4), 4 * WARP_THREADS);
    return (divide_up(length * size, stride) | 1) * stride;
}

static cudaError_t select_run(struct cuda_reducer *reducer, const struct launch *launch,
                              const struct plan *plan)
{
    const int size = dtype_size(plan->dtype);
    const int64_t length = plan_length(plan);
    int64_t team = 1;
    while (team < BLOCK_THREADS &&
           (BLOCK_THREADS / team * slice_pitch(length, size, team) > SELECT_SHARED_BYTES ||
            BLOCK_THREADS / team >= 2 * plan_outputs(plan)))
        team *= 2;
    struct select_params params = {.quantiles = *launch->table.quantiles,
                                   .first_output = plan->first_output,
                                   .length = (uint32_t)length,
                                   .pitch = (uint32_t)slice_pitch(length, size, team),
                                   .team = (uint32_t)team};
    const struct indexer_limits limits = {.items = items_per_thread(size),
                                          .width = vector_width(size),
                                          .max_block_outputs = BLOCK_THREADS / team,
                                          .min_split_bytes = 1,
                                          .max_splits = 1,
                                          .max_lane_elements = INT32_MAX};
    indexer_init(&params.indexer, plan, launch, &limits);
    results_find(params.results, &launch->table);
    return reducer_launch(reducer, kernel_tables[plan->dtype]->select,
                          indexer_blocks(&params.indexer), BLOCK_THREADS,
                          (int64_t)params.indexer.block_outputs * params.pitch, &params);
}

static cudaError_t rank_run(struct cuda_reducer *reducer, const struct launch *launch,
                            const struct plan *plan, uint32_t *changed)
{
    struct rank_params params = {.binning = *launch->table.binning,
                                 .quantiles = *launch->table.quantiles,
                                 .cursors = ref_address(launch->table.cursors),
                                 .table = ref_address(launch->table.counters),
                                 .changed = changed,
                                 .first_output = plan->first_output,
                                 .dtype = plan->dtype};
    indexer_init_outputs(&params.indexer, plan);
    results_find(params.results, &launch->table);
    return reducer_launch(reducer, cuda_rank_kernel, params.indexer.outputs, BLOCK_THREADS, 0,
                          &params);
}

static cudaError_t merge_read(struct part *part)
{
    const struct word_arguments *words = &part->launch->words;
    cudaError_t error =
        scratch_take(part->reducer, plan_outputs(&part->plan) * part_state_bytes(part));
    if (error)
        return error;
    const int64_t first_word = part->plan.first_output * part->layout.words;
    struct stage_params params = {
        .partials = part->reducer->scratch,
        .saved = (const int64_t *)ref_address(words->from) + first_word,
        .slots = (int64_t *)ref_address(words->to) + first_word,
        .map = *part->map,
        .outputs = (uint32_t)plan_outputs(&part->plan),
        .words = part->pass->state_words,
        .slot_words = part->layout.words,
        .index_word = part->pass->index_word,
        .index_shift = words->index_shift,
    };
    error = reducer_launch(part->reducer, cuda_stage_kernel,
                           divide_up(params.outputs, BLOCK_THREADS), BLOCK_THREADS, 0, &params);
    return error ? error : part_merge(part, 1);
}

static cudaError_t merge_run(struct cuda_reducer *reducer, const struct launch *launch)
{
    const struct word_arguments *words = &launch->words;
    const struct plan outputs = {
        .dtype = words->dtype, .rank = 1, .axes = {{.extent = words->count, .step = 1}}};
    const struct target target = {.states = words->to, .states_span_result = true};
    struct part part = {.reducer = reducer, .target = &target, .launch = launch};
    return parts_run(&part, words->reduction, &outputs, PART_OUTPUTS, merge_read,
                     &(uint32_t *){NULL});
}

static cudaError_t add_run(struct cuda_reducer *reducer, const struct word_arguments *words)
{
    struct add_params params = {ref_address(words->to), ref_address(words->from), words->count};
    return words->count == 0
               ? cudaSuccess
               : reducer_launch(reducer, cuda_add_kernel, divide_up(words->count, BLOCK_THREADS),
                                BLOCK_THREADS, 0, &params);
}

static cudaError_t table_run(struct cuda_reducer *reducer, const struct launch *launch,
                             uint32_t *changed)
{
    struct plan plan;
    plan_trim(&plan, launch->plan);
    if (plan_outputs(&plan) == 0 || (launch->kind == LAUNCH_COUNT && plan_length(&plan) == 0))
        return cudaSuccess;
    return launch->kind == LAUNCH_COUNT  ? count_run(reducer, launch, &plan)
           : launch->kind == LAUNCH_RANK ? rank_run(reducer, launch, &plan, changed)
                                         : select_run(reducer, launch, &plan);
}

static cudaError_t launch_run(struct cuda_reducer *reducer, const struct launch *launch,
                              struct cuda_flags flags)
{
    switch (launch->kind) {
    case LAUNCH_REDUCE:
        return launch_is_plain(launch) ? tuned_run(reducer, launch, flags.ended)
                                       : operands_run(reducer, launch);
    case LAUNCH_SEGMENTS:
        return segments_run(reducer, &launch->segments);
    case LAUNCH_MERGE:
        return merge_run(reducer, launch);
    case LAUNCH_ADD:
        return add_run(reducer, &launch->words);
    case LAUNCH_CLEAR:
        return cudaMemsetAsync(ref_address(launch->words.to), 0,
                               (size_t)launch->words.count * sizeof(int64_t), reducer->stream);
    default:
        return table_run(reducer, launch, flags.changed);
    }
}

cudaError_t cuda_launch(struct cuda_reducer *reducer, cudaStream_t stream,
                        const struct launch *launch, struct cuda_flags flags)
{
    reducer->stream = stream;
    reducer->overflow = flags.overflow;
    cudaError_t error = launch_run(reducer, launch, flags);
    scratch_give_back(reducer);
    return error;
}
