// The kernels that are the same for every dtype.
#include "kernels/opencl/kernels/repair.cl"
#include "kernels/opencl/kernels/sort.cl"
#include "kernels/ops/heap.h"

// A walk is too large to go beside other arguments, so this puts it where the next kernels read it.
kernel void walk_store(struct chunk_walk walk, REF(to))
{
    *AT(struct chunk_walk, to) = walk;
}

KERNEL transfer(struct transfer_params params, REF(to), REF(from))
{
    uint number = get_global_id(0);
    if (number >= params.count)
        return;
    global const char *from = AT(char, from);
    global char *to = AT(char, to);
    for (uint i = 0; i < params.rank; i++) {
        const uint place = number % params.axes[i].extent;
        number /= params.axes[i].extent;
        from += place * params.axes[i].stride;
        to += place * params.axes[i].step;
    }
    if (!params.by_bytes) {
        bits_store(to, 0, params.size, bits_load(from, 0, params.size));
        return;
    }
    ulong bits = 0;
    for (uint i = 0; i < params.size; i++)
        bits = bits << 8 | (uchar)from[i];
    for (uint i = 0; i < params.size; i++, bits >>= 8)
        to[params.swapped ? i : params.size - 1 - i] = (char)bits;
}

KERNEL add(long count, REF(to), REF(from))
{
    if (get_global_id(0) < count)
        AT(ulong, to)[get_global_id(0)] += AT(ulong, from)[get_global_id(0)];
}

// ---- Quantiles from tables, with a work-item for each output

KERNEL rank(struct rank_params params, CHUNK_ARGUMENTS, REF(flags), REF(counters), REF(cursors))
{
    UNPACK(struct binning, binning, params.binning);
    UNPACK(struct quantiles, quantiles, params.quantiles);
    const size_t output = get_global_id(0);
    if (output >= walk->outputs)
        return;
    global const ulong *row = AT(ulong, counters) + output * binning.row_words;
    global struct cursor *cursors = AT(struct cursor, cursors) + output * 2 * quantiles.count;
    if (binning.first)
        cursors_begin(cursors, &quantiles, &binning, row);
    if (!cursors_advance(cursors, &quantiles, &binning, row))
        AT(struct flags, flags)->changed = 1;
}

KERNEL rank_store(struct rank_params params, CHUNK_ARGUMENTS, REF(cursors), REF(result))
{
    UNPACK(struct binning, binning, params.binning);
    UNPACK(struct quantiles, quantiles, params.quantiles);
    const size_t output = get_global_id(0);
    if (output >= walk->outputs)
        return;
    global const struct cursor *pair =
        AT(struct cursor, cursors) + 2 * (output * quantiles.count + params.quantile);
    quantile_store(AT(void, result), slice_find(walk, NULL, output).place, &quantiles, params.dtype,
                   binning.kind == BINNING_ROUNDED ? form_rounded(params.dtype)
                                                   : form_of(params.dtype),
                   pair[0], pair[1]);
}

// ---- Top-k, with a work-item for each row

KERNEL top_merge(struct top_params params, CHUNK_ARGUMENTS, REF(to), REF(from))
{
    UNPACK(struct top, top, params.top);
    const size_t row = get_global_id(0);
    if (row >= params.count)
        return;
    const long place = params.by_place ? slice_find(walk, NULL, row).place : row;
    top_row_merge(&top, AT(long, to) + place * top_row_words(&top),
                  AT(long, from) + row * top_row_words(&top), params.index_shift);
}

// `copies` are of the table's rows, and are sorted.
KERNEL top_store(struct top_params params, CHUNK_ARGUMENTS, REF(copies), REF(elements),
                 REF(indices))
{
    UNPACK(struct top, top, params.top);
    const size_t row = get_global_id(0);
    if (row >= params.count)
        return;
    const struct heap heap =
        heap_of(&top, AT(long, copies) + row * top_row_words(&top), params.direction);
    heap_sort(heap);
    heap_store(AT(void, elements), AT(long, indices), slice_find(walk, NULL, row).place, &heap);
}
