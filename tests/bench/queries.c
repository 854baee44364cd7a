// axfold-bench-queries: times quantiles, histograms, masked sums, differences and sums by label of
// 1 GiB of resident data, each against the floor for all the bytes that it must read and write.
#include "tests/bench/queries.h"

#include "tests/bench/measure.h"
#include "tests/bench/periodic.h"
#include "tests/support/element.h"
#include "tests/support/memory.h"

#include <err.h>
#include <fnmatch.h>
#include <getopt.h>
#include <inttypes.h>
#include <string.h>

enum {
    BINS = 256,
    MAX_SHRINK = 32, // leaves a whole period of f64
    SAMPLES = 8,
};

enum task {
    TASK_MEDIAN,
    TASK_TAIL, // the quantile 0.999
    TASK_HISTOGRAM,
    TASK_CONSTANT_HISTOGRAM,
    TASK_MASKED_SUM,
    TASK_DIFFERENCE,
};

static const struct query_case {
    const char *name;
    enum task task;
    enum dtype dtype, other;
    int64_t rows, columns; // the one that is given is reduced; neither means all
} cases[] = {
    {"median-full-bf16", TASK_MEDIAN, .dtype = DTYPE_BF16},
    {"median-full-f32", TASK_MEDIAN, .dtype = DTYPE_F32},
    {"median-full-f64", TASK_MEDIAN, .dtype = DTYPE_F64},
    {"median-full-u16", TASK_MEDIAN, .dtype = DTYPE_U16},
    {"median-rows-f32", TASK_MEDIAN, DTYPE_F32, .columns = 4096},
    {"median-frames-u16", TASK_MEDIAN, DTYPE_U16, .rows = 256},
    {"p99.9-full-bf16", TASK_TAIL, .dtype = DTYPE_BF16},
    {"p99.9-full-f32", TASK_TAIL, .dtype = DTYPE_F32},
    {"histogram-random-f32", TASK_HISTOGRAM, .dtype = DTYPE_F32},
    {"histogram-random-bf16", TASK_HISTOGRAM, .dtype = DTYPE_BF16},
    {"histogram-random-u8", TASK_HISTOGRAM, .dtype = DTYPE_U8},
    {"histogram-constant-f32", TASK_CONSTANT_HISTOGRAM, .dtype = DTYPE_F32},
    {"histogram-constant-bf16", TASK_CONSTANT_HISTOGRAM, .dtype = DTYPE_BF16},
    {"histogram-constant-u8", TASK_CONSTANT_HISTOGRAM, .dtype = DTYPE_U8},
    {"masked-full-f32", TASK_MASKED_SUM, .dtype = DTYPE_F32},
    {"masked-rows-f32", TASK_MASKED_SUM, DTYPE_F32, .columns = 16384},
    {"masked-columns-f32", TASK_MASKED_SUM, DTYPE_F32, .rows = 16384},
    {"masked-full-bf16", TASK_MASKED_SUM, .dtype = DTYPE_BF16},
    {"masked-rows-bf16", TASK_MASKED_SUM, DTYPE_BF16, .columns = 16384},
    {"masked-columns-bf16", TASK_MASKED_SUM, DTYPE_BF16, .rows = 16384},
    {"diff-f32-f32", TASK_DIFFERENCE, DTYPE_F32, .other = DTYPE_F32},
    {"diff-bf16-f32", TASK_DIFFERENCE, DTYPE_BF16, .other = DTYPE_F32},
    {"diff-bf16-bf16", TASK_DIFFERENCE, DTYPE_BF16, .other = DTYPE_BF16},
};

struct settings {
    const char *device, *match;
    int64_t shrink;
};

