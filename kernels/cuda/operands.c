// Launches the reductions that read more than their input: a mask, a second input or labels.
#include "kernels/cuda/indexed_params.h"
#include "kernels/cuda/runs.h"
#include "kernels/plan/arithmetic.h"

enum {
    OPERANDS_BLOCKS =
        12, // for each multiprocessor: several waves, so that an uneven last one costs little
    // Two inputs have large states and short runs. With these, a part's fit the scratch.
    PAIR_PART_ELEMENTS = 1 << 29,
    PAIR_PART_MIN_OUTPUTS = 64,
    UNSPLIT_LENGTH = 256, // even in fragments that are nearly empty, one lane can take it
};

static const void *operands_kernel(enum accumulator accumulator, enum dtype dtype, enum dtype other)
{
    const struct pair_kernels *pairs = pair_kernels_of(accumulator);
    if (!pairs)
        return indexed_kernels_of(dtype)->masked[accumulator];
    if (accumulator == ACCUMULATOR_difference && lesser(dtype, other) >= DTYPE_F16 &&
        greater(dtype, other) <= DTYPE_F32)
        return cuda_usual_difference_kernels[dtype - DTYPE_F16][other - DTYPE_F16];
    return pairs->pairs[__builtin_ctz((unsigned)dtype_size(dtype))]
                       [__builtin_ctz((unsigned)dtype_size(other))];
}

static const void *grouped_kernel(enum accumulator accumulator, enum dtype dtype)
{
    return accumulator == ACCUMULATOR_weighted_sum ? cuda_grouped_weighted_sum_kernel
           : accumulator == ACCUMULATOR_weighted_moments
               ? cuda_grouped_weighted_moments_kernel
               : indexed_kernels_of(dtype)->grouped[accumulator];
}

struct choice {
    const void *kernel;
    int items; // for each thread, in one step
};

static struct choice kernel_choose(const struct part *part)
{
    const struct launch_operand *operands = part->launch->operands;
    const enum accumulator accumulator = part->pass->accumulator;
    const enum dtype dtype = part->plan.dtype, other = operands[ROLE_OTHER].dtype;
    const bool paired = pair_kernels_of(accumulator);
    const int size = dtype_size(dtype);
    if (part->runs)
        return (struct choice){grouped_kernel(accumulator, dtype),
                               paired ? PAIR_BATCH : gathered_items(accumulator, size)};
    if (accumulator == ACCUMULATOR_weighted_moments && dtype == DTYPE_F32 && other == DTYPE_F32 &&
        !operands[ROLE_MASK].dtype && !part->pass->options.omit_nan)
        return (struct choice){cuda_usual_weighted_moments_kernel, WEIGHTED_ITEMS};
    return (struct choice){operands_kernel(accumulator, dtype, other),
                           paired ? pair_items_per_thread(size, dtype_size(other))
                                  : items_per_thread(size)};
}

// The states of pieces have places in the sorted list, where indices belong.
static cudaError_t pieces_reindex(const struct part *part, int64_t count)
{
    if (!part->runs || part->pass->index_word == NO_INDEX)
        return cudaSuccess;
    struct reindex_params params = {part->reducer->scratch + part->pass->index_word * count,
                                    (uint32_t)count, part->runs->indices, part->plan.first_index};
    return reducer_launch_each(part->reducer, cuda_reindex_kernel, count, &params);
}

