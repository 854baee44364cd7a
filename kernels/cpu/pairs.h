// Takes one vector of columns down a block of two inputs, which may have any dtypes. Both are
// widened to f64, and a pair that is not taken becomes two zeros.
#pragma once

#include "kernels/cpu/column_loop.h"

enum {
    PAIR_BATCH_ROWS = 8,
    PAIR_PREFETCH_BYTES = 2048,
};

struct pairs {
    f64x inputs[CPU_BATCH_ROWS];
    f64x others[CPU_BATCH_ROWS];
    f64x remainders[CPU_BATCH_ROWS];
    bool rounded; // there are remainders
};

LANE_FUNCTION u64x words_load(const char *elements)
{
    return VECTOR_AT(u64x, elements);
}

LANE_FUNCTION f64x i64_widen(const char *elements)
{
    i64x words = (i64x)words_load(elements);
    return TO_F64(words);
}

// X(dtype, the loader's type, loader)
#define WIDENERS(X)            \
    X(BOOL, i32x, bool_load)   \
    X(I8, i32x, int8_widen)    \
    X(U8, i32x, uint8_widen)   \
    X(I16, i32x, int16_widen)  \
    X(U16, i32x, uint16_widen) \
    X(I32, i32x, int32_load)   \
    X(U32, i64x, u32_load)     \
    X(I64, f64x, i64_widen)    \
    X(U64, u64x, words_load)   \
    X(F8E4M3, f32x, e4m3_load) \
    X(F8E5M2, f32x, e5m2_load) \
    X(F16, f32x, f16_load)     \
    X(BF16, f32x, bf16_load)   \
    X(F32, f32x, float_load)   \
    X(F64, f64x, values_load)

LANE_FUNCTION i32x int32_load(const char *elements)
{
    return VECTOR_AT(i32x, elements);
}

LANE_FUNCTION f32x float_load(const char *elements)
{
    return VECTOR_AT(f32x, elements);
}

static void rows_widen(f64x *values, const char *elements, int64_t stride, int rows,
                       enum dtype dtype)
{
    switch (dtype) {
#define X(constant, type, loader)                              \
    case DTYPE_##constant:                                     \
        _Pragma("GCC unroll 4") for (int i = 0; i < rows; i++) \
        {                                                      \
            type loaded = loader(elements + i * stride);       \
            values[i] = TO_F64(loaded);                        \
        }                                                      \
        return;
        WIDENERS(X)
#undef X
    default:
        __builtin_unreachable();
    }
}

LANE_FUNCTION bool dtype_is_rounded(enum dtype dtype)
{
    return dtype == DTYPE_I64 || dtype == DTYPE_U64;
}

// Adds `sign` times what rounding took from each 64-bit integer. Every step is exact.
static void remainders_add(f64x *remainders, const f64x *values, const char *elements,
                           int64_t stride, int rows, double sign, enum dtype dtype)
{
    for (int i = 0; i < rows; i++) {
        u64x words = words_load(elements + i * stride);
        u64x low = words & UINT32_MAX;
        u64x high = words - low;
        i64x signed_high = (i64x)high;
        f64x upper = dtype == DTYPE_I64 ? TO_F64(signed_high) : TO_F64(high);
        remainders[i] += sign * (upper - values[i] + TO_F64(low));
    }
}

static void pairs_load(struct pairs *pairs, const struct block *block, int column, int row,
                       int rows, bool weighted)
{
    const struct operand_rows *other = &block->operands->rows[ROLE_OTHER];
    const enum dtype other_dtype = block->operands->other_dtype;
    const char *inputs = block->elements + block->column_offsets[column] + row * block->row_stride;
    const char *others = operand_at(other, column, row);
    if (block->row_stride < CPU_CACHE_LINE) {
        for (int64_t done = 0; done < rows * block->row_stride; done += CPU_CACHE_LINE)
            cpu_prefetch(inputs, PAIR_PREFETCH_BYTES + done);
        for (int64_t done = 0; done < rows * lesser(other->row_stride, CPU_CACHE_LINE);
             done += CPU_CACHE_LINE)
            cpu_prefetch(others, PAIR_PREFETCH_BYTES + done);
    }
    rows_widen(pairs->inputs, inputs, block->row_stride, rows, block->dtype);
    rows_widen(pairs->others, others, other->row_stride, rows, other_dtype);

    const bool other_rounded = dtype_is_rounded(other_dtype) && !weighted;
    pairs->rounded = dtype_is_rounded(block->dtype) || other_rounded;
    if (pairs->rounded)
        memset(pairs->remainders, 0, sizeof pairs->remainders);
    if (dtype_is_rounded(block->dtype))
        remainders_add(pairs->remainders, pairs->inputs, inputs, block->row_stride, rows, 1,
                       block->dtype);
    if (other_rounded)
        remainders_add(pairs->remainders, pairs->others, others, other->row_stride, rows, -1,
                       other_dtype);

    const struct operand_rows *mask = &block->operands->rows[ROLE_MASK];
    for (int i = 0; i < rows && (block->taken || mask->elements); i++) {
        maskx taken =
            block_takes(block, column, mask->elements ? operand_at(mask, column, row + i) : NULL);
        pairs->inputs[i] = PICK(taken, pairs->inputs[i], 0.0);
        pairs->others[i] = PICK(taken, pairs->others[i], 0.0);
        if (pairs->rounded)
            pairs->remainders[i] = PICK(taken, pairs->remainders[i], 0.0);
    }
}

LANE_FUNCTION void pairs_take(struct batch *batch, const struct pairs *pairs, int first,
                              struct column_loop *loop, int size)
{
    *batch = column_loop_batch(loop, pairs->inputs + first, size);
    if (loop->block->operands->other_dtype == DTYPE_F64)
        batch->dtype = DTYPE_F64;
    batch->others = pairs->others + first;
    batch->remainders = pairs->rounded ? pairs->remainders + first : NULL;
    column_loop_advance(loop, batch);
}

#define LOOP_PAIRS(loop, step, run)                                                                \
    while ((loop)->rows_left > 0) {                                                                \
        struct batch batch;                                                                        \
        struct pairs pairs;                                                                        \
        const int rows = (int)lesser((loop)->rows_left, CPU_BATCH_ROWS);                           \
        pairs_load(&pairs, (loop)->block, (loop)->column, (loop)->block->rows - (loop)->rows_left, \
                   rows, (loop)->options->weighted);                                               \
        int row = 0;                                                                               \
        for (; row + PAIR_BATCH_ROWS <= rows; row += PAIR_BATCH_ROWS) {                            \
            pairs_take(&batch, &pairs, row, loop, PAIR_BATCH_ROWS);                                \
            step(run, &batch);                                                                     \
        }                                                                                          \
        for (; row < rows; row++) {                                                                \
            pairs_take(&batch, &pairs, row, loop, 1);                                              \
            step(run, &batch);                                                                     \
        }                                                                                          \
    }
