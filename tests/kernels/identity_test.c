// A state that no element has reached finishes as the operation's identity.
#include "kernels/cpu/launch.h"
#include "tests/support/element.h"

#include <criterion/criterion.h>

static long double extreme_of_nothing(enum op op, enum dtype dtype)
{
    struct reduction reduction;
    struct plan plan;
    int64_t result = 0;
    struct target target = {.first = true, .last = true};
    target.results[op].buffer = &result;
    reduction_init(&reduction, &(struct reduction_options){.ops = OP_BIT(op)});
    plan_build(&plan, &(struct view){.dtype = dtype, .rank = 1}, 1, false);
    struct launch launch = {.kind = LAUNCH_REDUCE,
                            .plan = &plan,
                            .operands = {{{.data = &result}, dtype}},
                            .reduce = {&reduction, &target}};
    cr_assert_eq(cpu_launch(cpu_path_find(NULL), NULL, &launch), 0);
    cr_expect(dtype != DTYPE_BOOL || result <= 1, "a bool is %ld", (long)result);
    return element_get(&result, op_result_dtype(op, dtype), 0);
}

Test(cpu, integer_extremes_of_nothing)
{
    static const struct {
        enum dtype dtype;
        long double least, greatest;
    } limits[] = {
        {DTYPE_BOOL, 0, 1},
        {DTYPE_I8, INT8_MIN, INT8_MAX},
        {DTYPE_I16, INT16_MIN, INT16_MAX},
        {DTYPE_I32, INT32_MIN, INT32_MAX},
        {DTYPE_I64, INT64_MIN, INT64_MAX},
        {DTYPE_U8, 0, UINT8_MAX},
        {DTYPE_U16, 0, UINT16_MAX},
        {DTYPE_U32, 0, UINT32_MAX},
        {DTYPE_U64, 0, UINT64_MAX},
    };
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++) {
        enum dtype dtype = limits[i].dtype;
        cr_expect(extreme_of_nothing(OP_MIN, dtype) == limits[i].greatest, "min of %s",
                  dtype_name(dtype));
        cr_expect(extreme_of_nothing(OP_MAX, dtype) == limits[i].least, "max of %s",
                  dtype_name(dtype));
        cr_expect(extreme_of_nothing(OP_ABSMAX, dtype) == 0, "absmax of %s", dtype_name(dtype));
    }
}
