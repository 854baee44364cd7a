// The judge of every other test is judged here: it must refuse what lies just past a bound.
#include "tests/support/element.h"
#include "tests/support/reference.h"
#include "tests/support/trial.h"

#include <criterion/criterion.h>
#include <math.h>

Test(element, decodes_known_bits_and_encodes_them_back)
{
    static const struct {
        enum dtype dtype;
        uint64_t bits;
        long double value;
    } rows[] = {
        {DTYPE_F8E4M3, 0x01, 0x1p-9L},     {DTYPE_F8E4M3, 0x78, 256},
        {DTYPE_F8E4M3, 0xfe, -448},        {DTYPE_F8E5M2, 0x01, 0x1p-16L},
        {DTYPE_F8E5M2, 0x7b, 57344},       {DTYPE_F8E5M2, 0x7c, INFINITY},
        {DTYPE_F16, 0x0001, 0x1p-24L},     {DTYPE_F16, 0x7bff, 65504},
        {DTYPE_F16, 0xfc00, -INFINITY},    {DTYPE_BF16, 0x0001, 0x1p-133L},
        {DTYPE_BF16, 0xbfc0, -1.5},        {DTYPE_F32, 0x3dcccccd, 0.1F},
        {DTYPE_F64, 1, 0x1p-1074L},        {DTYPE_I8, 0x80, -128},
        {DTYPE_I64, INT64_MAX, INT64_MAX}, {DTYPE_U64, UINT64_MAX, UINT64_MAX},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        cr_expect(element_decode(rows[i].dtype, rows[i].bits) == rows[i].value, "row %zu", i);
        cr_expect_eq(element_encode(rows[i].dtype, rows[i].value), rows[i].bits, "row %zu", i);
    }
    cr_expect(isnan(element_decode(DTYPE_F8E4M3, 0x7f)) &&
              isnan(element_decode(DTYPE_F16, 0x7c01)));
    for (enum dtype dtype = DTYPE_F16; dtype < DTYPE_END; dtype++)
        cr_expect(isnan(element_decode(dtype, element_encode(dtype, NAN))));
}

Test(reference, accepts_up_to_each_bound_and_no_further)
{
    static const struct {
        enum op op;
        enum dtype dtype;
        long double values[2], right, wrong;
    } rows[] = {
        {OP_SUM, DTYPE_F16, {1024, -1024}, 0.0, -0.0},
        {OP_SUM, DTYPE_F16, {-0.0, -0.0}, -0.0, 0.0},
        {OP_SUM, DTYPE_F32, {1, 0x1p-24L}, 1, 1 + 0x1p-23L},
        {OP_SUM, DTYPE_F32, {-1, -0x1.000002p-24L}, -1 - 0x1p-23L, -1},
        {OP_SUM, DTYPE_F64, {0x1p1000L, -0x1p-1074L}, 0x1p1000L, 0x1p1000L - 0x1p947L},
        {OP_MEAN, DTYPE_F64, {0x3p-1074L, 0}, 0x2p-1074L, 0x1p-1074L},
        {OP_MEAN, DTYPE_F64, {DBL_MAX, DBL_MAX}, DBL_MAX, INFINITY},
        {OP_MEAN, DTYPE_I64, {0x1p54L, 3}, 0x1p53L + 2, 0x1p53L},
        {OP_SUM, DTYPE_F32, {FLT_MAX, FLT_MAX}, INFINITY, FLT_MAX},
        {OP_SUM, DTYPE_F32, {FLT_MAX, -FLT_MAX}, 0, INFINITY},
        {OP_SUM, DTYPE_F32, {INFINITY, -INFINITY}, NAN, INFINITY},
        {OP_SUM, DTYPE_U64, {UINT64_MAX - 2, 2}, UINT64_MAX, UINT64_MAX - 1},
        {OP_PROD, DTYPE_F64, {1, 1}, 1 + 0x3p-52L, 1 + 0x4p-52L},
        {OP_VAR, DTYPE_F64, {1e9, 1e9 + 2}, 1 + 0.9e-12L, 1 + 1.1e-12L},
        {OP_VAR, DTYPE_F32, {3, 3}, 0, 0x1p-149L},
        {OP_VAR, DTYPE_I64, {INT64_MAX, INT64_MAX - 2}, 1, 0},
        {OP_STD, DTYPE_F32, {-1, 1}, 1 + 0x1p-23L, 1 + 0x1p-22L},
        {OP_NORM2, DTYPE_BF16, {3, 4}, 5 + 0.9e-5L, 5 + 1.1e-5L},
        {OP_NORM2, DTYPE_F64, {0x3p600L, 0x4p600L}, 0x5p600L, INFINITY},
        {OP_LOGSUMEXP, DTYPE_F64, {0, -INFINITY}, 0.9e-13L, 1.1e-13L},
        {OP_MAX, DTYPE_F32, {-0.0, 0.0}, 0.0, -0.0},
        {OP_MIN, DTYPE_F32, {1, NAN}, NAN, 1},
        {OP_ARGMAX, DTYPE_F32, {-0.0, 0.0}, 0, 1},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        struct slice slice = {.dtype = rows[i].dtype, .count = 2, .values = rows[i].values};
        struct expectation expected = reference_expect(rows[i].op, &slice);
        uint64_t right = element_encode(expected.dtype, rows[i].right);
        uint64_t wrong = element_encode(expected.dtype, rows[i].wrong);
        cr_expect(expectation_met(&expected, right), "row %zu", i);
        cr_expect_not(expectation_met(&expected, wrong), "row %zu", i);
    }
}

Test(reference, takes_a_weight_as_repetition)
{
    static const long double once[] = {3, -5, 7}, repeated[] = {3, -5, 7, -5, 7, -5, 7, 7};
    static const enum dtype dtypes[] = {DTYPE_I32, DTYPE_F64};
    for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++) {
        struct slice weighted = {dtypes[i], 3, once, (int64_t[]){1, 3, 4}, false, 1, 2};
        struct slice plain = {dtypes[i], 8, repeated, NULL, false, 1, 2};
        OPS_EACH (op, OPS_PLAIN) {
            long double value = reference_expect(op, &plain).value;
            cr_expect(fabsl(reference_expect(op, &weighted).value - value) <=
                          0x1p-60L * fabsl(value),
                      "%s", op_name(op));
        }
    }
}
