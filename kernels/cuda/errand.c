// Launches the kernels of errands.
#include "kernels/cuda/errand_launch.h"
#include "kernels/cuda/reducer.h"
#include "kernels/plan/arithmetic.h"

enum {
    // For each multiprocessor: several waves, so that an uneven last one costs little.
    ZIP_BLOCKS = 12,
    COUNT_BLOCKS = 8,
    MIN_SPLIT_BYTES = 32 << 10,
    // Two inputs have large states and short runs. With these, a part's fit the scratch.
    PAIR_PART_ELEMENTS = 1 << 29,
    PAIR_PART_MIN_OUTPUTS = 64,
    UNSPLIT_LENGTH = 256, // even in handfuls that are nearly empty, one lane can take it
    BYTE_PATTERNS = 256,
};

static const struct errand_kernels *const kernel_tables[DTYPE_END] = {
#define X(constant, ...) [DTYPE_##constant] = &errand_kernels_##constant,
    DTYPE_LIST(X)
#undef X
};

static int64_t stroll_blocks(const struct stroll *stroll)
{
    return (int64_t)stroll->groups.divisor * stroll->splits;
}

static const void *zip_kernel(enum accumulator accumulator, enum dtype dtype, enum dtype other)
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

static cudaError_t zip_read(struct part *part)
{
    if (plan_length(&part->plan) == 0)
        return part_merge(part, 0);
    const struct errand *errand = part->errand;
    const enum accumulator accumulator = part->pass->accumulator;
    const struct pair_kernels *pairs = pair_kernels_of(accumulator);
    const int size = dtype_size(part->plan.dtype);
    const int other_size = pairs ? dtype_size(errand->other_dtype) : 1;
    const int64_t split_bytes = plan_outputs(&part->plan) * part_state_bytes(part);
    const struct stroll_terms terms = {
        .handful = pairs ? pair_handful(size, other_size) : handful_elements(size),
        .bunch = pairs ? PAIR_BATCH : bunch_elements(size),
        .max_block_outputs = BLOCK_THREADS,
        .blocks = (int64_t)part->reducer->card.multiprocessors * ZIP_BLOCKS,
        .min_split_bytes = MIN_SPLIT_BYTES,
        .max_splits = SCRATCH_BYTES / split_bytes,
        .max_lane_elements = LANE_MAX_BYTES / (pairs ? (int)sizeof(double) : size),
    };
    struct zip_launch launch = {.dtype = part->plan.dtype, .other_dtype = errand->other_dtype};
    stroll_init(&launch.stroll, &part->plan, errand, &terms);

    const int64_t splits = launch.stroll.splits;
    const bool partial = splits > 1 || !part->target->first || !part->target->last;
    struct plan plan = part->plan;
    if (partial) {
        if (splits * split_bytes > SCRATCH_BYTES)
            return cudaErrorInvalidValue; // the chunk is beyond cuda_chunk_limits
        plan_number_outputs(&plan, &part->plan);
        stroll_init(&launch.stroll, &plan, errand, &terms);
    }
    sink_init(&launch.sink, part, &plan, partial);
    cudaError_t error =
        reducer_launch(part->reducer, zip_kernel(accumulator, plan.dtype, errand->other_dtype),
                       stroll_blocks(&launch.stroll), BLOCK_THREADS,
                       (int64_t)BLOCK_THREADS * part_state_bytes(part), &launch);
    return error || !partial ? error : part_merge(part, splits);
}

