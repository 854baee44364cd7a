// Masks, two inputs, labels, weights, quantiles, histograms, top-k and saved states through the
// library, against the reference. AXFOLD_TEST_SCALE above 1 makes the queries larger as well as
// more.
#include "tests/integration/support/routes.h"

#include <math.h>

enum {
    DTYPE_COUNT = DTYPE_END - 1,
    SHORT_SLICE_BYTES = 32 << 10, // the longest that is selected from without counting
    LARGE_MIN = 300000,           // past the length from which digits are wider
    LARGE_MAX = 5000000,
};

// What a test's drawing function is given.
struct draw {
    struct random *random;
    int64_t number;
    enum dtype dtype;
    int64_t elements;
    bool packed;
};

typedef struct query query_drawer(const struct draw *draw);

enum size {
    SIZE_SMALL,
    SIZE_LARGE
};

static int64_t elements_draw(struct random *random, enum size size, double scale)
{
    if (size == SIZE_LARGE)
        return random_magnitude(random, LARGE_MIN,
                                (int64_t)fmin(400000 * scale * scale, LARGE_MAX));
    if (random_chance(random, 0.7))
        return random_magnitude(random, 1, 4000);
    return random_magnitude(random, 4000, (int64_t)fmin(30000 * scale, LARGE_MIN));
}

static void queries_check(query_drawer *drawer, query_runner *run, enum size size, int count)
{
    // Large queries are few, so they lean towards the dtypes that have the most paths.
    static const enum dtype usual[] = {DTYPE_F32, DTYPE_BF16, DTYPE_F32,
                                       DTYPE_U8,  DTYPE_F64,  DTYPE_U16};
    struct harness harness;
    harness_start(&harness);
    double scale = fmax(1, harness.scale);
    for (int64_t i = 0; i < (int64_t)(count * scale) || harness.number < harness.only; i++) {
        if (!harness_next(&harness))
            continue;
        struct random *random = &harness.random;
        struct draw draw = {
            .random = random, .number = i, .dtype = (enum dtype)(1 + i % DTYPE_COUNT)};
        if (size == SIZE_LARGE)
            draw.dtype = random_chance(random, 0.6)
                             ? usual[random_between(random, 0, 5)]
                             : (enum dtype)random_between(random, 1, DTYPE_COUNT);
        draw.elements = elements_draw(random, size, scale);
        draw.packed = random_chance(random, size == SIZE_LARGE ? 0.65 : 0.4);
        struct query query = drawer(&draw);
        harness_check_query(&harness, &query, run);
        query_destroy(&query);
    }
    harness_finish(&harness);
}

// Half of all extents are whole numbers of vectors.
static int64_t extent_round(struct random *random, int64_t extent)
{
    int64_t unit = extent > 64 ? 64 : 16;
    return extent >= 16 && random_chance(random, 0.5) ? (extent + unit - 1) / unit * unit : extent;
}

// Slices along the last axis, the first, the middle one or both outer ones.
static struct trial slices_shape(const struct draw *draw, int64_t outputs, int64_t length)
{
    int64_t few = random_between(draw->random, 2, 5), choice = random_between(draw->random, 0, 9);
    if (choice == 0 && outputs >= few)
        return trial_shape(draw->dtype, SHAPE(few, length, outputs / few), AXIS(1));
    if (choice == 1 && length >= few)
        return trial_shape(draw->dtype, SHAPE(few, outputs, length / few + 1), AXIS(0) | AXIS(2));
    if (outputs == 1)
        return trial_shape(draw->dtype, SHAPE(length), AXES_ALL);
    if (choice <= 5)
        return trial_shape(draw->dtype, SHAPE(outputs, length), AXIS(1));
    return trial_shape(draw->dtype, SHAPE(length, outputs), AXIS(0));
}

