// Resident tensors: parts copied between places, and memory that changes hands.
#include "tests/integration/service.h"
#include "tests/support/memory.h"

#include <unistd.h>

enum {
    ROWS = 1500,
    COLUMNS = 1501,
    BYTES = 4 * ROWS * COLUMNS,
};

static axf_view part_draw(struct random *random, int64_t rows, int64_t columns)
{
    axf_view view = {.dtype = AXF_I32,
                     .rank = 2,
                     .offset = 4 * (random_between(random, 0, ROWS - rows) * COLUMNS +
                                    random_between(random, 0, COLUMNS - columns)),
                     .shape = {rows, columns},
                     .strides = {4 * COLUMNS, 4}};
    if (random_chance(random, 0.3)) {
        view.offset += (rows - 1) * view.strides[0];
        view.strides[0] *= -1;
    }
    return view;
}

static int64_t part_index(const axf_view *view, int64_t row, int64_t column)
{
    return (view->offset + row * view->strides[0] + column * view->strides[1]) / 4;
}

// A NULL device is shared memory.
static void parts_copy(const char *to_device, const char *from_device, struct random *random)
{
    int32_t *source = memory_take(BYTES, 1), *expected = memory_take(BYTES, 1);
    int32_t *received = memory_take(BYTES, 1);
    for (int32_t i = 0; i < ROWS * COLUMNS; i++)
        source[i] = i + 1;
    axf_tensor *to = tensor_make(to_device, AXF_I32, SHAPE(ROWS, COLUMNS));
    axf_tensor *from = tensor_make(from_device, AXF_I32, SHAPE(ROWS, COLUMNS));
    MUST(axf_upload(from, source, BYTES, NULL));

    for (int round = 0; round < 12; round++) {
        int64_t rows = round < 2 ? ROWS - 7 : random_magnitude(random, 1, ROWS);
        int64_t columns = round < 2 ? COLUMNS - round : random_magnitude(random, 1, COLUMNS);
        axf_view to_view = part_draw(random, rows, columns);
        axf_view from_view = part_draw(random, rows, columns);
        axf_tensor *to_part, *from_part;
        MUST(axf_tensor_from_view(&to_part, to, &to_view));
        MUST(axf_tensor_from_view(&from_part, from, &from_view));
        MUST(axf_copy(to_part, from_part, NULL));
        axf_tensor_release(from_part);
        axf_tensor_release(to_part);

        for (int64_t row = 0; row < rows; row++)
            for (int64_t column = 0; column < columns; column++)
                expected[part_index(&to_view, row, column)] =
                    source[part_index(&from_view, row, column)];
        MUST(axf_download(received, BYTES, to, NULL));
        cr_expect(memcmp(received, expected, BYTES) == 0, "round %d from %s to %s", round,
                  from_device ? from_device : "shared", to_device ? to_device : "shared");
    }
    axf_tensor_release(from);
    axf_tensor_release(to);
    free(received);
    free(expected);
    free(source);
}

SERVICE_TEST(parts_are_copied_between_any_two_places)
{
    axf_info *info;
    MUST(axf_info_get(&info, service.client, NULL));
    struct random random = random_start(1, 0);
    size_t count = info->device_count;
    for (size_t to = 0; to <= count; to++)
        for (size_t from = 0; from <= count; from++)
            parts_copy(to < count ? info->devices[to]->name : NULL,
                       from < count ? info->devices[from]->name : NULL, &random);
    axf_info_release(info);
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

SERVICE_TEST(auto_follows_the_data_and_repeats_under_load)
{
    axf_tensor *inputs[] = {tensor_filled(10, 1), tensor_make(NULL, AXF_F32, SHAPE(1000)),
                            tensor_make(NULL, AXF_F32, SHAPE(16 << 20))};
    axf_result *quiet[3], *loaded;
    for (int i = 0; i < 3; i++)
        MUST(axf_reduce(&quiet[i], inputs[i], (axf_op[]){AXF_LOGSUMEXP}, 1, NULL, NULL));
    cr_expect_str_eq(axf_result_device(quiet[0]), axf_tensor_device(inputs[0]));
    cr_expect_str_eq(axf_result_device(quiet[1]), "cpu");

    axf_client *first = service.client;
    MUST(axf_connect(&service.client, NULL));
    struct pending load = endless_start();
    progress_await(load, 0);
    for (int i = 0; i < 3; i++) {
        cr_assert_eq(axf_reduce(&loaded, inputs[i], (axf_op[]){AXF_LOGSUMEXP}, 1, NULL, NULL),
                     AXF_OK);
        cr_expect_str_eq(axf_result_device(loaded), axf_result_device(quiet[i]));
        axf_result_release(loaded);
        axf_result_release(quiet[i]);
        axf_tensor_release(inputs[i]);
    }
    endless_cancel(load);
    axf_disconnect(first);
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

CPU_TEST(the_host_is_not_overcommitted)
{
    axf_info *info;
    axf_tensor *tensor;
    MUST(axf_info_get(&info, service.client, NULL));
    int64_t nearly_all = (int64_t)info->devices[0]->memory_total - (1 << 20);
    axf_info_release(info);
    if (nearly_all < sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) - (2 << 20))
        cr_skip_test("a control group limits the daemon to less than the host has");
    axf_tensor_options options = {.size = sizeof options, .device = "cpu"};
    REFUSED(axf_tensor_create(&tensor, service.client, AXF_U8, SHAPE(nearly_all), &options, NULL),
            AXF_ERROR_NO_MEMORY, "memory");
}
