#include "tests/bench/periodic.h"

#include "kernels/devices/pool.h"
#include "tests/support/element.h"
#include "tests/support/memory.h"
#include "tests/support/reference.h"

#include <err.h>
#include <inttypes.h>
#include <math.h>

enum {
    BLOCK_PARTS = 64
};

static unsigned char *blocks[DTYPE_END], *unit_blocks[DTYPE_END];
static enum pattern_kind float_kind = PATTERN_NORMAL;
static int float_spread;

void periodic_spread(int exponents, bool cancelling)
{
    float_kind = cancelling ? PATTERN_CANCELLING : PATTERN_WIDE;
    float_spread = exponents;
}

static void part_fill(void *context, int64_t part)
{
    enum dtype dtype = *(enum dtype *)context;
    const bool spread = float_spread > 0 && dtype_kind(dtype) == KIND_FLOAT;
    struct pattern pattern =
        pattern_start(spread ? float_kind : PATTERN_NORMAL, dtype, (uint64_t)part);
    if (spread) {
        pattern.spread = fmin(float_spread / 2.0, float_format_of(dtype)->bias - 1);
        pattern.salt = 1; // pairs span the parts
    }
    pattern.dial = 1; // a bool is 0 or 1
    for (int64_t i = PERIOD * part / BLOCK_PARTS; i < PERIOD * (part + 1) / BLOCK_PARTS; i++)
        element_write(blocks[dtype] + i * dtype_size(dtype), dtype, false,
                      pattern_next(&pattern, i, PERIOD));
}

const void *periodic_block(enum dtype dtype)
{
    if (!blocks[dtype]) {
        struct pool *pool = pool_create(0);
        if (!pool)
            err(2, "cannot start threads");
        blocks[dtype] = memory_take(PERIOD, (size_t)dtype_size(dtype));
        pool_run(pool, BLOCK_PARTS, part_fill, &dtype);
        pool_destroy(pool);
    }
    return blocks[dtype];
}

const void *periodic_block_for(const struct trial *trial)
{
    const enum dtype dtype = trial->view.dtype;
    const uint64_t sums = dtype_size(dtype) == 8 ? OP_BIT(OP_SUM) | OP_BIT(OP_NORM1) : 0;
    if (dtype_kind(dtype) == KIND_FLOAT || !(trial->options.ops & (OP_BIT(OP_PROD) | sums)))
        return periodic_block(dtype);
    if (!unit_blocks[dtype]) {
        const void *normal = periodic_block(dtype);
        unit_blocks[dtype] = memory_take(PERIOD, (size_t)dtype_size(dtype));
        for (int64_t i = 0; i < PERIOD; i++)
            element_set(unit_blocks[dtype], dtype, i, element_get(normal, dtype, i) < 0 ? -1 : 1);
    }
    return unit_blocks[dtype];
}

// By Fermat's little theorem.
static int64_t modular_inverse(int64_t value)
{
    int64_t inverse = 1;
    for (int64_t power = PERIOD - 2; power; power >>= 1, value = value * value % PERIOD)
        inverse = power & 1 ? inverse * value % PERIOD : inverse;
    return inverse;
}

// Counts how often the slice meets each element of the block, without visiting the slice. With
// the block taken in steps of the longest axis's stride, a line along that axis is one range.
// Returns that step.
static int64_t weights_count(int64_t *weights, struct walk lines, int64_t first, int64_t length)
{
    int longest = 0;
    for (int axis = 0; axis < lines.rank; axis++)
        if (lines.strides[axis] % PERIOD &&
            (lines.shape[axis] > lines.shape[longest] || lines.strides[longest] % PERIOD == 0))
            longest = axis;
    int64_t step = lines.strides[longest] % PERIOD, extent = step ? lines.shape[longest] : 1;
    step = step ? step : 1;
    lines.shape[longest] /= extent;

    int64_t inverse = modular_inverse(step);
    for (int64_t line = 0; line < length / extent; line++, walk_step(&lines)) {
        int64_t begin = (first + lines.offset) % PERIOD * inverse % PERIOD;
        int64_t end = begin + extent;
        weights[0] += end / PERIOD;
        weights[begin]++;
        weights[end % PERIOD]--;
    }
    for (int64_t i = 1; i < PERIOD; i++)
        weights[i] += weights[i - 1];
    return step;
}

// The index of the first element that equals `value`, which the slice holds.
static int64_t index_find(const struct trial *trial, struct walk walk, int64_t first,
                          long double value)
{
    enum dtype dtype = trial->view.dtype;
    const void *block = periodic_block_for(trial);
    int64_t index = 0;
    for (; element_get(block, dtype, (first + walk.offset) % PERIOD) != value; index++)
        walk_step(&walk);
    return index;
}

// A walk whose offsets count elements.
static struct walk elements_walk(const struct trial *trial, bool reduced)
{
    struct walk walk = walk_start(trial, reduced);
    for (int axis = 0; axis < walk.rank; axis++)
        walk.strides[axis] /= dtype_size(trial->view.dtype);
    return walk;
}

bool periodic_check(const char *name, const struct trial *trial, int64_t output,
                    const uint64_t *results)
{
    enum dtype dtype = trial->view.dtype;
    const void *block = periodic_block_for(trial);
    struct walk kept = elements_walk(trial, false), reduced = elements_walk(trial, true);
    int64_t first = 0, length = trial_length(trial);
    for (int64_t axis = kept.rank - 1, rest = output; axis >= 0; rest /= kept.shape[axis--])
        first += rest % kept.shape[axis] * kept.strides[axis];

    long double *values = memory_take(length < PERIOD ? length : PERIOD, sizeof *values);
    int64_t *weights = length < PERIOD ? NULL : memory_take(PERIOD, sizeof *weights);
    struct slice slice = {.dtype = dtype, .values = values, .weights = weights};
    if (weights) {
        int64_t step = weights_count(weights, reduced, first, length);
        for (int64_t i = 0; i < PERIOD; i++) {
            values[slice.count] = element_get(block, dtype, i * step % PERIOD);
            weights[slice.count] = weights[i];
            slice.count += weights[i] != 0;
        }
    } else {
        for (; slice.count < length; walk_step(&reduced))
            values[slice.count++] = element_get(block, dtype, (first + reduced.offset) % PERIOD);
    }

    bool right = true;
    OPS_EACH (op, trial->options.ops) {
        struct expectation expected = reference_expect(op, &slice);
        if (weights && op_gives_index(op))
            expected.value = index_find(trial, reduced, first, values[(int64_t)expected.value]);
        if (expectation_met(&expected, results[op]))
            continue;
        warnx("%s: %s[%" PRId64 "] is %.20Lg, not %.20Lg within %.2Lg", name, op_name(op), output,
              element_decode(expected.dtype, results[op]), expected.value, expected.tolerance);
        right = false;
    }
    free(weights);
    free(values);
    return right;
}