static struct trial shape_draw(const struct draw *draw, int64_t max_outputs)
{
    struct random *random = draw->random;
    if (random_chance(random, draw->packed ? 0.2 : 0.7)) {
        struct trial drawn = trial_draw_shape(random, draw->dtype, draw->elements);
        // A histogram's result has one more axis.
        if (trial_outputs(&drawn) <= max_outputs && (drawn.axes || drawn.view.rank < VIEW_MAX_RANK))
            return drawn;
    }
    int64_t most = draw->elements < max_outputs ? draw->elements : max_outputs;
    int64_t outputs = random_chance(random, 0.25) ? 1 : random_magnitude(random, 1, most);
    int64_t length = extent_round(random, draw->elements / outputs);
    return slices_shape(draw, extent_round(random, outputs), length);
}

static struct query query_begin(const struct draw *draw, struct trial shaped, double mask_chance)
{
    struct query query = query_draw(draw->random, &shaped, draw->packed);
    if (random_chance(draw->random, mask_chance))
        query_draw_mask(&query, draw->random, draw->packed);
    return query;
}

static struct query masked_draw(const struct draw *draw)
{
    struct query query = query_begin(draw, shape_draw(draw, 400000), 1);
    query_draw_plain(&query, draw->random);
    return query;
}

// Packed columns, in whole words and not, of which a GPU's threads load four together.
static struct query masked_columns_draw(const struct draw *draw)
{
    struct random *random = draw->random;
    int64_t columns = random_chance(random, 0.5) ? 32 * random_between(random, 1, 8)
                                                 : 2 * random_between(random, 128, 400);
    int64_t rows = random_between(random, 16, 150);
    struct trial shaped = random_chance(random, 0.7)
                              ? trial_shape(draw->dtype, SHAPE(rows, columns), AXIS(0))
                              : trial_shape(draw->dtype, SHAPE(2, rows, columns),
                                            AXIS(1) | (random_chance(random, 0.5) ? AXIS(0) : 0));
    struct query query = query_draw(random, &shaped, true);
    query_draw_mask(&query, random, true);
    query_draw_plain(&query, random);
    return query;
}

// Small queries go through every pair of dtypes in turn.
static struct query paired_draw(const struct draw *draw)
{
    enum dtype other = (enum dtype)(1 + draw->number / DTYPE_COUNT % DTYPE_COUNT);
    if (draw->elements >= LARGE_MIN)
        other =
            (const enum dtype[]){draw->dtype, draw->dtype, DTYPE_F32, DTYPE_BF16}[draw->number % 4];
    struct query query = query_begin(draw, shape_draw(draw, 200000), 0.25);
    query_draw_pair(&query, draw->random, other, draw->packed);
    return query;
}

static struct query quantiles_finish(const struct draw *draw, struct trial shaped)
{
    struct query query = query_begin(draw, shaped, 0.3);
    query.magnitudes = random_chance(draw->random, 0.25);
    query_draw_quantiles(&query, draw->random);
    return query;
}

static struct query quantiles_draw(const struct draw *draw)
{
    return quantiles_finish(draw, shape_draw(draw, 400000));
}

// From just below the length at which slices are counted digit by digit.
static struct query long_quantiles_draw(const struct draw *draw)
{
    struct random *random = draw->random;
    int64_t limit = SHORT_SLICE_BYTES / dtype_size(draw->dtype);
    int64_t elements = draw->elements > 3 * limit ? draw->elements : 3 * limit;
    int64_t outputs =
        random_chance(random, 0.4) ? 1 : random_magnitude(random, 1, elements / limit);
    int64_t length = random_chance(random, 0.25) ? limit + random_between(random, -1, 1)
                                                 : extent_round(random, elements / outputs);
    return quantiles_finish(draw, slices_shape(draw, outputs, length));
}

static struct query approximate_draw(const struct draw *draw)
{
    struct query query = quantiles_finish(draw, shape_draw(draw, 4));
    query.approximate = true;
    return query;
}

