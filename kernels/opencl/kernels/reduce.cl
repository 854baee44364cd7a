// An accumulator's general kernel. It takes any view, with masks, labels and second inputs, and
// merges and settles the partial states of all kernels.
#include "kernels/opencl/kernels/accumulator.cl"

#if HAS_TRAVERSALS && !PAIRED
#include "kernels/opencl/kernels/traversals.cl"
#endif

#define BATCH (PAIRED ? PAIR_BATCH : BATCH_OF(ELEMENT_BYTES))
// The partial states that a lane loads at once, since their merge is all latency.
#define PARTS_TOGETHER (WORDS <= 6 && HAS_TRAVERSALS ? 4 : 1)

// ---- Elements

// Also adds `sign` times what rounding takes from a 64-bit integer to the remainder.
LANE_FUNCTION double element_widen(double *remainder, int sign, global const char *element,
                                   enum dtype dtype)
{
    const ulong bits = bits_at(element, dtype);
    const double real = bits_real(dtype, bits);
    if (dtype == DTYPE_I64 || dtype == DTYPE_U64) {
        // The high half is exact, and so is its distance from the rounded whole.
        const double high =
            (dtype == DTYPE_I64 ? (double)((long)bits >> 32) : (double)(bits >> 32)) * 0x1p32;
        *remainder += sign * (high - real + (double)(uint)bits);
    }
    return real;
}

struct reader {
    struct chunk chunk;
    struct reduction_options options;
    enum dtype dtype; // of two inputs
    enum dtype other_dtype;
    OWN(run) run;
    struct tally tally;
};

// Steps the run by so many neighbours on a line, or returns false if one is to be left out.
LANE_FUNCTION bool batch_take(struct reader *reader, const struct spot *spot, const int size)
{
    constant struct walk_axis *line = &reader->chunk.walk->line;
    global const char *first = reader->chunk.input + spot->offsets[ROLE_INPUT];
    valuex values[BATCH];
    struct batch batch = {size,
                          true,
                          false,
                          values,
                          NULL,
                          size,
                          reader->tally.taken,
                          &reader->options,
                          (int)spot->steps,
                          (int)line->step,
                          BATCH_MAX,
                          0,
                          NULL,
                          NULL,
                          ELEMENT};
#if PAIRED
    double others[BATCH], remainders[BATCH];
    FOR_EACH (i, &batch) {
        remainders[i] = 0;
        values[i] =
            element_widen(remainders + i, 1, first + i * line->strides[ROLE_INPUT], reader->dtype);
        others[i] = element_widen(remainders + i, reader->options.weighted ? 0 : -1,
                                  reader->chunk.other + spot->offsets[ROLE_OTHER] +
                                      i * line->strides[ROLE_OTHER],
                                  reader->other_dtype);
    }
    batch.others = others;
    batch.remainders = remainders;
#else
    union {
        stored elements[BATCH];
        uint4 vectors[BATCH * ELEMENT_BYTES / sizeof(uint4)];
    } loaded;
    if (size == BATCH && line->strides[ROLE_INPUT] == ELEMENT_BYTES &&
        (ulong)first % sizeof(uint4) == 0) {
        FOR_UNROLLED (int i = 0; i < BATCH * ELEMENT_BYTES / (int)sizeof(uint4); i++)
            loaded.vectors[i] = ((global const uint4 *)first)[i];
    } else {
        FOR_EACH (i, &batch)
            loaded.elements[i] = *(global const stored *)(first + i * line->strides[ROLE_INPUT]);
    }
    FOR_EACH (i, &batch)
        values[i] = value_decode(loaded.elements[i]);
    if (reader->options.omit_nan && batch_may_hold_nan(&batch))
        return false;
#endif
    OWN(step)(&reader->run, &batch);
    reader->tally.taken += size;
    return true;
}

LANE_FUNCTION void unit_take(struct reader *reader, struct spot spot, uint count)
{
    if (count == BATCH && batch_take(reader, &spot, BATCH))
        return;
    global const uchar *mask = reader->chunk.mask;
    FOR_ROLLED (uint i = 0; i < count; i++, spot_move(&spot, &reader->chunk.walk->line, 1))
        if ((!mask || mask[spot.offsets[ROLE_MASK]]) && !batch_take(reader, &spot, 1))
            reader->tally.omitted++;
}