static struct query query_build(const struct query_case *row, int64_t bytes)
{
    int64_t count = bytes / dtype_size(row->dtype);
    struct query query = {0};
    if (row->rows)
        query.input = trial_shape(row->dtype, SHAPE(row->rows, count / row->rows), AXIS(0));
    else if (row->columns)
        query.input = trial_shape(row->dtype, SHAPE(count / row->columns, row->columns), AXIS(1));
    else // short of `bytes` by less than a millionth
        query.input = trial_shape(row->dtype, SHAPE(1, count / PERIOD * PERIOD), AXES_ALL);

    if (row->task == TASK_MEDIAN || row->task == TASK_TAIL) {
        query_add(&query, OP_QUANTILE, row->task == TASK_MEDIAN ? 0.5 : 0.999);
    } else if (row->task == TASK_MASKED_SUM) {
        query_add(&query, OP_SUM, 0);
    } else if (row->task == TASK_DIFFERENCE) {
        OPS_EACH (op, OPS_PAIRED & ~OP_BIT(OP_DOT))
            query_add(&query, op, 0);
    } else {
        query_add(&query, OP_HISTOGRAM, 0);
        query.edges =
            row->dtype == DTYPE_U8 ? (struct edges){BINS, 0, 255} : (struct edges){BINS, -5.3, 5.1};
    }
    return query;
}

static void *constant_block(enum dtype dtype)
{
    void *block = memory_take(PERIOD, (size_t)dtype_size(dtype));
    for (int64_t i = 0; i < PERIOD; i++)
        element_set(block, dtype, i, 3);
    return block;
}

// The blocks of all float dtypes hold the same numbers. This one has half its last bits flipped.
static void *perturbed_block(enum dtype dtype)
{
    size_t size = (size_t)dtype_size(dtype);
    unsigned char *block = memcpy(memory_take(PERIOD, size), periodic_block(dtype), PERIOD * size);
    struct random random = random_start(1, 0);
    for (size_t i = 0; i < PERIOD; i++)
        block[i * size] ^= random_chance(&random, 0.5);
    return block;
}

// Adds its size to *bytes.
static axf_tensor *operand_make(int64_t *bytes, const struct bench *bench, const struct view *view,
                                enum dtype dtype, const void *block)
{
    if (!block)
        return NULL;
    axf_tensor *tensor = bench_resident_create(bench, (axf_dtype)dtype, view->rank, view->shape);
    int64_t size = dtype_size(dtype), count = axf_tensor_count(tensor);
    bench_fill(bench, tensor, block, PERIOD * size, count * size);
    *bytes += count * size;
    return tensor;
}

static bool outputs_check(const struct bench *bench, const struct query *query,
                          const struct blocks *blocks, axf_tensor *const *outputs)
{
    int64_t count = trial_outputs(&query->input), words[OP_END][BINS];
    void *results[OP_END];
    bool right = true;
    for (int64_t sample = 0; sample < SAMPLES && sample < count; sample++) {
        int64_t output = (count - 1) * sample / (SAMPLES - 1);
        for (int i = 0; i < query->op_count; i++) {
            int64_t size = query_result_bytes(query, i) / count;
            results[i] = words[i];
            bench_fetch(results[i], bench, outputs[i], output * size, size);
        }
        right &= query_check_output(query, blocks, output, results);
    }
    return right;
}

