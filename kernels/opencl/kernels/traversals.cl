// The quick ways through an input alone, whose indices ascend and whose NaNs are kept.
//
// - rows:    contiguous lines, in aligned units of 16 bytes. An odd start or end is a masked batch
// - columns: lines of any stride, where neighbouring work-items have neighbouring outputs
// - few:     a few elements for each output, of which a work-item takes several side by side

#define UNIT_ELEMENTS (UNIT_BYTES / ELEMENT_BYTES)
// Large states leave too few registers for a long batch.
#define ROWS_BATCH_UNITS \
    (ELEMENT_BYTES == 1 || (ELEMENT_BYTES == 2 && WORDS > 4) ? ROWS_UNITS / 2 : ROWS_UNITS)
#define ROWS_BATCH (ROWS_BATCH_UNITS * UNIT_ELEMENTS)

#define TRAVERSAL_ARGUMENTS                                                                       \
    struct traversal_params params, constant struct chunk_walk *walk, long no_offset, REF(input), \
        REF(flags), REF(partials), REF(result0), REF(result1), REF(result2), REF(result3)
#define OUTLET                                                                        \
    {                                                                                 \
        AT(struct flags, flags), AT(long, partials), result0_buffer + result0_offset, \
            result1_buffer + result1_offset, result2_buffer + result2_offset,         \
            result3_buffer + result3_offset                                           \
    }

// Results are not an array, which a changing index would keep out of registers.
struct outlet {
    global struct flags *flags;
    global long *partials;
    global char *result0, *result1, *result2, *result3;
};

struct lane {
    struct reduction_options options;
    OWN(run) run;
    int taken;
};

LANE_FUNCTION void lane_init(struct lane *lane, const struct traversal_params *params)
{
    memcpy(&lane->options, params->options, sizeof lane->options);
    OWN(init)(&lane->run);
    lane->taken = 0;
}

LANE_FUNCTION struct batch batch_whole(const struct lane *lane, const valuex *values, int size,
                                       int index, int index_step)
{
    const struct batch batch = {size,      true,        false,          values, NULL,
                                size,      lane->taken, &lane->options, index,  index_step,
                                BATCH_MAX, 0,           NULL,           NULL,   ELEMENT};
    return batch;
}

LANE_FUNCTION void lane_step(struct lane *lane, const struct batch *batch)
{
    OWN(step)(&lane->run, batch);
    lane->taken += batch->count;
}

LANE_FUNCTION union words lane_seal(const struct lane *lane, constant struct chunk_walk *walk)
{
    const struct tally tally = {lane->taken, 0, walk->first_index};
    union words sealed;
    OWN(seal)(&sealed.state, &lane->run, tally);
    return sealed;
}

// Stores result number `which`.
LANE_FUNCTION void state_store(const struct traversal_params *params, const struct outlet *outlet,
                               const struct lane *lane, const union words *own, uint which,
                               long place)
{
    uint troubled = 0;
    const struct wanted wanted = {
        params->ops >> 8 * which & 255, ELEMENT,  lane->options.ddof, false,
        lane->options.unread,           &troubled};
    bits_store(which == 0   ? outlet->result0
               : which == 1 ? outlet->result1
               : which == 2 ? outlet->result2
                            : outlet->result3,
               place, params->sizes >> 8 * which & 255, OWN(finish)(&own->state, wanted));
    if (troubled && VALUE_IS_FLOAT)
        outlet->flags->ticket = params->ticket;
    else if (troubled && params->may_overflow)
        outlet->flags->overflowed = 1;
}

// ---- Rows and columns

struct share {
    struct seat seat;
    struct spot first; // of its output
    uint line;         // and its segment, at which the work-group begins
    uint segment;
    uint steps;
};

