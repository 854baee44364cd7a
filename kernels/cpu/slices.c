#include "kernels/cpu/slices.h"

#include "kernels/cpu/gather.h"
#include "kernels/plan/arithmetic.h"

#include <stdalign.h>

enum {
    NEIGHBOUR_BYTES = 256 // of outputs that lie side by side
};

struct operand {
    const char *data;
    const char *end;
    int size;
    bool in_place;                     // each slice of the tile is one run of memory
    int64_t offsets[SELECT_MAX_BYTES]; // of a slice's elements, unless in place
    alignas(CPU_CACHE_LINE) char gathered[SLICES_TILE_BYTES];
};

struct reader {
    const struct cpu_path *path;
    struct plan tile;
    int length;
    int nearest; // the first kept axis, or -1
    struct operand operands[ELEMENT_ROLES];
    bool indexed;
    uint16_t positions[SELECT_MAX_BYTES];
    int32_t index_offsets[SELECT_MAX_BYTES];
    alignas(CPU_CACHE_LINE) char taken[SELECT_MAX_BYTES];
    struct slice slice;
    slice_receiver *receiver;
    void *context;
};

int64_t slices_room(const struct launch *launch)
{
    const enum dtype weights = launch->operands[ROLE_OTHER].dtype;
    return SLICES_TILE_BYTES /
           greater(dtype_size(launch->plan->dtype), weights ? dtype_size(weights) : 1);
}

int64_t slices_neighbours(const struct launch *launch)
{
    const struct plan *plan = launch->plan;
    const int64_t room = slices_room(launch);
    int64_t outputs = room / lesser(plan_length(plan), room);
    for (const struct plan_axis *axis = plan->axes; axis < plan->axes + plan->rank; axis++)
        if (!axis->reduced && axis->extent > 1 && axis->stride > 0 && axis->stride < CPU_CACHE_LINE)
            outputs = greater(outputs, NEIGHBOUR_BYTES / axis->stride);
    return lesser(outputs, plan_outputs(plan));
}

void slices_init(struct slices *slices, const struct cpu_path *path, const struct launch *launch,
                 int64_t outputs, int64_t length)
{
    slices->path = path;
    slices->launch = launch;
    plan_trim(&slices->plan, launch->plan);
    tiling_fill(&slices->tiling, &slices->plan, outputs, length);
}

static void operand_lay_out(struct operand *operand, const struct plan *tile, enum role role)
{
    int64_t count = 1;
    operand->in_place = true;
    for (const struct plan_axis *axis = tile->axes; axis < tile->axes + tile->rank; axis++) {
        if (axis->reduced && axis->extent > 1) {
            operand->in_place &= axis->strides[role] == count * operand->size;
            count *= axis->extent;
        }
    }
    if (operand->in_place)
        return;
    count = 1;
    operand->offsets[0] = 0;
    for (const struct plan_axis *axis = tile->axes; axis < tile->axes + tile->rank; axis++) {
        if (!axis->reduced)
            continue;
        const int64_t stride = axis->strides[role];
        for (int64_t i = count; i < count * axis->extent; i++)
            operand->offsets[i] = operand->offsets[i - count] + stride;
        count *= axis->extent;
    }
}

static void indices_lay_out(struct reader *reader)
{
    const struct plan *tile = &reader->tile;
    int32_t *offsets = reader->index_offsets;
    int64_t count = 1, least = 0;
    offsets[0] = 0;
    for (const struct plan_axis *axis = tile->axes; axis < tile->axes + tile->rank; axis++) {
        if (!axis->reduced)
            continue;
        for (int64_t i = count; i < count * axis->extent; i++)
            offsets[i] = (int32_t)(offsets[i - count] + axis->step);
        count *= axis->extent;
        least += lesser((axis->extent - 1) * axis->step, 0);
    }
    reader->slice.least_index_offset = (int32_t)least;
}

// Where the first of `count` slices lies. `stride` leads from one to the next, before and after.
static const char *operand_fetch(struct operand *operand, const struct cpu_path *path,
                                 int64_t offset, int64_t *stride, int count, int length)
{
    if (operand->in_place)
        return operand->data + offset;
    gather_run(operand->gathered, path,
               &(struct gather){.elements = operand->data + offset,
                                .column_offsets = operand->offsets,
                                .row_stride = *stride,
                                .columns = length,
                                .rows = count,
                                .size = operand->size,
                                .end = operand->end});
    *stride = (int64_t)length * operand->size;
    return operand->gathered;
}

#define KEEP(type)                                            \
    for (int i = 0; i < length; i++) {                        \
        ((type *)taken)[count] = ((const type *)elements)[i]; \
        count += mask[i] != 0;                                \
    }

static int elements_keep(void *restrict taken, const void *elements, const char *mask, int length,
                         int size)
{
    int count = 0;
    if (size == 1)
        KEEP(uint8_t)
    else if (size == 2)
        KEEP(uint16_t)
    else if (size == 4)
        KEEP(uint32_t)
    else
        KEEP(uint64_t)
    return count;
}

