// Draws the parts of a query at random.
#include "tests/support/element.h"
#include "tests/support/memory.h"
#include "tests/support/query.h"

#include <math.h>

enum {
    MAX_COUNTERS = 1 << 20 // of a drawn histogram, over all outputs
};

#define ONE_OF(random, choices) \
    (choices)[random_between(random, 0, sizeof(choices) / sizeof *(choices)-1)]

static void data_place(struct trial *trial, struct random *random, bool packed)
{
    if (packed)
        trial->data = memory_take(trial->bytes, 1);
    else
        trial_draw_layout(trial, random, random_chance(random, 0.5));
}

static void pattern_draw(struct trial *trial, struct random *random)
{
    // Ordinary data shows a misplaced element best.
    int64_t kind =
        random_chance(random, 0.25) ? PATTERN_NORMAL : random_between(random, 0, PATTERN_COUNT - 1);
    trial_fill(trial, (enum pattern_kind)kind, random_bits(random));
}

static int64_t elements_count(const struct trial *trial)
{
    return trial_outputs(trial) * trial_length(trial);
}

// Visits every element, in C order.
static struct walk walk_whole(const struct trial *trial)
{
    struct trial whole = *trial;
    whole.axes = AXES_ALL;
    return walk_start(&whole, true);
}

static long double value_read(const struct trial *trial, int64_t offset)
{
    const struct view *view = &trial->view;
    return element_decode(view->dtype, element_read(trial->data + (view->offset + offset),
                                                    view->dtype, view->swapped));
}

static void bits_write(struct trial *trial, int64_t offset, uint64_t bits)
{
    const struct view *view = &trial->view;
    element_write(trial->data + (view->offset + offset), view->dtype, view->swapped, bits);
}

static int64_t offset_draw(const struct view *view, struct random *random)
{
    int64_t offset = 0;
    for (int axis = 0; axis < view->rank; axis++)
        offset += view->strides[axis] * random_between(random, 0, view->shape[axis] - 1);
    return offset;
}

struct query query_draw(struct random *random, const struct trial *shaped, bool packed)
{
    struct query query = {.input = *shaped};
    data_place(&query.input, random, packed);
    pattern_draw(&query.input, random);
    query.input.options.omit_nan = random_chance(random, 0.5);
    return query;
}

static int64_t rows_count(const struct query *query)
{
    return trial_outputs(&query->input) * (query->group_count ? query->group_count : 1);
}

// An operand of any shape that broadcasts to the input's.
static struct trial operand_draw(const struct query *query, struct random *random, enum dtype dtype,
                                 bool packed)
{
    const struct view *view = &query->input.view;
    bool whole = random_chance(random, 0.6);
    int dropped =
        whole || random_chance(random, 0.6) ? 0 : (int)random_between(random, 0, view->rank);
    int64_t shape[VIEW_MAX_RANK] = {0};
    for (int axis = dropped; axis < view->rank; axis++)
        shape[axis - dropped] = whole || random_chance(random, 0.6) ? view->shape[axis] : 1;
    struct trial operand =
        trial_shape(dtype, view->rank - dropped, shape, query->input.axes >> dropped);
    data_place(&operand, random, packed || random_chance(random, 0.2));
    return operand;
}

// The same, or one that has the shape of the reduced axes.
static struct trial along_draw(const struct query *query, struct random *random, enum dtype dtype,
                               bool packed)
{
    if (random_chance(random, 0.6))
        return operand_draw(query, random, dtype, packed);
    const struct walk reduced = walk_start(&query->input, true);
    struct trial operand = trial_shape(dtype, reduced.rank, reduced.shape, AXES_ALL);
    data_place(&operand, random, packed);
    return operand;
}

void query_draw_labels(struct query *query, struct random *random, int64_t max_groups, bool packed)
{
    static const char *const kinds[] = {"random", "sorted", "runs", "skewed"};
    const enum dtype dtype = (enum dtype)random_between(random, DTYPE_BOOL, DTYPE_U64);
    struct trial *labels = &query->labels;
    *labels = along_draw(query, random, dtype, packed);
    query->group_count = random_magnitude(random, 1, max_groups > 1 ? max_groups : 1);
    const int64_t highest = dtype == DTYPE_BOOL     ? 1
                            : dtype_size(dtype) > 2 ? INT32_MAX
                                                    : (1 << (8 * dtype_size(dtype) - 1)) - 1;
    const int64_t last = query->group_count - 1 < highest ? query->group_count - 1 : highest;
    const int64_t kind = random_between(random, 0, 3), count = elements_count(labels);
    const double gaps = dtype_kind(dtype) == KIND_SIGNED && random_chance(random, 0.5) ? 0.2 : 0;
    labels->label = kinds[kind];
    struct walk walk = walk_whole(labels);
    for (int64_t i = 0, label = 0; i < count; i++, walk_step(&walk)) {
        if (kind == 1)
            label = i * (last + 1) / count;
        else if (kind == 3)
            label = random_magnitude(random, 1, last + 1) - 1;
        else if (kind == 0 || random_chance(random, 0.02))
            label = random_between(random, 0, last);
        bits_write(labels, walk.offset,
                   (uint64_t)(random_chance(random, gaps) ? -1 - label : label));
    }
}

