#include "tests/support/query.h"

#include "tests/support/element.h"
#include "tests/support/memory.h"

#include <inttypes.h>
#include <string.h>

void query_add(struct query *query, enum op op, double parameter)
{
    query->parameters[query->op_count] = parameter;
    query->ops[query->op_count++] = op;
}

void query_destroy(struct query *query)
{
    trial_destroy(&query->input);
    trial_destroy(&query->mask);
    trial_destroy(&query->other);
    trial_destroy(&query->labels);
}

void attempt_destroy(struct attempt *attempt)
{
    for (int i = 0; i < QUERY_MAX_OPS; i++)
        free(attempt->results[i]);
}

void query_print(FILE *stream, const struct query *query)
{
    for (int i = 0; i < query->op_count; i++) {
        fprintf(stream, "%s%s", i ? "," : "", op_name(query->ops[i]));
        if (op_traits(query->ops[i]) & (OP_RANKED | OP_TOP))
            fprintf(stream, "(%.*g)", i < 4 ? 17 : 3, query->parameters[i]);
        if (query->ops[i] == OP_HISTOGRAM)
            fprintf(stream, "(%" PRId64 " bins, %.17g to %.17g)", query->edges.bins,
                    query->edges.low, query->edges.high);
    }
    fprintf(stream, "%s%s of ", query->magnitudes ? ", magnitudes," : "",
            query->approximate ? ", approximate," : "");
    trial_print_data(stream, &query->input);
    if (query->mask.data) {
        fputs("\n  mask: ", stream);
        trial_print_data(stream, &query->mask);
    }
    if (query->labels.data) {
        fprintf(stream, "\n  %" PRId64 " groups, labels: ", query->group_count);
        trial_print_data(stream, &query->labels);
    }
    if (query->other.data) {
        fprintf(stream, "\n  atol %g, rtol %g, other: ", query->input.options.atol,
                query->input.options.rtol);
        trial_print_data(stream, &query->other);
    }
}

enum dtype query_result_dtype(const struct query *query, int number)
{
    return query->weighted ? DTYPE_F64
                           : op_result_dtype(query->ops[number], query->input.view.dtype);
}

int64_t query_result_depth(const struct query *query, int number)
{
    return query->ops[number] == OP_HISTOGRAM       ? query->edges.bins
           : op_traits(query->ops[number]) & OP_TOP ? (int64_t)query->parameters[number]
                                                    : 0;
}

int64_t query_result_bytes(const struct query *query, int number)
{
    const int64_t depth = query_result_depth(query, number);
    return trial_outputs(&query->input) * (query->group_count ? query->group_count : 1) *
           (depth ? depth : 1) * dtype_size(query_result_dtype(query, number));
}

static bool operand_runs_along(const struct query *query, const struct trial *operand)
{
    const struct walk reduced = walk_start(&query->input, true);
    return (operand == &query->labels || (operand == &query->other && query->weighted)) &&
           operand->view.rank == reduced.rank &&
           memcmp(operand->view.shape, reduced.shape, (size_t)reduced.rank * sizeof(int64_t)) == 0;
}

struct trial query_broadcast(const struct query *query, const struct trial *operand)
{
    const struct view *whole = &query->input.view, *own = &operand->view;
    struct trial wide = *operand;
    wide.axes = query->input.axes;
    wide.view.rank = whole->rank;
    const bool along = operand_runs_along(query, operand);
    for (int axis = 0, next = 0; axis < whole->rank; axis++) {
        int from = axis - (whole->rank - own->rank);
        if (along)
            from = wide.axes & AXIS(axis) ? next++ : -1;
        wide.view.shape[axis] = whole->shape[axis];
        wide.view.strides[axis] = from < 0 || own->shape[from] == 1 ? 0 : own->strides[from];
    }
    return wide;
}

// Visits an operand's elements, slice after slice.
struct reader {
    struct trial trial;
    struct walk kept, reduced;
};

static struct reader reader_start(const struct query *query, const struct trial *operand)
{
    struct trial wide = query_broadcast(query, operand);
    return (struct reader){wide, walk_start(&wide, false), walk_start(&wide, true)};
}

// An absent operand is all ones.
static long double reader_next(struct reader *reader)
{
    const struct view *view = &reader->trial.view;
    if (!reader->trial.data)
        return 1;
    int64_t offset = view->offset + reader->kept.offset + reader->reduced.offset;
    walk_step(&reader->reduced);
    return element_decode(view->dtype,
                          element_read(reader->trial.data + offset, view->dtype, view->swapped));
}