// With no elements it gives the empty state.
PHASE_FUNCTION void lane_read(OWN(state) * state, struct reader *reader, struct slice slice,
                              struct spread spread, struct seat seat)
{
    constant struct chunk_walk *walk = reader->chunk.walk;
    // A whole batch's indices must ascend.
    const bool batches = !reader->chunk.mask && !reader->chunk.order && walk->line.step >= 0;
    const uint width = batches ? BATCH : 1, line_units = (walk->line.extent + width - 1) / width;
    const uint units =
        batches && slice.length ? slice.length / walk->line.extent * line_units : slice.length;
    const uint2 bounds = split_bounds(spread, seat, units);
    uint unit = bounds.x + seat.lane;
    for (bool first = true; first || unit < bounds.y; first = false) {
        OWN(init)(&reader->run);
        reader->tally.taken = reader->tally.omitted = 0;
        for (uint left = LANE_MAX_BYTES / ELEMENT_BYTES / width; left > 0 && unit < bounds.y;
             left--, unit += seat.lanes) {
            struct spot spot;
            const uint count = unit_find(&spot, &reader->chunk, &slice, unit, width, line_units);
            unit_take(reader, spot, count);
        }
        OWN(state) sealed;
        OWN(seal)(&sealed, &reader->run, reader->tally);
        if (!first)
            OWN(merge)(&sealed, state);
        *state = sealed;
    }
}

// ---- States

LANE_FUNCTION union words slot_read(global const long *slot, const struct slot_map *map,
                                    long index_shift)
{
    union words read;
    FOR_UNROLLED (int word = 0; word < WORDS; word++) {
        const long kept = map->places[word] == NOT_KEPT ? 0 : slot[map->places[word]];
        read.words[word] =
            word == JOIN(INDEX_WORD_, PASS) && kept != LONG_MAX ? (ulong)kept + index_shift : kept;
    }
    return read;
}

struct sink {
    const struct settling *settling;
    const struct reduction_options *options;
    global struct flags *flags;
    global void *results[PASS_MAX_RESULTS];
};

#define KEEPS_TOTAL                                                           \
    (VALUE_IS_FLOAT && (JOIN(ACCUMULATOR_, PASS) == ACCUMULATOR_sum ||        \
                        JOIN(ACCUMULATOR_, PASS) == ACCUMULATOR_magnitudes || \
                        JOIN(ACCUMULATOR_, PASS) == ACCUMULATOR_summary))

// `saved` is another total to add, or NULL.
LANE_FUNCTION void total_carry_state(const struct sink *sink, global long *kept,
                                     global const long *saved, const long *state, long place)
{
    const struct settling *settling = sink->settling;
    const struct total_format format = settling->map.format;
    long total[TOTAL_MAX_WORDS];
    if (settling->first)
        total_clear(total, format);
    else
        words_load(total, kept, format.words);
    for (int word = 0; saved && word < format.words; word++)
        total_merge_word(total, format, word, saved[word]);
    const bool whole = total_add_state(total, format, state);
    words_store(kept, total, format.words);
    if (!whole)
        sink->flags->ticket = settling->ticket;
    FOR_ROLLED (int i = 0; whole && i < settling->result_count; i++)
        if (TOTAL_OPS & OP_BIT(settling->ops[i]))
            total_store(sink->results[i], place, settling->sizes[i], settling->ops[i], total,
                        format);
}

LANE_FUNCTION void state_finish(const struct sink *sink, const OWN(state) * state, long place,
                                ulong skipped)
{
    const struct settling *settling = sink->settling;
    uint troubled = 0;
    FOR_ROLLED (int i = 0; i < settling->result_count; i++) {
        const struct wanted wanted = {settling->ops[i],      ELEMENT,
                                      sink->options->ddof,   sink->options->widened,
                                      sink->options->unread, &troubled};
        if (!(skipped & OP_BIT(wanted.op)))
            bits_store(sink->results[i], place, settling->sizes[i], OWN(finish)(state, wanted));
    }
    if (troubled && VALUE_IS_FLOAT)
        sink->flags->ticket = settling->ticket;
    else if (troubled && settling->may_overflow)
        sink->flags->overflowed = 1;
}