static struct query histogram_draw(const struct draw *draw)
{
    struct query query = query_begin(draw, shape_draw(draw, 50000), 0.3);
    query.magnitudes = random_chance(draw->random, 0.25);
    query_draw_histogram(&query, draw->random);
    return query;
}

static struct query mixture_draw(const struct draw *draw)
{
    struct query query = query_begin(draw, shape_draw(draw, 20000), 0.5);
    query_draw_quantiles(&query, draw->random);
    query_draw_plain(&query, draw->random);
    query_draw_histogram(&query, draw->random);
    return query;
}

static struct trial shardable_draw(const struct draw *draw, int64_t max_outputs)
{
    for (;;) {
        struct trial shaped = shape_draw(draw, max_outputs);
        if (shaped.view.rank && trial_outputs(&shaped) && trial_length(&shaped))
            return shaped;
    }
}

static struct query sharded_draw(const struct draw *draw)
{
    struct random *random = draw->random;
    struct query query = query_begin(draw, shardable_draw(draw, 20000), 0.3);
    if (random_chance(random, 0.25))
        query_draw_pair(&query, random, (enum dtype)random_between(random, 1, DTYPE_COUNT),
                        draw->packed);
    else
        query_draw_plain(&query, random);
    return query;
}

// A state's table of quantiles is large for each output.
static struct query sharded_tables_draw(const struct draw *draw)
{
    struct random *random = draw->random;
    int size = dtype_size(draw->dtype);
    bool quantiles = random_chance(random, 0.7);
    int64_t max_outputs = !quantiles || size == 1 ? 300 : draw->dtype == DTYPE_F64 ? 2 : 4;
    struct query query = query_begin(draw, shardable_draw(draw, max_outputs), 0.3);
    query.approximate = quantiles && size > 2;
    query.magnitudes = random_chance(random, 0.25);
    if (quantiles)
        query_draw_quantiles(&query, random);
    if (!quantiles || random_chance(random, 0.3))
        query_draw_histogram(&query, random);
    if (!query.magnitudes && random_chance(random, 0.4))
        query_draw_plain(&query, random);
    return query;
}

// With elements, and with room for axes of groups and of bins.
static struct trial roomy_draw(const struct draw *draw, int64_t max_outputs)
{
    for (;;) {
        struct trial shaped = shardable_draw(draw, max_outputs);
        if (shaped.view.rank <= VIEW_MAX_RANK - 2)
            return shaped;
    }
}

// `max_rows` bounds the outputs times the groups.
static struct query labelled_begin(const struct draw *draw, int64_t max_rows, double chance)
{
    struct query query = query_begin(draw, roomy_draw(draw, max_rows / 4), 0.3);
    const int64_t room = max_rows / trial_outputs(&query.input),
                  twice = 2 * trial_length(&query.input);
    if (random_chance(draw->random, chance))
        query_draw_labels(&query, draw->random, room < twice ? room : twice, draw->packed);
    return query;
}

static struct query labelled_draw(const struct draw *draw)
{
    struct query query = labelled_begin(draw, 40000, 1);
    query_draw_plain(&query, draw->random);
    return query;
}

// Sums of slices that are long beside their groups, which a GPU adds up with no sort.
static struct query labelled_sums_draw(const struct draw *draw)
{
    struct random *random = draw->random;
    const int64_t outputs = random_between(random, 1, 3);
    const int64_t length = extent_round(random, draw->elements / outputs + 8192);
    struct query query = query_begin(draw, slices_shape(draw, outputs, length), 0.3);
    query_draw_labels(&query, random, draw->elements < LARGE_MIN ? 2000 : 70000, draw->packed);
    query_add(&query, OP_SUM, 0);
    query_add(&query, OP_MEAN, 0);
    query_avoid_overflow(&query);
    return query;
}

static struct query labelled_tables_draw(const struct draw *draw)
{
    struct query query = labelled_begin(draw, 20000, 1);
    query.magnitudes = random_chance(draw->random, 0.25);
    query_draw_quantiles(&query, draw->random);
    if (random_chance(draw->random, 0.5))
        query_draw_histogram(&query, draw->random);
    return query;
}

