// Sorts a chunk's positions by key, a digit at a time. The sort is stable, so results repeat.
//
// A position is an element of one of the outputs that have labels of their own. Its key is the
// number of that output, plus its label times their count; or key_count if it is left out.
#include "kernels/opencl/kernels/slices.cl"

KERNEL sort_keys(struct sort_params params, CHUNK_ARGUMENTS, REF(flags), REF(labels), REF(keys))
{
    const uint position = get_global_id(0);
    if (position >= params.positions)
        return;
    const struct chunk chunk = {walk};
    const uint output = position / walk->length;
    const struct slice slice = slice_find(walk, NULL, output * walk->shared_outputs);
    struct spot spot;
    element_find(&spot, &chunk, &slice, position % walk->length);
    const struct form form = form_of(params.dtype);
    const ulong bits = bits_at(AT(char, labels) + spot.offsets[ROLE_LABELS], params.dtype);
    const ulong label = form.kind == KIND_BOOL ? bits != 0 : bits;
    const bool negative = form.kind == KIND_SIGNED && bits & form_sign(form);
    if (!negative && label >= walk->groups)
        AT(struct flags, flags)->label_too_large = 1;
    AT(uint, keys)
    [position] = negative || label >= walk->groups
                     ? params.key_count
                     : output + (uint)label * (walk->outputs / walk->shared_outputs);
}

// Each stretch has a counter for each digit. Without `to` this counts, and with it each counter
// says where the next position goes. Without `from` the positions are in their own order.
KERNEL sort_stretches(struct sort_params params, REF(keys), REF(counters), REF(from), REF(to))
{
    const uint stretch = get_global_id(0);
    if (stretch >= params.stretches)
        return;
    global uint *counters = AT(uint, counters) + stretch, *from = AT(uint, from),
                *to = AT(uint, to);
    for (uint digit = 0; !to && digit < params.digits; digit++)
        counters[digit * params.stretches] = 0;
    const uint end = min((stretch + 1) * params.stretch_length, params.positions);
    for (uint i = stretch * params.stretch_length; i < end; i++) {
        const uint position = from ? from[i] : i;
        const uint digit = AT(uint, keys)[position] >> params.shift & ((1 << SORT_DIGIT_BITS) - 1);
        const uint place = counters[digit * params.stretches]++;
        if (to)
            to[place] = position;
    }
}

// One work-group replaces each counter by the sum of those before it.
KERNEL sort_scan(struct sort_params params, REF(counters))
{
    local uint sums[GROUP_SIZE];
    global uint *counters = AT(uint, counters);
    const uint item = get_local_id(0), count = params.digits * params.stretches;
    const uint each = (count + GROUP_SIZE - 1) / GROUP_SIZE, end = min((item + 1) * each, count);
    uint sum = 0;
    for (uint i = item * each; i < end; i++)
        sum += counters[i];
    sums[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint before = 0;
    for (uint other = 0; other < item; other++)
        before += sums[other];
    for (uint i = item * each; i < end; i++) {
        const uint own = counters[i];
        counters[i] = before;
        before += own;
    }
}

KERNEL sort_starts(struct sort_params params, REF(keys), REF(order), REF(starts))
{
    const uint key = get_global_id(0);
    if (key > params.key_count)
        return;
    uint low = 0;
    for (uint high = params.positions; low < high;) {
        const uint middle = (low + high) / 2;
        if (AT(uint, keys)[AT(uint, order)[middle]] < key)
            low = middle + 1;
        else
            high = middle;
    }
    AT(uint, starts)[key] = low;
}
