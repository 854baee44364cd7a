// Files on a FUSE mount, whose reads may hang.
#include "kernels/engine/readers.h"
#include "tests/integration/support/service.h"
#include "tests/support/stalling.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

enum {
    ROWS = 2500,
    COLUMNS = 4001, // together, three fetches' worth
    COUNT = ROWS * COLUMNS,
    PERIOD = 1009,
    PATIENCE_MS = 60 * 1000,
};

static pid_t server;

static void mount_open(uid_t owner)
{
    int32_t *values = malloc(COUNT * sizeof *values);
    for (int i = 0; i < COUNT; i++)
        values[i] = i % PERIOD;
    file_write("values", values, COUNT * sizeof *values);
    free(values);
    if ((server = stalling_mount("mount", "values", owner)) < 0)
        cr_skip_test("this machine allows no FUSE mount");
}

static void mount_close(void)
{
    if (server > 0)
        stalling_unmount("mount", server);
    sandbox_close();
}

TestSuite(remote, .init = sandbox_open, .fini = mount_close, .timeout = 300);

static axf_status file_try(axf_tensor **tensor, const char *path, const axf_view *view)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    cr_assert_geq(file, 0, "%s", path);
    const axf_status status = axf_tensor_from_file(tensor, service.client, file, view, NULL);
    close(file);
    return status;
}

static axf_tensor *file_view(const char *path, const axf_view *view)
{
    axf_tensor *tensor;
    MUST(file_try(&tensor, path, view));
    return tensor;
}

static axf_view vector_view(int64_t count)
{
    return (axf_view){AXF_I32, .rank = 1, .shape = {count}, .strides = {sizeof(int32_t)}};
}

static struct pending file_sum_start(const char *path, int64_t count)
{
    const axf_view view = vector_view(count);
    axf_tensor *tensor = file_view(path, &view);
    const struct pending pending = sum_start(tensor);
    axf_tensor_release(tensor);
    return pending;
}

static void sum_expect_ten(struct pending pending)
{
    MUST(axf_wait(pending.request, PATIENCE_MS));
    cr_assert(sum_finish(pending) == 45);
}

// The file is the mask too, since the low byte of a value is sometimes 0.
static axf_result *file_reduce(const char *path, const axf_view *view, int axis, bool masked)
{
    axf_view bytes = *view;
    bytes.dtype = AXF_U8;
    axf_tensor *input = file_view(path, view);
    axf_reduce_options options = {.size = sizeof options,
                                  .axes = &axis,
                                  .axis_count = 1,
                                  .device = service.device,
                                  .parameters = (double[]){0, 0, 0.5},
                                  .mask = masked ? file_view(path, &bytes) : NULL};
    axf_result *result;
    MUST(axf_reduce(&result, input, (axf_op[]){AXF_SUM, AXF_ARGMAX, AXF_QUANTILE},
                    strcmp(service.device, "cpu") == 0 ? 3 : 2, &options, NULL));
    axf_tensor_release(options.mask);
    axf_tensor_release(input);
    return result;
}

static void reductions_compare(const axf_view *view, int axis, bool masked)
{
    axf_result *local = file_reduce("values", view, axis, masked);
    axf_result *remote = file_reduce("mount/sound", view, axis, masked);
    for (size_t op = 0; axf_result_tensor(local, op); op++)
        cr_assert_arr_eq(axf_result_data(local, op), axf_result_data(remote, op),
                         (size_t)view->shape[1 - axis] * sizeof(int64_t), "axis %d, operation %zu",
                         axis, op);
    axf_result_release(remote);
    axf_result_release(local);
}

static void copies_compare(const axf_view *view)
{
    const size_t size = (size_t)(view->shape[0] * view->shape[1]) * sizeof(int32_t);
    char *local = malloc(size), *remote = malloc(size);
    axf_tensor *tensors[] = {file_view("values", view), file_view("mount/sound", view),
                             tensor_make(service.device, AXF_I32, 2, view->shape)};
    MUST(axf_download(local, size, tensors[0], NULL));
    MUST(axf_copy(tensors[2], tensors[1], NULL));
    MUST(axf_download(remote, size, tensors[2], NULL));
    cr_assert_arr_eq(local, remote, size);
    for (int i = 0; i < 3; i++)
        axf_tensor_release(tensors[i]);
    free(remote);
    free(local);
}

