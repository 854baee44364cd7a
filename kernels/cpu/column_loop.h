// A column loop takes one vector of columns down a block, and cuts its rows into batches.
#pragma once

#include "kernels/cpu/elements.h"
#include "kernels/cpu/path.h"
#include "kernels/ops/batch.h"
#include "kernels/plan/arithmetic.h"

struct column_loop {
    const struct block *block;
    const struct reduction_options *options;
    int column;
    int rows_left;
    const char *elements; // of the next row
    u32x indices;         // the same
    bool prefetches;
    struct tally tally;
};

LANE_FUNCTION const char *operand_at(const struct operand_rows *rows, int column, int row)
{
    return rows->elements + rows->column_offsets[column] + row * rows->row_stride;
}

// Which of a row's columns are taken, given the mask's bytes for them or NULL.
LANE_FUNCTION maskx block_takes(const struct block *block, int column, const char *mask)
{
    maskx taken = mask ? uint8_widen(mask) > 0 : MASK_ALL;
    return block->taken ? taken & VECTOR_AT(maskx, block->taken + column) : taken;
}

LANE_FUNCTION void column_loop_begin(struct column_loop *loop, const struct block *block,
                                     const struct reduction_options *options, int column,
                                     struct tally tally)
{
    loop->block = block;
    loop->options = options;
    loop->column = column;
    loop->rows_left = block->rows;
    loop->elements = block->elements + block->column_offsets[column];
    loop->indices = VECTOR_AT(u32x, block->column_indices + column) + (uint32_t)block->index;
    // Of the vectors that share a cache line, one prefetches.
    loop->prefetches =
        block->prefetch_distance != 0 &&
        (column == 0 || (block->column_offsets[column] ^
                         block->column_offsets[column - CPU_LANES]) >= CPU_CACHE_LINE);
    loop->tally = tally;
}

LANE_FUNCTION struct batch column_loop_batch(const struct column_loop *loop, const valuex *values,
                                             int size)
{
    return (struct batch){
        .size = size,
        .whole = true,
        .values = values,
        .count = SPLAT(i32x, size),
        .earlier = loop->tally.taken,
        .options = loop->options,
        .index = (i32x)loop->indices,
        .index_step = loop->block->row_index_step,
        .group = BATCH_MAX,
        .dtype = loop->block->dtype,
    };
}

LANE_FUNCTION void column_loop_load(struct batch *batch, valuex *values, struct column_loop *loop,
                                    int size)
{
    const struct block *block = loop->block;
    if (loop->prefetches) {
        int64_t step = block->row_stride > CPU_CACHE_LINE ? block->row_stride : CPU_CACHE_LINE;
#pragma GCC unroll 1
        for (int64_t done = 0; done < size * block->row_stride; done += step)
            cpu_prefetch(loop->elements, block->prefetch_distance + done);
    }
    rows_load(values, loop->elements, block->row_stride, size, block->dtype);
    *batch = column_loop_batch(loop, values, size);
}

LANE_FUNCTION void column_loop_advance(struct column_loop *loop, const struct batch *batch)
{
    const int size = batch->size;
    loop->tally.taken += batch->count;
    loop->rows_left -= size;
    // After the last row this may lie beyond the buffer.
    loop->elements =
        (const char *)((uintptr_t)loop->elements + (uintptr_t)(size * loop->block->row_stride));
    loop->indices += (uint32_t)size * (uint32_t)loop->block->row_index_step;
}

// Takes `size` whole rows, unless there are fewer or they need care.
LANE_FUNCTION bool column_loop_take_rows(struct batch *batch, valuex *values,
                                         struct column_loop *loop, int size)
{
    if (loop->rows_left < size)
        return false;
    column_loop_load(batch, values, loop, size);
    if (loop->options->omit_nan && batch_may_hold_nan(batch))
        return false;
    column_loop_advance(loop, batch);
    return true;
}

// Takes from one row whatever is to be taken.
LANE_FUNCTION void column_loop_take_row(struct batch *batch, valuex *values, maskx *taken,
                                        struct column_loop *loop, const char *mask)
{
    column_loop_load(batch, values, loop, 1);
    *taken = block_takes(loop->block, loop->column, mask);
#if VALUE_IS_FLOAT
    if (loop->options->omit_nan) {
        maskx omitted = *taken & value_is_nan(values[0]);
        loop->tally.omitted += mask_count(omitted);
        *taken &= ~omitted;
    }
#endif
    batch->whole = false;
    batch->taken = taken;
    batch->count = mask_count(*taken);
    column_loop_advance(loop, batch);
}

// Calls step(run, batch) for all rows, in the longest batches that can be had. After a NaN, the
// rows of one long batch go singly. The batch and its values are variables of their own, or gcc
// would keep them all in memory.
#define LOOP(loop, step, run)                                                                \
    while ((loop)->rows_left > 0) {                                                          \
        struct batch batch;                                                                  \
        valuex values[CPU_BATCH_ROWS];                                                       \
        maskx taken;                                                                         \
        while (CPU_LANES > 2 && column_loop_take_rows(&batch, values, loop, CPU_BATCH_ROWS)) \
            step(run, &batch);                                                               \
        while (column_loop_take_rows(&batch, values, loop, 8))                               \
            step(run, &batch);                                                               \
        if (column_loop_take_rows(&batch, values, loop, 4))                                  \
            step(run, &batch);                                                               \
        if (CPU_LANES > 2 && column_loop_take_rows(&batch, values, loop, 2))                 \
            step(run, &batch);                                                               \
        for (int i = (int)lesser((loop)->rows_left, CPU_BATCH_ROWS); i > 0; i--) {           \
            column_loop_take_row(&batch, values, &taken, loop, NULL);                        \
            step(run, &batch);                                                               \
        }                                                                                    \
    }

// The same for a block that is one batch of CPU_BAND_ROWS, all of which are taken.
#define LOOP_BAND(loop, step, run)                         \
    struct batch batch;                                    \
    valuex values[CPU_BAND_ROWS];                          \
    column_loop_load(&batch, values, loop, CPU_BAND_ROWS); \
    column_loop_advance(loop, &batch);                     \
    step(run, &batch)

// Under a mask all rows go singly.
#define LOOP_MASKED(loop, step, run)                                             \
    const struct operand_rows mask = (loop)->block->operands->rows[ROLE_MASK];   \
    const char *bytes = operand_at(&mask, (loop)->column, 0);                    \
    for (int64_t offset = 0; (loop)->rows_left > 0; offset += mask.row_stride) { \
        struct batch batch;                                                      \
        valuex value;                                                            \
        maskx taken;                                                             \
        column_loop_take_row(&batch, &value, &taken, loop, bytes + offset);      \
        step(run, &batch);                                                       \
    }