LANE_FUNCTION struct share share_find(const struct traversal_params *params,
                                      constant struct chunk_walk *walk)
{
    const uint item = get_local_id(0);
    const uint beyond_near = item * params->near_reciprocal >> 16;
    const uint far = beyond_near * params->lanes_reciprocal >> 16;
    const uint own = item - (beyond_near - far) * params->near;
    const uint output = get_group_id(0) * params->group_outputs + own;
    const bool taken = own < params->group_outputs && output < params->outputs;
    const uint begin = get_group_id(1) * params->split_steps;
    const uint line = begin > 0 ? begin / params->segments : 0;
    // A work-item without an output has no lane either, and so takes no part in a merge.
    struct share share = {{output, get_group_id(1),
                           taken ? beyond_near - far * params->lanes : GROUP_SIZE, params->lanes,
                           params->near, taken},
                          {{0}, 0},
                          line,
                          begin - line * params->segments,
                          taken ? min(params->split_steps, params->steps - begin) : 0};
    spot_walk(&share.first, walk, 0, walk->kept_rank, output);
    return share;
}

// Where the share's present line begins, with its index as `steps`.
LANE_FUNCTION struct spot share_line(const struct share *share, constant struct chunk_walk *walk)
{
    struct spot spot = share->first;
    spot.steps = 0;
    spot_walk(&spot, walk, walk->kept_rank, walk->rank, share->line);
    return spot;
}

LANE_FUNCTION void share_deliver(const struct traversal_params *params,
                                 constant struct chunk_walk *walk, const struct outlet *outlet,
                                 const struct lane *lane, const struct share *share,
                                 local long *shared)
{
    union words own = lane_seal(lane, walk);
    lanes_merge(&own, shared, share->seat);
    if (share->seat.lane > 0)
        return;
    FOR_UNROLLED (int word = 0; word < WORDS; word++)
        if (outlet->partials)
            outlet->partials[((ulong)share->seat.split * WORDS + word) * params->outputs +
                             share->seat.slice] = own.words[word];
    FOR_ROLLED (uint which = 0; which < params->result_count; which++)
        state_store(params, outlet, lane, &own, which, walk->first_output + share->first.steps);
}

LANE_FUNCTION valuex unit_value(uint4 unit, int i)
{
    const int place = i * ELEMENT_BYTES / 4;
    const uint word = place == 0 ? unit.x : place == 1 ? unit.y : place == 2 ? unit.z : unit.w;
#if ELEMENT_BYTES == 8
    return value_decode(upsample(i == 0 ? unit.y : unit.w, word));
#else
    return value_decode((stored)(word >> i * ELEMENT_BYTES % 4 * 8));
#endif
}

// One lane's units in one step, `lanes` apart.
struct portion {
    global const uint4 *first;
    uint position; // of its first element, which wraps if that is before the line
    int line_index;
};

LANE_FUNCTION struct portion portion_find(const struct share *share, global const char *input,
                                          uint lanes, constant struct chunk_walk *walk)
{
    const struct spot spot = share_line(share, walk);
    global const char *start = input + spot.offsets[ROLE_INPUT];
    const uint skipped = (ulong)start % UNIT_BYTES;
    const uint unit = share->segment * ROWS_UNITS * lanes + share->seat.lane;
    const struct portion portion = {(global const uint4 *)(start - skipped) + unit,
                                    unit * UNIT_ELEMENTS - skipped / ELEMENT_BYTES,
                                    (int)spot.steps};
    return portion;
}

LANE_FUNCTION void portion_load(uint4 *units, struct portion portion, uint lanes, uint length)
{
    FOR_UNROLLED (int i = 0; i < ROWS_UNITS; i++)
        if (portion.position + (i * lanes + 1) * UNIT_ELEMENTS < length + UNIT_ELEMENTS)
            units[i] = portion.first[i * lanes];
}

// A bit for each of a unit's elements that lies within the line.
LANE_FUNCTION uint unit_find_taken(uint position, uint length)
{
    const int before = max(-(int)position, 0),
              end = clamp((int)(length - position), 0, UNIT_ELEMENTS);
    return (1U << end) - 1 >> before << before;
}

