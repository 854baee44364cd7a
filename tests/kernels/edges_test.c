// Inputs that other tensor tools have got wrong, each with its right value.
#include "tests/kernels/devices.h"
#include "tests/support/element.h"

#include <math.h>
#include <string.h>

// The count and the values, as two arguments.
#define VALUES(...)                                                        \
    (int64_t)(sizeof((long double[]){__VA_ARGS__}) / sizeof(long double)), \
        ((long double[]){__VA_ARGS__})

#define EXPECT(op, ...) harness_check_known(harness, &trial, KNOWN(OP_##op, __VA_ARGS__))

// Replaces the trial with a packed one, whose elements repeat `values`.
static void trial_repeat(struct trial *trial, enum dtype dtype, int rank, const int64_t *shape,
                         uint32_t axes, int64_t count, const long double *values)
{
    trial_destroy(trial);
    *trial = trial_create(dtype, rank, shape, axes);
    int64_t size = dtype_size(dtype);
    for (int64_t i = 0; i < count && i * size < trial->bytes; i++)
        element_set(trial->data, dtype, i, values[i]);
    for (int64_t done = count * size; done < trial->bytes; done *= 2)
        memcpy(trial->data + done, trial->data,
               (size_t)(2 * done < trial->bytes ? done : trial->bytes - done));
}

static void trial_list(struct trial *trial, enum dtype dtype, int64_t count,
                       const long double *values)
{
    trial_repeat(trial, dtype, 1, &count, AXES_ALL, count, values);
}

static void trial_count_up(struct trial *trial, enum dtype dtype, int rank, const int64_t *shape,
                           uint32_t axes)
{
    trial_repeat(trial, dtype, rank, shape, axes, VALUES(0));
    for (int64_t i = 0; i * dtype_size(dtype) < trial->bytes; i++)
        element_set(trial->data, dtype, i, i);
}

static void long_columns_check(struct harness *harness)
{
    struct trial trial = {0};
    trial_repeat(&trial, DTYPE_F32, SHAPE(17000000, 3), AXIS(0), VALUES(1));
    EXPECT(SUM, 17000000);
    EXPECT(MEAN, 1);
    trial_destroy(&trial);
}

static void accumulation_check(struct harness *harness)
{
    struct trial trial = {0};
    trial_repeat(&trial, DTYPE_F16, SHAPE(5000, 2), AXIS(0), VALUES(1));
    EXPECT(SUM, 5000);
    trial_list(&trial, DTYPE_F16, VALUES(60000, 60000, -60000, -60000, 3));
    EXPECT(SUM, 3);
    trial_repeat(&trial, DTYPE_F16, SHAPE(70001), AXES_ALL, VALUES(2));
    EXPECT(MEAN, 2);

    trial_list(&trial, DTYPE_F32, VALUES(4000001, 4000002, 4000003));
    EXPECT(VAR, 2.0L / 3);
    trial.options.ddof = 1;
    EXPECT(VAR, 1);
    trial.options.ddof = 3;
    EXPECT(STD, NAN);

    // A limit is compared exactly, though neither f32 nor f64 can hold its neighbour.
    trial_list(&trial, DTYPE_F32, VALUES(0, -0.1F, NAN, 0.09F));
    trial.options.limit = limit_of(0.1);
    EXPECT(COUNT_BEYOND, 2);
    EXPECT(FIRST_BEYOND, 1);
    trial_list(&trial, DTYPE_I64, VALUES(0x1p60L, -0x1p60L - 1, -0x1p63L));
    trial.options.limit = limit_of(0x1p60);
    EXPECT(COUNT_BEYOND, 2);
    trial.options.limit = limit_of(0x1p63);
    EXPECT(FIRST_BEYOND, -1);

    static const struct {
        enum dtype dtype;
        long double scale;
    } norms[] = {{DTYPE_F64, 0x1p600L}, {DTYPE_F64, 0x1p-600L}, {DTYPE_F32, 0x1p70L},
                 {DTYPE_F32, 0x1p-80L}, {DTYPE_BF16, 0x1p70L},  {DTYPE_BF16, 0x1p-80L}};
    for (size_t i = 0; i < sizeof norms / sizeof *norms; i++) {
        trial_list(&trial, norms[i].dtype, VALUES(3 * norms[i].scale, 4 * norms[i].scale));
        EXPECT(NORM2, 5 * norms[i].scale);
    }
    trial_list(&trial, DTYPE_F64, VALUES(0x1p1000, 0x1p1000, -3, 0x1p-1000, 0x1p-1000));
    EXPECT(PROD, -3);

    trial_repeat(&trial, DTYPE_U8, SHAPE(2, 300), AXIS(1), VALUES(200));
    EXPECT(SUM, 60000);
    trial_repeat(&trial, DTYPE_U8, SHAPE(512), AXES_ALL, VALUES(3));
    EXPECT(MEAN, 3);
    trial_list(&trial, DTYPE_I64, VALUES(INT64_MAX, INT64_MAX - 1));
    EXPECT(MIN, INT64_MAX - 1);
    EXPECT(ARGMIN, 1);
    EXPECT(SUM, -3);
    trial_list(&trial, DTYPE_I8, VALUES(127, -128));
    EXPECT(ABSMAX, 128);

    trial_list(&trial, DTYPE_F8E4M3, VALUES(0, 0, 0, 0));
    memcpy(trial.data, (unsigned char[]){0x01, 0x38, 0x7e, 0x7f}, 4);
    EXPECT(SUM, NAN);
    EXPECT(MAX, NAN);
    trial.view.shape[0] = 3;
    EXPECT(SUM, 449.001953125);
    EXPECT(MAX, 448);
    trial_destroy(&trial);
}

