// Chooses a launch's code, and runs those that work on words alone.
#include "kernels/cpu/launch.h"

#include "kernels/cpu/sweep.h"
#include "kernels/devices/transfer.h"
#include "kernels/plan/arithmetic.h"

enum {
    TASK_WORDS = 64 << 10,
    TASK_OUTPUTS = 4096,
    MERGED_OUTPUTS = 64, // at once
    MERGED_PITCH = MERGED_OUTPUTS + CPU_MAX_LANES,
};

struct merging {
    const struct word_arguments *words;
    const struct cpu_merger *mergers;
};

static void states_read(struct states states, const int64_t *stored, int words, int outputs)
{
    for (int i = 0; i < outputs; i++)
        for (int word = 0; word < words; word++)
            states.words[word * states.pitch + i] = stored[i * words + word];
    states_pad(states, words, outputs);
}

static void indices_shift(int64_t *indices, int count, int64_t shift)
{
    for (int i = 0; i < count; i++)
        if (indices[i] != INT64_MAX)
            indices[i] = (int64_t)((uint64_t)indices[i] + (uint64_t)shift);
}

static void merging_run_task(void *context, int64_t task)
{
    const struct merging *merging = context;
    const struct word_arguments *arguments = merging->words;
    const struct reduction *reduction = arguments->reduction;
    const int words = reduction_words(reduction);
    int64_t columns[2][STATES_MAX_WORDS * MERGED_PITCH];
    const struct states own = {columns[0], MERGED_PITCH};
    const struct states saved = {columns[1], MERGED_PITCH};

    const int64_t end = lesser((task + 1) * TASK_OUTPUTS, arguments->count);
    for (int64_t first = task * TASK_OUTPUTS; first < end; first += MERGED_OUTPUTS) {
        const int outputs = (int)lesser(MERGED_OUTPUTS, end - first);
        int64_t *stored = (int64_t *)ref_address(arguments->to) + first * words;
        states_read(own, stored, words, outputs);
        states_read(saved, (const int64_t *)ref_address(arguments->from) + first * words, words,
                    outputs);
        for (int i = 0; i < reduction->pass_count; i++) {
            const struct pass *pass = &reduction->passes[i];
            const struct states others = states_of_pass(saved, pass);
            if (pass->index_word >= 0)
                indices_shift(others.words + pass->index_word * others.pitch, outputs,
                              arguments->index_shift);
            merging->mergers[pass->accumulator].merge(states_of_pass(own, pass), others, outputs);
        }
        for (int i = 0; i < outputs; i++)
            for (int word = 0; word < words; word++)
                stored[i * words + word] = own.words[word * own.pitch + i];
    }
}

static void cpu_merge(const struct cpu_path *path, struct pool *pool,
                      const struct word_arguments *words)
{
    struct merging merging = {words, cpu_path_class(path, words->reduction, words->dtype)->mergers};
    pool_run(pool, divide_up(words->count, TASK_OUTPUTS), merging_run_task, &merging);
}

static void words_add(void *context, int64_t task)
{
    const struct word_arguments *words = context;
    const int64_t end = lesser((task + 1) * TASK_WORDS, words->count);
    uint64_t *to = ref_address(words->to);
    const uint64_t *from = ref_address(words->from);
    for (int64_t i = task * TASK_WORDS; i < end; i++)
        to[i] += from[i];
}

static void words_clear(void *context, int64_t task)
{
    const struct word_arguments *words = context;
    const int64_t first = task * TASK_WORDS;
    memset((int64_t *)ref_address(words->to) + first, 0,
           lesser(TASK_WORDS, words->count - first) * sizeof(int64_t));
}

static int cpu_reduce_segments(const struct cpu_path *path, struct pool *pool,
                               const struct segment_arguments *all)
{
    struct target target = *all->target;
    int64_t index = all->first_index;
    int error = 0;
    for (int i = 0; i < all->count && !error; i++) {
        const struct segment *segment = &all->segments[i];
        struct plan plan = {.dtype = all->dtype,
                            .rank = 1,
                            .offset = segment->data.offset,
                            .first_output = all->joined ? 0 : i,
                            .first_index = index,
                            .axes = {{.extent = segment->length,
                                      .stride = dtype_size(all->dtype),
                                      .step = all->reduction->indexed,
                                      .reduced = true}}};
        if (all->joined) {
            target.first = all->target->first && i == 0;
            target.last = all->target->last && i == all->count - 1;
            index += segment->length;
        }
        error =
            cpu_reduce(path, pool,
                       &(struct launch){.kind = LAUNCH_REDUCE,
                                        .plan = &plan,
                                        .operands = {{{.data = segment->data.buffer}, all->dtype}},
                                        .reduce = {all->reduction, &target}});
    }
    return error;
}

int cpu_launch(const struct cpu_path *path, struct pool *pool, const struct launch *launch)
{
    const struct memory *input = &launch->operands[ROLE_INPUT].memory;
    switch (launch->kind) {
    case LAUNCH_COPY:
        return transfer_run(pool, launch->plan, &(struct source){input->data, input->descriptor},
                            launch->destination.data);
    case LAUNCH_REDUCE:
        return cpu_reduce(path, pool, launch);
    case LAUNCH_SEGMENTS:
        return cpu_reduce_segments(path, pool, &launch->segments);
    case LAUNCH_COUNT:
        return cpu_count(path, pool, launch);
    case LAUNCH_RANK:
        return cpu_rank(pool, launch);
    case LAUNCH_SELECT:
        cpu_select(path, pool, launch);
        break;
    case LAUNCH_MERGE:
        cpu_merge(path, pool, &launch->words);
        break;
    case LAUNCH_ADD:
    case LAUNCH_CLEAR:
        pool_run(pool, divide_up(launch->words.count, TASK_WORDS),
                 launch->kind == LAUNCH_ADD ? words_add : words_clear, (void *)&launch->words);
        break;
    }
    return 0;
}
