// Top-k. A kernel shortlists the elements of a slice that may enter its heap, which are few once
// that has filled.
#include "kernels/cpu/launch.h"
#include "kernels/cpu/table.h"
#include "kernels/plan/arithmetic.h"

#include <errno.h>
#include <stdlib.h>

enum {
    TASK_WORDS = 16 << 10
};

struct heap {
    struct top_entry *entries;
    int64_t size;
    struct form form;
    bool magnitudes;
    bool least;
};

// An entry, as it compares. An empty one has the lowest key, and an index that wraps to the
// highest.
struct rank {
    uint64_t key;
    uint64_t index;
};

static struct heap heap_of(const struct top *top, const int64_t *row, int direction)
{
    return (struct heap){(struct top_entry *)row + direction * top->k, top->k, form_of(top->dtype),
                         top->magnitudes, top->least[direction]};
}

static inline struct rank rank_of(const struct heap *heap, struct top_entry entry)
{
    const uint64_t key =
        top_key(heap->form, entry.bits & form_ones(heap->form), heap->magnitudes, heap->least);
    return (struct rank){entry.number ? key : 0, entry.number - 1};
}

static inline bool rank_beats(struct rank rank, struct rank other)
{
    return (rank.key > other.key) | ((rank.key == other.key) & (rank.index < other.index));
}

static void heap_replace_root(const struct heap *heap, struct top_entry entry)
{
    struct top_entry *entries = heap->entries;
    const struct rank rank = rank_of(heap, entry);
    int64_t place = 0;
    for (int64_t child = 1; child < heap->size; place = child, child = 2 * child + 1) {
        if (child + 1 < heap->size)
            child += rank_beats(rank_of(heap, entries[child]), rank_of(heap, entries[child + 1]));
        if (!rank_beats(rank, rank_of(heap, entries[child])))
            break;
        entries[place] = entries[child];
    }
    entries[place] = entry;
}

static inline void heap_offer(const struct heap *heap, struct top_entry entry)
{
    if (rank_beats(rank_of(heap, entry), rank_of(heap, heap->entries[0])))
        heap_replace_root(heap, entry);
}

// Best first.
static void heap_sort(struct heap heap)
{
    while (heap.size > 1) {
        const struct top_entry worst = heap.entries[0], last = heap.entries[--heap.size];
        heap_replace_root(&heap, last);
        heap.entries[heap.size] = worst;
    }
}

static void row_merge(const struct top *top, int64_t *row, const int64_t *other,
                      int64_t index_shift)
{
    for (int direction = 0; direction < top->direction_count; direction++) {
        const struct heap heap = heap_of(top, row, direction);
        const struct top_entry *entries = heap_of(top, other, direction).entries;
        for (int64_t i = 0; i < top->k; i++)
            if (entries[i].number)
                heap_offer(&heap, (struct top_entry){entries[i].bits,
                                                     entries[i].number + (uint64_t)index_shift});
    }
}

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

static uint64_t element_bits(const void *elements, int i, int bits)
{
    return bits == 8    ? ((const uint8_t *)elements)[i]
           : bits == 16 ? ((const uint16_t *)elements)[i]
           : bits == 32 ? ((const uint32_t *)elements)[i]
                        : ((const uint64_t *)elements)[i];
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
                element_bits(slice->elements, chosen[i], heap.form.bits),
                index_of(launch, slice, offset) + 1};
            if (!top->omit_nan || !bits_are_nan(heap.form, entry.bits))
                heap_offer(&heap, entry);
        }
    }
}

static void rows_merge(const struct table_job *job, int64_t *row, const int64_t *other)
{
    row_merge(job->launch->top.top, row, other, 0);
}

int cpu_top_add(const struct cpu_path *path, struct pool *pool, const struct launch *launch)
{
    const struct adding adding = {{.launch = launch,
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
        row_merge(words->top, to + i * each, from + i * each, words->index_shift);
}

void cpu_top_merge(struct pool *pool, const struct word_arguments *words)
{
    pool_run(pool, divide_up(words->count, task_rows(words->top)), merge_run_task, (void *)words);
}

struct storing {
    const struct launch *launch;
    _Atomic int error;
};

// Where there is no element it is what `max` or `min` gives for none.
static void element_store(void *result, int64_t place, const struct heap *heap,
                          struct top_entry entry)
{
    const struct form form = heap->form;
    uint64_t bits = entry.bits & form_ones(form);
    if (form.kind == KIND_FLOAT) {
        const double real = entry.number && !bits_are_nan(form, bits)
                                ? key_real(form, key_of(form, bits, false), false)
                                : NAN;
        if (form.bits == 64)
            ((double *)result)[place] = real;
        else
            ((float *)result)[place] = (float)real;
        return;
    }
    if (!entry.number)
        bits =
            (heap->least ? form_ones(form) : 0) ^ (form.kind == KIND_SIGNED ? form_sign(form) : 0);
    bits = form.kind == KIND_BOOL ? bits != 0 : bits;
    memcpy((char *)result + place * (form.bits / 8), &bits, form.bits / 8);
}

static void heap_store(const struct launch *launch, const struct heap *sorted, int64_t output)
{
    void *elements = ref_address(launch->top.results[sorted->least ? OP_BOTTOMK : OP_TOPK]);
    int64_t *indices = ref_address(launch->top.results[sorted->least ? OP_ARGBOTTOMK : OP_ARGTOPK]);
    for (int64_t i = 0; i < sorted->size; i++) {
        if (elements)
            element_store(elements, output * sorted->size + i, sorted, sorted->entries[i]);
        if (indices)
            indices[output * sorted->size + i] = (int64_t)(sorted->entries[i].number - 1);
    }
}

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
            heap_store(launch, &heap, plan_output_place(launch->plan, i));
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
