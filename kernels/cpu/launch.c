// Chooses a launch's code, and runs those that work on words alone.
#include "kernels/cpu/launch.h"

#include "kernels/cpu/sweep.h"
#include "kernels/plan/arithmetic.h"

enum {
    TASK_WORDS = 64 << 10,
    TASK_OUTPUTS = 4096,
    MERGED_OUTPUTS = 64, // at once
    MERGED_PITCH = MERGED_OUTPUTS + CPU_MAX_LANES,
};

struct merging {
    const struct launch *launch;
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
    const struct launch *launch = merging->launch;
    const struct reduction *reduction = launch->reduction;
    const int words = reduction_words(reduction);
    int64_t columns[2][STATES_MAX_WORDS * MERGED_PITCH];
    const struct states own = {columns[0], MERGED_PITCH};
    const struct states saved = {columns[1], MERGED_PITCH};

    const int64_t end = lesser((task + 1) * TASK_OUTPUTS, launch->count);
    for (int64_t first = task * TASK_OUTPUTS; first < end; first += MERGED_OUTPUTS) {
        const int outputs = (int)lesser(MERGED_OUTPUTS, end - first);
        int64_t *stored = launch->words + first * words;
        states_read(own, stored, words, outputs);
        states_read(saved, launch->saved + first * words, words, outputs);
        for (int i = 0; i < reduction->pass_count; i++) {
            const struct pass *pass = &reduction->passes[i];
            const struct states others = states_of_pass(saved, pass);
            if (pass->index_word >= 0)
                indices_shift(others.words + pass->index_word * others.pitch, outputs,
                              launch->index_shift);
            merging->mergers[pass->accumulator].merge(states_of_pass(own, pass), others, outputs);
        }
        for (int i = 0; i < outputs; i++)
            for (int word = 0; word < words; word++)
                stored[i * words + word] = own.words[word * own.pitch + i];
    }
}

static void cpu_merge(const struct cpu_path *path, struct pool *pool, const struct launch *launch)
{
    struct merging merging = {
        launch, cpu_path_class(path, launch->reduction, launch->plan->dtype)->mergers};
    pool_run(pool, divide_up(launch->count, TASK_OUTPUTS), merging_run_task, &merging);
}

static void words_add(void *context, int64_t task)
{
    const struct launch *launch = context;
    const int64_t end = lesser((task + 1) * TASK_WORDS, launch->count);
    uint64_t *words = (uint64_t *)launch->words;
    const uint64_t *saved = (const uint64_t *)launch->saved;
    for (int64_t i = task * TASK_WORDS; i < end; i++)
        words[i] += saved[i];
}

static void words_clear(void *context, int64_t task)
{
    const struct launch *launch = context;
    const int64_t first = task * TASK_WORDS;
    memset(launch->words + first, 0, lesser(TASK_WORDS, launch->count - first) * sizeof(int64_t));
}

int cpu_launch(const struct cpu_path *path, struct pool *pool, const struct launch *launch)
{
    switch (launch->kind) {
    case LAUNCH_REDUCE:
        return cpu_reduce_operands(path, pool, launch);
    case LAUNCH_COUNT:
        return cpu_count(path, pool, launch);
    case LAUNCH_RANK:
        cpu_rank(pool, launch);
        break;
    case LAUNCH_SELECT:
        cpu_select(path, pool, launch);
        break;
    case LAUNCH_MERGE:
        cpu_merge(path, pool, launch);
        break;
    case LAUNCH_ADD:
        pool_run(pool, divide_up(launch->count, TASK_WORDS), words_add, (void *)launch);
        break;
    case LAUNCH_CLEAR:
        pool_run(pool, divide_up(launch->count, TASK_WORDS), words_clear, (void *)launch);
        break;
    }
    return 0;
}