static void specials_check(struct harness *harness, enum dtype dtype)
{
    struct trial trial = {0};
    trial_list(&trial, dtype, VALUES(4, NAN, 8, NAN));
    EXPECT(ARGMAX, 1);
    trial.options.omit_nan = true;
    EXPECT(ARGMAX, 2);
    EXPECT(COUNT, 2);
    EXPECT(COUNT_NAN, 2);
    trial_repeat(&trial, dtype, SHAPE(37), AXES_ALL, VALUES(NAN));
    EXPECT(ARGMAX, 0);
    trial.options.omit_nan = true;
    EXPECT(ARGMAX, -1);
    EXPECT(MIN, NAN);
    EXPECT(SUM, 0);
    EXPECT(ANY, 0);

    trial_repeat(&trial, dtype, SHAPE(100000), AXES_ALL, VALUES(0));
    element_set(trial.data, dtype, 41, 7);
    element_set(trial.data, dtype, 4100, 7);
    element_set(trial.data, dtype, 99999, 7);
    EXPECT(ARGMAX, 41);
    EXPECT(ARGMIN, 0);

    trial_repeat(&trial, dtype, SHAPE(7), AXES_ALL, VALUES(INFINITY));
    EXPECT(MIN, INFINITY);
    EXPECT(ARGMIN, 0);
    trial_repeat(&trial, dtype, SHAPE(7), AXES_ALL, VALUES(-INFINITY));
    EXPECT(MAX, -INFINITY);
    trial.view.shape[0] = 3;
    EXPECT(LOGSUMEXP, -INFINITY);
    trial_list(&trial, dtype, VALUES(-INFINITY, 2));
    EXPECT(LOGSUMEXP, 2);
    trial_list(&trial, dtype, VALUES(INFINITY, 1));
    EXPECT(LOGSUMEXP, INFINITY);

    trial_repeat(&trial, dtype, SHAPE(2, 2), AXIS(1), VALUES(-0.0, 0.0, 0.0, -0.0));
    EXPECT(MAX, 0.0);
    EXPECT(MIN, -0.0);
    EXPECT(ARGMAX, 0);
    EXPECT(ARGMIN, 0);
    EXPECT(COUNT_NONZERO, 0);
    trial_destroy(&trial);
}

