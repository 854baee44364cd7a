// Top-k. A kernel shortlists the elements of a slice that may enter its heap, which are few once
// that has filled.
#include "kernels/cpu/launch.h"
#include "kernels/cpu/table.h"
#include "kernels/ops/heap.h"
#include "kernels/plan/arithmetic.h"

#include <errno.h>
#include <stdlib.h>

enum {
    TASK_WORDS = 16 << 10
};

// ---- Adding -------------------------------------------------------------------------------------

struct adding {
    struct table_job job;
    const struct cpu_key_kernels *key_kernels;
};

static uint64_t index_of(const struct launch *launch, const struct slice *slice, int32_t offset)
{
    const int64_t index = slice->index + offset;
    return (uint64_t)(launch->index_list ? index_look_up(launch->index_list, slice->output, index)
                                         : index);
}

static void slice_add(const struct table_job *job, int64_t *row, const struct slice *slice)
{
    const struct launch *launch = job->launch;
    const struct top *top = launch->top.top;
    for (int direction = 0; direction < top->direction_count && slice->count > 0; direction++) {
        const struct heap heap = heap_of(top, row, direction);
        const struct rank worst = rank_of(&heap, heap.entries[0]);
        const bool ties_lose = index_of(launch, slice, slice->least_index_offset) >= worst.index;
        if (ties_lose && worst.key == form_ones(heap.form))
            continue;
        uint16_t chosen[SELECT_MAX_BYTES];
        const int count = ((const struct adding *)job)
                              ->key_kernels->shortlist(chosen, slice->elements, slice->count, top,
                                                       heap.least, worst.key + ties_lose);
        for (int i = 0; i < count; i++) {
            const int32_t offset = slice->index_offsets[slice_position(slice, chosen[i])];
            const struct top_entry entry = {
                bits_load(slice->elements, chosen[i], heap.form.bits / 8),
                index_of(launch, slice, offset) + 1};
            if (!top->omit_nan || !bits_are_nan(heap.form, entry.bits))
                heap_offer(&heap, entry);
        }
    }
}

static void rows_merge(const struct table_job *job, int64_t *row, const int64_t *other)
{
    top_row_merge(job->launch->top.top, row, other, 0);
}

int cpu_top_add(const struct cpu_path *path, struct pool *pool, const struct launch *launch)
{
    const struct adding adding = {{.path = path,
                                   .launch = launch,
                                   .rows = ref_address(launch->top.table),
                                   .row_words = top_row_words(launch->top.top),
                                   .add = slice_add,
                                   .merge = rows_merge},
                                  cpu_path_key_kernels(path, launch->plan->dtype)};
    return table_fill(&adding.job, pool);
}

// ---- Merging and storing ------------------------------------------------------------------------

static int64_t task_rows(const struct top *top)
{
    return divide_up(TASK_WORDS, top_row_words(top));
}

static void merge_run_task(void *context, int64_t task)
{
    const struct word_arguments *words = context;
    const int64_t rows = task_rows(words->top), each = top_row_words(words->top);
    int64_t *to = (void *)((char *)words->to.buffer + words->to.offset);
    const int64_t *from = (void *)((char *)words->from.buffer + words->from.offset);
    for (int64_t i = task * rows; i < lesser((task + 1) * rows, words->count); i++)
        top_row_merge(words->top, to + i * each, from + i * each, words->index_shift);
}

void cpu_top_merge(struct pool *pool, const struct word_arguments *words)
{
    pool_run(pool, divide_up(words->count, task_rows(words->top)), merge_run_task, (void *)words);
}

struct storing {
    const struct launch *launch;
    _Atomic int error;
};

static void store_run_task(void *context, int64_t task)
{
    struct storing *storing = context;
    const struct launch *launch = storing->launch;
    const struct top *top = launch->top.top;
    const int64_t rows = task_rows(top), each = top_row_words(top);
    int64_t *copy = malloc(each * sizeof *copy);
    if (!copy)
        storing->error = ENOMEM;
    for (int64_t i = task * rows; copy && i < lesser((task + 1) * rows, plan_outputs(launch->plan));
         i++) {
        memcpy(copy, (const int64_t *)ref_address(launch->top.table) + i * each,
               each * sizeof *copy);
        for (int direction = 0; direction < top->direction_count; direction++) {
            const struct heap heap = heap_of(top, copy, direction);
            heap_sort(heap);
            heap_store(ref_address(launch->top.results[heap.least ? OP_BOTTOMK : OP_TOPK]),
                       ref_address(launch->top.results[heap.least ? OP_ARGBOTTOMK : OP_ARGTOPK]),
                       plan_output_place(launch->plan, i), &heap);
        }
    }
    free(copy);
}

int cpu_top_store(struct pool *pool, const struct launch *launch)
{
    struct storing storing = {.launch = launch};
    pool_run(pool, divide_up(plan_outputs(launch->plan), task_rows(launch->top.top)),
             store_run_task, &storing);
    return storing.error;
}
