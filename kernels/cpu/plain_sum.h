// Ordinary f32 and f16 add up exactly without any precaution, and an x86 processor notes for free
// whether anything was rounded. So a block is first added plainly, and taken back if that happened.
// The including file has defined the sum's vectors and its careful step.
#pragma once

#include "kernels/cpu/column_loop.h"
#include "kernels/ops/sum.h"

enum {
    PLAIN_MAX_ROWS = 512,
    PLAIN_FAILURES = _MM_EXCEPT_INEXACT | _MM_EXCEPT_INVALID,
};

#if VALUE_CLASS == CLASS_F32

#define PLAIN_DTYPE DTYPE_F32
typedef f64x plain_run;

LANE_FUNCTION void plain_init(plain_run *run)
{
    *run = -SPLAT(f64x, 0.0);
}

LANE_FUNCTION void plain_add(plain_run *run, const struct batch *batch)
{
    f64x terms[2 * BATCH_MAX];
    FOR_EACH (i, batch)
        terms[i] = TO_F64(batch->values[i]);
    TREE(terms, batch->size, PLUS);
    *run += terms[0];
}

LANE_FUNCTION bool plain_end(f64x *high, const plain_run *run, int rows)
{
    (void)rows;
    *high += *run;
    return true;
}

#else

#define PLAIN_DTYPE DTYPE_F16
#define PLAIN_SCALE 256.0F

// The elements times the scale, as whole numbers and what those have too much.
typedef struct {
    f32x wholes;
    f32x excess;
} plain_run;

LANE_FUNCTION void plain_init(plain_run *run)
{
    run->excess = SPLAT(f32x, 0.0F);
    run->wholes = -run->excess;
}

LANE_FUNCTION void plain_add(plain_run *run, const struct batch *batch)
{
    f32x wholes[2 * BATCH_MAX], excess[2 * BATCH_MAX];
    FOR_EACH (i, batch) {
        const f32x scaled = batch->values[i] * PLAIN_SCALE;
#if CPU_LANES == 16
        wholes[i] = _mm512_roundscale_ps(scaled, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
#else
        wholes[i] = _mm256_round_ps(scaled, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
#endif
        excess[i] = HALF(fnmadd_ps)(batch->values[i], SPLAT(f32x, PLAIN_SCALE), wholes[i]);
    }
    TREE(wholes, batch->size, PLUS);
    TREE(excess, batch->size, PLUS);
    run->wholes += wholes[0];
    run->excess += excess[0];
}

// Returns whether `high` stays as small as modest_add needs it.
LANE_FUNCTION bool plain_end(f64x *high, const plain_run *run, int rows)
{
    *high += (TO_F64(run->wholes) - TO_F64(run->excess)) * (1.0 / PLAIN_SCALE);
    return !any_lane(f32_abs(run->wholes) > MODEST_LIMIT * PLAIN_SCALE * (float)rows);
}

#endif

static const struct reduction_options plain_options;

// A copy, in which the compiler knows what is constant.
LANE_FUNCTION struct block plain_block(const struct block *shared_block)
{
    struct block block = *shared_block;
    block.dtype = PLAIN_DTYPE;
    block.taken = NULL;
    return block;
}

#define DEFINE_PLAIN(function, loop_rows)                                                   \
    static __attribute__((noinline)) bool function(struct sum_vector *vector, f64x *before, \
                                                   const struct block *shared_block)        \
    {                                                                                       \
        const struct block block = plain_block(shared_block);                               \
        bool small = true;                                                                  \
        EACH_VECTOR (column, block.columns) {                                               \
            plain_run run;                                                                  \
            struct column_loop loop;                                                        \
            plain_init(&run);                                                               \
            column_loop_begin(&loop, &block, &plain_options, column, (struct tally){0});    \
            loop_rows(&loop, plain_add, &run);                                              \
            *before++ = vector->run.total.high;                                             \
            small &= plain_end(&vector->run.total.high, &run, block.rows);                  \
            vector->taken += block.rows;                                                    \
            vector++;                                                                       \
        }                                                                                   \
        return small;                                                                       \
    }
DEFINE_PLAIN(plain_add_rows, LOOP)
DEFINE_PLAIN(plain_add_band, LOOP_BAND)

static void plain_begin(void)
{
    if (_mm_getcsr() & PLAIN_FAILURES)
        _mm_setcsr(_mm_getcsr() & ~(unsigned)PLAIN_FAILURES);
}

static bool plain_try(struct sum_vector *vectors, const struct block *block)
{
    f64x before[CPU_MAX_COLUMNS / CPU_LANES];
    plain_begin();
    if ((block->rows == CPU_BAND_ROWS ? plain_add_band : plain_add_rows)(vectors, before, block) &&
        !(_mm_getcsr() & PLAIN_FAILURES))
        return true;
    for (int i = 0; i < block->columns / CPU_LANES; i++) {
        vectors[i].run.total.high = before[i];
        vectors[i].taken -= block->rows;
    }
    return false;
}

static void plain_step_columns(void *runs, const struct block *block,
                               const struct reduction_options *options)
{
    struct block rest = *block;
    const bool plain =
        block->dtype == PLAIN_DTYPE && !block->operands && !block->taken && !options->omit_nan;
    while (plain && rest.rows > 0) {
        struct block part = rest;
        part.rows = (int)lesser(rest.rows, PLAIN_MAX_ROWS);
        if (!plain_try(runs, &part))
            break;
        rest.rows -= part.rows;
        rest.elements += rest.rows > 0 ? part.rows * part.row_stride : 0;
    }
    if (rest.rows > 0)
        sum_step_columns(runs, &rest, options);
}

// Returns whether all the sums are small enough. A few rows would not repay LOOP's choice of
// batches.
static __attribute__((noinline)) bool plain_add_short(f64x *sums, const struct block *shared_block)
{
    const struct block block = plain_block(shared_block);
    bool small = true;
    EACH_VECTOR (column, block.columns) {
        plain_run run;
        struct column_loop loop;
        struct batch batch;
        valuex values[CPU_BAND_ROWS];
        plain_init(&run);
        column_loop_begin(&loop, &block, &plain_options, column, (struct tally){0});
        while (column_loop_take_rows(&batch, values, &loop, CPU_BAND_ROWS))
            plain_add(&run, &batch);
        while (column_loop_take_rows(&batch, values, &loop, 1))
            plain_add(&run, &batch);
        *sums = -SPLAT(f64x, 0.0);
        small &= plain_end(sums++, &run, block.rows);
    }
    return small;
}

// Of a few elements, a sum's run and state would take longer than the additions.
static bool plain_reduce(void *results, const int16_t *places, const struct block *block,
                         enum op op)
{
    f64x sums[CPU_MAX_COLUMNS / CPU_LANES];
    if (block->dtype != PLAIN_DTYPE)
        return false;
    plain_begin();
    if (!plain_add_short(sums, block) || (_mm_getcsr() & PLAIN_FAILURES))
        return false;
    const double count = block->rows;
    const f64x *sum = sums;
    EACH_VECTOR (column, block->columns) {
        const f32x result = TO_F32(op == OP_MEAN ? *sum / count : *sum);
        VECTOR_AT(f32x, (float *)results + places[column]) =
            PICK(result != result, value_of(NAN), result);
        sum++;
    }
    return true;
}
