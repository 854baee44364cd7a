#include "tests/support/query.h"

#include "tests/support/element.h"
#include "tests/support/memory.h"

#include <inttypes.h>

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
        if (query->ops[i] == OP_QUANTILE)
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
    if (query->other.data) {
        fprintf(stream, "\n  atol %g, rtol %g, other: ", query->input.options.atol,
                query->input.options.rtol);
        trial_print_data(stream, &query->other);
    }
}

int64_t query_result_bytes(const struct query *query, int number)
{
    enum op op = query->ops[number];
    return trial_result_bytes(&query->input, op) * (op == OP_HISTOGRAM ? query->edges.bins : 1);
}

struct trial query_broadcast(const struct query *query, const struct trial *operand)
{
    const struct view *whole = &query->input.view, *own = &operand->view;
    struct trial wide = *operand;
    wide.axes = query->input.axes;
    wide.view.rank = whole->rank;
    for (int axis = 0; axis < whole->rank; axis++) {
        int from = axis - (whole->rank - own->rank);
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
    int64_t *counts;
    struct expectation pairs[OP_END];
};

static void histogram_check(struct attempt *attempts, int count, struct taken *taken, int number)
{
    const struct edges *edges = &taken->query->edges;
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

static void value_check(struct attempt *attempts, int count, const struct taken *taken, int number)
{
    const struct query *query = taken->query;
    enum op op = query->ops[number];
    bool plain = op != OP_QUANTILE && !(op_traits(op) & OP_PAIR);
    struct expectation expected =
        plain ? reference_expect(op, &taken->input)
        : op == OP_QUANTILE
            ? reference_quantile(&taken->ranking, query->parameters[number], query->approximate)
            : taken->pairs[op];
    if (op_gives_index(op) && expected.value >= 0)
        expected.value = taken->places[(int64_t)expected.value];

    int64_t offset = taken->output * dtype_size(expected.dtype);
    for (struct attempt *attempt = attempts; attempt < attempts + count; attempt++) {
        if (*attempt->error)
            continue;
        uint64_t bits =
            element_read((char *)attempt->results[number] + offset, expected.dtype, false);
        if (expectation_met(&expected, bits))
            continue;
        snprintf(attempt->error, sizeof attempt->error,
                 "%s(%g)[%" PRId64 "] is %.20Lg, not %.20Lg within %.2Lg; %" PRId64 " taken",
                 op_name(op), query->parameters[number], taken->output,
                 element_decode(expected.dtype, bits), expected.value, expected.tolerance,
                 taken->input.count);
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
    if (query->other.data)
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
        else
            value_check(attempts, count, taken, i);
    }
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
    struct taken taken = {
        .query = query,
        .input = {query->input.view.dtype, 0, values, NULL, options->omit_nan, options->ddof,
                  options->limit.real},
        .other = {.dtype = query->other.view.dtype, .values = others},
        .places = memory_take(length, sizeof(int64_t)),
        .ranking.numbers = memory_take(length, sizeof(long double)),
        .counts = memory_take(query->edges.bins, sizeof(int64_t)),
    };

    for (; taken.output < outputs; taken.output++) {
        int64_t used = 0;
        for (int64_t place = 0; place < length; place++) {
            values[used] = reader_next(&input);
            if (query->other.data)
                others[used] = reader_next(&other);
            taken.places[used] = place;
            used += reader_next(&mask) != 0;
        }
        taken.input.count = taken.other.count = used;
        visit(&taken, context);
        walk_step(&input.kept);
        walk_step(&mask.kept);
        walk_step(&other.kept);
    }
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
    if (may && dtype_kind(query->input.view.dtype) != KIND_FLOAT)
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
