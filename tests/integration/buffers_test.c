// Moving data to and from a device, and the lives of buffers and clients.
#include "tests/integration/service.h"
#include "tests/support/memory.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static unsigned char *noise_make(int64_t bytes)
{
    struct random random = random_start(1, (uint64_t)bytes);
    uint64_t *words = memory_take(bytes / 8 + 1, 8);
    for (int64_t i = 0; i <= bytes / 8; i++)
        words[i] = random_bits(&random);
    return (unsigned char *)words;
}

SERVICE_TEST(bytes_survive_a_round_trip)
{
    static const int64_t sizes[] = {0, 1, 61439, 61440, 61441, 65537, 1000003, 70000001};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        size_t size = (size_t)sizes[i];
        unsigned char *sent = noise_make(sizes[i]), *received = memory_take(sizes[i], 1);
        axf_tensor *first = tensor_make(service.device, AXF_U8, 1, &sizes[i]);
        axf_tensor *second = tensor_make(service.device, AXF_U8, 1, &sizes[i]);
        axf_tensor *shared = tensor_make(NULL, AXF_U8, 1, &sizes[i]);

        MUST(axf_upload(first, sent, size, NULL));
        MUST(axf_copy(second, first, NULL));
        MUST(axf_download(received, size, second, NULL));
        MUST(axf_copy(shared, second, NULL));
        cr_expect(memcmp(received, sent, size) == 0, "%zu bytes", size);
        cr_expect(!size || memcmp(axf_tensor_data(shared), sent, size) == 0, "%zu bytes", size);

        axf_tensor_release(shared);
        axf_tensor_release(second);
        axf_tensor_release(first);
        free(received);
        free(sent);
    }
}

SERVICE_TEST(any_view_downloads_in_c_order)
{
    for (int number = 0; number < 200; number++) {
        struct random random = random_start(3, (uint64_t)number);
        enum dtype dtype = (enum dtype)random_between(&random, DTYPE_I8, DTYPE_END - 1);
        struct trial trial =
            trial_draw(&random, dtype, random_magnitude(&random, 1, 100000), false);
        trial.axes = AXES_ALL;
        struct request_form form;
        request_form_init(&form, &trial, NULL);

        int size = dtype_size(dtype);
        int64_t bytes = trial_length(&trial) * size, wrong = 0;
        unsigned char *received = memory_take(bytes, 1);
        axf_tensor *base = tensor_make(service.device, AXF_U8, SHAPE(trial.bytes)), *view;
        MUST(axf_upload(base, trial.data, (size_t)trial.bytes, NULL));
        MUST(axf_tensor_from_view(&view, base, &form.view));
        MUST(axf_download(received, (size_t)bytes, view, NULL));

        struct walk walk = walk_start(&trial, true);
        for (int64_t at = 0; at < bytes; at += size, walk_step(&walk))
            for (int i = 0; i < size; i++)
                wrong += received[at + (trial.view.swapped ? size - 1 - i : i)] !=
                         trial.data[trial.view.offset + walk.offset + i];
        cr_expect_eq(wrong, 0, "trial %d", number);
        axf_tensor_release(view);
        axf_tensor_release(base);
        free(received);
        trial_destroy(&trial);
    }
}

SERVICE_TEST(a_fill_touches_its_view_alone)
{
    int16_t values[12];
    axf_tensor *base = tensor_make(service.device, AXF_I16, SHAPE(12)), *part;
    axf_view view = {
        .dtype = AXF_I16, .rank = 2, .offset = 14, .shape = {2, 2}, .strides = {-12, 4}};
    MUST(axf_tensor_from_view(&part, base, &view));
    MUST(axf_fill(part, &(int16_t){258}, NULL));
    MUST(axf_download(values, sizeof values, base, NULL));
    static const int16_t expected[12] = {[1] = 258, [3] = 258, [7] = 258, [9] = 258};
    cr_expect_arr_eq(values, expected, sizeof values);
    axf_tensor_release(part);
    axf_tensor_release(base);
}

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

enum {
    CLIENTS = 32,
    QUEUED = 100,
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
    axf_result *results[QUEUED] = {0};
    axf_request *fills[QUEUED] = {0}, *sums[QUEUED] = {0};
    axf_tensor_options resident = {.size = sizeof resident, .device = service.device};

    bool failed = axf_connect(&client, NULL) ||
                  axf_tensor_create(&tensor, client, AXF_I32, 1, &count, &resident, NULL);
    for (int32_t i = 0; i < QUEUED && !failed; i++)
        failed = axf_fill(tensor, &i, &fills[i]) ||
                 axf_reduce(&results[i], tensor, (axf_op[]){AXF_SUM}, 1, NULL, &sums[i]);
    for (int i = 0; i < QUEUED; i++) {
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
    struct visitor visitors[CLIENTS] = {0};
    for (int i = 0; i < CLIENTS; i++) {
        visitors[i].number = i;
        cr_assert_eq(pthread_create(&visitors[i].thread, NULL, visitor_run, &visitors[i]), 0);
    }
    for (int i = 0; i < CLIENTS; i++) {
        pthread_join(visitors[i].thread, NULL);
        cr_expect_eq(visitors[i].right, QUEUED, "client %d had %d right", i, visitors[i].right);
    }
    count_await(daemon_buffer_count, 0, "buffers");
}

CPU_TEST(a_stopped_daemon_is_reported_and_can_start_again)
{
    axf_info *info;
    MUST(axf_stop(service.client, NULL));
    daemon_finish(false);
    cr_expect_eq(axf_info_get(&info, service.client, NULL), AXF_ERROR_DISCONNECTED);
    axf_disconnect(service.client);
    REFUSED(axf_connect(&service.client, NULL), AXF_ERROR_NO_DAEMON, "test.sock");
    axf_disconnect(service.client);
    service_open("cpu");
}
