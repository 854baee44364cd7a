// Input that is read as it is reduced: pipes, and files that change meanwhile.
#include "tests/integration/support/routes.h"
#include "tests/support/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

// A thread that writes `bytes` of data into a pipe, `repeats` times over.
struct writer {
    const void *data;
    int64_t bytes, repeats;
    bool ragged; // in writes of any size from one byte up
    pthread_t thread;
    int ends[2];
};

static void *writer_run(void *context)
{
    struct writer *writer = context;
    struct random random = random_start(1, (uint64_t)writer->bytes);
    ssize_t written = 0;
    for (int64_t repeat = 0; repeat < writer->repeats && written >= 0; repeat++) {
        for (int64_t at = 0; at < writer->bytes && written >= 0; at += written) {
            int64_t size = writer->bytes - at;
            size =
                writer->ragged ? random_magnitude(&random, 1, size < 99999 ? size : 99999) : size;
            written = write(writer->ends[1], (const char *)writer->data + at, (size_t)size);
        }
    }
    close(writer->ends[1]);
    return NULL;
}

static axf_tensor *stream_open(struct writer *writer, const axf_view *view,
                               const axf_stream_options *options)
{
    signal(SIGPIPE, SIG_IGN);
    writer->repeats = writer->repeats ? writer->repeats : 1;
    cr_assert_eq(pipe2(writer->ends, O_CLOEXEC), 0);
    cr_assert_eq(pthread_create(&writer->thread, NULL, writer_run, writer), 0);
    axf_tensor *tensor;
    MUST(axf_tensor_from_stream(&tensor, service.client, writer->ends[0], view, options));
    return tensor;
}

static void stream_close(struct writer *writer, axf_tensor *tensor)
{
    axf_tensor_release(tensor);
    close(writer->ends[0]);
    pthread_join(writer->thread, NULL);
}

struct manner {
    bool ragged;
    bool unknown; // the extent of axis 0, which suits a packed trial only
};

static void stream_run(struct outcome *outcome, const struct runner *runner,
                       const struct trial *trial)
{
    const struct manner *manner = runner->context;
    struct request_form form;
    request_form_init(&form, trial, service.device);
    if (manner->unknown)
        form.view.shape[0] = AXF_UNKNOWN_EXTENT;

    // A ragged stream also begins with bytes that were read from it already.
    int64_t head = manner->ragged ? trial->bytes % 11 : 0;
    axf_stream_options options = {
        .size = sizeof options, .head = trial->data, .head_size = (size_t)head};
    struct writer writer = {
        .data = trial->data + head, .bytes = trial->bytes - head, .ragged = manner->ragged};
    axf_tensor *input = stream_open(&writer, &form.view, &options);

    axf_result *result;
    if (axf_reduce(&result, input, form.ops, form.op_count, &form.options, NULL) == AXF_OK)
        results_take(outcome, result, &form, trial);
    else
        failure_take(outcome);
    if (result && axf_tensor_count(input) != trial_outputs(trial) * trial_length(trial))
        snprintf(outcome->error, sizeof outcome->error, "the input has the wrong extent");
    axf_result_release(result);
    stream_close(&writer, input);
}

static void streams_open(struct harness *harness, bool packed)
{
    static struct manner manners[] = {{false, false}, {true, false}, {false, true}, {true, true}};
    harness_start(harness);
    harness_add(harness, &(struct runner){"pipe", stream_run, &manners[0], false});
    harness_add(harness, &(struct runner){"pipe/ragged", stream_run, &manners[1], true});
    if (packed) {
        harness_add(harness, &(struct runner){"unknown", stream_run, &manners[2], false});
        harness_add(harness, &(struct runner){"unknown/ragged", stream_run, &manners[3], true});
    }
}

SERVICE_TEST(drawn_streams)
{
    struct harness harness;
    streams_open(&harness, false);
    for (enum dtype dtype = DTYPE_NONE + 1; dtype < DTYPE_END; dtype++)
        harness_check_drawn(&harness, dtype, 20, 1 << 18);
    harness_finish(&harness);
}

