// The lives of buffers: they begin as zeros, last while a request uses them, and go with their
// client.
#include "tests/integration/support/service.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

SERVICE_TEST(a_new_buffer_shows_no_old_bytes)
{
    for (int64_t size = 100; size <= 10000000; size *= 10) {
        for (int round = 0; round < 3; round++) {
            axf_tensor *tensor = tensor_make(service.device, AXF_U8, SHAPE(size));
            cr_expect(tensor_sum(tensor) == 0);
            MUST(axf_fill(tensor, &(uint8_t){9}, NULL));
            cr_expect(tensor_sum(tensor) == 9 * size);
            axf_tensor_release(tensor);
        }
    }
}

// Takes a buffer of each kind, queues work on them all, says so, and waits to be killed.
static void hoarder_run(int ready)
{
    axf_client *client;
    axf_tensor *tensors[3];
    axf_tensor_options resident = {.size = sizeof resident, .device = service.device};
    axf_reduce_options options = {.size = sizeof options, .device = service.device};
    axf_view view = {.dtype = AXF_U8, .rank = 1, .shape = {4}, .strides = {1}};
    bool failed =
        axf_connect(&client, NULL) ||
        axf_tensor_create(&tensors[0], client, AXF_F32, SHAPE(4 << 20), &resident, NULL) ||
        axf_tensor_create(&tensors[1], client, AXF_F32, SHAPE(4 << 20), NULL, NULL) ||
        axf_tensor_from_file(&tensors[2], client, open("input", O_RDONLY), &view, NULL);
    for (int i = 0; i < 30 && !failed; i++) {
        axf_result *result;
        axf_request *request;
        failed =
            axf_reduce(&result, tensors[i % 3], (axf_op[]){AXF_LOGSUMEXP}, 1, &options, &request);
    }
    if (!failed && write(ready, "", 1) == 1)
        pause();
    _exit(1);
}

static void hoarder_kill(void)
{
    int ready[2];
    cr_assert_eq(pipe(ready), 0);
    pid_t hoarder = fork();
    if (hoarder == 0)
        hoarder_run(ready[1]);
    cr_assert_gt(hoarder, 0);
    close(ready[1]);
    cr_expect_eq(read(ready[0], &(char){0}, 1), 1);
    close(ready[0]);
    cr_expect_gt(daemon_buffer_count(), 0);
    cr_expect_gt(daemon_mapping_count(), 0);
    kill(hoarder, SIGKILL);
    program_wait(hoarder);
    count_await(daemon_buffer_count, 0, "buffers");
}

SERVICE_TEST(a_killed_client_leaves_nothing_behind)
{
    int mappings = daemon_mapping_count();
    file_write("input", "1234", 4);
    hoarder_kill(); // the driver opens its own descriptors on first use
    int descriptors = daemon_descriptor_count();
    for (int i = 0; i < 5; i++)
        hoarder_kill();
    count_await(daemon_descriptor_count, descriptors, "descriptors");
    count_await(daemon_mapping_count, mappings, "mappings");
}

SERVICE_TEST(a_new_buffer_shows_no_other_clients_bytes)
{
    for (int64_t count = 1; count < 20000000; count = 7 * count + 2) {
        axf_tensor *theirs[3];
        for (int i = 0; i < 3; i++)
            theirs[i] = tensor_filled(count, -1);
        axf_tensor_release(theirs[0]); // the others go with the connection
        service_reconnect(NULL);
        axf_tensor_release(theirs[1]);
        axf_tensor_release(theirs[2]);
        count_await(daemon_buffer_count, 0, "buffers");

        axf_tensor *mine[3];
        for (int i = 0; i < 3; i++) {
            mine[i] = tensor_make(service.device, AXF_U8, SHAPE(4 * count - i));
            cr_expect(tensor_sum(mine[i]) == 0, "%lld elements", (long long)count);
        }
        for (int i = 0; i < 3; i++)
            axf_tensor_release(mine[i]);
    }
}