LANE_FUNCTION void portion_take(struct lane *lane, const uint4 *units, struct portion portion,
                                uint lanes, uint length, int step, const bool whole)
{
    FOR_UNROLLED (int done = 0; done < ROWS_UNITS; done += ROWS_BATCH_UNITS) {
        valuex values[ROWS_BATCH];
        maskx taken[ROWS_BATCH];
        const uint gap = lanes * UNIT_ELEMENTS, position = portion.position + done * gap;
        struct batch batch =
            batch_whole(lane, values, ROWS_BATCH, portion.line_index + position * step, step);
        batch.group = UNIT_ELEMENTS;
        batch.group_step = gap * step;
        uint bits = 0;
        FOR_UNROLLED (int i = 0; i < ROWS_BATCH_UNITS; i++)
            bits |= unit_find_taken(position + i * gap, length) << i * UNIT_ELEMENTS;
        FOR_UNROLLED (int i = 0; i < ROWS_BATCH; i++) {
            values[i] = unit_value(units[done + i / UNIT_ELEMENTS], i % UNIT_ELEMENTS);
            taken[i] = bits >> i & 1;
        }
        if (!whole) {
            batch.whole = false;
            batch.taken = taken;
            batch.count = popcount(bits);
        }
        lane_step(lane, &batch);
    }
}

// It takes one portion while the next is on its way.
PHASE_FUNCTION void rows_read(struct lane *lane, struct share share, global const char *input,
                              const struct traversal_params *params,
                              constant struct chunk_walk *walk)
{
    const uint lanes = params->lanes, length = walk->line.extent;
    const int step = (int)walk->line.step;
    struct portion next = portion_find(&share, input, lanes, walk);
    uint4 coming[ROWS_UNITS];
    FOR_UNROLLED (int i = 0; i < ROWS_UNITS; i++)
        coming[i] = 0;
    if (share.steps > 0)
        portion_load(coming, next, lanes, length);
    FOR_ROLLED (; share.steps > 0; share.steps--) {
        const struct portion portion = next;
        uint4 units[ROWS_UNITS];
        FOR_UNROLLED (int i = 0; i < ROWS_UNITS; i++)
            units[i] = coming[i];
        if (share.steps > 1) {
            next.first += ROWS_UNITS * lanes;
            next.position += ROWS_UNITS * lanes * UNIT_ELEMENTS;
            if (++share.segment == params->segments) {
                share.line++;
                share.segment = 0;
                next = portion_find(&share, input, lanes, walk);
            }
            portion_load(coming, next, lanes, length);
        }
        if (portion.position < params->inside)
            portion_take(lane, units, portion, lanes, length, step, true);
        else
            portion_take(lane, units, portion, lanes, length, step, false);
    }
}

KERNEL rows(TRAVERSAL_ARGUMENTS)
{
    local long shared[WORDS * GROUP_SIZE];
    const struct share share = share_find(&params, walk);
    struct lane lane;
    lane_init(&lane, &params);
    rows_read(&lane, share, input_buffer + input_offset, &params, walk);
    const struct outlet outlet = OUTLET;
    share_deliver(&params, walk, &outlet, &lane, &share, shared);
}

// One lane's elements on one line.
struct strand {
    global const char *next;
    long stride;
    int index;
    int index_step;
    uint left;
};

// Takes batches of `size` until too few elements are left.
LANE_FUNCTION void strand_take(struct lane *lane, struct strand *strand, const int size)
{
    FOR_ROLLED (; strand->left >= size; strand->left -= size) {
        stored elements[BATCH_MAX];
        valuex values[BATCH_MAX];
        FOR_UNROLLED (int i = 0; i < size; i++, strand->next += strand->stride)
            elements[i] = *(global const stored *)strand->next;
        FOR_UNROLLED (int i = 0; i < size; i++)
            values[i] = value_decode(elements[i]);
        const struct batch batch =
            batch_whole(lane, values, size, strand->index, strand->index_step);
        lane_step(lane, &batch);
        strand->index += size * strand->index_step;
    }
}

