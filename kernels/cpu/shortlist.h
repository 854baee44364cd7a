// Picks from a slice the elements that may be among its top k.
#pragma once

#include "kernels/cpu/select.h"

enum {
    SHORTLIST_RUN = 64, // keys that are tested at once, of which most runs hold none
    SHORTLIST_PREFETCH_BYTES = 4096,
    FLOOR_COLUMNS = 32,
    FLOOR_MAX_K = FLOOR_COLUMNS / 2,
    SHORTLIST_SPARE = 8, // candidates beyond 2k that cost less to offer than to sift out
};

// Turns keys into those of top_key, but gives an omitted NaN the lowest.
static void keys_rank(key_word *keys, int count, const struct top *top, bool least)
{
    const struct form form = form_of(top->dtype);
    const key_word ones = (key_word)form_ones(form), flips = least ? ones : 0;
    if (form.kind != KIND_FLOAT) {
        for (int i = 0; least && i < count; i++)
            keys[i] ^= flips;
        return;
    }
    const key_word negative_zero = top->magnitudes ? KEY_OF_NAN : ones / 2;
    const key_word sign = top->magnitudes ? (key_word)form_sign(form) : 0;
    const key_word nan = top->omit_nan ? 0 : ones;
    for (int i = 0; i < count; i++)
        keys[i] =
            keys[i] == KEY_OF_NAN ? nan : (keys[i] + (keys[i] == negative_zero)) ^ sign ^ flips;
}

// A key that at least k reach, and seldom many more: the k-th greatest of the columns' maxima.
static key_word floor_estimate(const key_word *keys, int count, int64_t k)
{
    key_word maxima[FLOOR_COLUMNS] = {0}, floor = 0;
    for (const key_word *row = keys; row + FLOOR_COLUMNS <= keys + count; row += FLOOR_COLUMNS)
#pragma GCC unroll 1
        for (int i = 0; i < FLOOR_COLUMNS; i++)
            maxima[i] = row[i] > maxima[i] ? row[i] : maxima[i];
    key_word reaching[FLOOR_COLUMNS] = {0};
    for (int other = 0; other < FLOOR_COLUMNS; other++) {
#pragma GCC unroll 1
        for (int i = 0; i < FLOOR_COLUMNS; i++)
            reaching[i] += maxima[other] >= maxima[i];
    }
#pragma GCC unroll 1
    for (int i = 0; i < FLOOR_COLUMNS; i++) {
        const key_word candidate = reaching[i] >= (key_word)k ? maxima[i] : 0;
        floor = candidate > floor ? candidate : floor;
    }
    return floor;
}

// Appends those of a run that reach the floor, and returns the new count.
static inline int run_sift(uint16_t *restrict chosen, key_word *restrict chosen_keys, int count,
                           const key_word *keys, int first, int length, key_word floor)
{
    key_word greatest = 0;
    for (int i = 0; i < length; i++)
        greatest = keys[i] > greatest ? keys[i] : greatest;
    for (int i = 0; greatest >= floor && i < length; i++) {
        chosen[count] = (uint16_t)(first + i);
        chosen_keys[count] = keys[i];
        count += keys[i] >= floor;
    }
    return count;
}

static int slice_shortlist(uint16_t *chosen, const void *elements, int length,
                           const struct top *top, bool least, uint64_t floor)
{
    key_word keys[KEY_BITS == 64 ? SELECT_MAX_BYTES / 8 : SELECT_MAX_BYTES];
    const int size = dtype_size(top->dtype);
    int count = 0;
    for (int done = 0; done < length; done += COUNT_MAX_ELEMENTS) {
        const char *block = (const char *)elements + done * size;
        const int taken = (int)lesser(COUNT_MAX_ELEMENTS, length - done);
        for (int byte = 0; byte < taken * size; byte += CPU_CACHE_LINE)
            cpu_prefetch(block, SHORTLIST_PREFETCH_BYTES + byte);
        key_word ranks[COUNT_MAX_ELEMENTS];
        keys_load(ranks, block, taken, top->dtype, top->magnitudes);
        keys_rank(ranks, taken, top, least);
        if (floor == 0 && top->k <= FLOOR_MAX_K)
            floor = floor_estimate(ranks, taken, top->k);
        for (int run = 0; run < taken; run += SHORTLIST_RUN)
            count = run_sift(chosen, keys, count, ranks + run, done + run,
                             (int)lesser(SHORTLIST_RUN, taken - run), (key_word)floor);
    }
    if (count <= 2 * top->k + SHORTLIST_SPARE)
        return count;

    key_word shuffled[sizeof keys / sizeof *keys], spare[sizeof keys / sizeof *keys];
    memcpy(shuffled, keys, count * sizeof *keys);
    struct cursor kth = {.rank = count - top->k};
    keys_select(shuffled, spare, count, &(struct cursor *){&kth}, 1);
    int kept = 0;
    for (int i = 0; i < count; i++) {
        chosen[kept] = chosen[i];
        kept += keys[i] >= kth.prefix;
    }
    return kept;
}
