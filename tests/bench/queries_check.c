// Checks an output from at most one period of its slice.
#include "tests/bench/queries.h"

#include "tests/bench/periodic.h"
#include "tests/support/element.h"
#include "tests/support/memory.h"

#include <math.h>

// The result must lie between the elements of the two ranks, which counting can tell.
static bool long_quantile_check(const struct slice *slice, int64_t repeats, double fraction,
                                long double found)
{
    int64_t below = 0, reached = 0;
    for (int64_t i = 0; i < slice->count; i++) {
        below += slice->values[i] < found ? repeats : 0;
        reached += slice->values[i] <= found ? repeats : 0;
    }
    double place = (double)(slice->count * repeats - 1) * fraction;
    return below <= (int64_t)ceil(place) && reached > (int64_t)floor(place);
}

static bool quantile_check(const struct slice *slice, int64_t repeats, double fraction,
                           const void *result)
{
    enum dtype dtype = op_result_dtype(OP_QUANTILE, slice->dtype);
    if (slice->count == PERIOD)
        return long_quantile_check(slice, repeats, fraction, element_get(result, dtype, 0));
    struct ranking ranking = {.numbers = memory_take(slice->count, sizeof(long double))};
    ranking_fill(&ranking, slice, false);
    struct expectation expected = reference_quantile(&ranking, fraction, false);
    free(ranking.numbers);
    return expectation_met(&expected, element_read(result, dtype, false));
}

static bool histogram_check(const struct slice *slice, int64_t repeats, const struct edges *edges,
                            const int64_t *found)
{
    int64_t *counts = memory_take(edges->bins, sizeof *counts);
    reference_histogram(counts, edges, slice, false);
    bool right = true;
    for (int64_t bin = 0; bin < edges->bins; bin++)
        right &= found[bin] == counts[bin] * repeats;
    free(counts);
    return right;
}

static bool scalar_check(struct expectation expected, enum op op, int64_t repeats,
                         const void *result)
{
    const long double scale = op == OP_SUM || op == OP_DOT || op == OP_COUNT_MISMATCH ? repeats
                              : op == OP_L2_ERROR || op == OP_OTHER_NORM2 ? sqrtl(repeats)
                                                                          : 1;
    expected.value *= scale;
    expected.tolerance *= scale;
    return expectation_met(&expected, element_read(result, expected.dtype, false));
}

bool query_check_output(const struct query *query, const struct blocks *blocks, int64_t output,
                        void *const *results)
{
    const struct trial *trial = &query->input;
    int64_t length = trial_length(trial), repeats = length < PERIOD ? 1 : length / PERIOD;
    bool columns = trial->axes == AXIS(0);
    int64_t first = columns ? output : output * length, step = columns ? trial_outputs(trial) : 1;
    length /= repeats;

    long double *values = memory_take(length, sizeof *values);
    long double *others = memory_take(length, sizeof *others);
    struct slice input = {.dtype = trial->view.dtype, .values = values};
    for (int64_t i = 0; i < length; i++) {
        int64_t place = (first + i * step) % PERIOD;
        if (blocks->mask && !((const unsigned char *)blocks->mask)[place])
            continue;
        if (blocks->other)
            others[input.count] = element_get(blocks->other, blocks->other_dtype, place);
        values[input.count++] = element_get(blocks->input, input.dtype, place);
    }
    struct slice other = {.dtype = blocks->other_dtype, .count = input.count, .values = others};
    struct expectation pairs[OP_END] = {0};
    if (blocks->other)
        reference_pairs(pairs, &(struct pairs){.input = &input, .other = &other});

    bool right = true;
    for (int i = 0; i < query->op_count; i++) {
        enum op op = query->ops[i];
        if (op == OP_QUANTILE)
            right &= quantile_check(&input, repeats, query->parameters[i], results[i]);
        else if (op == OP_HISTOGRAM)
            right &= histogram_check(&input, repeats, &query->edges, results[i]);
        else
            right &= scalar_check(blocks->other ? pairs[op] : reference_expect(op, &input), op,
                                  repeats, results[i]);
    }
    free(others);
    free(values);
    return right;
}
