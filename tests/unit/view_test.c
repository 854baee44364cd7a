#include "proto/view.h"
#include "tests/support/trial.h"

#include <criterion/criterion.h>

#define POWER(exponent) (INT64_C(1) << (exponent))

Test(view, fits_its_buffer_to_the_byte)
{
    for (int number = 0; number < 3000; number++) {
        struct random random = random_start(2, (uint64_t)number);
        enum dtype dtype = (enum dtype)random_between(&random, DTYPE_NONE + 1, DTYPE_END - 1);
        struct trial trial = trial_draw(&random, dtype, random_magnitude(&random, 1, 200), false);
        trial_destroy(&trial);

        trial.axes = AXES_ALL;
        struct walk walk = walk_start(&trial, true);
        int64_t lowest = 0, highest = 0;
        for (int64_t i = 0; i < trial_length(&trial); i++, walk_step(&walk)) {
            lowest = walk.offset < lowest ? walk.offset : lowest;
            highest = walk.offset > highest ? walk.offset : highest;
        }
        bool empty = trial_length(&trial) == 0;
        int64_t bytes = highest - lowest + dtype_size(dtype);
        struct error error;
        trial.view.offset = -lowest;
        cr_assert(view_check(&trial.view, bytes, &error), "trial %d: %s", number, error.message);
        cr_assert_eq(view_check(&trial.view, bytes - 1, &error), empty, "trial %d", number);
        trial.view.offset--;
        cr_assert(empty || !view_check(&trial.view, bytes, &error), "trial %d", number);
    }
}

Test(view, is_refused_where_arithmetic_would_wrap)
{
    static const struct view views[] = {
        {DTYPE_NONE, false, 1, 0, {1}, {1}},
        {DTYPE_END, false, 1, 0, {1}, {1}},
        {DTYPE_U8, false, -1, 0, {1}, {1}},
        {DTYPE_U8, false, VIEW_MAX_RANK + 1, 0, {1}, {1}},
        {DTYPE_U8, false, 1, 0, {-1}, {-1}},
        {DTYPE_U8, false, 2, 0, {POWER(32), POWER(32)}, {0, 0}},
        {DTYPE_U8, false, 3, 0, {POWER(32), 0, POWER(32)}, {0, 0, 0}},
        {DTYPE_F64, false, 1, 0, {POWER(60)}, {0}},
        {DTYPE_U8, false, 1, 0, {5}, {POWER(62)}},
        {DTYPE_U8, false, 1, 0, {3}, {INT64_MIN}},
        {DTYPE_U8, false, 2, 0, {2, 2}, {INT64_MAX, INT64_MAX}},
        {DTYPE_U8, false, 2, 0, {2, 2}, {INT64_MIN, INT64_MIN}},
        {DTYPE_U8, false, 2, 8, {2, 2}, {POWER(62), -POWER(62)}},
        {DTYPE_F64, false, 0, INT64_MAX - 3, {0}, {0}},
        {DTYPE_U8, false, 0, INT64_MIN, {0}, {0}},
    };
    for (size_t i = 0; i < sizeof views / sizeof *views; i++) {
        struct error error = {0};
        cr_expect_not(view_check(&views[i], 4096, &error), "view %zu", i);
        cr_expect(error.status == STATUS_INVALID && *error.message, "view %zu", i);
    }
}

Test(view, takes_axes_from_either_end_once)
{
    uint32_t mask;
    struct error error;
    cr_expect(view_axes_mask(&mask, 4, (int64_t[]){-1, 1, -4}, 3, &error) && mask == 0xb);
    cr_expect(view_axes_mask(&mask, 4, NULL, 0, &error) && mask == 0);
    cr_expect_not(view_axes_mask(&mask, 4, (int64_t[]){4}, 1, &error));
    cr_expect_not(view_axes_mask(&mask, 4, (int64_t[]){-5}, 1, &error));
    cr_expect_not(view_axes_mask(&mask, 4, (int64_t[]){INT64_MIN}, 1, &error));
    cr_expect_not(view_axes_mask(&mask, 4, (int64_t[]){3, -1}, 2, &error));
    cr_expect_not(view_axes_mask(&mask, 0, (int64_t[]){0}, 1, &error));
}

