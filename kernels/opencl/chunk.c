#include "kernels/opencl/chunk.h"

#include "kernels/plan/arithmetic.h"

#include <string.h>

enum {
    SHORT_LINE = 16,     // elements, which make no whole batch
    LANE_UNITS = 8,      // that repay merging one more lane
    ADJOINING_LANES = 8, // whose loads fill a cache line
};

// Counts of elements fit 32 bits.
const struct tiling_limits opencl_chunk_limits = {.bytes = 1 << 30, .gap = 32, .outputs = 64 << 10};

static struct walk_axis axis_of(const struct plan_axis *axis)
{
    struct walk_axis made = {.step = axis->step, .extent = (uint32_t)axis->extent};
    memcpy(made.strides, axis->strides, sizeof made.strides);
    return made;
}

// The nearest reduced axis, unless that is short and another is longer.
static const struct plan_axis *line_choose(const struct plan *plan)
{
    const struct plan_axis *line = NULL;
    for (const struct plan_axis *axis = plan->axes; axis < plan->axes + plan->rank; axis++)
        if (axis->reduced && (!line || (line->extent < SHORT_LINE && axis->extent > line->extent)))
            line = axis;
    return line;
}

// The plan has been trimmed. The kept axes along which the labels vary come after the others.
static void walk_init(struct chunk_walk *walk, const struct plan *plan, int64_t groups)
{
    const struct plan_axis *line = line_choose(plan), *end = plan->axes + plan->rank;
    *walk = (struct chunk_walk){.line = axis_of(line),
                                .first_output = plan->first_output,
                                .first_index = plan->first_index,
                                .outputs = (uint32_t)plan_outputs(plan),
                                .length = (uint32_t)plan_length(plan),
                                .groups = (uint32_t)groups,
                                .shared_outputs = 1};
    for (int varying = 0; varying < 2; varying++) {
        for (const struct plan_axis *axis = plan->axes; axis < end; axis++) {
            if (axis->reduced || (groups > 0 && axis->strides[ROLE_LABELS] != 0) != varying)
                continue;
            walk->axes[walk->rank++] = axis_of(axis);
            walk->shared_outputs *= varying ? 1 : (uint32_t)axis->extent;
        }
    }
    walk->kept_rank = walk->rank;
    for (const struct plan_axis *axis = plan->axes; axis < end; axis++)
        if (axis->reduced && axis != line)
            walk->axes[walk->rank++] = axis_of(axis);
}

void chunk_open(struct chunk *chunk, struct stream *stream, const struct launch *launch)
{
    struct plan plan;
    struct chunk_walk walk;
    plan_trim(&plan, launch->plan);
    walk_init(&walk, &plan, launch->group_count);
    const int64_t groups = greater(launch->group_count, 1);
    const bool batches = launch->group_count == 0 && !launch->operands[ROLE_MASK].dtype;
    *chunk = (struct chunk){.stream = stream,
                            .refs = {stream_room(stream, ROOM_WALK, sizeof walk)},
                            .slices = walk.outputs * groups,
                            .length = divide_up(walk.length, groups),
                            .line = batches ? walk.line.extent : 1,
                            .lanes_adjoin =
                                plan.axes[0].reduced || (groups > 1 && walk.shared_outputs == 1)};
    for (enum role role = 0; role < ELEMENT_ROLES && walk.length > 0; role++)
        if (launch->operands[role].dtype && launch->operands[role].memory.resident)
            chunk->refs[1 + role] =
                (struct ref){launch->operands[role].memory.data, plan.offsets[role]};
    // Programs repeat their shapes, and a launch costs a GPU some microseconds.
    if (memcmp((const char *)&stream->walk, (const char *)&walk, sizeof walk) != 0)
        stream_call(stream, &(struct call){KERNEL_walk_store, CALL_PARAMS(walk), .items = 1,
                                           CALL_REFS(chunk->refs[0])});
    memcpy(&stream->walk, &walk, sizeof walk);
    if (launch->group_count > 0) {
        struct launch trimmed = *launch;
        trimmed.plan = &plan;
        chunk_sort(&chunk->refs[1 + ELEMENT_ROLES], chunk, &trimmed, &walk);
    }
}

struct spread spread_choose(const struct chunk *chunk, int64_t count, int64_t units,
                            int64_t max_splits)
{
    const struct card *card = chunk->stream->card;
    struct spread spread = {.count = (uint32_t)count, .lanes_adjoin = chunk->lanes_adjoin};
    for (int64_t more = 2; more <= lesser(card->group_size, units); more *= 2) {
        // Where slices adjoin, more lanes would take a work-group's neighbours apart.
        const bool pays = chunk->lanes_adjoin
                              ? more <= ADJOINING_LANES || more * LANE_UNITS <= units ||
                                    count * more <= card->items
                              : count * more <= card->group_size;
        if (!pays)
            break;
        spread.lane_bits++;
    }
    const int64_t items = round_up(spread_items(&spread), card->group_size);
    spread.splits = (uint32_t)clamp(
        lesser(card->items / items, (units >> spread.lane_bits) / LANE_UNITS), 1, max_splits);
    return spread;
}

int64_t spread_items(const struct spread *spread)
{
    return (int64_t)spread->count << spread->lane_bits;
}