SERVICE_TEST(tensors_released_under_queued_requests_keep_their_bytes)
{
    enum {
        COUNT = 1 << 20
    };
    axf_tensor *resident = tensor_filled(COUNT, 3), *middle = tensor_filled(COUNT, 0);
    axf_tensor *shared = tensor_make(NULL, AXF_I32, SHAPE(COUNT));
    MUST(axf_fill(shared, &(int32_t){5}, NULL));
    struct pending hold = endless_start(), first = sum_start(resident);
    axf_request *copying;
    MUST(axf_copy(middle, shared, &copying));
    struct pending second = sum_start(middle);
    axf_request_release(copying);
    axf_tensor_release(resident);
    axf_tensor_release(shared);
    axf_tensor_release(middle);
    progress_await(hold, 0); // the daemon has now read the releases

    // Memory that had been freed would go to this client.
    axf_client *holder = service.client;
    MUST(axf_connect(&service.client, NULL));
    axf_tensor *others[] = {tensor_filled(COUNT, -1), tensor_filled(COUNT, -1)};
    axf_client *other = service.client;

    service.client = holder;
    endless_cancel(hold);
    cr_expect(sum_finish(first) == 3 * COUNT);
    cr_expect(sum_finish(second) == 5 * COUNT);
    for (int i = 0; i < 2; i++) {
        cr_expect(tensor_sum(others[i]) == -COUNT);
        axf_tensor_release(others[i]);
    }
    axf_disconnect(other);
    count_await(daemon_buffer_count, 0, "buffers");
}

SERVICE_TEST(a_tensor_released_under_a_running_request_lasts_until_its_end)
{
    // Overlapping windows make 2^44 elements of 16 MiB.
    axf_view windows = {
        .dtype = AXF_I32, .rank = 3, .shape = {16, 1 << 20, 1 << 20}, .strides = {64, 8, 4}};
    for (int shared = 0; shared < 2; shared++) {
        axf_tensor *base = tensor_make(shared ? NULL : service.device, AXF_I32, SHAPE(4 << 20));
        axf_tensor *view;
        MUST(axf_tensor_from_view(&view, base, &windows));
        struct pending pending = sum_start(view);
        progress_await(pending, 0);
        axf_tensor_release(view);
        axf_tensor_release(base);
        progress_await(pending, progress_await(pending, progress_await(pending, 0)));
        endless_cancel(pending);
        count_await(daemon_buffer_count, 0, "buffers");
    }
}

CPU_TEST(a_released_result_is_not_reused_while_a_request_writes_it)
{
    enum {
        COUNT = 1 << 16
    };
    static float values[COUNT];
    axf_tensor *zeros = tensor_make(NULL, AXF_F32, SHAPE(COUNT));
    axf_tensor *resident = tensor_make("cpu", AXF_F32, SHAPE(COUNT));
    axf_result *result;
    axf_request *filling, *uploading;
    axf_reduce_options nothing = {.size = sizeof nothing, .axes = (int[]){0}};
    MUST(axf_reduce(&result, zeros, (axf_op[]){AXF_SUM}, 1, &nothing, NULL));

    // This keeps the fill waiting while the upload is staged. It must end by itself, since the
    // upload may wait for a region of its own.
    axf_view view;
    axf_tensor *endless = endless_make(), *lengthy;
    MUST(axf_view_init(&view, AXF_F32, SHAPE(1 << 27)));
    MUST(axf_tensor_from_view(&lengthy, endless, &view));
    struct pending holding = sum_start(lengthy);
    MUST(axf_fill(axf_result_tensor(result, 0), &(float){7}, &filling));
    axf_result_release(result);
    for (int i = 0; i < COUNT; i++)
        values[i] = 1;
    MUST(axf_upload(resident, values, sizeof values, &uploading));
    cr_expect(sum_finish(holding) == 0);
    MUST(axf_wait(uploading, -1));
    cr_expect(tensor_sum(resident) == COUNT);
    axf_request_release(uploading);
    axf_request_release(filling);
    axf_tensor_release(lengthy);
    axf_tensor_release(endless);
    axf_tensor_release(resident);
    axf_tensor_release(zeros);
}
