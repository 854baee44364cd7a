// The kernels that read elements of one dtype, ELEMENT, for histograms, quantiles and top-k.
#include "kernels/opencl/kernels/slices.cl"
#include "kernels/ops/heap.h"

#define FORM form_of(ELEMENT)

// ---- Counting

LANE_FUNCTION void weight_add(global long *total, double weight)
{
    const struct total_format format = total_format_of(DTYPE_F64);
    const struct total_term term = total_term_of(format, weight);
    shared_total_flag(total, term.flags);
    if (term.word)
        shared_total_carry(total, format, term.word + 1,
                           term.high + shared_digit_add(total + term.word, term.low));
}

// It is inline, since PoCL loses a local array that a function is always given.
LANE_FUNCTION void elements_count(global long *row, local uint *tallies, bool in_local,
                                  const struct chunk *chunk, const struct slice *slice,
                                  struct seat seat, uint2 bounds, const struct binning *binning,
                                  global const struct cursor *cursors, enum dtype weight_dtype)
{
    for (uint number = bounds.x + seat.lane; number < bounds.y; number += seat.lanes) {
        struct spot spot;
        if (!element_find(&spot, chunk, slice, number))
            continue;
        const ulong bits = bits_at(chunk->input + spot.offsets[ROLE_INPUT], ELEMENT);
        const int word = counter_find(binning, cursors, ELEMENT, bits);
        if (word < 0)
            continue;
        if (weight_dtype) {
            const double weight = bits_real(
                weight_dtype, bits_at(chunk->other + spot.offsets[ROLE_OTHER], weight_dtype));
            if (weight == weight || !binning->omit_nan)
                weight_add(row + (long)word * TOTAL_MAX_WORDS, weight);
        } else if (in_local) {
            atomic_inc(tallies + word);
        } else {
            atom_inc(row + word);
        }
    }
}

KERNEL count(struct count_params params, CHUNK_ARGUMENTS, REF(counters), REF(cursors), REF(edges))
{
    local uint tallies[LOCAL_COUNTERS];
    UNPACK(struct binning, binning, params.binning);
    binning.edges = AT(double, edges);
    const uint local_words = params.in_local ? binning.row_words : 0;
    for (uint word = get_local_id(0); word < local_words; word += GROUP_SIZE)
        tallies[word] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    const struct chunk chunk = CHUNK;
    const struct seat seat = seat_find(params.spread);
    const struct slice slice = slice_find(walk, chunk.starts, seat.taken ? seat.slice : 0);
    const uint2 bounds = split_bounds(params.spread, seat, seat.taken ? slice.length : 0);
    const int counter_words = params.weight_dtype ? TOTAL_MAX_WORDS : 1;
    global long *row = AT(long, counters) + slice.place * binning.row_words * counter_words;
    global const struct cursor *cursors = AT(struct cursor, cursors) + slice.place * binning.parts;
    elements_count(row, tallies, params.in_local, &chunk, &slice, seat, bounds, &binning, cursors,
                   params.weight_dtype);

    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint word = get_local_id(0); word < local_words; word += GROUP_SIZE)
        if (tallies[word])
            atom_add(row + word, (long)tallies[word]);
}

// ---- Selecting from whole slices, a digit at a time

enum {
    SELECT_BINS = 1 << SELECT_DIGIT_BITS
};

// Counts the keys that have the cursor's prefix by their digit at `shift`, and after them the NaNs.
PHASE_FUNCTION void digits_count(local uint *tallies, const struct chunk *chunk,
                                 const struct slice *slice, struct seat seat, ulong prefix,
                                 int shift, bool magnitudes)
{
    for (uint number = seat.lane; number < slice->length; number += seat.lanes) {
        struct spot spot;
        if (!element_find(&spot, chunk, slice, number))
            continue;
        const ulong bits = bits_at(chunk->input + spot.offsets[ROLE_INPUT], ELEMENT);
        const ulong key = key_of(FORM, bits, magnitudes) >> shift;
        if (bits_are_nan(FORM, bits))
            atomic_inc(tallies + SELECT_BINS);
        else if (key >> SELECT_DIGIT_BITS == prefix)
            atomic_inc(tallies + key % SELECT_BINS);
    }
}

