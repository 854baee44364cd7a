// A descent takes one vector of columns down a block, and cuts its rows into batches.
#pragma once

#include "kernels/cpu/elements.h"
#include "kernels/cpu/path.h"
#include "kernels/ops/batch.h"
#include "kernels/plan/arithmetic.h"

struct descent {
    const struct block *block;
    const struct reduction_options *options;
    int column;
    int rows_left;
    const char *elements; // of the next row
    u32x indices;         // the same
    bool prefetches;
    struct tally tally;
};

LANE_FUNCTION const char *strand_at(const struct strand *strand, int column, int row)
{
    return strand->elements + strand->column_offsets[column] + row * strand->row_stride;
}

// Which of a row's columns are taken, given the mask's bytes for them or NULL.
LANE_FUNCTION maskx block_takes(const struct block *block, int column, const char *mask)
{
    maskx taken = mask ? uint8_widen(mask) > 0 : MASK_ALL;
    return block->taken ? taken & VECTOR_AT(maskx, block->taken + column) : taken;
}

LANE_FUNCTION void descent_begin(struct descent *descent, const struct block *block,
                                 const struct reduction_options *options, int column,
                                 struct tally tally)
{
    descent->block = block;
    descent->options = options;
    descent->column = column;
    descent->rows_left = block->rows;
    descent->elements = block->elements + block->column_offsets[column];
    descent->indices = VECTOR_AT(u32x, block->column_indices + column) + (uint32_t)block->index;
    // Of the vectors that share a cache line, one prefetches.
    descent->prefetches =
        block->prefetch_distance != 0 &&
        (column == 0 || (block->column_offsets[column] ^
                         block->column_offsets[column - CPU_LANES]) >= CPU_CACHE_LINE);
    descent->tally = tally;
}

LANE_FUNCTION struct batch descent_batch(const struct descent *descent, const valuex *values,
                                         int size)
{
    return (struct batch){
        .size = size,
        .whole = true,
        .values = values,
        .count = SPLAT(i32x, size),
        .earlier = descent->tally.taken,
        .options = descent->options,
        .index = (i32x)descent->indices,
        .index_step = descent->block->row_index_step,
        .group = BATCH_MAX,
    };
}

LANE_FUNCTION void descent_load(struct batch *batch, valuex *values, struct descent *descent,
                                int size)
{
    const struct block *block = descent->block;
    if (descent->prefetches) {
        int64_t step = block->row_stride > CPU_CACHE_LINE ? block->row_stride : CPU_CACHE_LINE;
#pragma GCC unroll 1
        for (int64_t done = 0; done < size * block->row_stride; done += step)
            cpu_prefetch(descent->elements, block->prefetch_distance + done);
    }
    rows_load(values, descent->elements, block->row_stride, size, block->dtype);
    *batch = descent_batch(descent, values, size);
}

LANE_FUNCTION void descent_advance(struct descent *descent, const struct batch *batch)
{
    const int size = batch->size;
    descent->tally.taken += batch->count;
    descent->rows_left -= size;
    // After the last row this may lie beyond the buffer.
    descent->elements = (const char *)((uintptr_t)descent->elements +
                                       (uintptr_t)(size * descent->block->row_stride));
    descent->indices += (uint32_t)size * (uint32_t)descent->block->row_index_step;
}

// Takes `size` whole rows, unless there are fewer or they need care.
LANE_FUNCTION bool descent_take_rows(struct batch *batch, valuex *values, struct descent *descent,
                                     int size)
{
    if (descent->rows_left < size)
        return false;
    descent_load(batch, values, descent, size);
    if (descent->options->omit_nan && batch_may_hold_nan(batch))
        return false;
    descent_advance(descent, batch);
    return true;
}

// Takes from one row whatever is to be taken.
LANE_FUNCTION void descent_take_row(struct batch *batch, valuex *values, maskx *taken,
                                    struct descent *descent, const char *mask)
{
    descent_load(batch, values, descent, 1);
    *taken = block_takes(descent->block, descent->column, mask);
#if VALUE_IS_FLOAT
    if (descent->options->omit_nan) {
        maskx omitted = *taken & value_is_nan(values[0]);
        descent->tally.omitted += mask_count(omitted);
        *taken &= ~omitted;
    }
#endif
    batch->whole = false;
    batch->taken = taken;
    batch->count = mask_count(*taken);
    descent_advance(descent, batch);
}

// Calls step(run, batch) for all rows, in the longest batches that can be had. After a NaN, the
// rows of one long batch go singly. The batch and its values are variables of their own, or gcc
// would keep them all in memory.
#define DESCEND(descent, step, run)                                                         \
    while ((descent)->rows_left > 0) {                                                      \
        struct batch batch;                                                                 \
        valuex values[CPU_BATCH_ROWS];                                                      \
        maskx taken;                                                                        \
        while (CPU_LANES > 2 && descent_take_rows(&batch, values, descent, CPU_BATCH_ROWS)) \
            step(run, &batch);                                                              \
        while (descent_take_rows(&batch, values, descent, 8))                               \
            step(run, &batch);                                                              \
        if (descent_take_rows(&batch, values, descent, 4))                                  \
            step(run, &batch);                                                              \
        if (CPU_LANES > 2 && descent_take_rows(&batch, values, descent, 2))                 \
            step(run, &batch);                                                              \
        for (int i = (int)lesser((descent)->rows_left, CPU_BATCH_ROWS); i > 0; i--) {       \
            descent_take_row(&batch, values, &taken, descent, NULL);                        \
            step(run, &batch);                                                              \
        }                                                                                   \
    }

// The same for a block that is one batch of CPU_BAND_ROWS, all of which are taken.
#define DESCEND_BAND(descent, step, run)                  \
    struct batch batch;                                   \
    valuex values[CPU_BAND_ROWS];                         \
    descent_load(&batch, values, descent, CPU_BAND_ROWS); \
    descent_advance(descent, &batch);                     \
    step(run, &batch)

// Under a mask all rows go singly.
#define DESCEND_MASKED(descent, step, run)                                          \
    const struct strand mask = (descent)->block->beside->strands[BESIDE_MASK];      \
    const char *bytes = strand_at(&mask, (descent)->column, 0);                     \
    for (int64_t offset = 0; (descent)->rows_left > 0; offset += mask.row_stride) { \
        struct batch batch;                                                         \
        valuex value;                                                               \
        maskx taken;                                                                \
        descent_take_row(&batch, &value, &taken, descent, bytes + offset);          \
        step(run, &batch);                                                          \
    }