// Several batches: of many rows, of less than a row, and with more results than a state may hold.
SERVICE_TEST(long_streams_for_any_axes)
{
    static const struct {
        int64_t shape[3];
        uint32_t axes;
    } rows[] = {
        {{1201, 7, 757}, AXES_ALL},          {{1201, 7, 757}, AXIS(0)},
        {{1201, 7, 757}, AXIS(2)},           {{1201, 7, 757}, AXIS(0) | AXIS(2)},
        {{1201, 7, 757}, AXIS(1) | AXIS(2)}, {{2, 3, 1060001}, AXIS(0) | AXIS(2)},
        {{2, 1060001, 3}, AXIS(1)},          {{3, 2, 1060001}, AXIS(0)},
    };
    struct harness harness;
    streams_open(&harness, true);
    struct trial block = trial_create(DTYPE_F64, SHAPE(1201, 7, 757), AXES_ALL);
    trial_fill(&block, PATTERN_NORMAL, harness.seed);
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        struct trial trial = trial_shape(DTYPE_F64, 3, rows[i].shape, rows[i].axes);
        trial.data = block.data;
        trial.options.ops = OP_BIT(OP_VAR) | OP_BIT(OP_ARGMAX);
        if (harness_next(&harness))
            harness_check(&harness, &trial);
    }
    trial_destroy(&block);
    harness_finish(&harness);
}

SERVICE_TEST(a_stream_that_ends_early_is_an_error)
{
    static const int32_t values[7] = {1, 2, 3, 4, 5, 6, 7};
    static const int64_t extents[] = {4, AXF_UNKNOWN_EXTENT};
    for (int i = 0; i < 2; i++) {
        axf_view view = {.dtype = AXF_I32, .rank = 2, .shape = {extents[i], 2}, .strides = {8, 4}};
        struct writer writer = {.data = values, .bytes = sizeof values};
        axf_tensor *input = stream_open(&writer, &view, NULL);
        REFUSED(sum_try(input), AXF_ERROR_IO, "end");
        stream_close(&writer, input);
    }
    count_await(daemon_buffer_count, 0, "buffers");
}

SERVICE_TEST(a_stream_is_read_once_from_front_to_back)
{
    static const int32_t values[6] = {1, 2, 30, 40, 500, 600};
    struct writer writer = {.data = values, .bytes = sizeof values};
    axf_view view = {.dtype = AXF_I32, .rank = 1, .shape = {2}, .strides = {4}};
    axf_tensor *front = stream_open(&writer, &view, NULL), *back, *resident = tensor_filled(2, 0);
    view.offset = 16;
    MUST(axf_tensor_from_view(&back, front, &view));
    cr_expect(tensor_sum(front) == 3);
    REFUSED(sum_try(front), AXF_ERROR_INVALID, "stream");
    MUST(axf_copy(resident, back, NULL));
    cr_expect(tensor_sum(resident) == 1100);
    axf_tensor_release(resident);
    axf_tensor_release(back);
    stream_close(&writer, front);
}

CPU_TEST(a_stream_that_stalls_times_out)
{
    service_reconnect(
        &(axf_connect_options){.size = sizeof(axf_connect_options), .timeout_ms = 2000});
    int ends[2];
    cr_assert(pipe2(ends, O_CLOEXEC) == 0 && write(ends[1], "12", 2) == 2);
    axf_view view = {.dtype = AXF_U8, .rank = 1, .shape = {4}, .strides = {1}};
    axf_tensor *input;
    MUST(axf_tensor_from_stream(&input, service.client, ends[0], &view, NULL));
    cr_expect_eq(sum_try(input), AXF_ERROR_TIMEOUT);
    axf_tensor_release(input);
    close(ends[0]);
    close(ends[1]);
}

