// For each dtype: every accumulator on every kind of shape, every kind of data on long reductions,
// and then trials drawn at random. One test holds all three, since starting CUDA is slow.
#include "tests/kernels/devices.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

// Operations that share an accumulator, and the set that shares one pass.
static const uint64_t op_sets[] = {
    OP_BIT(OP_SUM) | OP_BIT(OP_MEAN),
    OP_BIT(OP_PROD),
    OP_BIT(OP_VAR) | OP_BIT(OP_STD),
    OP_BIT(OP_NORM1),
    OP_BIT(OP_NORM2) | OP_BIT(OP_SUMSQ),
    OP_BIT(OP_LOGSUMEXP),
    OP_BIT(OP_MIN) | OP_BIT(OP_MAX) | OP_BIT(OP_ABSMAX),
    OP_BIT(OP_ARGMIN),
    OP_BIT(OP_ARGMAX),
    OP_BIT(OP_ANY) | OP_BIT(OP_ALL) | OP_BIT(OP_COUNT_NONZERO),
    OP_BIT(OP_COUNT) | OP_BIT(OP_COUNT_NAN) | OP_BIT(OP_COUNT_INF),
    OP_BIT(OP_COUNT_BEYOND) | OP_BIT(OP_FIRST_BEYOND),
    OPS_STATS,
};

static const struct {
    int rank;
    int64_t shape[5];
    uint32_t axes;
} shapes[] = {
    {1, {150001}, AXIS(0)},                             // full
    {2, {3, 40003}, AXIS(1)},                           // a few long rows
    {2, {48, 2048}, AXIS(1)},                           // aligned rows
    {2, {201, 255}, AXIS(1)},                           // odd rows
    {2, {1100, 32}, AXIS(1)},                           // short rows
    {2, {5003, 3}, AXIS(1)},                            // very short rows
    {2, {130, 512}, AXIS(0)},                           // wide columns
    {2, {131, 515}, AXIS(0)},                           // odd columns
    {2, {30011, 3}, AXIS(0)},                           // narrow columns
    {2, {1500, 64}, AXIS(0)},                           // columns as wide as a warp or two
    {2, {4, 4112}, AXIS(0)},                            // short columns
    {3, {9, 60, 128}, AXIS(1)},                         // a wide middle
    {3, {300, 33, 4}, AXIS(1)},                         // a narrow middle
    {3, {20, 24, 196}, AXIS(0) | AXIS(2)},              // channels first
    {5, {6, 5, 7, 9, 32}, AXIS(0) | AXIS(2) | AXIS(4)}, // alternating, rows innermost
    {5, {5, 11, 6, 13, 16}, AXIS(1) | AXIS(3)},         // alternating, columns innermost
};

static void shapes_check(struct harness *harness, enum dtype dtype)
{
    for (size_t i = 0; i < COUNT_OF(shapes) * COUNT_OF(op_sets); i++) {
        if (!harness_next(harness))
            continue;
        struct random *random = &harness->random;
        size_t row = i / COUNT_OF(op_sets);
        struct trial trial =
            trial_create(dtype, shapes[row].rank, shapes[row].shape, shapes[row].axes);
        trial.options.ops = op_sets[i % COUNT_OF(op_sets)];

        // Data in which a lost or a repeated element shows.
        enum pattern_kind kind = PATTERN_NORMAL;
        if (trial.options.ops & OP_BIT(OP_PROD))
            kind = PATTERN_NEAR_ONE;
        else if (random_chance(random, 0.3))
            kind = PATTERN_FEW_NANS;
        trial.options.omit_nan = kind == PATTERN_FEW_NANS && random_chance(random, 0.7);
        trial_fill(&trial, kind, random_bits(random));
        harness_check(harness, &trial);
        trial_destroy(&trial);
    }
}

static void patterns_check(struct harness *harness, enum dtype dtype)
{
    for (int i = 0; i < 3 * PATTERN_COUNT; i++) {
        if (!harness_next(harness))
            continue;
        struct trial trial = i % 3 == 0   ? trial_create(dtype, SHAPE(200003), AXES_ALL)
                             : i % 3 == 1 ? trial_create(dtype, SHAPE(4001, 16), AXIS(0))
                                          : trial_create(dtype, SHAPE(300, 37), AXIS(1));
        trial_fill(&trial, (enum pattern_kind)(i / 3), random_bits(&harness->random));
        trial.options.omit_nan = random_chance(&harness->random, 0.5);
        trial.options.ops = OPS_PLAIN;
        harness_check(harness, &trial);
        // Alone, these have other accumulators than in the company of all.
        trial.options.ops = i % 2 ? OP_BIT(OP_SUM) : OP_BIT(OP_VAR);
        harness_check(harness, &trial);
        trial_destroy(&trial);
    }
}

static void dtype_check(struct harness *harness, enum dtype dtype)
{
    shapes_check(harness, dtype);
    patterns_check(harness, dtype);
    // A GPU has more kernels to reach, and its host has the cores for the reference.
    harness_check_drawn(harness, dtype, harness->native ? 400 : 150, 4 << 20);
}

#define X(constant, ...) EVERY_DEVICE_TEST(constant, dtype_check(&harness, DTYPE_##constant))
DTYPE_LIST(X)
#undef X
