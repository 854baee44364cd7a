// Saved states: those of every version open for ever, and what is damaged or does not fit is
// refused.
#include "client/lib/state/checksum.h"
#include "tests/integration/cli_support.h"
#include "tests/integration/support/service.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// Words of the header, as docs/states.md numbers them.
enum {
    WORD_VERSION = 1,
    WORD_DTYPE = 3,
    WORD_RANK = 4,
    WORD_AXES = 5,
    WORD_FLAGS = 6,
    WORD_ROWS = 13,
    WORD_OP_COUNT = 14,
    WORD_PARTS = 15,
    WORD_SHAPE = 18,
    WORD_FIELDS = WORD_SHAPE + 2 + 2 * 3, // of the usual recipe
};

// A line is a file's name, without its version, and then all its results, in order.
static void kept_state_check(const char *line, int version)
{
    char name[64], path[128];
    const int length = (int)strcspn(line, " ");
    snprintf(name, sizeof name, "v%d-%.*s", version, length, line);
    snprintf(path, sizeof path, "tests/integration/states/%s", name);
    line += length;
    size_t size;
    char *bytes = file_read(&size, project_path(path));
    axf_state *state;
    axf_result *result;
    MUST(axf_state_load(&state, service.client, bytes, size, service.device, NULL));
    MUST(axf_state_finish(&result, state, NULL, NULL));
    for (size_t i = 0; axf_result_tensor(result, i); i++) {
        for (int64_t place = 0; place < axf_tensor_count(axf_result_tensor(result, i)); place++) {
            char *end;
            long double expected = strtold(line, &end);
            long double found = result_element(result, i, place);
            cr_assert(end > line && fabsl(found - expected) <= 2e-6 * fabsl(expected),
                      "%s: result %zu has %Lg at %d, not %Lg", name, i, found, (int)place,
                      expected);
            line = end;
        }
    }
    cr_assert_str_empty(line, "%s has too few results", name);
    axf_result_release(result);
    axf_state_release(state);
    free(bytes);
}

// The files must never be made again. The expected values are NumPy's.
SERVICE_TEST(saved_states_of_every_version_give_their_results)
{
    char *table = file_read(NULL, project_path("tests/integration/states/expected.txt"));
    int count = 0;
    for (char *rest = table, *line; (line = strsep(&rest, "\n"));) {
        if (line[0] && line[0] != '#') {
            kept_state_check(line, 1);
            kept_state_check(line, 2);
            count++;
        }
    }
    cr_assert_eq(count, 19);
    free(table);
}

struct recipe {
    axf_dtype dtype;
    int64_t shape[2];
    axf_op ops[3];
    axf_reduce_options options;
};

static const struct recipe usual = {
    AXF_I16,
    {AXF_UNKNOWN_EXTENT, 2},
    {AXF_ARGMAX, AXF_COUNT_BEYOND, AXF_HISTOGRAM},
    {.size = sizeof usual.options, .bin_count = 2, .range_high = 10},
};

static axf_state *state_make(const struct recipe *recipe)
{
    axf_state *state;
    axf_reduce_options options = recipe->options;
    options.device = service.device;
    MUST(axf_state_create(&state, service.client, recipe->dtype, 2, recipe->shape, recipe->ops, 3,
                          &options, NULL));
    return state;
}

// After a batch of one row.
static axf_saved_state *saved_make(const struct recipe *recipe, int16_t first, int16_t second)
{
    axf_state *state = state_make(recipe);
    axf_tensor *batch = tensor_make(NULL, AXF_I16, SHAPE(1, 2));
    memcpy(axf_tensor_data(batch), (int16_t[]){first, second}, 2 * sizeof first);
    axf_saved_state *saved;
    MUST(axf_state_add(state, batch, NULL, NULL));
    MUST(axf_state_save(&saved, state, NULL));
    axf_tensor_release(batch);
    axf_state_release(state);
    return saved;
}