// Carries a slice's state into its slot, or finishes it, or both.
PHASE_FUNCTION void state_settle(const struct sink *sink, union words own, global long *slot,
                                 global const long *saved, long place)
{
    const struct settling *settling = sink->settling;
    const struct slot_map *map = &settling->map;
    const bool has_total =
        KEEPS_TOTAL && !(settling->first && settling->last) && map->total != NOT_KEPT;
    if (has_total)
        total_carry_state(sink, slot + map->total, saved ? saved + map->total : NULL, own.words,
                          place);
    if (!settling->first) {
        const union words earlier = slot_read(slot, map, 0);
        words_merge(&own, &earlier);
    }
    if (settling->last) {
        state_finish(sink, &own.state, place, has_total ? TOTAL_OPS : 0);
        return;
    }
    FOR_UNROLLED (int word = 0; word < WORDS; word++)
        if (map->places[word] != NOT_KEPT)
            slot[map->places[word]] = own.words[word];
}

// ---- The kernel

#define EACH_RESULT(X) \
    X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7), X(8), X(9), X(10), X(11), X(12)
#define RESULT_REF(number) REF(result##number)
#define RESULT_AT(number) AT(void, result##number)

// `words` are the partial states, word by word, or the saved slots.
KERNEL reduce(struct reduce_params params, CHUNK_ARGUMENTS, REF(flags), REF(slots), REF(words),
              EACH_RESULT(RESULT_REF))
{
    local long shared[WORDS * GROUP_SIZE];
    const struct spread spread = params.spread;
    const struct seat seat = seat_find(spread);
    const uint number = spread.first + (seat.taken ? seat.slice : 0);
    struct reader reader = {CHUNK, .dtype = params.dtype, .other_dtype = params.other_dtype,
                            .tally.first_index = walk->first_index};
    memcpy(&reader.options, params.settling.options, sizeof reader.options);
    struct slice slice = slice_find(walk, reader.chunk.starts, number);
    if (!seat.taken || params.source != SOURCE_ELEMENTS)
        slice.length = 0;
    union words own;
    lane_read(&own.state, &reader, slice, spread, seat);

    global long *words = AT(long, words);
    const uint parts = seat.taken && params.source == SOURCE_PARTIALS ? params.parts : 0;
    for (uint part = seat.lane; part < parts; part += PARTS_TOGETHER * seat.lanes) {
        union words others[PARTS_TOGETHER];
        FOR_UNROLLED (int i = 0; i < PARTS_TOGETHER; i++)
            FOR_UNROLLED (int word = 0; word < WORDS; word++)
                others[i].words[word] =
                    words[((ulong)min(part + i * seat.lanes, parts - 1) * WORDS + word) *
                              spread.count +
                          seat.slice];
        FOR_UNROLLED (int i = 0; i < PARTS_TOGETHER; i++)
            if (part + i * seat.lanes < parts)
                words_merge(&own, &others[i]);
    }
    lanes_merge(&own, shared, seat);
    if (!seat.taken || seat.lane > 0)
        return;

    if (params.keeps_partials) {
        FOR_UNROLLED (int word = 0; word < WORDS; word++)
            words[((ulong)seat.split * WORDS + word) * spread.count + seat.slice] = own.words[word];
        return;
    }
    const long slot = (params.settling.spans ? slice.place : number) * params.settling.slot_words;
    global const long *saved = params.source == SOURCE_SAVED ? words + slot : NULL;
    if (saved)
        own = slot_read(saved, &params.settling.map, params.index_shift);
    const struct sink sink = {
        &params.settling, &reader.options, AT(struct flags, flags), {EACH_RESULT(RESULT_AT)}};
    state_settle(&sink, own, AT(long, slots) + slot, saved, slice.place);
}