static struct query labelled_state_tables_draw(const struct draw *draw)
{
    struct query query = labelled_begin(draw, dtype_size(draw->dtype) == 1 ? 300 : 4, 1);
    query.approximate = dtype_size(draw->dtype) > 2;
    query_draw_quantiles(&query, draw->random);
    query_draw_histogram(&query, draw->random);
    return query;
}

static struct query weighted_draw(const struct draw *draw)
{
    struct query query = labelled_begin(draw, 4000, 0.4);
    query_draw_weighted(&query, draw->random, draw->packed);
    if (random_chance(draw->random, 0.4))
        query_draw_histogram(&query, draw->random);
    return query;
}

static struct query top_draw(const struct draw *draw)
{
    struct query query = labelled_begin(draw, 20000, 0.4);
    query.magnitudes = random_chance(draw->random, 0.3);
    query_draw_top(&query, draw->random, 5000);
    if (!query.magnitudes && random_chance(draw->random, 0.2))
        query_draw_plain(&query, draw->random);
    return query;
}

#define QUERIES_TEST(name, drawer, run, size, count) \
    SERVICE_TEST(queries_##name)                     \
    {                                                \
        queries_check(drawer, run, size, count);     \
    }

QUERIES_TEST(labels, labelled_draw, routes_run, SIZE_SMALL, 150)
QUERIES_TEST(labels_large, labelled_draw, routes_run, SIZE_LARGE, 4)
QUERIES_TEST(labels_sharded, labelled_draw, shards_run, SIZE_SMALL, 45)
QUERIES_TEST(labelled_sums, labelled_sums_draw, routes_run, SIZE_SMALL, 4 * DTYPE_COUNT)
QUERIES_TEST(labelled_sums_large, labelled_sums_draw, routes_run, SIZE_LARGE, 4)
QUERIES_TEST(labelled_sums_sharded, labelled_sums_draw, shards_run, SIZE_SMALL, DTYPE_COUNT)
QUERIES_TEST(labelled_tables, labelled_tables_draw, routes_run, SIZE_SMALL, 90)
QUERIES_TEST(labelled_tables_large, labelled_tables_draw, routes_run, SIZE_LARGE, 4)
QUERIES_TEST(labelled_tables_sharded, labelled_state_tables_draw, shards_run, SIZE_SMALL, 15)
QUERIES_TEST(weights, weighted_draw, routes_run, SIZE_SMALL, 150)
QUERIES_TEST(weights_large, weighted_draw, routes_run, SIZE_LARGE, 4)
QUERIES_TEST(weights_sharded, weighted_draw, shards_run, SIZE_SMALL, 45)
QUERIES_TEST(top, top_draw, routes_run, SIZE_SMALL, 150)
QUERIES_TEST(top_large, top_draw, routes_run, SIZE_LARGE, 4)
QUERIES_TEST(top_sharded, top_draw, shards_run, SIZE_SMALL, 45)
QUERIES_TEST(masks, masked_draw, routes_run, SIZE_SMALL, 150)
QUERIES_TEST(masks_large, masked_draw, routes_run, SIZE_LARGE, 5)
QUERIES_TEST(masked_columns, masked_columns_draw, routes_run, SIZE_SMALL, 4 * DTYPE_COUNT)
QUERIES_TEST(pairs, paired_draw, routes_run, SIZE_SMALL, DTYPE_COUNT *DTYPE_COUNT)
QUERIES_TEST(pairs_large, paired_draw, routes_run, SIZE_LARGE, 4)
QUERIES_TEST(quantiles, quantiles_draw, routes_run, SIZE_SMALL, 150)
QUERIES_TEST(quantiles_large, quantiles_draw, routes_run, SIZE_LARGE, 4)
QUERIES_TEST(long_quantiles, long_quantiles_draw, routes_run, SIZE_SMALL, 45)
QUERIES_TEST(long_quantiles_large, long_quantiles_draw, routes_run, SIZE_LARGE, 4)
QUERIES_TEST(approximate_quantiles, approximate_draw, routes_run, SIZE_SMALL, 45)
QUERIES_TEST(histograms, histogram_draw, routes_run, SIZE_SMALL, 120)
QUERIES_TEST(histograms_large, histogram_draw, routes_run, SIZE_LARGE, 5)
QUERIES_TEST(mixtures, mixture_draw, routes_run, SIZE_SMALL, 45)
QUERIES_TEST(shards, sharded_draw, shards_run, SIZE_SMALL, 90)
QUERIES_TEST(sharded_tables, sharded_tables_draw, shards_run, SIZE_SMALL, 30)

enum {
    ROW = 4096
};

static const axf_op row_ops[] = {AXF_HISTOGRAM, AXF_QUANTILE, AXF_QUANTILE, AXF_QUANTILE};
static const double row_fractions[] = {0, 0.5 / ROW, 0.5, 1 - 0.5 / ROW};
static const axf_reduce_options row_options = {
    .size = sizeof row_options, .parameters = row_fractions, .bin_count = 4, .range_high = 16};

// One row, nearly all of one value, repeated by a stride of 0.
static axf_tensor *rows_open(int64_t rows)
{
    struct trial trial = trial_create(DTYPE_U8, SHAPE(1, ROW), AXES_ALL);
    memset(trial.data, 7, ROW);
    trial.data[5] = 1;
    trial.data[ROW - 1] = 200;
    trial.view.shape[0] = rows;
    trial.view.strides[0] = 0;
    axf_tensor *tensor = route_open(ROUTE_RESIDENT, &trial);
    trial_destroy(&trial);
    return tensor;
}

static void rows_check(const axf_result *result, int64_t rows)
{
    const int64_t counts[] = {rows, rows * (ROW - 2), 0, 0};
    cr_assert_gt(counts[1], UINT32_MAX);
    cr_expect_arr_eq(axf_result_data(result, 0), counts, sizeof counts);
    const double quantiles[] = {1, 7, 200};
    for (size_t i = 0; i < 3; i++) {
        double found = *(const double *)axf_result_data(result, 1 + i);
        cr_expect_eq(found, quantiles[i], "quantile %zu is %g", i, found);
    }
}

SERVICE_TEST(queries_counts_pass_32_bits)
{
    struct harness harness;
    harness_start(&harness);
    if (harness.scale < 1 || (harness.scale == 1 && strcmp(service.device, "cpu") == 0))
        cr_skip_test("four billion elements need a higher AXFOLD_TEST_SCALE");
    const int64_t rows = (1 << 20) + 1500;
    axf_tensor *input = rows_open(rows);
    axf_result *result;
    MUST(axf_reduce(&result, input, row_ops, 4, &row_options, NULL));
    rows_check(result, rows);
    axf_result_release(result);
    axf_tensor_release(input);
}

SERVICE_TEST(queries_merged_counts_pass_32_bits)
{
    axf_reduce_options options = row_options;
    options.device = service.device;
    axf_state *state;
    MUST(axf_state_create(&state, service.client, AXF_U8, SHAPE(AXF_UNKNOWN_EXTENT, ROW), row_ops,
                          4, &options, NULL));
    int64_t rows = 3;
    axf_tensor *input = rows_open(rows);
    MUST(axf_state_add(state, input, NULL, NULL));
    for (; rows < 1 << 24; rows *= 2) {
        axf_saved_state *saved;
        MUST(axf_state_save(&saved, state, NULL));
        MUST(axf_state_merge(state, saved->data, saved->size, NULL, NULL));
        axf_saved_state_release(saved);
    }
    axf_result *result;
    MUST(axf_state_finish(&result, state, NULL, NULL));
    rows_check(result, rows);
    axf_result_release(result);
    axf_state_release(state);
    axf_tensor_release(input);
}