PHASE_FUNCTION void cursor_descend(struct cursor *cursor, local const uint *tallies)
{
    int bin = 0;
    for (; bin < SELECT_BINS - 1 && tallies[bin] <= cursor->rank; bin++)
        cursor->rank -= tallies[bin];
    cursor->prefix = cursor->prefix << SELECT_DIGIT_BITS | bin;
    cursor->count = tallies[bin];
}

// Finds one quantile. All of a slice's lanes follow its cursors alike.
KERNEL select_slices(struct select_params params, CHUNK_ARGUMENTS, REF(result))
{
    local uint all_tallies[GROUP_SIZE * (SELECT_BINS + 1)];
    UNPACK(struct quantiles, quantiles, params.quantiles);
    const struct chunk chunk = CHUNK;
    const struct seat seat = seat_find(params.spread);
    const struct slice slice = slice_find(walk, chunk.starts, seat.taken ? seat.slice : 0);
    local uint *tallies =
        all_tallies + (get_local_id(0) - seat.lane * seat.gap) * (SELECT_BINS + 1);
    const int digits = FORM.bits / SELECT_DIGIT_BITS;

    struct cursor cursor = {0, 0, 0, 0}, lower, upper;
    bool searches = seat.taken;
    long distance = 0; // from the lower rank to the upper
    for (int turn = 0; turn < 2 * digits; turn++) {
        for (uint bin = seat.lane; bin <= SELECT_BINS; bin += seat.lanes)
            tallies[bin] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (searches)
            digits_count(tallies, &chunk, &slice, seat, cursor.prefix,
                         FORM.bits - SELECT_DIGIT_BITS * (turn % digits + 1), quantiles.magnitudes);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (turn == 0) {
            long numbers = 0;
            for (int bin = 0; bin < SELECT_BINS; bin++)
                numbers += tallies[bin];
            cursor =
                cursor_begin(&quantiles, 2 * params.quantile, numbers, tallies[SELECT_BINS] != 0);
            upper = cursor_begin(&quantiles, 2 * params.quantile + 1, numbers,
                                 tallies[SELECT_BINS] != 0);
            distance = upper.rank - cursor.rank;
            searches = cursor.rank >= 0;
        }
        if (searches)
            cursor_descend(&cursor, tallies);
        if (turn == digits - 1) {
            lower = cursor;
            searches = searches && lower.rank + distance >= (long)lower.count;
            cursor = searches ? upper : lower;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (seat.taken && seat.lane == 0)
        quantile_store(AT(void, result), slice.place, &quantiles, ELEMENT, FORM, lower, cursor);
}

// ---- Top-k

KERNEL top_add(struct top_params params, CHUNK_ARGUMENTS, REF(rows))
{
    UNPACK(struct top, top, params.top);
    top.dtype = ELEMENT;
    const uint item = get_global_id(0);
    if (item >= params.count * params.lanes)
        return;
    const uint own = params.lanes_adjoin ? item / params.lanes : item % params.count;
    const uint lane = params.lanes_adjoin ? item % params.lanes : item / params.count;
    const struct chunk chunk = CHUNK;
    const struct slice slice = slice_find(walk, chunk.starts, own);
    global long *row =
        AT(long, rows) +
        (params.by_place ? slice.place : lane * params.count + own) * top_row_words(&top);
    for (uint number = lane; number < slice.length; number += params.lanes) {
        struct spot spot;
        if (!element_find(&spot, &chunk, &slice, number))
            continue;
        const struct top_entry entry = {bits_at(chunk.input + spot.offsets[ROLE_INPUT], ELEMENT),
                                        walk->first_index + spot.steps + 1};
        if (top.omit_nan && bits_are_nan(FORM, entry.bits))
            continue;
        for (int direction = 0; direction < top.direction_count; direction++) {
            const struct heap heap = heap_of(&top, row, direction);
            heap_offer(&heap, entry);
        }
    }
}