// The elements of one output that the mask takes.
struct taken {
    const struct query *query;
    int64_t output;
    struct slice input, other;
    int64_t *places; // in the whole slice
    struct ranking ranking;
    int64_t *counts; // or sums of weights, or the places of top-k
    struct expectation pairs[OP_END];
};

static void histogram_check(struct attempt *attempts, int count, struct taken *taken, int number)
{
    const struct edges *edges = &taken->query->edges;
    if (taken->query->weighted)
        reference_weighted_histogram((double *)taken->counts, edges, &taken->input, &taken->other,
                                     taken->query->magnitudes);
    else
        reference_histogram(taken->counts, edges, &taken->input, taken->query->magnitudes);
    for (struct attempt *attempt = attempts; attempt < attempts + count; attempt++) {
        const int64_t *found = attempt->results[number];
        for (int64_t bin = 0; bin < edges->bins && !*attempt->error; bin++)
            if (found[taken->output * edges->bins + bin] != taken->counts[bin])
                snprintf(attempt->error, sizeof attempt->error,
                         "histogram[%" PRId64 "][%" PRId64 "] is %" PRId64 ", not %" PRId64,
                         taken->output, bin, found[taken->output * edges->bins + bin],
                         taken->counts[bin]);
    }
}

static void element_check(struct attempt *attempts, int count, const struct taken *taken,
                          int number, int64_t place, const struct expectation *expected)
{
    const struct query *query = taken->query;
    for (struct attempt *attempt = attempts; attempt < attempts + count; attempt++) {
        if (*attempt->error)
            continue;
        uint64_t bits =
            element_read((char *)attempt->results[number] + place * dtype_size(expected->dtype),
                         expected->dtype, false);
        if (!expectation_met(expected, bits))
            snprintf(attempt->error, sizeof attempt->error,
                     "%s(%g)[%" PRId64 "] is %.20Lg, not %.20Lg within %.2Lg; %" PRId64 " taken",
                     op_name(query->ops[number]), query->parameters[number], place,
                     element_decode(expected->dtype, bits), expected->value, expected->tolerance,
                     taken->input.count);
    }
}

static void value_check(struct attempt *attempts, int count, const struct taken *taken, int number)
{
    const struct query *query = taken->query;
    enum op op = query->ops[number];
    bool plain = op != OP_QUANTILE && !(op_traits(op) & OP_PAIR);
    struct expectation expected =
        query->weighted ? reference_weighted(op, &taken->input, &taken->other)
        : plain         ? reference_expect(op, &taken->input)
        : op == OP_QUANTILE
            ? reference_quantile(&taken->ranking, query->parameters[number], query->approximate)
            : taken->pairs[op];
    if (op_gives_index(op) && expected.value >= 0)
        expected.value = taken->places[(int64_t)expected.value];

    element_check(attempts, count, taken, number, taken->output, &expected);
}

static void top_check(struct attempt *attempts, int count, const struct taken *taken, int number)
{
    const enum op op = taken->query->ops[number];
    const int64_t k = query_result_depth(taken->query, number);
    const bool least = op == OP_BOTTOMK || op == OP_ARGBOTTOMK;
    reference_top(taken->counts, k, &taken->input, taken->query->magnitudes, least);
    for (int64_t i = 0; i < k; i++) {
        const int64_t place = taken->counts[i];
        const struct slice one = {.dtype = taken->input.dtype,
                                  .count = place >= 0,
                                  .values = taken->input.values + (place >= 0 ? place : 0)};
        const struct expectation expected =
            op_gives_index(op)
                ? (struct expectation){.dtype = DTYPE_I64,
                                       .value = place < 0 ? -1 : taken->places[place]}
                : reference_expect(least ? OP_MIN : OP_MAX, &one);
        element_check(attempts, count, taken, number, taken->output * k + i, &expected);
    }
}

struct attempts {
    struct attempt *all;
    int count;
};