static void results_expect(axf_state *state, size_t index, const int64_t *expected, size_t count)
{
    axf_result *result;
    MUST(axf_state_finish(&result, state, NULL, NULL));
    cr_assert_eq(axf_tensor_count(axf_result_tensor(result, index)), (int64_t)count);
    cr_assert_arr_eq(axf_result_data(result, index), expected, count * sizeof *expected);
    axf_result_release(result);
}

#define RESULTS(state, index, ...) \
    results_expect(state, index, (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / 8)

CPU_TEST(saved_states_that_are_damaged_are_refused)
{
    axf_saved_state *saved = saved_make(&usual, 1, 7);
    axf_state *state = state_make(&usual);
    size_t size = saved->size;
    unsigned char *bytes = calloc(1, size + 8);
    memcpy(bytes, saved->data, size);
    REFUSED(axf_state_merge(state, NULL, 0, NULL, NULL), AXF_ERROR_INVALID, "empty");
    REFUSED(axf_state_merge(state, "\x93NUMPY", 6, NULL, NULL), AXF_ERROR_INVALID, "not a saved");
    REFUSED(axf_state_merge(state, bytes, size + 8, NULL, NULL), AXF_ERROR_INVALID, "longer");
    for (size_t kept = 1; kept < size; kept++)
        REFUSED(axf_state_merge(state, bytes, kept, NULL, NULL), AXF_ERROR_INVALID, "truncated");
    for (size_t bit = 0; bit < 8 * size; bit++) {
        bytes[bit / 8] ^= 1 << bit % 8;
        cr_assert_neq(axf_state_merge(state, bytes, size, NULL, NULL), AXF_OK);
        cr_assert(bit / 64 < WORD_DTYPE || strstr(axf_message(service.client), "checksum"));
        bytes[bit / 8] ^= 1 << bit % 8;
    }

    // These have a right checksum, as a faulty writer's would.
    static const struct {
        int word, value;
        axf_status status;
        const char *cause;
    } faults[] = {
        {WORD_VERSION, 3, AXF_ERROR_UNSUPPORTED, "has version 3"},
        {WORD_VERSION, 0, AXF_ERROR_INVALID, "version 0"},
        {WORD_DTYPE, 99, AXF_ERROR_UNSUPPORTED, "dtype 99"},
        {WORD_RANK, 17, AXF_ERROR_INVALID, "rank"},
        {WORD_AXES, 7, AXF_ERROR_INVALID, "axes"},
        {WORD_FLAGS, 1 << 20, AXF_ERROR_UNSUPPORTED, "newer axfold"},
        {WORD_ROWS, -1, AXF_ERROR_INVALID, "rows"},
        {WORD_OP_COUNT, 0, AXF_ERROR_INVALID, "number of operations"},
        {WORD_OP_COUNT, 64, AXF_ERROR_INVALID, "shorter than its header"},
        {WORD_PARTS, 5, AXF_ERROR_INVALID, "fields"},
        {WORD_PARTS + 1, 5, AXF_ERROR_INVALID, "words"},
        {WORD_PARTS + 1, -1, AXF_ERROR_INVALID, "words"},
        {WORD_FIELDS, 99, AXF_ERROR_INVALID, "fields"},
        {WORD_FIELDS + 1, 0, AXF_ERROR_INVALID, "fields"},
        {WORD_SHAPE + 1, -2, AXF_ERROR_INVALID, "damaged"},
        {WORD_SHAPE + 2, 99, AXF_ERROR_UNSUPPORTED, "operation 99"},
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        int64_t *words = memcpy(bytes, saved->data, size);
        words[faults[i].word] = faults[i].value;
        words[size / 8 - 1] = checksum_of(bytes, size - 8);
        axf_state_info *info;
        REFUSED(axf_state_info_get(&info, service.client, bytes, size), faults[i].status,
                faults[i].cause);
        cr_assert_null(info);
    }

    MUST(axf_state_merge(state, saved->data, size, NULL, NULL));
    RESULTS(state, 0, 1);
    RESULTS(state, 2, 1, 1);
    free(bytes);
    axf_state_release(state);
    axf_saved_state_release(saved);
}

#define MISFIT(change, cause)                                                                    \
    do {                                                                                         \
        struct recipe recipe = usual;                                                            \
        recipe.change;                                                                           \
        axf_state *state = state_make(&recipe);                                                  \
        REFUSED(axf_state_merge(state, saved->data, saved->size, NULL, NULL), AXF_ERROR_INVALID, \
                cause);                                                                          \
        axf_state_release(state);                                                                \
    } while (0)

CPU_TEST(saved_states_that_do_not_fit_are_refused)
{
    axf_saved_state *saved = saved_make(&usual, 1, 7);
    MISFIT(dtype = AXF_U16, "its dtype is i16, not u16");
    MISFIT(shape[1] = 3, "extent on axis 1 is 2, not 3");
    MISFIT(shape[0] = 0, "outside the whole");
    MISFIT(options.axes = (int[]){0}; recipe.options.axis_count = 1, "it reduces axis 1");
    MISFIT(ops[0] = AXF_ARGMIN, "lacks the operation argmin");
    MISFIT(options.parameters = ((double[]){0, 5, 0}), "limit for count_beyond is 0, not 5");
    MISFIT(options.flags = AXF_REDUCE_OMIT_NAN, "omits NaNs");
    MISFIT(options.bin_count = 3, "2 bins, not 3");
    MISFIT(options.range_low = 1, "range is 0 to 10, not 1 to 10");
    axf_saved_state_release(saved);
}

CPU_TEST(saved_states_serve_other_fractions_and_orders)
{
    struct recipe recipe = usual;
    recipe.ops[0] = AXF_QUANTILE;
    axf_saved_state *saved = saved_make(&recipe, 1, 9);
    recipe.ops[0] = AXF_HISTOGRAM;
    recipe.ops[2] = AXF_QUANTILE;
    recipe.options.parameters = (double[]){0, 0, 0.25};
    axf_state *state = state_make(&recipe);
    axf_result *result;
    MUST(axf_state_merge(state, saved->data, saved->size, NULL, NULL));
    MUST(axf_state_finish(&result, state, NULL, NULL));
    cr_assert_eq(result_element(result, 2, 0), 3);
    axf_result_release(result);
    axf_state_release(state);

    recipe.options.flags = AXF_REDUCE_MAGNITUDES;
    state = state_make(&recipe);
    REFUSED(axf_state_merge(state, saved->data, saved->size, NULL, NULL), AXF_ERROR_INVALID,
            "magnitudes");
    axf_state_release(state);
    axf_saved_state_release(saved);
}

SERVICE_TEST(saved_states_follow_or_lie_at_an_origin)
{
    axf_saved_state *low = saved_make(&usual, 1, 2);
    axf_saved_state *high = saved_make(&usual, 3, 9);
    axf_state *state;
    MUST(axf_state_load(&state, service.client, low->data, low->size, service.device, NULL));
    MUST(axf_state_merge(state, high->data, high->size, NULL, NULL));
    RESULTS(state, 0, 3);
    axf_merge_options options = {.size = sizeof options, .origin = (int64_t[]){0}};
    MUST(axf_state_merge(state, high->data, high->size, &options, NULL));
    RESULTS(state, 0, 1);
    RESULTS(state, 2, 4, 2);
    options.origin = (int64_t[]){INT64_MAX / 2};
    REFUSED(axf_state_merge(state, high->data, high->size, &options, NULL), AXF_ERROR_INVALID,
            "outside the whole");
    axf_state_release(state);

    // One of a single axis takes any shapes.
    axf_state_info *info;
    MUST(axf_state_info_get(&info, service.client, high->data, high->size));
    cr_assert(info->rank == 2 && info->row_count == 1 && info->shape[0] == AXF_UNKNOWN_EXTENT);
    MUST(axf_state_create(&state, service.client, info->dtype, 1, info->shape, info->ops,
                          info->op_count, info->options, NULL));
    axf_tensor *zeros = tensor_make(NULL, AXF_I16, SHAPE(3, 1, 5));
    axf_batch_options flat = {.size = sizeof flat, .flags = AXF_BATCH_FLAT};
    MUST(axf_state_add(state, zeros, &flat, NULL));
    MUST(axf_state_merge(state, high->data, high->size, NULL, NULL));
    RESULTS(state, 0, 16);
    axf_tensor_release(zeros);
    axf_state_info_release(info);
    axf_state_release(state);
    axf_saved_state_release(low);
    axf_saved_state_release(high);
}

SERVICE_TEST(saved_states_that_keep_axis_0_join)
{
    struct recipe recipe = usual;
    recipe.shape[0] = 2;
    recipe.options.axes = (int[]){1};
    recipe.options.axis_count = 1;
    axf_saved_state *first = saved_make(&recipe, 1, 2);
    axf_saved_state *second = saved_make(&recipe, 9, 3);
    axf_state *state = state_make(&recipe);
    MUST(axf_state_merge(state, first->data, first->size, NULL, NULL));
    MUST(axf_state_merge(state, second->data, second->size, NULL, NULL));
    REFUSED(axf_state_merge(state, first->data, first->size, NULL, NULL), AXF_ERROR_INVALID,
            "there is room for 2");
    RESULTS(state, 0, 1, 0);
    RESULTS(state, 2, 2, 0, 1, 1);
    axf_state_release(state);
    axf_saved_state_release(first);
    axf_saved_state_release(second);
}

// Its accumulators and its table each take several requests.
SERVICE_TEST(saved_states_may_be_large_and_asynchronous)
{
    const int64_t columns = 400000;
    struct recipe recipe = usual;
    recipe.shape[1] = columns;
    recipe.ops[1] = AXF_SUM;
    recipe.options.axes = (int[]){0};
    recipe.options.axis_count = 1;
    recipe.options.bin_count = 10;
    axf_state *state = state_make(&recipe);
    axf_tensor *batch = tensor_make(NULL, AXF_I16, SHAPE(1, columns));
    int16_t *elements = axf_tensor_data(batch);
    for (int64_t i = 0; i < columns; i++)
        elements[i] = (int16_t)(i < 1000 || i > columns - 1000 ? i % 10 : -1 - i % 7);
    MUST(axf_state_add(state, batch, NULL, NULL));

    axf_saved_state *saved;
    axf_request *request;
    MUST(axf_state_save(&saved, state, &request));
    axf_saved_state_release(saved);
    MUST(axf_wait(request, -1));
    axf_request_release(request);
    MUST(axf_state_save(&saved, state, &request));
    MUST(axf_wait(request, -1));
    axf_request_release(request);
    cr_assert_lt(saved->size, (size_t)columns * 6 * 8, "the table's zeros were not skipped");
    MUST(axf_state_merge(state, saved->data, saved->size, NULL, &request));
    axf_saved_state_release(saved);
    MUST(axf_wait(request, -1));
    axf_request_release(request);

    axf_result *result;
    MUST(axf_state_finish(&result, state, NULL, NULL));
    const int64_t *sums = axf_result_data(result, 1);
    const int64_t *counts = axf_result_data(result, 2);
    int64_t wrong = 0;
    for (int64_t i = 0; i < columns; i++) {
        wrong += sums[i] != INT64_C(2) * elements[i];
        for (int bin = 0; bin < 10; bin++)
            wrong += counts[i * 10 + bin] != (elements[i] == bin ? 2 : 0);
    }
    cr_assert_eq(wrong, 0);
    axf_result_release(result);
    axf_tensor_release(batch);
    axf_state_release(state);
}
