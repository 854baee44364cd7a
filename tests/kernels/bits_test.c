// Every bit pattern of the 8- and 16-bit dtypes, through each way of loading it.
#include "tests/kernels/devices.h"
#include "tests/support/element.h"

// Each pattern stands alone in its slice, among `length - 1` zeros, at a place that moves along.
static void patterns_check(struct harness *harness, enum dtype dtype, int64_t length, bool rows)
{
    if (!harness_next(harness))
        return;
    int64_t size = dtype_size(dtype), count = INT64_C(1) << (8 * size);
    struct trial trial = rows ? trial_create(dtype, SHAPE(count, length), AXIS(1))
                              : trial_create(dtype, SHAPE(length, count), AXIS(0));
    for (int64_t bits = 0; bits < count; bits++) {
        int64_t place = rows ? bits * length + bits % length : bits % length * count + bits;
        element_write(trial.data + place * size, dtype, false, (uint64_t)bits);
    }
    trial.label = "every bit pattern of";
    trial.options.omit_nan = random_chance(&harness->random, 0.5);
    trial.options.ops = size == 1 || length == 1
                            ? OPS_PLAIN
                            : OP_BIT(OP_SUM) | OP_BIT(OP_NORM2) | OP_BIT(OP_ARGMAX);
    harness_check(harness, &trial);
    trial.options.ops = OP_BIT(OP_MIN) | OP_BIT(OP_MAX);
    harness_check(harness, &trial);
    trial_destroy(&trial);
}

static void widths_check(struct harness *harness, int size)
{
    for (enum dtype dtype = DTYPE_NONE + 1; dtype < DTYPE_END; dtype++) {
        if (dtype_size(dtype) != size || (size == 2 && dtype_kind(dtype) != KIND_FLOAT))
            continue;
        patterns_check(harness, dtype, 1, true);
        patterns_check(harness, dtype, size == 1 ? 4099 : 64, true);
        patterns_check(harness, dtype, size == 1 ? 259 : 16, false);
    }
}

EVERY_DEVICE_TEST(every_8_bit_pattern, widths_check(&harness, 1))
EVERY_DEVICE_TEST(every_16_bit_pattern, widths_check(&harness, 2))