// In bytes, of this process at its peak.
static int64_t memory_peak(void)
{
    struct rusage usage;
    cr_assert_eq(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_maxrss * 1024;
}

SERVICE_TEST(a_long_stream_needs_little_memory_and_no_disk)
{
    enum {
        BYTES = 1 << 20,
        REPEATS = 1024
    };
    setenv("TMPDIR", "absent", 1);
    void *ones = memset(memory_take(BYTES, 1), 1, BYTES);
    struct writer writer = {.data = ones, .bytes = BYTES, .repeats = REPEATS};
    axf_view view = {.dtype = AXF_U8, .rank = 1, .shape = {AXF_UNKNOWN_EXTENT}, .strides = {1}};
    int64_t before = memory_peak();
    axf_tensor *input = stream_open(&writer, &view, NULL);
    cr_expect(tensor_sum(input) == BYTES * REPEATS);
    cr_expect_lt(memory_peak() - before, BYTES * REPEATS / 8);
    stream_close(&writer, input);
    free(ones);
}

SERVICE_TEST(a_file_that_shrinks_while_it_is_read_is_an_error)
{
    axf_view view = {.dtype = AXF_U8, .rank = 1, .shape = {INT64_C(1) << 46}, .strides = {1}};
    int file = memfd_create("shrinking", MFD_CLOEXEC);
    cr_assert(file >= 0 && ftruncate(file, view.shape[0]) == 0);
    axf_tensor *whole, *front;
    MUST(axf_tensor_from_file(&whole, service.client, file, &view, NULL));
    view.shape[0] = 100;
    MUST(axf_tensor_from_view(&front, whole, &view));

    struct pending pending = sum_start(whole);
    progress_await(pending, 0);
    cr_assert_eq(ftruncate(file, 99), 0);
    REFUSED(axf_wait(pending.request, -1), AXF_ERROR_IO, "file");
    REFUSED(sum_try(front), AXF_ERROR_IO, "file");
    REFUSED(axf_download((char[100]){0}, 100, front, NULL), AXF_ERROR_IO, "file");
    cr_assert_eq(pwrite(file, "\7", 1, 99), 1);
    cr_expect(tensor_sum(front) == 7);

    pending_release(pending);
    axf_tensor_release(front);
    axf_tensor_release(whole);
    close(file);
}

// Gives the bytes 1 to 100 singly, with nothing ready before each, and then fails with `number`.
struct counter {
    int calls;
    int number; // 0 to end instead
};

static ptrdiff_t counter_read(void *context, void *data, size_t size)
{
    struct counter *counter = context;
    cr_assert_gt(size, 0);
    int call = ++counter->calls;
    errno = call > 200 ? counter->number : EAGAIN;
    if (call > 200 || call % 2 == 1)
        return errno ? -1 : 0;
    *(unsigned char *)data = (unsigned char)(call / 2);
    return 1;
}

CPU_TEST(a_function_stands_in_for_a_streams_descriptor)
{
    for (int failing = 0; failing <= 1; failing++) {
        struct counter counter = {.number = failing ? EIO : 0};
        axf_stream_options options = {
            .size = sizeof options, .read = counter_read, .read_context = &counter};
        axf_view view = {.dtype = AXF_U8, .rank = 1, .shape = {AXF_UNKNOWN_EXTENT}, .strides = {1}};
        axf_tensor *tensor;
        axf_result *result;
        MUST(axf_tensor_from_stream(&tensor, service.client, -1, &view, &options));
        axf_status status = axf_reduce(&result, tensor, &(axf_op){AXF_SUM}, 1, NULL, NULL);
        if (failing) {
            REFUSED(status, AXF_ERROR_IO, "cannot read the stream");
        } else {
            MUST(status);
            cr_expect_eq(*(const uint64_t *)axf_result_data(result, 0), 5050);
        }
        axf_result_release(result);
        axf_tensor_release(tensor);
    }
}