static cudaError_t operands_read(struct part *part)
{
    if (plan_length(&part->plan) == 0)
        return part_merge(part, 0);
    const struct launch *launch = part->launch;
    const struct choice choice = kernel_choose(part);
    const bool pairs = pair_kernels_of(part->pass->accumulator);
    // A lane's first steps are slow, until its pivot has settled.
    const bool settles = part->pass->accumulator == ACCUMULATOR_weighted_moments;
    const int size = dtype_size(part->plan.dtype);
    const int64_t split_bytes = plan_outputs(&part->plan) * part_state_bytes(part);
    const struct indexer_limits limits = {
        .items = choice.items,
        .width = pairs ? PAIR_BATCH : vector_width(size),
        .max_block_outputs = BLOCK_THREADS,
        .blocks = (int64_t)part->reducer->card.multiprocessors *
                  (settles ? PAIR_BLOCKS : OPERANDS_BLOCKS),
        .fills_waves = settles,
        .min_split_bytes = MIN_SPLIT_BYTES,
        .max_splits = SCRATCH_BYTES / split_bytes,
        .max_lane_elements = LANE_MAX_BYTES / (pairs ? (int)sizeof(double) : size),
    };
    struct operands_params params = {.dtype = part->plan.dtype,
                                     .other_dtype = launch->operands[ROLE_OTHER].dtype};
    indexer_init(&params.indexer, &part->plan, part->runs, launch, &limits);

    const int64_t splits = params.indexer.splits, outputs = params.indexer.outputs;
    const bool partial = splits > 1 || part->runs || !target_is_direct(part->target, part->pass);
    cudaError_t error =
        scratch_take(part->reducer, partial ? splits * outputs * part_state_bytes(part) : 0);
    if (error)
        return error;
    sink_init(&params.sink, part, &part->plan, partial);
    params.sink.outputs = (uint32_t)outputs;
    params.sink.first_index = part->runs ? 0 : part->plan.first_index;
    error = reducer_launch(part->reducer, choice.kernel, indexer_blocks(&params.indexer),
                           BLOCK_THREADS, (int64_t)BLOCK_THREADS * part_state_bytes(part), &params);
    if (error || !partial || (error = pieces_reindex(part, outputs)))
        return error;
    return part_merge(part, splits);
}

static cudaError_t groups_reduce(void *context, const struct plan *plan, const struct run_cut *runs)
{
    struct part *part = context;
    part->plan = part->slots = *plan;
    struct run_cut own = *runs;
    const struct reduction *reduction = part->launch->reduce.reduction;
    own.finishes_uncut = target_is_direct(part->target, reduction->passes);
    for (int i = 0; i < reduction->pass_count; i++)
        own.finishes_uncut &= reduction->passes[i].index_word == NO_INDEX;
    part->runs = &own;
    const cudaError_t error = passes_run(part, reduction, operands_read, &(uint32_t *){NULL});
    part->runs = NULL;
    return error;
}

static cudaError_t labelled_run(struct part *part, const struct reduction *reduction)
{
    struct run_limits limits = {.most_piece = LANE_MAX_BYTES / sizeof(double)};
    for (int i = 0; i < reduction->pass_count; i++)
        limits.piece_bytes = greater(limits.piece_bytes,
                                     reduction->passes[i].state_words * (int64_t)sizeof(int64_t));
    part_lay_out(part, reduction, part->launch->plan->dtype);
    part->reads = true;
    return runs_take(part->reducer, part->launch, limits, groups_reduce, part);
}

cudaError_t operands_run(struct cuda_reducer *reducer, const struct launch *launch)
{
    struct part part = {.reducer = reducer, .target = launch->reduce.target, .launch = launch};
    if (launch->group_count > 0)
        return labelled_run(&part, launch->reduce.reduction);
    const struct plan *plan = launch->plan;
    // Short reductions are never split, and so need no scratch however many they are.
    const int64_t length = greater(plan_length(plan), 1);
    const bool direct =
        plan_length(plan) == 0 ||
        (target_is_direct(launch->reduce.target, launch->reduce.reduction->passes) &&
         length <= UNSPLIT_LENGTH);
    int64_t outputs = direct ? INT32_MAX : PART_OUTPUTS;
    if (launch->reduce.reduction->paired && !direct)
        outputs = clamp(PAIR_PART_ELEMENTS / length, PAIR_PART_MIN_OUTPUTS, PART_OUTPUTS);
    return parts_run(&part, launch->reduce.reduction, plan, outputs, operands_read,
                     &(uint32_t *){NULL});
}
