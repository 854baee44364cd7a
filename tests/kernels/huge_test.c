// Tensors past 2^31 bytes and 2^32 elements. One small block is mapped over and over, so that they
// cost little memory, and their values are known without the reference.
#include "tests/kernels/devices.h"
#include "tests/support/element.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define POWER(exponent) (INT64_C(1) << (exponent))

enum {
    BLOCK_BYTES = 16 << 20
};

static size_t mapped_bytes(const struct trial *trial)
{
    return (size_t)(trial->bytes / BLOCK_BYTES + 1) * BLOCK_BYTES;
}

// Sets the elements from `begin`, which starts a block, to the end. Later writes stay private.
static void huge_fill(struct trial *trial, int64_t begin, long double value)
{
    enum dtype dtype = trial->view.dtype;
    int file = memfd_create("block", MFD_CLOEXEC);
    cr_assert(file >= 0 && ftruncate(file, BLOCK_BYTES) == 0);
    unsigned char *block = mmap(NULL, BLOCK_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    cr_assert_neq(block, MAP_FAILED);
    element_set(block, dtype, 0, value);
    for (size_t done = (size_t)dtype_size(dtype); done < BLOCK_BYTES; done *= 2)
        memcpy(block + done, block, done);
    munmap(block, BLOCK_BYTES);

    for (size_t at = (size_t)begin * dtype_size(dtype); at < mapped_bytes(trial); at += BLOCK_BYTES)
        cr_assert_neq(mmap(trial->data + at, BLOCK_BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file, 0),
                      MAP_FAILED);
    close(file);
}

static struct trial huge_create(struct harness *harness, struct trial trial, long double value)
{
    if (harness->scale < 1)
        cr_skip_test("AXFOLD_TEST_SCALE is below 1");
    trial.data = mmap(NULL, mapped_bytes(&trial), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert_neq(trial.data, MAP_FAILED);
    huge_fill(&trial, 0, value);
    return trial;
}

// Runs the trial in the device's usual way, and unmaps it.
static struct outcome huge_run(struct harness *harness, struct trial *trial)
{
    struct outcome outcome = {0};
    harness->runners[0].run(&outcome, &harness->runners[0], trial);
    harness->runs++;
    munmap(trial->data, mapped_bytes(trial));
    cr_assert_str_empty(outcome.error, "%s", outcome.error);
    return outcome;
}

static void scalar_expect(const struct outcome *outcome, const struct trial *trial, enum op op,
                          long double value)
{
    long double result =
        element_get(outcome->results[op], op_result_dtype(op, trial->view.dtype), 0);
    cr_expect(result == value, "%s is %.20Lg, not %.20Lg", op_name(op), result, value);
}

static void cancellation_check(struct harness *harness)
{
    struct trial trial =
        huge_create(harness, trial_shape(DTYPE_F16, SHAPE(POWER(31) + 1), AXES_ALL), 2);
    huge_fill(&trial, POWER(30), -2);
    element_set(trial.data, DTYPE_F16, POWER(31), 5);
    trial.options.ops = OP_BIT(OP_SUM);

    struct outcome outcome = huge_run(harness, &trial);
    scalar_expect(&outcome, &trial, OP_SUM, 5);
    free(outcome.memory);
}

static void many_elements_check(struct harness *harness)
{
    int64_t count = POWER(32) + 8;
    struct trial trial = huge_create(harness, trial_shape(DTYPE_U8, SHAPE(count), AXES_ALL), 255);
    trial.data[count - 3] = trial.data[count - 1] = 0;
    trial.options.ops =
        OP_BIT(OP_SUM) | OP_BIT(OP_ARGMIN) | OP_BIT(OP_COUNT) | OP_BIT(OP_COUNT_NONZERO);

    struct outcome outcome = huge_run(harness, &trial);
    scalar_expect(&outcome, &trial, OP_SUM, 255 * (count - 2));
    scalar_expect(&outcome, &trial, OP_ARGMIN, count - 3);
    scalar_expect(&outcome, &trial, OP_COUNT, count);
    scalar_expect(&outcome, &trial, OP_COUNT_NONZERO, count - 2);
    free(outcome.memory);
}

static void many_outputs_check(struct harness *harness)
{
    int64_t width = POWER(29) + 1;
    struct trial trial = huge_create(harness, trial_shape(DTYPE_U8, SHAPE(4, width), AXIS(0)), 0);
    trial.data[trial.bytes - 1] = 1;
    trial.options.ops = OP_BIT(OP_ARGMAX);

    struct outcome outcome = huge_run(harness, &trial);
    const int64_t *indices = outcome.results[OP_ARGMAX];
    int64_t place = 0;
    while (place < width - 1 && indices[place] == 0)
        place++;
    cr_expect(place == width - 1 && indices[place] == 3, "argmax[%" PRId64 "] is %" PRId64, place,
              indices[place]);
    free(outcome.memory);
}

EVERY_DEVICE_TEST(huge_cancellation, cancellation_check(&harness))
EVERY_DEVICE_TEST(huge_element_count, many_elements_check(&harness))
EVERY_DEVICE_TEST(huge_result, many_outputs_check(&harness))