PHASE_FUNCTION void columns_read(struct lane *lane, struct share share, global const char *input,
                                 const struct traversal_params *params,
                                 constant struct chunk_walk *walk)
{
    const uint lanes = params->lanes, span = lanes * COLUMNS_BATCH(ELEMENT_BYTES);
    FOR_ROLLED (; share.steps > 0; share.line++, share.segment = 0) {
        struct spot spot = share_line(&share, walk);
        const uint count = min(share.steps, params->segments - share.segment);
        const uint first = share.segment * span + share.seat.lane, length = walk->line.extent;
        share.steps -= count;
        spot_move(&spot, &walk->line, first);
        struct strand strand = {
            input + spot.offsets[ROLE_INPUT], lanes * walk->line.strides[ROLE_INPUT],
            (int)spot.steps, (int)(lanes * walk->line.step), count * COLUMNS_BATCH(ELEMENT_BYTES)};
        if ((share.segment + count) * span > length)
            strand.left = first < length ? (length - first - 1) / lanes + 1 : 0;
        strand_take(lane, &strand, COLUMNS_BATCH(ELEMENT_BYTES));
        strand_take(lane, &strand, 4);
        strand_take(lane, &strand, 1);
    }
}

KERNEL columns(TRAVERSAL_ARGUMENTS)
{
    local long shared[WORDS * GROUP_SIZE];
    const struct share share = share_find(&params, walk);
    struct lane lane;
    lane_init(&lane, &params);
    columns_read(&lane, share, input_buffer + input_offset, &params, walk);
    const struct outlet outlet = OUTLET;
    share_deliver(&params, walk, &outlet, &lane, &share, shared);
}

// ---- Few elements

// Loaded at once. Narrow ones share a sector, which the first brings.
#define FEW_BATCH (ELEMENT_BYTES < 4 ? 1 : 4)

LANE_FUNCTION void few_take(struct lane *lanes, global const char *const *firsts, long stride,
                            int position, int length, int step)
{
    maskx taken[FEW_BATCH];
    stored elements[FEW_OUTPUTS][FEW_BATCH];
    FOR_UNROLLED (int j = 0; j < FEW_BATCH; j++) {
        taken[j] = j == 0 || position + j < length;
        FOR_UNROLLED (int i = 0; i < FEW_OUTPUTS; i++)
            elements[i][j] =
                taken[j] ? *(global const stored *)(firsts[i] + (position + j) * stride) : 0;
    }
    FOR_UNROLLED (int j = 0; j < FEW_BATCH; j++) {
        if (!taken[j])
            break;
        FOR_UNROLLED (int i = 0; i < FEW_OUTPUTS; i++) {
            const valuex value = value_decode(elements[i][j]);
            struct batch batch = batch_whole(&lanes[i], &value, 1, (position + j) * step, 0);
            batch.later = true;
            lane_step(&lanes[i], &batch);
        }
    }
}

// There is one kept axis, one reduced axis and one result. At the end, the last output is worked
// out, and written, more than once.
KERNEL few(TRAVERSAL_ARGUMENTS)
{
    const uint first = get_group_id(0) * params.group_outputs + get_local_id(0);
    const int length = min(walk->line.extent, (uint)FEW_MAX_LENGTH), step = (int)walk->line.step;
    const long stride = walk->line.strides[ROLE_INPUT];
    uint outputs[FEW_OUTPUTS];
    global const char *next[FEW_OUTPUTS];
    struct lane lanes[FEW_OUTPUTS];
    FOR_UNROLLED (int i = 0; i < FEW_OUTPUTS; i++) {
        outputs[i] = min(first + i * GROUP_SIZE, params.outputs - 1);
        next[i] = input_buffer + input_offset + outputs[i] * walk->axes[0].strides[ROLE_INPUT];
        lane_init(&lanes[i], &params);
    }
    if (length <= FEW_BATCH) // where the runs are known to be empty
        few_take(lanes, next, stride, 0, length, step);
    else
        FOR_ROLLED (int position = 0; position < length; position += FEW_BATCH)
            few_take(lanes, next, stride, position, length, step);
    const struct outlet outlet = OUTLET;
    FOR_UNROLLED (int i = 0; i < FEW_OUTPUTS; i++) {
        const union words own = lane_seal(&lanes[i], walk);
        state_store(&params, &outlet, &lanes[i], &own, 0,
                    walk->first_output + outputs[i] * walk->axes[0].step);
    }
}
