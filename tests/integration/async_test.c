// Requests in flight: order, cancelling, progress, timeouts, threads and forks. Work that must not
// end by itself is an endless sum, so that no outcome depends on the machine's speed.
#include "tests/integration/support/service.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

SERVICE_TEST(a_cancel_stops_one_request_alone)
{
    axf_tensor *tensor = tensor_filled(100, 3), *endless = endless_make();
    struct pending running = sum_start(endless);
    struct pending queued = sum_start(endless);
    struct pending last = sum_start(tensor);
    axf_tensor_release(endless);
    progress_await(running, 0);
    MUST(axf_cancel(queued.request));
    cr_expect_eq(axf_wait(last.request, 20), AXF_ERROR_TIMEOUT);
    progress_await(running, progress_await(running, 0));

    endless_cancel(running);
    endless_cancel(queued);
    MUST(axf_wait(last.request, -1));
    MUST(axf_cancel(last.request)); // too late, and harmless
    cr_expect(sum_finish(last) == 300);
    axf_tensor_release(tensor);
}

SERVICE_TEST(progress_counts_the_input)
{
    axf_progress progress;
    axf_tensor *tensor = tensor_filled(100, 3);
    struct pending running = endless_start(), queued = sum_start(tensor);
    uint64_t done = progress_await(running, progress_await(running, 0));
    MUST(axf_progress_get(&progress, running.request));
    cr_expect(progress.done >= done && progress.total == UINT64_C(1) << 46);
    MUST(axf_progress_get(&progress, queued.request));
    cr_expect(progress.done == 0 && progress.total == 400);

    endless_cancel(running);
    MUST(axf_wait(queued.request, -1));
    MUST(axf_progress_get(&progress, queued.request));
    cr_expect(progress.done == 400 && progress.total == 400);
    cr_expect(sum_finish(queued) == 300);
    axf_tensor_release(tensor);
}

static axf_status endless_block(void)
{
    axf_tensor *tensor = endless_make();
    axf_status status = sum_try(tensor);
    axf_tensor_release(tensor);
    return status;
}

// In both of these, the sum that closes the test is answered only if the endless one has stopped.
SERVICE_TEST(a_call_that_times_out_stops_its_work)
{
    axf_tensor *first = tensor_make(NULL, AXF_F32, SHAPE(1));
    tensor_sum(first); // OpenCL builds its kernel
    axf_tensor_release(first);
    service_reconnect(
        &(axf_connect_options){.size = sizeof(axf_connect_options), .timeout_ms = 2000});
    cr_expect_eq(endless_block(), AXF_ERROR_TIMEOUT);
}

// Each of the two waits is within the timeout, and their sum is not.
static void *delays_run(void *descriptor)
{
    poll(NULL, 0, 1500);
    kill(service.daemon, SIGCONT);
    poll(NULL, 0, 1500);
    cr_expect(write(*(const int *)descriptor, "1234", 4) == 4);
    return NULL;
}

CPU_TEST(counting_the_groups_does_not_restart_the_timeout)
{
    service_reconnect(
        &(axf_connect_options){.size = sizeof(axf_connect_options), .timeout_ms = 2000});
    int ends[2];
    cr_assert(pipe2(ends, O_CLOEXEC) == 0);
    const axf_view view = {.dtype = AXF_U8, .rank = 1, .shape = {4}, .strides = {1}};
    const axf_reduce_options options = {.size = sizeof options, .labels = tensor_filled(4, 1)};
    axf_tensor *input;
    axf_result *result;
    pthread_t delays;
    MUST(axf_tensor_from_stream(&input, service.client, ends[0], &view, NULL));
    cr_assert(kill(service.daemon, SIGSTOP) == 0 &&
              pthread_create(&delays, NULL, delays_run, &ends[1]) == 0);
    cr_expect_eq(axf_reduce(&result, input, &(axf_op){AXF_SUM}, 1, &options, NULL),
                 AXF_ERROR_TIMEOUT);
    pthread_join(delays, NULL);
    axf_tensor_release(input);
    axf_tensor_release(options.labels);
    close(ends[0]);
    close(ends[1]);
}

static int progress_watch(void *context, const axf_progress *progress)
{
    uint64_t *first = context;
    if (progress->total != UINT64_C(1) << 46)
        return 0;
    *first = *first ? *first : progress->done;
    return progress->done > *first;
}

