#include "kernels/cpu/slices.h"

#include "kernels/cpu/gather.h"
#include "kernels/cpu/path.h"

#include <stdalign.h>

// The input or the mask.
struct operand {
    const char *data;
    const char *end;
    int size;
    bool in_place;                     // each slice of the tile is one run of memory
    int64_t offsets[SELECT_MAX_BYTES]; // of a slice's elements, unless in place
    alignas(CPU_CACHE_LINE) char gathered[SLICES_TILE_BYTES];
};

struct reader {
    struct plan tile;
    int length;
    int nearest; // the first kept axis, or -1
    struct operand input;
    struct operand mask;
    alignas(CPU_CACHE_LINE) char taken[SELECT_MAX_BYTES];
    struct slice slice;
    slice_receiver *receiver;
    void *context;
};

void slices_init(struct slices *slices, const struct launch *launch, int64_t outputs,
                 int64_t length)
{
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

// Where the first of `count` slices lies. `stride` leads from one to the next, before and after.
static const char *operand_fetch(struct operand *operand, int64_t offset, int64_t *stride,
                                 int count, int length)
{
    if (operand->in_place)
        return operand->data + offset;
    gather_run(operand->gathered, &(struct gather){.elements = operand->data + offset,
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

// The slices along the nearest kept axis.
static void reader_read_line(struct reader *reader, int64_t offset, int64_t mask_offset,
                             int64_t output)
{
    const struct plan_axis axis =
        reader->nearest < 0 ? (struct plan_axis){.extent = 1} : reader->tile.axes[reader->nearest];
    const int count = (int)axis.extent;
    int64_t stride = axis.stride;
    int64_t mask_stride = axis.strides[ROLE_MASK];
    const char *elements = NULL;
    const char *mask = NULL;
    if (reader->length > 0)
        elements = operand_fetch(&reader->input, offset, &stride, count, reader->length);
    if (elements && reader->mask.data)
        mask = operand_fetch(&reader->mask, mask_offset, &mask_stride, count, reader->length);

    struct slice *slice = &reader->slice;
    for (int i = 0; i < count; i++, slice->number++) {
        slice->output = output + i * axis.step;
        slice->elements = elements ? elements + i * stride : reader->taken;
        slice->count = reader->length;
        if (mask) {
            slice->count = elements_keep(reader->taken, slice->elements, mask + i * mask_stride,
                                         reader->length, reader->input.size);
            slice->elements = reader->taken;
        }
        reader->receiver(reader->context, slice);
    }
}

// Every line of the tile's first `rank` axes.
static void reader_read_lines(struct reader *reader, int rank, int64_t offset, int64_t mask_offset,
                              int64_t output)
{
    while (rank > 0 && reader->tile.axes[rank - 1].reduced)
        rank--;
    if (rank - 1 == reader->nearest) {
        reader_read_line(reader, offset, mask_offset, output);
        return;
    }
    const struct plan_axis *axis = &reader->tile.axes[rank - 1];
    for (int64_t place = 0; place < axis->extent; place++)
        reader_read_lines(reader, rank - 1, offset + place * axis->stride,
                          mask_offset + place * axis->strides[ROLE_MASK],
                          output + place * axis->step);
}

void slices_read(const struct slices *slices, int64_t first_group, int64_t end_group,
                 int64_t first_level, int64_t end_level, slice_receiver *receiver, void *context)
{
    const struct plan *plan = &slices->plan;
    struct reader reader;
    reader.receiver = receiver;
    reader.context = context;
    reader.length = 0;
    reader.nearest = -1;
    for (int i = plan->rank - 1; i >= 0; i--)
        reader.nearest = plan->axes[i].reduced ? reader.nearest : i;
    reader.input.data = slices->launch->operands[ROLE_INPUT].memory.data;
    reader.input.size = dtype_size(plan->dtype);
    reader.mask.data = slices->launch->operands[ROLE_MASK].memory.data;
    reader.mask.size = 1;
    if (plan_length(plan) > 0) {
        reader.input.end = reader.input.data + plan_end(plan);
        reader.mask.end = gather_operand_end(reader.mask.data, plan, ROLE_MASK, 1);
    }

    for (int64_t group = first_group; group < end_group; group++) {
        for (int64_t level = first_level; level < end_level; level++) {
            struct plan *tile = &reader.tile;
            tiling_tile(tile, &slices->tiling, plan, group, level);
            // At most one reduced axis is taken in part, so tiles of one length lie alike.
            if (plan_length(tile) != reader.length) {
                reader.length = (int)plan_length(tile);
                operand_lay_out(&reader.input, tile, ROLE_INPUT);
                if (reader.mask.data)
                    operand_lay_out(&reader.mask, tile, ROLE_MASK);
            }
            reader.slice.number = 0;
            reader_read_lines(&reader, tile->rank, tile->offset, tile->offsets[ROLE_MASK],
                              tile->first_output);
        }
    }
}