static cudaError_t zip_run(struct cuda_reducer *reducer, const struct errand *errand)
{
    const struct plan *plan = errand->plan;
    if (!errand->mask && !errand->reduction->paired)
        return cuda_reduce(reducer, errand->reduction, plan, errand->input, false, errand->target,
                           NULL);
    // Brief reductions are never split, and so need no scratch however many they are.
    const int64_t length = greater(plan_length(plan), 1);
    const bool direct = errand->target->first && errand->target->last && length <= UNSPLIT_LENGTH;
    int64_t outputs = direct ? INT32_MAX : PART_OUTPUTS;
    if (errand->reduction->paired && !direct)
        outputs = clamp(PAIR_PART_ELEMENTS / length, PAIR_PART_MIN_OUTPUTS, PART_OUTPUTS);
    struct part part = {.reducer = reducer, .target = errand->target, .errand = errand};
    return parts_run(&part, errand->reduction, plan, outputs, zip_read, &(uint32_t *){NULL});
}

static enum count_kind binning_count_kind(const struct binning *binning)
{
    if (binning->kind == BINNING_DIGIT)
        return binning->first ? COUNT_FIRST_DIGIT : COUNT_LATER_DIGIT;
    return binning->kind == BINNING_EDGES ? COUNT_EDGES : COUNT_ROUNDED;
}

static cudaError_t count_run(struct cuda_reducer *reducer, const struct errand *errand,
                             const struct plan *plan)
{
    const struct binning *binning = errand->binning;
    const int size = dtype_size(plan->dtype);
    const bool by_patterns = binning->kind == BINNING_EDGES && size == 1;
    const int64_t slots = (by_patterns ? BYTE_PATTERNS : binning->row_words) + 1;
    // Clearing and flushing a row pays only if it gets about as many elements as it has counters.
    const bool shared = slots <= COUNT_SHARED_WORDS && slots <= plan_length(plan);
    const struct stroll_terms terms = {
        .handful = handful_elements(size),
        .bunch = bunch_elements(size),
        .max_block_outputs = shared ? COUNT_SHARED_WORDS / slots : BLOCK_THREADS,
        .blocks = (int64_t)reducer->card.multiprocessors * COUNT_BLOCKS,
        .min_split_bytes = (int64_t)MIN_SPLIT_BYTES * size,
        .max_splits = INT32_MAX,
        .max_lane_elements = INT32_MAX,
    };
    struct count_launch launch = {.binning = *binning,
                                  .cursors = errand->cursors,
                                  .table = errand->words,
                                  .first_output = plan->first_output,
                                  .spare = (uint32_t)(shared ? slots - 1 : binning->row_words),
                                  .copies = 1};
    stroll_init(&launch.stroll, plan, errand, &terms);
    const int64_t words = shared ? slots * launch.stroll.block_outputs : 0;
    while (launch.copies < lesser(launch.stroll.along.divisor, WARP_THREADS) &&
           words * launch.copies * 2 <= COUNT_SHARED_WORDS)
        launch.copies *= 2;
    return reducer_launch(reducer,
                          kernel_tables[plan->dtype]->count[binning_count_kind(binning)][shared],
                          stroll_blocks(&launch.stroll), BLOCK_THREADS,
                          words * launch.copies * (int64_t)sizeof(uint32_t), &launch);
}

// An odd multiple of what a team reads at once, so that the teams of a warp use different banks.
static int64_t slice_pitch(int64_t length, int size, int64_t team)
{
    const int64_t stride = clamp(team * size, greater(size, 4), 4 * WARP_THREADS);
    return (divide_up(length * size, stride) | 1) * stride;
}

static cudaError_t select_run(struct cuda_reducer *reducer, const struct errand *errand,
                              const struct plan *plan)
{
    const int size = dtype_size(plan->dtype);
    const int64_t length = plan_length(plan);
    int64_t team = 1;
    while (team < BLOCK_THREADS &&
           (BLOCK_THREADS / team * slice_pitch(length, size, team) > SELECT_SHARED_BYTES ||
            BLOCK_THREADS / team >= 2 * plan_outputs(plan)))
        team *= 2;
    struct select_launch launch = {.quantiles = *errand->quantiles,
                                   .first_output = plan->first_output,
                                   .length = (uint32_t)length,
                                   .pitch = (uint32_t)slice_pitch(length, size, team),
                                   .team = (uint32_t)team};
    const struct stroll_terms terms = {.handful = handful_elements(size),
                                       .bunch = bunch_elements(size),
                                       .max_block_outputs = BLOCK_THREADS / team,
                                       .min_split_bytes = 1,
                                       .max_splits = 1,
                                       .max_lane_elements = INT32_MAX};
    stroll_init(&launch.stroll, plan, errand, &terms);
    return reducer_launch(reducer, kernel_tables[plan->dtype]->select,
                          stroll_blocks(&launch.stroll), BLOCK_THREADS,
                          (int64_t)launch.stroll.block_outputs * launch.pitch, &launch);
}

