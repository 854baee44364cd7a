// The sums by label of axfold-bench-queries: f32, with an i32 label for each step of one axis.
#include "tests/bench/periodic.h"
#include "tests/bench/queries.h"
#include "tests/support/memory.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>

enum labelling {
    LABELS_RANDOM,
    LABELS_SORTED,
    LABELS_MONTHS, // of days
    LABELS_RINGS,  // of the pixels of a square frame
};

// The one of `rows` and `columns` that is 0 makes the input and its labels 1 GiB, or nearly.
static const struct group_case {
    const char *name;
    enum labelling labelling;
    int64_t groups, rows, columns;
    int axis;
} cases[] = {
    {"group-flat-16", LABELS_RANDOM, 16, 1, 0, 1},
    {"group-flat-1000", LABELS_RANDOM, 1000, 1, 0, 1},
    {"group-flat-1000000", LABELS_RANDOM, 1000000, 1, 0, 1},
    {"group-sorted-1000", LABELS_SORTED, 1000, 1, 0, 1},
    {"group-classes-768", LABELS_RANDOM, 1000, 0, 768, 0},
    {"group-months", LABELS_MONTHS, 12, 4096, 0, 0},
    {"group-rings", LABELS_RINGS, 724, 0, 1 << 20, 1},
};

static int32_t *labels_make(const struct group_case *row, int64_t count)
{
    int32_t *labels = memory_take(count, sizeof *labels);
    struct random random = random_start(1, 0);
    for (int64_t i = 0; i < count; i++) {
        if (row->labelling == LABELS_RINGS)
            labels[i] = (int32_t)hypot((double)(i >> 10) - 511.5, (double)(i & 1023) - 511.5);
        else
            labels[i] = (int32_t)(row->labelling == LABELS_RANDOM
                                      ? random_between(&random, 0, row->groups - 1)
                                  : row->labelling == LABELS_SORTED ? i * row->groups / count
                                                                    : i / 30 % row->groups);
    }
    return labels;
}

// Of all the groups of the last output.
static bool sums_check(const struct bench *bench, const struct group_case *row,
                       const int64_t *shape, const int32_t *labels, axf_tensor *result)
{
    const int64_t output = shape[!row->axis] - 1, bytes = row->groups * (int64_t)sizeof(float);
    const float *block = periodic_block(DTYPE_F32);
    double *sums = memory_take(row->groups, sizeof *sums);
    float *found = memory_take(bytes, 1);
    for (int64_t group = 0; group < row->groups; group++)
        sums[group] = 0;
    for (int64_t i = 0; i < shape[row->axis]; i++)
        sums[labels[i]] +=
            block[(row->axis ? output * shape[1] + i : i * shape[1] + output) % PERIOD];
    bench_fetch(found, bench, result, output * bytes, bytes);
    bool right = true;
    for (int64_t group = 0; group < row->groups; group++)
        right &= fabs(found[group] - sums[group]) <= 0x1p-23 * fabs(sums[group]) + 1e-9;
    free(found);
    free(sums);
    return right;
}

static void case_measure(const struct bench *bench, const struct group_case *row, int64_t size,
                         double rate)
{
    const int64_t unit = sizeof(float), count = size / unit / (row->rows == 1 ? 2 : 1);
    const int64_t shape[] = {row->rows ? row->rows : count / row->columns,
                             row->columns ? row->columns : count / row->rows};
    const int64_t length = shape[row->axis], results[] = {shape[!row->axis], row->groups};
    int32_t *labels = labels_make(row, length);
    axf_tensor *input = bench_resident_create(bench, AXF_F32, 2, shape);
    axf_tensor *result = bench_resident_create(bench, AXF_F32, 2, results);
    struct request_form form = {.ops = {AXF_SUM}, .op_count = 1, .axes = {row->axis}};
    form.options = (axf_reduce_options){.size = sizeof form.options,
                                        .device = bench->device,
                                        .axes = form.axes,
                                        .axis_count = 1,
                                        .outputs = &result,
                                        .labels = bench_resident_create(bench, AXF_I32, 1, &length),
                                        .group_count = row->groups};
    bench_fill(bench, input, periodic_block(DTYPE_F32), PERIOD * unit, shape[0] * shape[1] * unit);
    bench_fill(bench, form.options.labels, labels, length * unit, length * unit);

    const int64_t bytes = (shape[0] * shape[1] + length + results[0] * results[1]) * unit;
    char note[96];
    snprintf(note, sizeof note, "f32 %" PRId64 "x%" PRId64 " axis %d", shape[0], shape[1],
             row->axis);
    row_print(1e6 * bench_request_time(bench, input, &form), 1e6 * (double)bytes / rate, "us", note,
              "%s", row->name);
    if (!sums_check(bench, row, shape, labels, result))
        wrong_report(row->name);
    axf_tensor_release(form.options.labels);
    axf_tensor_release(result);
    axf_tensor_release(input);
    free(labels);
}

int groups_measure(const struct bench *bench, const char *match, int64_t size, double rate)
{
    int measured = 0;
    for (const struct group_case *row = cases; row < cases + sizeof cases / sizeof *cases; row++) {
        if (fnmatch(match, row->name, FNM_EXTMATCH) == 0) {
            case_measure(bench, row, size, rate);
            measured++;
        }
    }
    return measured;
}
