// What all kernels share: their arguments, and finding a slice's elements.
#include "kernels/opencl/kernels/lanes.cl"
#include "kernels/opencl/params.h"

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void

// For the work between two barriers, which asks for no id. Taken inline, it makes PoCL four times
// as slow to build.
#if CARD_IS_CPU
#define PHASE_FUNCTION static __attribute__((noinline))
#else
#define PHASE_FUNCTION LANE_FUNCTION
#endif

// The host gives each place in memory as a buffer, which may be NULL, and an offset.
#define REF(name) global char *name##_buffer, long name##_offset
#define AT(type, name) ((global type *)(name##_buffer ? name##_buffer + name##_offset : NULL))
#define UNPACK(type, name, words) \
    type name;                    \
    memcpy(&name, words, sizeof name)

// The first arguments of each kernel that reads a chunk, after its parameters.
#define CHUNK_ARGUMENTS                                                                  \
    constant struct chunk_walk *walk, long no_offset, REF(input), REF(mask), REF(other), \
        REF(order), REF(starts)
#define CHUNK                                                                                      \
    {                                                                                              \
        walk, AT(char, input), AT(uchar, mask), AT(char, other), AT(uint, order), AT(uint, starts) \
    }

struct chunk {
    constant struct chunk_walk *walk;
    global const char *input;
    global const uchar *mask;
    global const char *other;
    global const uint *order;  // with labels: the positions, sorted by key
    global const uint *starts; // and where each key's run of them begins
};

struct spot {
    long offsets[ROLE_COUNT];
    long steps;
};

LANE_FUNCTION void spot_move(struct spot *spot, constant struct walk_axis *axis, uint count)
{
    FOR_UNROLLED (int role = 0; role < ROLE_COUNT; role++)
        spot->offsets[role] += count * axis->strides[role];
    spot->steps += count * axis->step;
}

LANE_FUNCTION void spot_walk(struct spot *spot, constant struct chunk_walk *walk, int begin,
                             int end, uint number)
{
    FOR_ROLLED (int i = begin; i < end; i++) {
        const uint rest = i + 1 < end ? number / walk->axes[i].extent : 0;
        spot_move(spot, &walk->axes[i], number - rest * walk->axes[i].extent);
        number = rest;
    }
}

struct slice {
    struct spot first; // whose steps are 0, since indices count from the chunk's first
    long place;        // in the result
    uint length;
    uint run; // where it begins in the order
};

// Without `starts` it has the whole output's length.
LANE_FUNCTION struct slice slice_find(constant struct chunk_walk *walk, global const uint *starts,
                                      uint number)
{
    struct slice slice = {{{0}, 0}, 0, walk->length, 0};
    const uint label = walk->groups ? number / walk->outputs : 0;
    spot_walk(&slice.first, walk, 0, walk->kept_rank, number - label * walk->outputs);
    slice.place = (walk->first_output + slice.first.steps) * max(walk->groups, 1U) + label;
    slice.first.steps = 0;
    if (starts) {
        const uint key = number / walk->shared_outputs;
        slice.run = starts[key];
        slice.length = starts[key + 1] - slice.run;
    }
    return slice;
}

// A slice is taken in units of `width` neighbours on its lines, of which a line's last may be
// short. Returns how many elements the unit has.
LANE_FUNCTION uint unit_find(struct spot *spot, const struct chunk *chunk,
                             const struct slice *slice, uint unit, uint width, uint line_units)
{
    constant struct chunk_walk *walk = chunk->walk;
    if (chunk->order)
        unit = chunk->order[slice->run + unit] % walk->length;
    const uint line = walk->rank > walk->kept_rank ? unit / line_units : 0;
    const uint place = (unit - line * line_units) * width;
    *spot = slice->first;
    spot_walk(spot, walk, walk->kept_rank, walk->rank, line);
    spot_move(spot, &walk->line, place);
    return min(width, walk->line.extent - place);
}

// Returns whether the mask takes it.
LANE_FUNCTION bool element_find(struct spot *spot, const struct chunk *chunk,
                                const struct slice *slice, uint number)
{
    unit_find(spot, chunk, slice, number, 1, chunk->walk->line.extent);
    return !chunk->mask || chunk->mask[spot->offsets[ROLE_MASK]];
}

LANE_FUNCTION ulong bits_at(global const char *element, enum dtype dtype)
{
    return bits_load(element, 0, form_of(dtype).bits / 8);
}

// ---- A work-item's share

struct seat {
    uint slice; // among the spread's
    uint split;
    uint lane;
    uint lanes;
    uint gap;   // in work-items, from one of the slice's lanes to the next
    bool taken; // the last work-group may have more seats than there are slices
};

LANE_FUNCTION struct seat seat_find(struct spread spread)
{
    const uint item = get_local_id(0), lanes = 1U << spread.lane_bits,
               slices = GROUP_SIZE >> spread.lane_bits;
    const uint own = spread.lanes_adjoin ? item >> spread.lane_bits : item & (slices - 1);
    const uint slice = get_group_id(0) * slices + own;
    const struct seat seat = {slice,
                              get_group_id(1),
                              spread.lanes_adjoin ? item & (lanes - 1) : item / slices,
                              lanes,
                              spread.lanes_adjoin ? 1 : slices,
                              slice < spread.count};
    return seat;
}

// The seat's split's part of so many units, from x up to y.
LANE_FUNCTION uint2 split_bounds(struct spread spread, struct seat seat, uint units)
{
    const uint each = (units + spread.splits - 1) / spread.splits;
    const uint begin = min(seat.split * each, units);
    return (uint2)(begin, min(begin + each, units));
}

// ---- Totals that many work-items add to. Their digits have one form, so the order does not
// matter.

LANE_FUNCTION long shared_digit_add(global long *digit, long term)
{
    long before = term ? atom_add(digit, term) : 0;
    return digit_add(&before, term);
}

LANE_FUNCTION void shared_total_carry(global long *total, struct total_format format, int word,
                                      long carry)
{
    for (; carry != 0 && word < format.words; word++)
        carry = shared_digit_add(total + word, carry);
}

LANE_FUNCTION void shared_total_flag(global long *total, long flags)
{
    if (flags & ~total[TOTAL_FLAGS])
        atomic_or((global int *)(total + TOTAL_FLAGS), (int)flags);
}

LANE_FUNCTION void words_load(long *to, global const long *from, int count)
{
    for (int word = 0; word < count; word++)
        to[word] = from[word];
}

LANE_FUNCTION void words_store(global long *to, const long *from, int count)
{
    for (int word = 0; word < count; word++)
        to[word] = from[word];
}