// The reference takes its result dtypes from op_result_dtype, so they are spelled out here.
Test(op, results_have_the_documented_dtypes)
{
    static const enum dtype inputs[] = {DTYPE_F8E4M3, DTYPE_BF16, DTYPE_F64,
                                        DTYPE_BOOL,   DTYPE_I16,  DTYPE_U32};
    static const struct {
        uint64_t ops;
        enum dtype results[6];
    } rows[] = {
        {OP_BIT(OP_SUM) | OP_BIT(OP_PROD),
         {DTYPE_F32, DTYPE_F32, DTYPE_F64, DTYPE_I64, DTYPE_I64, DTYPE_U64}},
        {OP_BIT(OP_MEAN) | OP_BIT(OP_VAR) | OP_BIT(OP_STD) | OP_BIT(OP_NORM1) | OP_BIT(OP_NORM2) |
             OP_BIT(OP_SUMSQ) | OP_BIT(OP_LOGSUMEXP) | OP_BIT(OP_QUANTILE),
         {DTYPE_F32, DTYPE_F32, DTYPE_F64, DTYPE_F64, DTYPE_F64, DTYPE_F64}},
        {OP_BIT(OP_MIN) | OP_BIT(OP_MAX) | OP_BIT(OP_TOPK) | OP_BIT(OP_BOTTOMK),
         {DTYPE_F32, DTYPE_F32, DTYPE_F64, DTYPE_BOOL, DTYPE_I16, DTYPE_U32}},
        {OP_BIT(OP_ABSMAX), {DTYPE_F32, DTYPE_F32, DTYPE_F64, DTYPE_U8, DTYPE_U16, DTYPE_U32}},
        {OP_BIT(OP_ANY) | OP_BIT(OP_ALL),
         {DTYPE_BOOL, DTYPE_BOOL, DTYPE_BOOL, DTYPE_BOOL, DTYPE_BOOL, DTYPE_BOOL}},
        {OP_BIT(OP_ARGMIN) | OP_BIT(OP_ARGMAX) | OP_BIT(OP_COUNT) | OP_BIT(OP_COUNT_NONZERO) |
             OP_BIT(OP_COUNT_NAN) | OP_BIT(OP_COUNT_INF) | OP_BIT(OP_COUNT_BEYOND) |
             OP_BIT(OP_FIRST_BEYOND) | OP_BIT(OP_HISTOGRAM) | OP_BIT(OP_COUNT_MISMATCH) |
             OP_BIT(OP_FIRST_MISMATCH) | OP_BIT(OP_ARGTOPK) | OP_BIT(OP_ARGBOTTOMK),
         {DTYPE_I64, DTYPE_I64, DTYPE_I64, DTYPE_I64, DTYPE_I64, DTYPE_I64}},
        {OP_BIT(OP_DOT) | OP_BIT(OP_MAX_ABS_DIFF) | OP_BIT(OP_MAX_REL_DIFF) |
             OP_BIT(OP_REL_L2_ERROR) | OP_BIT(OP_COSINE) | OP_BIT(OP_L2_ERROR) |
             OP_BIT(OP_OTHER_NORM2),
         {DTYPE_F64, DTYPE_F64, DTYPE_F64, DTYPE_F64, DTYPE_F64, DTYPE_F64}},
    };
    uint64_t seen = 0;
    for (size_t row = 0; row < sizeof rows / sizeof *rows; row++) {
        seen |= rows[row].ops;
        OPS_EACH (op, rows[row].ops)
            for (size_t i = 0; i < sizeof inputs / sizeof *inputs; i++)
                cr_expect_eq(op_result_dtype(op, inputs[i]), rows[row].results[i], "%s of %s",
                             op_name(op), dtype_name(inputs[i]));
    }
    cr_expect_eq(seen, OPS_ALL);
}
