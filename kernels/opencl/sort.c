// Queues the sort of a chunk's positions by label (kernels/sort.cl).
#include "kernels/opencl/chunk.h"
#include "kernels/plan/arithmetic.h"
#include "kernels/plan/grouping.h"

enum {
    MIN_STRETCH = 256,
    MAX_STRETCHES = 4096,
};

// The keys, counters and starts of the CPU's sort serve here, and no element is copied.
static void room_lay_out(struct grouping *room, const struct plan *chunk, int64_t group_count)
{
    grouping_init(room, chunk, (enum dtype[ELEMENT_ROLES]){0}, group_count, false);
}

int64_t opencl_sort_bytes(const struct launch *launch)
{
    struct grouping room;
    room_lay_out(&room, launch->plan, launch->group_count);
    return room.bytes;
}

void chunk_sort(struct ref sorted[2], const struct chunk *chunk, const struct launch *launch,
                const struct chunk_walk *walk)
{
    struct stream *stream = chunk->stream;
    struct grouping room;
    room_lay_out(&room, launch->plan, launch->group_count);
    const struct ref keys = ref_add(launch->sort_scratch, room.keys_offset);
    const struct ref starts = ref_add(launch->sort_scratch, room.starts_offset);

    const int64_t owners = walk->outputs / walk->shared_outputs, positions = owners * walk->length;
    const int64_t stretch_length = greater(divide_up(positions, MAX_STRETCHES), MIN_STRETCH);
    struct sort_params params = {.dtype = launch->operands[ROLE_LABELS].dtype,
                                 .positions = (uint32_t)positions,
                                 .key_count = (uint32_t)(owners * walk->groups),
                                 .stretches = (uint32_t)divide_up(positions, stretch_length),
                                 .stretch_length = (uint32_t)stretch_length};
    const struct ref labels = {launch->operands[ROLE_LABELS].memory.data,
                               launch->plan->offsets[ROLE_LABELS]};
    stream_call(stream,
                &(struct call){KERNEL_sort_keys, CALL_PARAMS(params), .items = positions,
                               .chunk_refs = chunk->refs, CALL_REFS(stream->flags, labels, keys)});

    const struct ref counters = stream_room(
        stream, ROOM_WORK, (params.stretches << SORT_DIGIT_BITS) * (int64_t)sizeof(uint32_t));
    struct ref from = {0}, to = ref_add(launch->sort_scratch, room.counters_offset);
    for (; (uint64_t)params.key_count >> params.shift > 0; params.shift += SORT_DIGIT_BITS) {
        params.digits =
            (uint32_t)lesser((params.key_count >> params.shift) + 1, 1 << SORT_DIGIT_BITS);
        if (!to.buffer)
            to = stream_room(stream, ROOM_ORDER, positions * (int64_t)sizeof(uint32_t));
        stream_call(stream, &(struct call){KERNEL_sort_stretches, CALL_PARAMS(params),
                                           .items = params.stretches,
                                           CALL_REFS(keys, counters, from, {0})});
        stream_call(stream, &(struct call){KERNEL_sort_scan, CALL_PARAMS(params), .items = 1,
                                           CALL_REFS(counters)});
        stream_call(stream,
                    &(struct call){KERNEL_sort_stretches, CALL_PARAMS(params),
                                   .items = params.stretches, CALL_REFS(keys, counters, from, to)});
        const struct ref spare = from;
        from = to;
        to = spare;
    }
    stream_call(stream,
                &(struct call){KERNEL_sort_starts, CALL_PARAMS(params),
                               .items = params.key_count + 1, CALL_REFS(keys, from, starts)});
    sorted[0] = from;
    sorted[1] = starts;
}
