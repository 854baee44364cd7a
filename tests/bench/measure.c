#include "tests/bench/measure.h"

#include "kernels/devices/pool.h"
#include "tests/bench/periodic.h"

#include <err.h>

enum {
    MAX_SAMPLES = 16
};

// Slow requests get fewer calls in a batch, to keep it to about this long.
static const double batch_seconds = 0.1;

axf_tensor *bench_resident_create(const struct bench *bench, axf_dtype dtype, int rank,
                                  const int64_t *shape)
{
    axf_tensor *tensor;
    axf_tensor_options options = {.size = sizeof options, .device = bench->device};
    must(bench->client,
         axf_tensor_create(&tensor, bench->client, dtype, rank, shape, &options, NULL));
    return tensor;
}

static axf_tensor *bytes_view(const struct bench *bench, axf_tensor *base, int64_t offset,
                              int64_t bytes)
{
    axf_tensor *tensor;
    axf_view view = {
        .dtype = AXF_U8, .rank = 1, .offset = offset, .shape = {bytes}, .strides = {1}};
    must(bench->client, axf_tensor_from_view(&tensor, base, &view));
    return tensor;
}

void bench_reserve(struct bench *bench, int64_t bytes)
{
    int64_t block = PERIOD * (int64_t)sizeof(double);
    bench->input = bench_resident_create(bench, AXF_U8, 1, bytes > block ? &bytes : &block);
}

// Doubles the first `done` bytes, which are whole periods, on the device.
static void head_repeat(const struct bench *bench, axf_tensor *base, int64_t done, int64_t bytes)
{
    for (; done < bytes; done *= 2) {
        int64_t count = done < bytes - done ? done : bytes - done;
        axf_tensor *from = bytes_view(bench, base, 0, count);
        axf_tensor *to = bytes_view(bench, base, done, count);
        must(bench->client, axf_copy(to, from, NULL));
        axf_tensor_release(to);
        axf_tensor_release(from);
    }
}

void bench_fill(const struct bench *bench, axf_tensor *base, const void *block, int64_t block_bytes,
                int64_t bytes)
{
    block_bytes = block_bytes < bytes ? block_bytes : bytes;
    axf_tensor *head = bytes_view(bench, base, 0, block_bytes);
    must(bench->client, axf_upload(head, block, (size_t)block_bytes, NULL));
    axf_tensor_release(head);
    head_repeat(bench, base, block_bytes, bytes);
}

static void input_fill(struct bench *bench, const struct trial *trial)
{
    const void *block = periodic_block_for(trial);
    if (bench->filled == block && bench->filled_bytes >= trial->bytes)
        return;
    bench_fill(bench, bench->input, block, (int64_t)PERIOD * dtype_size(trial->view.dtype),
               trial->bytes);
    bench->filled = block;
    bench->filled_bytes = trial->bytes;
}

void bench_fetch(void *data, const struct bench *bench, axf_tensor *base, int64_t offset,
                 int64_t bytes)
{
    axf_tensor *part = bytes_view(bench, base, offset, bytes);
    must(bench->client, axf_download(data, (size_t)bytes, part, NULL));
    axf_tensor_release(part);
}

static double batch_time(const struct bench *bench, axf_tensor *input,
                         const struct request_form *form, int calls)
{
    axf_request *requests[QUEUED_CALLS];
    double start = seconds_now();
    for (int i = 0; i < calls; i++)
        must(bench->client,
             axf_reduce(NULL, input, form->ops, form->op_count, &form->options, &requests[i]));
    for (int i = 0; i < calls; i++)
        must(bench->client, axf_wait(requests[i], -1));
    double seconds = seconds_now() - start;
    for (int i = 0; i < calls; i++)
        axf_request_release(requests[i]);
    return seconds / calls;
}

double bench_request_time(const struct bench *bench, axf_tensor *input,
                          const struct request_form *form)
{
    batch_time(bench, input, form, 1); // loads the kernels and touches the results' pages
    double fitting = batch_seconds / batch_time(bench, input, form, 1);
    int calls = fitting >= QUEUED_CALLS ? QUEUED_CALLS : (int)fitting + 1;

    double batches[BATCHES];
    for (int i = 0; i < BATCHES; i++)
        batches[i] = batch_time(bench, input, form, calls);
    return median(batches, BATCHES);
}

struct sample {
    const struct bench_case *row;
    int64_t output;
    uint64_t results[OP_END];
    bool right;
};

static void sample_check(void *samples, int64_t number)
{
    struct sample *sample = (struct sample *)samples + number;
    sample->right =
        periodic_check(sample->row->name, &sample->row->trial, sample->output, sample->results);
}

// Checks the last output, the first and some between; fewer where each is long.
static bool results_check(const struct bench *bench, const struct bench_case *row,
                          const struct request_form *form)
{
    int64_t outputs = trial_outputs(&row->trial);
    int64_t count = trial_length(&row->trial) > PERIOD / 8 ? 2 : MAX_SAMPLES;
    count = count < outputs ? count : outputs;
    struct sample samples[MAX_SAMPLES] = {0};
    struct random random = random_start(1, (uint64_t)outputs);

    for (int64_t i = 0; i < count; i++) {
        samples[i].row = row;
        samples[i].output = i == 0   ? outputs - 1
                            : i == 1 ? 0
                                     : random_between(&random, 0, outputs - 1);
        for (size_t k = 0; k < form->op_count; k++) {
            axf_tensor *result = form->options.outputs[k];
            int64_t size = (int64_t)axf_dtype_size(axf_tensor_view(result)->dtype);
            bench_fetch(&samples[i].results[form->ops[k]], bench, result, samples[i].output * size,
                        size);
        }
    }

    struct pool *pool = pool_create(0);
    if (!pool)
        err(2, "cannot start threads");
    pool_run(pool, count, sample_check, samples);
    pool_destroy(pool);
    bool right = true;
    for (int64_t i = 0; i < count; i++)
        right &= samples[i].right;
    return right;
}

bool bench_measure(double *seconds, struct bench *bench, const struct bench_case *row)
{
    struct request_form form;
    axf_tensor *input, *outputs[OP_END] = {0};
    request_form_init(&form, &row->trial, bench->device);
    form.options.outputs = outputs;
    input_fill(bench, &row->trial);
    must(bench->client, axf_tensor_from_view(&input, bench->input, &form.view));
    for (size_t i = 0; i < form.op_count; i++)
        outputs[i] = bench_resident_create(bench, axf_op_result_dtype(form.ops[i], form.view.dtype),
                                           form.result_rank, form.result_shape);

    *seconds = bench_request_time(bench, input, &form);
    bool right = results_check(bench, row, &form);
    for (size_t i = 0; i < form.op_count; i++)
        axf_tensor_release(outputs[i]);
    axf_tensor_release(input);
    return right;
}
