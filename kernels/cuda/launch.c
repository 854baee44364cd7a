// Runs a launch: chooses its kernels, and queues those that work on saved words.
#include "kernels/cuda/indexed_params.h"
#include "kernels/cuda/reducer.h"
#include "kernels/plan/arithmetic.h"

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
    error = reducer_launch_each(part->reducer, cuda_stage_kernel, params.outputs, &params);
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
    return reducer_launch_each(reducer, cuda_add_kernel, words->count, &params);
}

static cudaError_t words_clear(const struct cuda_reducer *reducer, int64_t *words, int64_t count)
{
    struct add_params params = {.words = words, .count = count};
    const int64_t blocks = divide_up(count, (int64_t)BLOCK_THREADS * CLEAR_WORDS);
    return reducer_launch_each(reducer, cuda_clear_kernel, blocks * BLOCK_THREADS, &params);
}

static cudaError_t launch_run(struct cuda_reducer *reducer, const struct launch *launch)
{
    switch (launch->kind) {
    case LAUNCH_REDUCE:
        return launch_is_plain(launch) ? tuned_run(reducer, launch, reducer->flags.ended)
                                       : operands_run(reducer, launch);
    case LAUNCH_SEGMENTS:
        return segments_run(reducer, &launch->segments);
    case LAUNCH_SUM_GROUPS:
        return sum_groups_run(reducer, launch);
    case LAUNCH_TOP_ADD:
    case LAUNCH_TOP_STORE:
    case LAUNCH_TOP_MERGE:
        return top_run(reducer, launch);
    case LAUNCH_MERGE:
        return merge_run(reducer, launch);
    case LAUNCH_ADD:
        return add_run(reducer, &launch->words);
    case LAUNCH_CLEAR:
        return words_clear(reducer, ref_address(launch->words.to), launch->words.count);
    default:
        return table_run(reducer, launch);
    }
}

cudaError_t cuda_launch(struct cuda_reducer *reducer, cudaStream_t stream,
                        const struct launch *launch, struct cuda_flags flags)
{
    reducer->stream = stream;
    reducer->flags = flags;
    cudaError_t error = launch_run(reducer, launch);
    scratch_give_back(reducer);
    return error;
}
