// The heaps of top-k's table (top.h), as one thread works on them.
#pragma once

#include "kernels/ops/top.h"

struct heap {
    GLOBAL struct top_entry *entries;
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

SCALAR_FUNCTION struct heap heap_of(const struct top *top, const GLOBAL int64_t *row, int direction)
{
    const struct heap heap = {(GLOBAL struct top_entry *)row + direction * top->k, top->k,
                              form_of(top->dtype), top->magnitudes, top->least[direction]};
    return heap;
}

SCALAR_FUNCTION struct rank rank_of(const struct heap *heap, struct top_entry entry)
{
    const uint64_t key =
        top_key(heap->form, entry.bits & form_ones(heap->form), heap->magnitudes, heap->least);
    return (struct rank){entry.number ? key : 0, entry.number - 1};
}

SCALAR_FUNCTION bool rank_beats(struct rank rank, struct rank other)
{
    return (rank.key > other.key) | ((rank.key == other.key) & (rank.index < other.index));
}

SCALAR_FUNCTION void heap_replace_root(const struct heap *heap, struct top_entry entry)
{
    GLOBAL struct top_entry *entries = heap->entries;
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

SCALAR_FUNCTION void heap_offer(const struct heap *heap, struct top_entry entry)
{
    if (rank_beats(rank_of(heap, entry), rank_of(heap, heap->entries[0])))
        heap_replace_root(heap, entry);
}

// Best first.
SCALAR_FUNCTION void heap_sort(struct heap heap)
{
    while (heap.size > 1) {
        const struct top_entry worst = heap.entries[0], last = heap.entries[--heap.size];
        heap_replace_root(&heap, last);
        heap.entries[heap.size] = worst;
    }
}

SCALAR_FUNCTION void top_row_merge(const struct top *top, GLOBAL int64_t *row,
                                   const GLOBAL int64_t *other, int64_t index_shift)
{
    for (int direction = 0; direction < top->direction_count; direction++) {
        const struct heap heap = heap_of(top, row, direction);
        const GLOBAL struct top_entry *entries = heap_of(top, other, direction).entries;
        for (int64_t i = 0; i < top->k; i++)
            if (entries[i].number)
                heap_offer(&heap, (struct top_entry){entries[i].bits,
                                                     entries[i].number + (uint64_t)index_shift});
    }
}

// Where there is no element it is what `max` or `min` gives for none.
SCALAR_FUNCTION void top_element_store(GLOBAL void *result, int64_t place, const struct heap *heap,
                                       struct top_entry entry)
{
    const struct form form = heap->form;
    uint64_t bits = entry.bits & form_ones(form);
    if (form.kind == KIND_FLOAT) {
        const bool is_number = entry.number && !bits_are_nan(form, bits);
        if (form.bits == 64)
            ((GLOBAL uint64_t *)result)[place] = is_number ? bits : UINT64_C(0x7ff8) << 48;
        else if (form.bits == 32)
            ((GLOBAL uint32_t *)result)[place] = is_number ? (uint32_t)bits : 0x7fc00000;
        else
            ((GLOBAL float *)result)[place] =
                is_number ? (float)key_real(form, key_of(form, bits, false), false) : NAN;
        return;
    }
    if (!entry.number)
        bits =
            (heap->least ? form_ones(form) : 0) ^ (form.kind == KIND_SIGNED ? form_sign(form) : 0);
    bits_store(result, place, form.bits / 8, form.kind == KIND_BOOL ? bits != 0 : bits);
}

// Either result may be NULL.
SCALAR_FUNCTION void heap_store(GLOBAL void *elements, GLOBAL int64_t *indices, int64_t output,
                                const struct heap *sorted)
{
    for (int64_t i = 0; i < sorted->size; i++) {
        if (elements)
            top_element_store(elements, output * sorted->size + i, sorted, sorted->entries[i]);
        if (indices)
            indices[output * sorted->size + i] = (int64_t)(sorted->entries[i].number - 1);
    }
}