static void views_compare(void)
{
    const int64_t row = COLUMNS * sizeof(int32_t);
    const axf_view views[] = {
        {AXF_I32, .rank = 2, .shape = {ROWS, COLUMNS}, .strides = {row, 4}},
        {AXF_I32, .rank = 2, .offset = (ROWS - 1) * row, .shape = {7, ROWS}, .strides = {12, -row}},
        {AXF_I32, AXF_BIG_ENDIAN, .rank = 2, .offset = 1, .shape = {300, 900}, .strides = {row, 8}},
    };
    for (size_t i = 0; i < sizeof views / sizeof *views; i++) {
        reductions_compare(&views[i], 0, false);
        reductions_compare(&views[i], 1, true);
        copies_compare(&views[i]);
    }
    service_close();
}

Test(remote, results_are_those_of_a_local_file)
{
    mount_open(0);
    service_open("cpu");
    views_compare();
}

Test(remote, a_gpu_gives_them_too)
{
    mount_open(0);
    service_open("cuda");
    views_compare();
}

Test(remote, a_hung_read_holds_up_only_its_own_request)
{
    mount_open(0);
    service_open("cpu");
    stalling_set("values", true);
    user_become(USER_FIRST);
    const struct pending hung = file_sum_start("mount/hung", COUNT);
    user_become(0);
    log_await("of user 61001");
    cr_assert(strstr(daemon_log(), "is stalled"), "%s", daemon_log());
    const struct finished status = program_run(ARGUMENTS("axfold", "status"));
    cr_assert(strstr(status.output, "stalled"), "%s", status.output);

    user_become(USER_SECOND);
    sum_expect_ten(file_sum_start("mount/sound", 10));
    user_become(USER_FIRST);
    axf_client *waiting = service.client;
    MUST(axf_connect(&service.client, NULL));
    sum_expect_ten(file_sum_start("mount/sound", 10));
    axf_disconnect(service.client);
    service.client = waiting;

    cr_assert_eq(axf_wait(hung.request, 0), AXF_ERROR_TIMEOUT);
    user_become(0);
    stalling_set("values", false);
    const int64_t rest = COUNT % PERIOD;
    const int64_t sum =
        (int64_t)(COUNT / PERIOD) * (PERIOD * (PERIOD - 1) / 2) + rest * (rest - 1) / 2;
    cr_assert(sum_finish(hung) == sum);
    service_close();
}

Test(remote, hung_reads_are_cancelled_and_cost_a_user_only_so_many_threads)
{
    mount_open(0);
    service_open("cpu");
    sum_expect_ten(file_sum_start("values", 10));
    const int threads = daemon_thread_count();
    stalling_set("values", true);
    user_become(USER_FIRST);
    const axf_view view = vector_view(10);
    axf_tensor *tensor;
    axf_status status;
    for (int files = 0; (status = file_try(&tensor, "mount/hung", &view)) == AXF_OK; files++) {
        cr_assert_lt(files, 10 * (OWNER_MAX_READERS + OWNER_MAX_CLOSING));
        const struct pending hung = sum_start(tensor);
        cr_assert_eq(axf_wait(hung.request, 10), AXF_ERROR_TIMEOUT);
        endless_cancel(hung);
        axf_tensor_release(tensor);
    }
    REFUSED(status, AXF_ERROR_LIMIT, "files hang");
    sum_expect_ten(file_sum_start("values", 10));
    user_become(USER_SECOND);
    sum_expect_ten(file_sum_start("mount/sound", 10));

    user_become(0);
    count_await(daemon_thread_count, threads + OWNER_MAX_READERS + 1, "threads");
    stalling_set("values", false);
    count_await(daemon_thread_count, threads + 1, "threads");
    user_become(USER_FIRST);
    sum_expect_ten(file_sum_start("mount/hung", 10));
    service_close();
}

Test(remote, a_mount_that_fails_is_an_error_of_its_request)
{
    mount_open(0);
    service_open("cpu");
    stalling_set("values", true);
    const struct pending hung = file_sum_start("mount/hung", COUNT);
    kill(server, SIGKILL);
    cr_assert_eq(axf_wait(hung.request, PATIENCE_MS), AXF_ERROR_IO, "%s",
                 axf_message(service.client));
    pending_release(hung);
    service_close();
}

Test(remote, a_mount_that_admits_only_its_user_is_read)
{
    mount_open(USER_FIRST);
    service_open("cpu");
    cr_assert_neq(access("mount/sound", R_OK), 0);
    user_become(USER_FIRST);
    // FUSE compares the real and saved ids too.
    const pid_t child = fork();
    if (child == 0) {
        cr_assert(seteuid(0) == 0 && setgid(USER_FIRST) == 0 && setuid(USER_FIRST) == 0);
        MUST(axf_connect(&service.client, NULL));
        _exit(sum_finish(file_sum_start("mount/sound", 10)) != 45);
    }
    cr_assert_eq(program_wait(child), 0);
    service_close();
}