static void case_measure(const struct bench *bench, const struct query_case *row, int64_t size,
                         double rate)
{
    struct query query = query_build(row, size);
    const struct view *view = &query.input.view;
    void *constant = row->task == TASK_CONSTANT_HISTOGRAM ? constant_block(row->dtype) : NULL;
    void *other = row->other ? perturbed_block(row->other) : NULL;
    struct blocks blocks = {constant ? constant : periodic_block(row->dtype),
                            row->task == TASK_MASKED_SUM ? periodic_block(DTYPE_BOOL) : NULL, other,
                            row->other};

    int64_t bytes = 0;
    struct request_form form;
    axf_tensor *outputs[OP_END] = {0};
    request_form_init_query(&form, &query, bench->device);
    axf_tensor *input = operand_make(&bytes, bench, view, row->dtype, blocks.input);
    form.options.mask = operand_make(&bytes, bench, view, DTYPE_BOOL, blocks.mask);
    form.options.other = operand_make(&bytes, bench, view, row->other, blocks.other);
    form.options.outputs = outputs;
    form.result_shape[form.result_rank] = BINS;
    for (int i = 0; i < query.op_count; i++) {
        outputs[i] = bench_resident_create(bench, axf_op_result_dtype(form.ops[i], form.view.dtype),
                                           form.result_rank + (form.ops[i] == AXF_HISTOGRAM),
                                           form.result_shape);
        bytes += query_result_bytes(&query, i);
    }

    double seconds = bench_request_time(bench, input, &form);
    char note[96];
    snprintf(note, sizeof note, "%s %" PRId64 "x%" PRId64 " axis %s", dtype_name(row->dtype),
             view->shape[0], view->shape[1],
             row->rows      ? "0"
             : row->columns ? "1"
                            : "all");
    row_print(1e6 * seconds, 1e6 * (double)bytes / rate, "us", note, "%s", row->name);
    if (!outputs_check(bench, &query, &blocks, outputs))
        wrong_report(row->name);

    for (int i = 0; i < query.op_count; i++)
        axf_tensor_release(outputs[i]);
    axf_tensor_release(form.options.other);
    axf_tensor_release(form.options.mask);
    axf_tensor_release(input);
    free(other);
    free(constant);
}

static struct settings settings_parse(int argc, char **argv)
{
    static const struct option options[] = {{"device", required_argument, NULL, 'd'},
                                            {"match", required_argument, NULL, 'm'},
                                            {"shrink", required_argument, NULL, 's'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct settings settings = {"cuda", "*", 1};
    for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (letter == 'd') {
            settings.device = optarg;
        } else if (letter == 'm') {
            settings.match = optarg;
        } else if (letter == 's') {
            settings.shrink = shrink_parse(optarg, MAX_SHRINK);
        } else {
            puts("usage: axfold-bench-queries [--device cpu|cuda] [--match GLOB] [--shrink N]\n\n"
                 "Starts its own daemon, and times each case on 1 GiB over N against its floor.\n"
                 "Exit status: 0 done, 1 a result was wrong, 2 could not do all of it.");
            exit(letter == 'h' ? 0 : 2);
        }
    }
    if (optind < argc)
        errx(2, "unexpected '%s'; see --help", argv[optind]);
    if (strcmp(settings.device, "cpu") != 0 && strcmp(settings.device, "cuda") != 0)
        errx(2, "--device takes cpu or cuda, not '%s'", settings.device);
    return settings;
}

int main(int argc, char **argv)
{
    struct settings settings = settings_parse(argc, argv);
    struct daemon daemon;
    daemon_open(&daemon, settings.device);
    double rate = daemon.has_gpu ? floor_rate_cuda(0) : floor_rate_cpu();
    axf_info *info;
    must(daemon.client, axf_info_get(&info, daemon.client, NULL));
    for (size_t i = 0; i < info->device_count; i++)
        if (strncmp(info->devices[i]->name, settings.device, strlen(settings.device)) == 0)
            fprintf(stderr, "%s reads %.0f GB/s\n", info->devices[i]->description, rate / 1e9);
    axf_info_release(info);

    struct bench bench = {.client = daemon.client, .device = settings.device};
    int measured = 0;
    rows_start();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (fnmatch(settings.match, cases[i].name, FNM_EXTMATCH) != 0)
            continue;
        case_measure(&bench, &cases[i], GIB / settings.shrink, rate);
        measured++;
    }
    measured += groups_measure(&bench, settings.match, GIB / settings.shrink, rate);
    daemon_close(&daemon);
    if (!measured)
        errx(2, "no case matches '%s'", settings.match);
    return ferror(stdout) ? 2 : wrong_seen();
}
