// Adds up the elements of marked slices again (ops/repair.h). Both kernels leave at once unless the
// pass has shown its ticket, and their grids are small so that this is cheap.
#include "kernels/opencl/kernels/slices.cl"
#include "kernels/ops/repair.h"

#define REPAIR_ARGUMENTS                                                               \
    struct repair_params params, CHUNK_ARGUMENTS, REF(flags), REF(slots), REF(ledger), \
        REF(result0), REF(result1)
#define SUSPECT(number)                                                                        \
    suspect_find(&params.settling, walk, AT(uint, starts), AT(long, slots), AT(void, result0), \
                 AT(void, result1), number)

struct suspect {
    struct slice slice;
    global long *kept; // its total, or NULL if it has no slot
    global void *results[2];
    bool marked;
};

LANE_FUNCTION struct suspect suspect_find(const struct settling *settling,
                                          constant struct chunk_walk *walk,
                                          global const uint *starts, global long *slots,
                                          global void *result, global void *second_result,
                                          uint number)
{
    struct suspect suspect = {
        slice_find(walk, starts, number), NULL, {result, second_result}, false};
    const long place = suspect.slice.place;
    if (!settling->first || !settling->last) {
        suspect.kept =
            slots + (settling->spans ? place : number) * settling->slot_words + settling->map.total;
        suspect.marked = suspect.kept[TOTAL_FLAGS] & TOTAL_PENDING;
    }
    for (int i = 0; !suspect.kept && i < settling->result_count; i++)
        suspect.marked |= result_is_doubtful(suspect.results[i], place, settling->sizes[i]);
    return suspect;
}

LANE_FUNCTION void suspect_settle(const struct suspect *suspect, const struct settling *settling,
                                  long *total, struct total_format format)
{
    for (int word = 0; suspect->kept && word < format.words; word++)
        total_merge_word(total, format, word, suspect->kept[word]);
    if (suspect->kept)
        words_store(suspect->kept, total, format.words);
    for (int i = 0; i < settling->result_count; i++)
        total_store(suspect->results[i], suspect->slice.place, settling->sizes[i], settling->ops[i],
                    total, format);
}

KERNEL repair_add(REPAIR_ARGUMENTS)
{
    if (AT(struct flags, flags)->ticket != params.settling.ticket)
        return;
    UNPACK(struct reduction_options, options, params.settling.options);
    const struct chunk chunk = CHUNK;
    const struct total_format format = total_format_of(params.dtype);
    for (uint item = get_global_id(0); item < params.count * params.lanes;
         item += get_global_size(0)) {
        const uint own = params.lanes_adjoin ? item / params.lanes : item % params.count;
        const uint lane = params.lanes_adjoin ? item % params.lanes : item / params.count;
        const struct suspect suspect = SUSPECT(own);
        if (!suspect.marked)
            continue;
        long total[LOOSE_MAX_WORDS];
        for (int word = 0; word < loose_words(format); word++)
            total[word] = 0;
        for (uint number = lane; number < suspect.slice.length; number += params.lanes) {
            struct spot spot;
            if (element_find(&spot, &chunk, &suspect.slice, number))
                loose_add(total, params.dtype,
                          bits_at(chunk.input + spot.offsets[ROLE_INPUT], params.dtype), &options);
        }
        loose_tighten(total, format);
        if (params.lanes == 1) {
            suspect_settle(&suspect, &params.settling, total, format);
            continue;
        }
        global long *entry = AT(long, ledger) + own * TOTAL_MAX_WORDS;
        atom_add(entry + TOTAL_COUNT, total[TOTAL_COUNT]);
        shared_total_flag(entry, total[TOTAL_FLAGS]);
        for (int word = TOTAL_DIGITS; word < format.words; word++)
            shared_total_carry(entry, format, word, total[word]);
    }
}

// It leaves the ledger cleared, as it was.
KERNEL repair_finish(REPAIR_ARGUMENTS)
{
    const uint own = get_global_id(0);
    if (AT(struct flags, flags)->ticket != params.settling.ticket || own >= params.count)
        return;
    const struct suspect suspect = SUSPECT(own);
    const struct total_format format = total_format_of(params.dtype);
    global long *entry = AT(long, ledger) + own * TOTAL_MAX_WORDS;
    long total[TOTAL_MAX_WORDS];
    for (int word = 0; word < format.words; word++) {
        total[word] = entry[word];
        entry[word] = 0;
    }
    if (suspect.marked)
        suspect_settle(&suspect, &params.settling, total, format);
}
