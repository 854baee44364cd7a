// Selects keys by rank from one slice, by splitting their range again and again.
#pragma once

#include "kernels/cpu/key_words.h"
#include "kernels/plan/arithmetic.h"

enum {
    SORTED_MAX = 10, // keys; any more are quicker to split than to sort
    SPLIT_MAX_BITS = 11,
};

// An insertion sort that takes no branch on the keys.
static void keys_sort(key_word *keys, int count)
{
    for (int i = 1; i < count; i++) {
        key_word carried = keys[i];
        for (int j = 0; j < i; j++) {
            const key_word met = keys[j];
            keys[j] = met < carried ? met : carried;
            carried = met < carried ? carried : met;
        }
        keys[i] = carried;
    }
}

// The keys of one bin of a split, and the cursors that look for them.
struct share {
    int bin;
    int start; // among the keys, were they sorted
    int size;
    int first_cursor;
    int cursors;
};

// Cuts the keys' range into equal bins, and moves those of the bins that hold the cursors' ranks to
// where they would lie in `sorted`. Returns how many such bins there are.
static __attribute__((noinline)) int keys_split(struct share *shares, key_word *restrict sorted,
                                                const key_word *keys, int count, key_word least,
                                                int shift, int bins, struct cursor **cursors,
                                                int cursor_count)
{
    uint16_t sizes[1 << SPLIT_MAX_BITS];
    _Static_assert(SELECT_MAX_BYTES <= UINT16_MAX, "a slice's length must fit a size");
    memset(sizes, 0, round_up(bins, 16) * sizeof *sizes);
#pragma GCC unroll 4
    for (int i = 0; i < count; i++)
        sizes[(keys[i] - least) >> shift]++;

    int share_count = 0;
    for (int i = 0, bin = 0, start = 0; i < cursor_count; i++) {
        for (; bin + 16 < bins; bin += 16) {
            uint16_t sum = 0;
#pragma GCC unroll 1
            for (int j = 0; j < 16; j++)
                sum += sizes[bin + j];
            if (start + sum > cursors[i]->rank)
                break;
            start += sum;
        }
        while (start + sizes[bin] <= cursors[i]->rank)
            start += sizes[bin++];
        if (share_count == 0 || shares[share_count - 1].bin != bin)
            shares[share_count++] = (struct share){bin, start, sizes[bin], i, 0};
        shares[share_count - 1].cursors++;
        cursors[i]->rank -= start;
    }
    if (shift == 0)
        return share_count;

    if (share_count <= 2) {
        for (const struct share *share = shares; share < shares + share_count; share++) {
            const key_word lowest = least + ((key_word)share->bin << shift);
            const key_word span = (key_word)1 << shift;
            key_word *to = sorted + share->start;
            for (const key_word *key = keys, *end = to + share->size; to < end; key++) {
                *to = *key;
                to += (*key - lowest < span) & (*key >= lowest);
            }
        }
        return share_count;
    }
    for (int bin = 0, start = 0; bin < bins; bin++) {
        const int size = sizes[bin];
        sizes[bin] = (uint16_t)start;
        start += size;
    }
    for (int i = 0; i < count; i++)
        sorted[sizes[(keys[i] - least) >> shift]++] = keys[i];
    return share_count;
}

// Sets each cursor's prefix to the key of its rank. The ranks ascend, and stay at or above 0. Every
// split takes at least four bits off the range, so no order of the keys makes this worse than
// linear.
static void keys_select(key_word *keys, key_word *spare, int count, struct cursor **cursors,
                        int cursor_count)
{
    if (count <= SORTED_MAX) {
        keys_sort(keys, count);
        for (int i = 0; i < cursor_count; i++)
            cursors[i]->prefix = keys[cursors[i]->rank];
        return;
    }
    key_word least = keys[0];
    key_word greatest = keys[0];
    for (int i = 0; i < count; i++) {
        least = keys[i] < least ? keys[i] : least;
        greatest = keys[i] > greatest ? keys[i] : greatest;
    }
    if (least == greatest) {
        for (int i = 0; i < cursor_count; i++)
            cursors[i]->prefix = least;
        return;
    }
    const int width = (int)lesser(33 - __builtin_clz(count), SPLIT_MAX_BITS);
    const int shift = (int)greater(64 - __builtin_clzll(greatest - least) - width, 0);
    struct share shares[2 * QUANTILES_MAX];
    const int share_count =
        keys_split(shares, spare, keys, count, least, shift, (int)((greatest - least) >> shift) + 1,
                   cursors, cursor_count);
    for (const struct share *share = shares; share < shares + share_count; share++) {
        struct cursor **own = cursors + share->first_cursor;
        for (int i = 0; shift == 0 && i < share->cursors; i++)
            own[i]->prefix = least + (key_word)share->bin;
        if (shift > 0)
            keys_select(spare + share->start, keys + share->start, share->size, own,
                        share->cursors);
    }
}

static void slice_select(struct cursor *cursors, const void *elements, int count, enum dtype dtype,
                         const struct quantiles *quantiles)
{
    // Bytes take a key of 32 bits each.
    key_word keys[KEY_BITS == 64 ? SELECT_MAX_BYTES / 8 : SELECT_MAX_BYTES];
    key_word spare[sizeof keys / sizeof *keys];
    keys_load(keys, elements, count, dtype, quantiles->magnitudes);
    int nans = 0;
    if (form_of(dtype).kind == KIND_FLOAT)
        for (int i = 0; i < count; i++)
            nans += keys[i] == KEY_OF_NAN;

    struct cursor *ascending[2 * QUANTILES_MAX];
    const int cursor_count = 2 * quantiles->count;
    for (int i = 0; i < cursor_count; i++) {
        cursors[i] = cursor_begin(quantiles, i, count - nans, nans > 0);
        int place = i;
        for (; place > 0 && ascending[place - 1]->rank > cursors[i].rank; place--)
            ascending[place] = ascending[place - 1];
        ascending[place] = &cursors[i];
    }
    if (cursor_count > 0 && cursors[0].rank >= 0)
        keys_select(keys, spare, count, ascending, cursor_count);
}
