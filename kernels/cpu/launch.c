// Chooses a launch's code, and runs those that work on words alone.
#include "kernels/cpu/launch.h"

#include "kernels/cpu/delivery.h"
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
    struct slot_layout layout;
};

static void indices_shift(int64_t *indices, int count, int64_t shift)
{
    for (int i = 0; i < count; i++)
        if (indices[i] != INT64_MAX)
            indices[i] = (int64_t)((uint64_t)indices[i] + (uint64_t)shift);
}

static void pass_merge(const struct merging *merging, int number, int64_t first, int outputs)
{
    const struct word_arguments *arguments = merging->words;
    const struct pass *pass = &arguments->reduction->passes[number];
    const struct slot_map *map = &merging->layout.maps[number];
    const int words = pass->state_words, pitch = merging->layout.words;
    int64_t *slots = (int64_t *)ref_address(arguments->to) + first * pitch;
    const int64_t *saved = (const int64_t *)ref_address(arguments->from) + first * pitch;
    int64_t columns[2][PASS_MAX_WORDS * MERGED_PITCH];
    const struct states own = {columns[0], MERGED_PITCH}, others = {columns[1], MERGED_PITCH};

    for (int i = 0; i < outputs; i++) {
        slot_read(own, i, slots + i * pitch, map, words);
        slot_read(others, i, saved + i * pitch, map, words);
        if (map->total != NOT_KEPT)
            total_merge(slots + i * pitch + map->total, map->format,
                        saved + i * pitch + map->total);
    }
    states_pad(own, words, outputs);
    states_pad(others, words, outputs);
    if (pass->index_word >= 0)
        indices_shift(others.words + pass->index_word * others.pitch, outputs,
                      arguments->index_shift);
    merging->mergers[pass->accumulator].merge(own, others, outputs);
    for (int i = 0; i < outputs; i++)
        slot_write(slots + i * pitch, map, words, own, i);
}

static void merging_run_task(void *context, int64_t task)
{
    const struct merging *merging = context;
    const int64_t end = lesser((task + 1) * TASK_OUTPUTS, merging->words->count);
    for (int64_t first = task * TASK_OUTPUTS; first < end; first += MERGED_OUTPUTS)
        for (int pass = 0; pass < merging->words->reduction->pass_count; pass++)
            pass_merge(merging, pass, first, (int)lesser(MERGED_OUTPUTS, end - first));
}

static void cpu_merge(const struct cpu_path *path, struct pool *pool,
                      const struct word_arguments *words)
{
    struct merging merging = {
        .words = words, .mergers = cpu_path_class(path, words->reduction, words->dtype)->mergers};
    slot_layout_init(&merging.layout, words->reduction, words->dtype);
    pool_run(pool, divide_up(words->count, TASK_OUTPUTS), merging_run_task, &merging);
}

static void counters_add(void *context, int64_t task)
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
    if (launch->group_count > 0)
        return cpu_grouped(path, pool, launch);
    switch (launch->kind) {
    case LAUNCH_COPY:
        return transfer_run(pool, launch->plan,
                            &(struct source){input->data, input->descriptor, NULL},
                            launch->destination.data);
    case LAUNCH_REDUCE:
        return cpu_reduce(path, pool, launch);
    case LAUNCH_SUM_GROUPS: // which has labels
        __builtin_unreachable();
    case LAUNCH_SEGMENTS:
        return cpu_reduce_segments(path, pool, &launch->segments);
    case LAUNCH_COUNT:
        return launch->operands[ROLE_OTHER].dtype ? cpu_weigh(path, pool, launch)
                                                  : cpu_count(path, pool, launch);
    case LAUNCH_RANK:
        return cpu_rank(pool, launch);
    case LAUNCH_SELECT:
        return cpu_select(path, pool, launch);
    case LAUNCH_TOP_ADD:
        return cpu_top_add(path, pool, launch);
    case LAUNCH_TOP_STORE:
        return cpu_top_store(pool, launch);
    case LAUNCH_TOP_MERGE:
        cpu_top_merge(pool, &launch->words);
        break;
    case LAUNCH_MERGE:
        cpu_merge(path, pool, &launch->words);
        break;
    case LAUNCH_ADD:
    case LAUNCH_CLEAR:
        pool_run(pool, divide_up(launch->words.count, TASK_WORDS),
                 launch->kind == LAUNCH_ADD ? counters_add : words_clear, (void *)&launch->words);
        break;
    }
    return 0;
}