static cudaError_t rank_run(struct cuda_reducer *reducer, const struct errand *errand,
                            const struct plan *plan)
{
    struct rank_launch launch = {.binning = *errand->binning,
                                 .quantiles = *errand->quantiles,
                                 .cursors = errand->cursors,
                                 .table = errand->words,
                                 .changed = errand->changed,
                                 .first_output = plan->first_output,
                                 .dtype = plan->dtype};
    stroll_init_outputs(&launch.stroll, plan);
    return reducer_launch(reducer, cuda_rank_kernel, launch.stroll.outputs, BLOCK_THREADS, 0,
                          &launch);
}

static cudaError_t merge_read(struct part *part)
{
    const struct errand *errand = part->errand;
    struct stage_launch launch = {
        .partials = part->reducer->scratch,
        .saved =
            errand->saved + part->plan.first_output * part->slot_words + part->pass->first_word,
        .outputs = (uint32_t)plan_outputs(&part->plan),
        .words = part->pass->state_words,
        .slot_words = part->slot_words,
        .index_word = part->pass->index_word,
        .index_shift = errand->index_shift,
    };
    cudaError_t error =
        reducer_launch(part->reducer, cuda_stage_kernel, divide_up(launch.outputs, BLOCK_THREADS),
                       BLOCK_THREADS, 0, &launch);
    return error ? error : part_merge(part, 1);
}

static cudaError_t merge_run(struct cuda_reducer *reducer, const struct errand *errand)
{
    const struct plan outputs = {
        .dtype = errand->plan->dtype, .rank = 1, .axes = {{.extent = errand->count, .step = 1}}};
    const struct target target = {.states = errand->words, .states_span_result = true};
    struct part part = {.reducer = reducer, .target = &target, .errand = errand};
    return parts_run(&part, errand->reduction, &outputs, PART_OUTPUTS, merge_read,
                     &(uint32_t *){NULL});
}

static cudaError_t add_run(struct cuda_reducer *reducer, const struct errand *errand)
{
    struct add_launch launch = {errand->words, errand->saved, errand->count};
    return errand->count == 0
               ? cudaSuccess
               : reducer_launch(reducer, cuda_add_kernel, divide_up(errand->count, BLOCK_THREADS),
                                BLOCK_THREADS, 0, &launch);
}

cudaError_t cuda_run(struct cuda_reducer *reducer, const struct errand *errand)
{
    switch (errand->kind) {
    case ERRAND_ZIP:
        return zip_run(reducer, errand);
    case ERRAND_MERGE:
        return merge_run(reducer, errand);
    case ERRAND_ADD:
        return add_run(reducer, errand);
    case ERRAND_CLEAR:
        return cudaMemsetAsync(errand->words, 0, (size_t)errand->count * sizeof(int64_t),
                               reducer->stream);
    default:
        break;
    }
    struct plan plan;
    plan_trim(&plan, errand->plan);
    if (plan_outputs(&plan) == 0 || (errand->kind == ERRAND_COUNT && plan_length(&plan) == 0))
        return cudaSuccess;
    return errand->kind == ERRAND_COUNT  ? count_run(reducer, errand, &plan)
           : errand->kind == ERRAND_RANK ? rank_run(reducer, errand, &plan)
                                         : select_run(reducer, errand, &plan);
}