SERVICE_TEST(a_progress_function_sees_the_work_advance_and_stops_it)
{
    static uint64_t first;
    service_reconnect(&(axf_connect_options){.size = sizeof(axf_connect_options),
                                             .progress = progress_watch,
                                             .progress_context = &first});
    cr_expect_eq(endless_block(), AXF_ERROR_CANCELLED);
    cr_expect_gt(first, 0);
}

SERVICE_TEST(the_descriptor_is_readable_once_a_reply_has_come)
{
    struct pending pending = endless_start();
    struct pollfd readable = {.fd = axf_descriptor(service.client), .events = POLLIN};
    progress_await(pending, 0);
    cr_expect_eq(axf_wait(pending.request, 0), AXF_ERROR_TIMEOUT);
    cr_expect_eq(poll(&readable, 1, 20), 0);
    MUST(axf_cancel(pending.request));
    while (axf_wait(pending.request, 0) == AXF_ERROR_TIMEOUT)
        cr_assert_eq(poll(&readable, 1, -1), 1);
    endless_cancel(pending);
}

SERVICE_TEST(a_cancel_is_heard_behind_a_long_queue)
{
    enum {
        QUEUED = 200
    };
    axf_tensor *tensor = tensor_filled(100, 3);
    struct pending running = endless_start(), queued[QUEUED];
    for (int i = 0; i < QUEUED; i++)
        queued[i] = sum_start(tensor);
    for (int i = 0; i < QUEUED; i += 2)
        MUST(axf_cancel(queued[i].request));
    progress_await(running, 0); // the daemon has now read the cancels
    endless_cancel(running);
    for (int i = 0; i < QUEUED; i += 2) {
        endless_cancel(queued[i]);
        cr_expect(sum_finish(queued[i + 1]) == 300);
    }
    axf_tensor_release(tensor);
}

// Small and large requests, on the CPU and on the device, all read and write one tensor.
SERVICE_TEST(requests_take_effect_and_end_in_order)
{
    enum {
        ROUNDS = 600,
        COUNT = 300000
    };
    axf_tensor *resident = tensor_filled(COUNT, 0), *tail;
    axf_tensor *shared = tensor_make(NULL, AXF_I32, SHAPE(COUNT));
    axf_view last = {.dtype = AXF_I32, .offset = 4 * (COUNT - 1)};
    MUST(axf_tensor_from_view(&tail, shared, &last));

    static axf_request *requests[ROUNDS][3];
    static axf_result *results[ROUNDS];
    axf_reduce_options on_cpu = {.size = sizeof on_cpu, .device = "cpu"};
    for (int32_t i = 0; i < ROUNDS; i++) {
        MUST(axf_fill(resident, &i, &requests[i][0]));
        MUST(axf_copy(shared, resident, &requests[i][1]));
        MUST(axf_reduce(&results[i], i % 3 ? tail : shared, (axf_op[]){AXF_MIN}, 1, &on_cpu,
                        &requests[i][2]));
    }
    MUST(axf_wait(requests[ROUNDS - 1][2], -1));
    for (int i = 0; i < ROUNDS; i++) {
        for (int k = 0; k < 3; k++) {
            MUST(axf_wait(requests[i][k], 0));
            axf_request_release(requests[i][k]);
        }
        cr_assert_eq(*(const int32_t *)axf_result_data(results[i], 0), i);
        axf_result_release(results[i]);
    }
    axf_tensor_release(tail);
    axf_tensor_release(shared);
    axf_tensor_release(resident);
}

SERVICE_TEST(long_work_holds_up_no_other_client_and_ends_with_its_own)
{
    axf_client *busy = service.client;
    struct pending pending = endless_start();
    progress_await(pending, 0);

    MUST(axf_connect(&service.client, NULL));
    axf_tensor *tensor = tensor_filled(1 << 20, 2);
    cr_expect(tensor_sum(tensor) == 2 << 20);
    cr_expect_geq(daemon_job_count(), 1);
    axf_disconnect(busy);
    cr_expect_eq(axf_wait(pending.request, -1), AXF_ERROR_DISCONNECTED);
    count_await(daemon_job_count, 0, "jobs");
    pending_release(pending);
    axf_tensor_release(tensor);
}

static void *thread_wait(void *context)
{
    return axf_wait(context, -1) == AXF_OK ? context : NULL;
}