void query_draw_top(struct query *query, struct random *random, int64_t max_k)
{
    const int64_t length = trial_length(&query->input),
                  room = MAX_COUNTERS / 8 / (rows_count(query) + 1) + 1;
    const int64_t most = length < max_k ? length : max_k;
    const double k = (double)random_magnitude(random, 1, most < room ? most : room);
    const uint64_t ops = (random_bits(random) & OPS_TOP) | OP_BIT(op_draw(random, OPS_TOP));
    OPS_EACH (op, ops)
        query_add(query, op, k);
}

void query_draw_weighted(struct query *query, struct random *random, bool packed)
{
    const enum dtype dtype = random_chance(random, 0.5)
                                 ? DTYPE_F64
                                 : (enum dtype)random_between(random, 1, DTYPE_END - 1);
    struct trial *weights = &query->other;
    *weights = along_draw(query, random, dtype, packed);
    query->weighted = true;
    query->input.options.ddof = random_chance(random, 0.3);
    // Of any size, and far apart.
    const int middle = dtype == DTYPE_F64 ? (int)random_between(random, -1, 1) * 800 : 0;
    const int spread = dtype == DTYPE_F64 && random_chance(random, 0.5) ? 60 : 0;
    weights->label = "weights";
    struct walk walk = walk_whole(weights);
    for (int64_t i = elements_count(weights); i > 0; i--, walk_step(&walk)) {
        const double weight =
            ldexp(100 * random_unit(random), middle + (int)random_between(random, -spread, spread));
        bits_write(weights, walk.offset,
                   element_encode(dtype, random_chance(random, 0.1) ? 0 : weight));
    }
    const uint64_t all = OP_BIT(OP_SUM) | OP_BIT(OP_MEAN) | OP_BIT(OP_VAR) | OP_BIT(OP_STD);
    const uint64_t ops = (random_bits(random) & all) | OP_BIT(op_draw(random, all));
    OPS_EACH (op, ops)
        query_add(query, op, 0);
}

void query_draw_mask(struct query *query, struct random *random, bool packed)
{
    static const enum dtype dtypes[] = {DTYPE_BOOL, DTYPE_I8, DTYPE_U8};
    static const struct {
        const char *label;
        double share;
        int64_t run; // the longest stretch that is decided at once
    } kinds[] = {{"half", 0.5, 1},   {"half", 0.5, 1},    {"half", 0.5, 1},
                 {"runs", 0.5, 300}, {"runs", 0.3, 9000}, {"few", 0.01, 1},
                 {"most", 0.99, 1},  {"none", 0, 1},      {"all", 1, 1}};
    struct trial *mask = &query->mask;
    *mask = operand_draw(query, random, ONE_OF(random, dtypes), packed);
    int64_t kind = random_between(random, 0, sizeof kinds / sizeof *kinds - 1);
    int64_t highest = random_chance(random, 0.5) ? 1 : 255, count = elements_count(mask);
    mask->label = kinds[kind].label;

    struct walk walk = walk_whole(mask);
    bool taken = false;
    for (int64_t i = 0, left = 0; i < count; i++, left--, walk_step(&walk)) {
        if (left == 0) {
            taken = random_chance(random, kinds[kind].share);
            left = random_between(random, 1, kinds[kind].run);
        }
        bits_write(mask, walk.offset, taken ? (uint64_t)random_between(random, 1, highest) : 0);
    }
}

void query_draw_plain(struct query *query, struct random *random)
{
    struct reduction_options *options = &query->input.options;
    trial_draw_options(&query->input, random, elements_count(&query->input));
    OPS_EACH (op, options->ops)
        query_add(query, op, (op_traits(op) & OP_PARAMETER) ? options->limit.real : 0);
}