static void layouts_check(struct harness *harness)
{
    struct trial trial = {0};
    trial_repeat(&trial, DTYPE_F32, SHAPE(3, 0), AXIS(1), VALUES(0));
    EXPECT(SUM, 0);
    EXPECT(PROD, 1);
    EXPECT(ANY, 0);
    EXPECT(ALL, 1);
    EXPECT(COUNT, 0);
    EXPECT(NORM2, 0);
    EXPECT(LOGSUMEXP, -INFINITY);
    EXPECT(MEAN, NAN);
    EXPECT(VAR, NAN);
    trial_repeat(&trial, DTYPE_F32, SHAPE(0, 4), AXIS(1), VALUES(0));
    EXPECT(ARGMAX, 0); // there is no output, so nothing may be written
    trial_repeat(&trial, DTYPE_I32, SHAPE(3), 0, VALUES(0, 5, -2));
    EXPECT(COUNT_NONZERO, 0, 1, 1);
    trial_repeat(&trial, DTYPE_F64, 0, NULL, 0, VALUES(2.5));
    EXPECT(SUM, 2.5);
    EXPECT(ARGMAX, 0);
    EXPECT(VAR, 0);

    trial_count_up(&trial, DTYPE_F16, SHAPE(12), AXES_ALL);
    trial.view.offset = 2;
    trial.view.shape[0] = 7;
    EXPECT(SUM, 28);
    trial_count_up(&trial, DTYPE_F16, SHAPE(3, 5), AXIS(1));
    EXPECT(SUM, 10, 35, 60);

    trial_repeat(&trial, DTYPE_I32, SHAPE(3, 2000, 4), AXIS(1), VALUES(0));
    for (int i = 0, slab = 1; slab <= 3; slab += ++i % 8000 == 0)
        element_set(trial.data, DTYPE_I32, i, slab);
    trial.view.offset = 2 * trial.view.strides[0];
    trial.view.strides[0] *= -1;
    EXPECT(SUM, 6000, 6000, 6000, 6000, 4000, 4000, 4000, 4000, 2000, 2000, 2000, 2000);

    trial_repeat(&trial, DTYPE_F32, SHAPE(1, 3), AXIS(0), VALUES(1, 2, 4));
    trial.view.shape[0] = 1000;
    trial.view.strides[0] = 0;
    EXPECT(SUM, 1000, 2000, 4000);
    trial_count_up(&trial, DTYPE_F32, SHAPE(15), AXIS(0));
    trial.view = (struct view){.dtype = DTYPE_F32, .rank = 2, .shape = {2, 3}, .strides = {4, 20}};
    EXPECT(SUM, 1, 11, 21);
    trial_destroy(&trial);
}

static void edges_check(struct harness *harness)
{
    static const enum dtype floats[] = {DTYPE_F32, DTYPE_F64, DTYPE_F16, DTYPE_BF16, DTYPE_F8E5M2};
    accumulation_check(harness);
    layouts_check(harness);
    for (size_t i = 0; i < sizeof floats / sizeof *floats; i++)
        specials_check(harness, floats[i]);
}

// Row k of an n by n matrix has its NaN at k, and so has column k.
static void nan_places_check(struct harness *harness)
{
    struct trial trial = {0};
    long double places[69];
    for (int64_t n = 1; n <= 69; n++) {
        places[n - 1] = n - 1;
        for (int axis = 0; axis < 2; axis++) {
            trial_count_up(&trial, DTYPE_F32, SHAPE(n, n), AXIS(axis));
            for (int64_t k = 0; k < n; k++)
                element_set(trial.data, DTYPE_F32, k * n + k, NAN);
            EXPECT(MIN, NAN);
            EXPECT(MAX, NAN);
            harness_check_known(harness, &trial, &(struct known){OP_ARGMIN, n, places});
            harness_check_known(harness, &trial, &(struct known){OP_ARGMAX, n, places});
        }
    }
    trial_destroy(&trial);
}

static void repeats_check(struct harness *harness)
{
    struct trial trial = {0};
    trial_repeat(&trial, DTYPE_F32, SHAPE(1000000), AXES_ALL, VALUES(0x1p24, 1, -0x1p24, 1));
    for (int i = 0; i < 100; i++)
        EXPECT(SUM, 500000);
    trial_destroy(&trial);
}