static void positions_keep(uint16_t *restrict positions, const char *mask, int length)
{
    for (int i = 0, count = 0; i < length; i++) {
        positions[count] = (uint16_t)i;
        count += mask[i] != 0;
    }
}

// The slices along the nearest kept axis.
static void reader_read_line(struct reader *reader, const int64_t *offsets, int64_t output)
{
    struct plan_axis axis =
        reader->nearest < 0 ? (struct plan_axis){.extent = 1} : reader->tile.axes[reader->nearest];
    const int count = (int)axis.extent, length = reader->length;
    const char *first[ELEMENT_ROLES] = {reader->taken};
    for (enum role role = 0; role < ELEMENT_ROLES && length > 0; role++)
        if (reader->operands[role].data)
            first[role] = operand_fetch(&reader->operands[role], reader->path, offsets[role],
                                        &axis.strides[role], count, length);

    struct slice *slice = &reader->slice;
    for (int i = 0; i < count; i++, slice->number++) {
        slice->output = output + i * axis.step;
        slice->elements = first[ROLE_INPUT] + (length > 0 ? i * axis.stride : 0);
        slice->count = length;
        if (first[ROLE_OTHER])
            slice->weights = first[ROLE_OTHER] + i * axis.strides[ROLE_OTHER];
        if (first[ROLE_MASK]) {
            const char *mask = first[ROLE_MASK] + i * axis.strides[ROLE_MASK];
            slice->count = elements_keep(reader->taken, slice->elements, mask, length,
                                         reader->operands[ROLE_INPUT].size);
            slice->elements = reader->taken;
            if (slice->positions)
                positions_keep(reader->positions, mask, length);
        }
        reader->receiver(reader->context, slice);
    }
}

// Every line of the tile's first `rank` axes.
static void reader_read_lines(struct reader *reader, int rank, const int64_t *offsets,
                              int64_t output)
{
    while (rank > 0 && reader->tile.axes[rank - 1].reduced)
        rank--;
    if (rank - 1 == reader->nearest) {
        reader_read_line(reader, offsets, output);
        return;
    }
    const struct plan_axis *axis = &reader->tile.axes[rank - 1];
    for (int64_t place = 0; place < axis->extent; place++) {
        int64_t moved[ELEMENT_ROLES];
        for (enum role role = 0; role < ELEMENT_ROLES; role++)
            moved[role] = offsets[role] + place * axis->strides[role];
        reader_read_lines(reader, rank - 1, moved, output + place * axis->step);
    }
}

static void reader_open(struct reader *reader, const struct slices *slices)
{
    const struct plan *plan = &slices->plan;
    const struct launch_operand *given = slices->launch->operands;
    reader->path = slices->path;
    reader->length = 0;
    reader->nearest = -1;
    for (int i = plan->rank - 1; i >= 0; i--)
        reader->nearest = plan->axes[i].reduced ? reader->nearest : i;
    for (enum role role = 0; role < ELEMENT_ROLES; role++) {
        struct operand *operand = &reader->operands[role];
        operand->data = given[role].dtype ? given[role].memory.data : NULL;
        operand->size = given[role].dtype ? dtype_size(given[role].dtype) : 0;
        if (plan_length(plan) > 0)
            operand->end = gather_operand_end(operand->data, plan, role, operand->size);
    }
    reader->indexed = slices->launch->kind == LAUNCH_TOP_ADD;
    const bool positioned = given[ROLE_MASK].dtype && (reader->indexed || given[ROLE_OTHER].dtype);
    reader->slice = (struct slice){.positions = positioned ? reader->positions : NULL,
                                   .index_offsets = reader->index_offsets};
}

// At most one reduced axis is taken in part, so tiles of one length lie alike.
static void reader_lay_out(struct reader *reader)
{
    if (plan_length(&reader->tile) == reader->length)
        return;
    reader->length = (int)plan_length(&reader->tile);
    for (enum role role = 0; role < ELEMENT_ROLES; role++)
        if (reader->operands[role].data)
            operand_lay_out(&reader->operands[role], &reader->tile, role);
    if (reader->indexed)
        indices_lay_out(reader);
}

void slices_read(const struct slices *slices, int64_t first_group, int64_t end_group,
                 int64_t first_level, int64_t end_level, slice_receiver *receiver, void *context)
{
    struct reader reader;
    reader.receiver = receiver;
    reader.context = context;
    reader_open(&reader, slices);
    for (int64_t group = first_group; group < end_group; group++) {
        for (int64_t level = first_level; level < end_level; level++) {
            struct plan *tile = &reader.tile;
            tiling_tile(tile, &slices->tiling, &slices->plan, group, level);
            reader_lay_out(&reader);
            reader.slice.number = 0;
            reader.slice.index = tile->first_index;
            reader_read_lines(&reader, tile->rank, tile->offsets, tile->first_output);
        }
    }
}