// Makes the second input a conversion of the first, with some last places changed.
static void other_convert(struct query *query, struct random *random)
{
    struct trial wide = query_broadcast(query, &query->other);
    struct walk from = walk_whole(&query->input), to = walk_whole(&wide);
    int64_t count = elements_count(&wide);
    const double shares[] = {0, 0.3, 2.0 / (double)(trial_length(&wide) + 1)};
    double share = ONE_OF(random, shares);
    query->other.label = "converted";
    for (int64_t i = 0; i < count; i++, walk_step(&from), walk_step(&to)) {
        uint64_t bits = element_encode(wide.view.dtype, value_read(&query->input, from.offset));
        if (random_chance(random, share))
            bits ^= (uint64_t)random_between(random, 1, 3);
        bits_write(&wide, to.offset, bits);
    }
}

void query_draw_pair(struct query *query, struct random *random, enum dtype dtype, bool packed)
{
    static const double atols[] = {0, 0, 0, 1e-8, 0.25, 1, 100},
                        rtols[] = {0, 0, 0, 1e-5, 0.01, 0.5};
    query->other = operand_draw(query, random, dtype, packed);
    if (random_chance(random, 0.5))
        other_convert(query, random);
    else
        pattern_draw(&query->other, random);
    query->input.options.atol = ONE_OF(random, atols);
    query->input.options.rtol = ONE_OF(random, rtols);

    uint64_t ops = OPS_PAIRED;
    if (random_chance(random, 0.3))
        ops = OP_BIT(op_draw(random, OPS_PAIRED));
    OPS_EACH (op, ops)
        query_add(query, op, 0);
}

void query_draw_quantiles(struct query *query, struct random *random)
{
    static const int counts[] = {1, 1, 1, 2, 2, 3, 5, 11, QUERY_MAX_QUANTILES};
    static const double usual[] = {0.5,  0.5,  0.5,        0,           1,
                                   0.25, 0.01, 99.9 / 100, 1 - 0x1p-53, 1e-300};
    int count = ONE_OF(random, counts), first = query->op_count;
    if (count > 3 && rows_count(query) > 20000)
        count = 3;
    while (query->op_count < first + count) {
        double fraction = random_chance(random, 0.6) ? ONE_OF(random, usual) : random_unit(random);
        int same = first;
        while (same < query->op_count && query->parameters[same] != fraction)
            same++;
        if (same == query->op_count)
            query_add(query, OP_QUANTILE, fraction);
    }
}

static struct edges edges_draw(const struct query *query, struct random *random)
{
    static const int64_t usual_bins[] = {1, 2, 10, 10, 100, 255, 256, 256, 2048, 65536};
    static const double ranges[][2] = {{-3, 3}, {0, 256}, {0, 1}, {-128, 127}, {0.1, 0.7}, {1, 1}};
    const struct trial *input = &query->input;
    int64_t bins = random_chance(random, 0.7) ? ONE_OF(random, usual_bins)
                                              : random_magnitude(random, 1, 200000);
    int64_t most = MAX_COUNTERS / (query->weighted ? 64 + 16 * elements_count(input) / 64 : 1) /
                       (rows_count(query) + 1) +
                   1;
    struct edges edges = {bins < most ? bins : most, INFINITY, -INFINITY};

    // The span of a sample, unless f64 cannot divide it.
    for (int i = 0; i < 16 && elements_count(input); i++) {
        double value = (double)value_read(input, offset_draw(&input->view, random));
        edges.low = fmin(edges.low, query->magnitudes ? fabs(value) : value);
        edges.high = fmax(edges.high, query->magnitudes ? fabs(value) : value);
    }
    double step = (edges.high - edges.low) / (double)edges.bins;
    if (!isfinite(step) || step < 1e-300 || step < 0x1p-48 * fmax(-edges.low, edges.high) ||
        random_chance(random, 0.25)) {
        const double *range = ONE_OF(random, ranges);
        edges.low = range[0];
        edges.high = range[1];
    }
    return edges;
}

void query_draw_histogram(struct query *query, struct random *random)
{
    struct trial *input = &query->input;
    query->edges = edges_draw(query, random);
    query_add(query, OP_HISTOGRAM, 0);
    int64_t moved = random_chance(random, 0.7) ? (elements_count(input) + 3) / 4 : 0;
    for (int64_t i = 0; i < moved && i < 5000; i++) {
        double edge = edge_at(&query->edges, random_between(random, 0, query->edges.bins));
        uint64_t bits = element_encode(input->view.dtype, edge);
        bits_write(input, offset_draw(&input->view, random),
                   bits + (uint64_t)random_between(random, -1, 1));
    }
}