static void output_check(struct taken *taken, void *context)
{
    struct attempt *attempts = ((struct attempts *)context)->all;
    const int count = ((struct attempts *)context)->count;
    const struct query *query = taken->query;
    const struct reduction_options *options = &query->input.options;
    if (query->other.data && !query->weighted)
        reference_pairs(taken->pairs, &(struct pairs){&taken->input, &taken->other, options->atol,
                                                      options->rtol});
    bool ranked = false;
    for (int i = 0; i < query->op_count; i++) {
        if (query->ops[i] == OP_QUANTILE && !ranked) {
            ranking_fill(&taken->ranking, &taken->input, query->magnitudes);
            ranked = true;
        }
        if (query->ops[i] == OP_HISTOGRAM)
            histogram_check(attempts, count, taken, i);
        else if (op_traits(query->ops[i]) & OP_TOP)
            top_check(attempts, count, taken, i);
        else
            value_check(attempts, count, taken, i);
    }
}

struct element {
    int64_t label;
    int64_t place;
    long double value, other;
};

static int element_compare(const void *first, const void *second)
{
    const struct element *a = first, *b = second;
    const int64_t difference = a->label != b->label ? a->label - b->label : a->place - b->place;
    return (difference > 0) - (difference < 0);
}

static void outputs_visit(const struct query *query,
                          void (*visit)(struct taken *taken, void *context), void *context)
{
    const struct reduction_options *options = &query->input.options;
    int64_t outputs = trial_outputs(&query->input), length = trial_length(&query->input);
    long double *values = memory_take(length, sizeof *values);
    long double *others = memory_take(length, sizeof *others);
    struct reader input = reader_start(query, &query->input);
    struct reader mask = reader_start(query, &query->mask);
    struct reader other = reader_start(query, &query->other);
    struct reader labels = reader_start(query, &query->labels);
    struct element *elements = memory_take(length, sizeof *elements);
    struct taken taken = {
        .query = query,
        .input = {query->input.view.dtype, 0, values, NULL, options->omit_nan, options->ddof,
                  options->limit.real},
        .other = {.dtype = query->other.view.dtype, .values = others},
        .places = memory_take(length, sizeof(int64_t)),
        .ranking.numbers = memory_take(length, sizeof(long double)),
        .counts = memory_take(query->edges.bins + length, sizeof(int64_t)),
    };

    for (int64_t output = 0; output < outputs; output++) {
        int64_t count = 0;
        for (int64_t place = 0; place < length; place++) {
            const int64_t label = query->labels.data ? (int64_t)reader_next(&labels) : 0;
            elements[count] =
                (struct element){label, place, reader_next(&input), reader_next(&other)};
            count += (reader_next(&mask) != 0) & (label >= 0);
        }
        if (query->labels.data)
            qsort(elements, (size_t)count, sizeof *elements, element_compare);
        const struct element *next = elements;
        for (int64_t group = 0; group == 0 || group < query->group_count; group++, taken.output++) {
            int64_t used = 0;
            for (; next < elements + count && next->label == group; next++, used++) {
                values[used] = next->value;
                others[used] = next->other;
                taken.places[used] = next->place;
            }
            taken.input.count = taken.other.count = used;
            visit(&taken, context);
        }
        walk_step(&input.kept);
        walk_step(&mask.kept);
        walk_step(&other.kept);
        walk_step(&labels.kept);
    }
    free(elements);
    free(taken.counts);
    free(taken.ranking.numbers);
    free(taken.places);
    free(others);
    free(values);
}

void query_check(struct attempt *attempts, int count, const struct query *query)
{
    outputs_visit(query, output_check, &(struct attempts){attempts, count});
}

static void overflow_note(struct taken *taken, void *context)
{
    uint64_t *ops = context;
    for (int i = 0; i < taken->query->op_count; i++) {
        const enum op op = taken->query->ops[i];
        if (!(*ops & OP_BIT(op)) && op_result(op) == RESULT_TOTAL &&
            reference_expect(op, &taken->input).overflows)
            *ops |= OP_BIT(op);
    }
}

uint64_t query_overflowing_ops(const struct query *query)
{
    bool may = false;
    for (int i = 0; i < query->op_count; i++)
        may |= op_result(query->ops[i]) == RESULT_TOTAL;
    uint64_t ops = 0;
    if (may && !query->weighted && dtype_kind(query->input.view.dtype) != KIND_FLOAT)
        outputs_visit(query, overflow_note, &ops);
    return ops;
}

void query_avoid_overflow(struct query *query)
{
    const uint64_t overflowing = query_overflowing_ops(query);
    const int count = query->op_count;
    query->op_count = 0;
    for (int i = 0; i < count; i++)
        if (!(overflowing & OP_BIT(query->ops[i])))
            query_add(query, query->ops[i], query->parameters[i]);
    if (query->op_count == 0)
        query_add(query, OP_MEAN, 0);
}
