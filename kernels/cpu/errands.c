// Chooses an errand's code, and runs those that work on words alone.
#include "kernels/cpu/errands.h"

#include "kernels/cpu/sweep.h"
#include "kernels/plan/arithmetic.h"

enum {
    TASK_WORDS = 64 << 10,
    TASK_OUTPUTS = 4096,
    MERGED_OUTPUTS = 64, // at once
    MERGED_PITCH = MERGED_OUTPUTS + CPU_MAX_LANES,
};

struct merging {
    const struct errand *errand;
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
    const struct errand *errand = merging->errand;
    const struct reduction *reduction = errand->reduction;
    const int words = reduction_words(reduction);
    int64_t columns[2][STATES_MAX_WORDS * MERGED_PITCH];
    const struct states own = {columns[0], MERGED_PITCH};
    const struct states saved = {columns[1], MERGED_PITCH};

    const int64_t end = lesser((task + 1) * TASK_OUTPUTS, errand->count);
    for (int64_t first = task * TASK_OUTPUTS; first < end; first += MERGED_OUTPUTS) {
        const int outputs = (int)lesser(MERGED_OUTPUTS, end - first);
        int64_t *stored = errand->words + first * words;
        states_read(own, stored, words, outputs);
        states_read(saved, errand->saved + first * words, words, outputs);
        for (int i = 0; i < reduction->pass_count; i++) {
            const struct pass *pass = &reduction->passes[i];
            const struct states others = states_of_pass(saved, pass);
            if (pass->index_word >= 0)
                indices_shift(others.words + pass->index_word * others.pitch, outputs,
                              errand->index_shift);
            merging->mergers[pass->accumulator].merge(states_of_pass(own, pass), others, outputs);
        }
        for (int i = 0; i < outputs; i++)
            for (int word = 0; word < words; word++)
                stored[i * words + word] = own.words[word * own.pitch + i];
    }
}

static void errand_merge(const struct cpu_path *path, struct pool *pool,
                         const struct errand *errand)
{
    struct merging merging = {
        errand, cpu_path_class(path, errand->reduction, errand->plan->dtype)->mergers};
    pool_run(pool, divide_up(errand->count, TASK_OUTPUTS), merging_run_task, &merging);
}

static void words_add(void *context, int64_t task)
{
    const struct errand *errand = context;
    const int64_t end = lesser((task + 1) * TASK_WORDS, errand->count);
    uint64_t *words = (uint64_t *)errand->words;
    const uint64_t *saved = (const uint64_t *)errand->saved;
    for (int64_t i = task * TASK_WORDS; i < end; i++)
        words[i] += saved[i];
}

static void words_clear(void *context, int64_t task)
{
    const struct errand *errand = context;
    const int64_t first = task * TASK_WORDS;
    memset(errand->words + first, 0, lesser(TASK_WORDS, errand->count - first) * sizeof(int64_t));
}

int cpu_run(const struct cpu_path *path, struct pool *pool, const struct errand *errand)
{
    switch (errand->kind) {
    case ERRAND_ZIP:
        return errand_zip(path, pool, errand);
    case ERRAND_COUNT:
        return errand_count(path, pool, errand);
    case ERRAND_RANK:
        errand_rank(pool, errand);
        break;
    case ERRAND_SELECT:
        errand_select(path, pool, errand);
        break;
    case ERRAND_MERGE:
        errand_merge(path, pool, errand);
        break;
    case ERRAND_ADD:
        pool_run(pool, divide_up(errand->count, TASK_WORDS), words_add, (void *)errand);
        break;
    case ERRAND_CLEAR:
        pool_run(pool, divide_up(errand->count, TASK_WORDS), words_clear, (void *)errand);
        break;
    }
    return 0;
}