SERVICE_TEST(a_client_passes_from_thread_to_thread)
{
    axf_tensor *tensor = tensor_filled(1 << 20, 2);
    struct pending pending = sum_start(tensor);
    pthread_t thread;
    void *outcome;
    cr_assert_eq(pthread_create(&thread, NULL, thread_wait, pending.request), 0);
    pthread_join(thread, &outcome);
    cr_expect_not_null(outcome);
    cr_expect(sum_finish(pending) == 2 << 20);
    axf_tensor_release(tensor);
}

// Returns the number of the first rule that was broken, or 0.
static int child_run(axf_tensor *resident, axf_tensor *shared, struct pending pending)
{
    axf_result *result;
    if (axf_reduce(&result, resident, (axf_op[]){AXF_SUM}, 1, NULL, NULL) != AXF_ERROR_FORKED)
        return 1;
    if (axf_wait(pending.request, -1) != AXF_ERROR_FORKED ||
        axf_cancel(pending.request) != AXF_ERROR_FORKED)
        return 2;
    *(int32_t *)axf_tensor_data(shared) = 42;
    pending_release(pending);
    axf_tensor_release(resident);
    axf_tensor_release(shared);
    axf_disconnect(service.client);

    axf_client *client;
    axf_info *info;
    return axf_connect(&client, NULL) || axf_info_get(&info, client, NULL) ? 3 : 0;
}

SERVICE_TEST(a_forked_child_leaves_its_parents_client_alone)
{
    axf_tensor *resident = tensor_filled(100, 3), *shared = tensor_make(NULL, AXF_I32, SHAPE(1));
    struct pending pending = endless_start();
    pid_t child = fork();
    if (child == 0)
        _exit(child_run(resident, shared, pending));
    cr_assert_gt(child, 0);
    int broken = program_wait(child);
    cr_expect_eq(broken, 0, "the child gave %d", broken);

    progress_await(pending, progress_await(pending, 0));
    endless_cancel(pending);
    cr_expect(tensor_sum(resident) == 300 && tensor_sum(shared) == 42);
    axf_tensor_release(shared);
    axf_tensor_release(resident);
}

enum {
    VISITORS = 32,
    VISITS = 100,
};

struct visitor {
    pthread_t thread;
    int64_t number;
    int right;
};

// Each fill and sum is queued behind the last, so that a sum shows both order and ownership.
static void *visitor_run(void *context)
{
    struct visitor *visitor = context;
    int64_t count = 1 + 3000 * visitor->number;
    axf_client *client;
    axf_tensor *tensor = NULL;
    axf_result *results[VISITS] = {0};
    axf_request *fills[VISITS] = {0}, *sums[VISITS] = {0};
    axf_tensor_options resident = {.size = sizeof resident, .device = service.device};

    bool failed = axf_connect(&client, NULL) ||
                  axf_tensor_create(&tensor, client, AXF_I32, 1, &count, &resident, NULL);
    for (int32_t i = 0; i < VISITS && !failed; i++)
        failed = axf_fill(tensor, &i, &fills[i]) ||
                 axf_reduce(&results[i], tensor, (axf_op[]){AXF_SUM}, 1, NULL, &sums[i]);
    for (int i = 0; i < VISITS; i++) {
        failed = failed || axf_wait(sums[i], -1);
        visitor->right += !failed && *(const int64_t *)axf_result_data(results[i], 0) == i * count;
        axf_request_release(fills[i]);
        axf_request_release(sums[i]);
        axf_result_release(results[i]);
    }
    if (failed)
        fprintf(stderr, "%s\n", axf_message(client));
    axf_tensor_release(tensor);
    axf_disconnect(client);
    return NULL;
}

SERVICE_TEST(many_clients_each_get_their_own_results)
{
    struct visitor visitors[VISITORS] = {0};
    for (int i = 0; i < VISITORS; i++) {
        visitors[i].number = i;
        cr_assert_eq(pthread_create(&visitors[i].thread, NULL, visitor_run, &visitors[i]), 0);
    }
    for (int i = 0; i < VISITORS; i++) {
        pthread_join(visitors[i].thread, NULL);
        cr_expect_eq(visitors[i].right, VISITS, "client %d had %d right", i, visitors[i].right);
    }
    count_await(daemon_buffer_count, 0, "buffers");
}