// One element, and then a great many of another value: every rounding falls the same way.
static void lone_first_check(struct harness *harness)
{
    static const struct {
        enum dtype dtype;
        uint64_t ops;
        long double first, rest;
    } cases[] = {
        {DTYPE_BF16, OP_BIT(OP_STD), 7e31L, -3e38L}, // distances that overflow f32 when added
        {DTYPE_I8, OP_BIT(OP_LOGSUMEXP), 0, -40},    // terms of half an ulp of the total
        {DTYPE_I8, OP_BIT(OP_LOGSUMEXP), 0, -38},
        {DTYPE_F64, OP_BIT(OP_LOGSUMEXP), 0, -37},
        {DTYPE_F64, OP_BIT(OP_STD) | OP_BIT(OP_VAR), 9e153L, -1e150L},
        {DTYPE_F64, OP_BIT(OP_STD), 1.000000001e-150L, 1e-150L},
    };
    struct trial trial = {0};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        for (int64_t length = 1000; length < 5000000; length *= 16) {
            trial_repeat(&trial, cases[i].dtype, SHAPE(length), AXES_ALL, VALUES(cases[i].rest));
            element_set(trial.data, cases[i].dtype, 0, cases[i].first);
            trial.options.ops = cases[i].ops;
            if (harness_next(harness))
                harness_check(harness, &trial);
        }
    }
    trial_destroy(&trial);
}

// Enough outputs for the loops of short reductions, which find the level before any term.
static void short_levels_check(struct harness *harness)
{
    static const struct {
        enum dtype dtype;
        long double row[3];
    } cases[] = {
        {DTYPE_I64, {-0x1p63L, 0x1p63L - 1, 0}}, // differences that overflow an i64
        {DTYPE_I64, {-0x1p63L, -0x1p63L, -0x1p63L + 1}},
        {DTYPE_U64, {0, 0x1p64L - 1, 0x1p63L}},
        {DTYPE_U64, {0, 0, 0}}, // the level of an empty run
        {DTYPE_I32, {-0x1p31L, 7, 5}},
        {DTYPE_BOOL, {0, 0, 0}},
        {DTYPE_BOOL, {0, 1, 1}},
        {DTYPE_F64, {-1e308L, 1e308L, 0}},
        {DTYPE_F64, {NAN, 1, INFINITY}},
        {DTYPE_F64, {1, NAN, 2}},
        {DTYPE_F64, {-INFINITY, -INFINITY, -INFINITY}},
        {DTYPE_BF16, {-INFINITY, INFINITY, 1}},
        {DTYPE_F32, {-INFINITY, -3e38L, -INFINITY}},
    };
    struct trial trial = {0};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        for (int64_t length = 3; length <= 12; length *= 4) {
            trial_repeat(&trial, cases[i].dtype, SHAPE(300000, length), AXIS(1), 3, cases[i].row);
            trial.options.ops = OP_BIT(OP_LOGSUMEXP);
            if (harness_next(harness))
                harness_check(harness, &trial);
        }
    }
    trial_destroy(&trial);
}

// Whole runs of the largest limbs. The squares cancel down to 1/4, so every carry shows.
static void integer_squares_check(struct harness *harness)
{
    static const struct {
        enum dtype dtype;
        long double least;
    } cases[] = {
        {DTYPE_I64, -0x1p63L},    {DTYPE_I64, 0x1p63L - 2}, {DTYPE_I64, -2},
        {DTYPE_U64, 0x1p64L - 2}, {DTYPE_I32, -0x1p31L},    {DTYPE_U32, 0x1p32L - 2},
    };
    struct trial trial = {0};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        for (int64_t length = 2; length < 3000000; length *= 32) {
            trial_repeat(&trial, cases[i].dtype, SHAPE(length), AXES_ALL,
                         VALUES(cases[i].least, cases[i].least + 1));
            EXPECT(VAR, 0.25);
        }
    }
    trial_destroy(&trial);
}

EVERY_DEVICE_TEST(integer_squares, integer_squares_check(&harness))
EVERY_DEVICE_TEST(short_levels, short_levels_check(&harness))
EVERY_DEVICE_TEST(lone_first_element, lone_first_check(&harness))
EVERY_DEVICE_TEST(edges, edges_check(&harness))
EVERY_DEVICE_TEST(long_columns, long_columns_check(&harness))
EVERY_DEVICE_TEST(nan_at_every_place, nan_places_check(&harness))
EVERY_DEVICE_TEST(repeats, repeats_check(&harness))
