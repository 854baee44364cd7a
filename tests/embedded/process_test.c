// The embedded engine as a guest in its caller's process. No daemon runs.
#include "tests/integration/support/service.h"
#include "tests/support/memory.h"

#include <dirent.h>
#include <fenv.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SMALL = 1000,
    LARGE = 4 << 20,
    CALLERS = 6
};

static int32_t *ones;

static void process_open(void)
{
    sandbox_open();
    unsetenv("AXFOLD_NUM_THREADS");
    unsetenv("OMP_NUM_THREADS");
    service.device = "cpu";
    MUST(axf_connect(&service.client, &(axf_connect_options){.size = sizeof(axf_connect_options),
                                                             .flags = AXF_CONNECT_LAZY}));
    ones = memory_take(LARGE, sizeof *ones);
    for (int i = 0; i < LARGE; i++)
        ones[i] = 1;
}

static void process_close(void)
{
    free(ones);
    axf_disconnect(service.client);
    sandbox_close();
}

TestSuite(process, .init = process_open, .fini = process_close, .timeout = 120);

// With a client of its own, so that any thread or child may call it. It gives -1 for a failure.
static int64_t ones_sum(int64_t count)
{
    axf_connect_options lazy = {.size = sizeof lazy, .flags = AXF_CONNECT_LAZY};
    axf_client *client;
    axf_tensor *tensor = NULL;
    axf_result *result = NULL;
    axf_view view;
    bool done =
        axf_connect(&client, &lazy) == AXF_OK &&
        axf_view_init(&view, AXF_I32, SHAPE(count)) == AXF_OK &&
        axf_tensor_from_memory(&tensor, client, ones, LARGE * sizeof *ones, &view) == AXF_OK &&
        axf_reduce(&result, tensor, (axf_op[]){AXF_SUM}, 1, NULL, NULL) == AXF_OK;
    const int64_t sum = done ? *(const int64_t *)axf_result_data(result, 0) : -1;
    axf_result_release(result);
    axf_tensor_release(tensor);
    axf_disconnect(client);
    return sum;
}

static int thread_count(void)
{
    DIR *tasks = opendir("/proc/self/task");
    cr_assert_not_null(tasks);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(tasks));)
        count += entry->d_name[0] != '.';
    closedir(tasks);
    return count;
}

Test(process, the_pool_starts_for_the_first_large_input_and_within_its_limit)
{
    const int before = thread_count(), most = axf_threads_get();
    cr_expect_eq(ones_sum(SMALL), SMALL);
    cr_expect_eq(thread_count(), before);
    axf_threads_set(1);
    cr_expect_eq(ones_sum(LARGE), LARGE);
    cr_expect_eq(thread_count(), before);
    axf_threads_set(0);
    cr_expect_eq(ones_sum(LARGE), LARGE);
    cr_expect_eq(thread_count(), before + most - 1);
}

Test(process, its_own_variable_comes_before_openmps)
{
    const int most = axf_threads_get();
    setenv("OMP_NUM_THREADS", "1,4", true);
    cr_expect_eq(axf_threads_get(), 1);
    setenv("AXFOLD_NUM_THREADS", "100000", true);
    cr_expect_eq(axf_threads_get(), most);
}

Test(process, a_child_reduces_without_its_parents_threads)
{
    cr_assert_eq(ones_sum(LARGE), LARGE);
    const pid_t child = fork();
    if (child == 0)
        _exit(ones_sum(LARGE) != LARGE);
    cr_expect_eq(program_wait(child), 0);
    cr_expect_eq(ones_sum(LARGE), LARGE);
}

static void *sums_repeat(void *wrong)
{
    for (int64_t count = LARGE; count > 0; count /= 2)
        *(int *)wrong += ones_sum(count) != count;
    return NULL;
}

Test(process, threads_with_small_stacks_share_the_pool)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    cr_assert_eq(pthread_attr_setstacksize(&attributes, 256 << 10), 0);
    pthread_t threads[CALLERS];
    int wrong[CALLERS] = {0};
    for (int i = 0; i < CALLERS; i++)
        cr_assert_eq(pthread_create(&threads[i], &attributes, sums_repeat, &wrong[i]), 0);
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(threads[i], NULL);
        cr_expect_eq(wrong[i], 0);
    }
    pthread_attr_destroy(&attributes);
}

Test(process, the_callers_rounding_changes_no_result_and_is_kept)
{
    axf_view view;
    axf_tensor *tensor;
    axf_result *result;
    const double values[] = {1, 0, 0};
    MUST(axf_view_init(&view, AXF_F64, SHAPE(3)));
    MUST(axf_tensor_from_memory(&tensor, service.client, values, sizeof values, &view));
    fesetround(FE_UPWARD);
    MUST(axf_reduce(&result, tensor, (axf_op[]){AXF_MEAN}, 1, NULL, NULL));
    cr_expect_eq(fegetround(), FE_UPWARD);
    fesetround(FE_TONEAREST);
    cr_expect_eq(*(const double *)axf_result_data(result, 0), 0x1.5555555555555p-2);
    axf_result_release(result);
    axf_tensor_release(tensor);
}

Test(process, only_writable_memory_apart_from_the_input_takes_a_result)
{
    int64_t values[] = {1, 2, 3, 4, 0, 0};
    axf_view matrix, row;
    MUST(axf_view_init(&matrix, AXF_I64, SHAPE(2, 2)));
    MUST(axf_view_init(&row, AXF_I64, SHAPE(2)));
    axf_wrap_options writable = {.size = sizeof writable, .flags = AXF_WRAP_WRITABLE};
    axf_tensor *input, *outputs[3];
    MUST(axf_tensor_wrap(&input, service.client, values, sizeof values, &matrix, NULL));
    MUST(axf_tensor_wrap(&outputs[0], service.client, values + 4, 16, &row, NULL));
    MUST(axf_tensor_wrap(&outputs[1], service.client, values + 3, 16, &row, &writable));
    MUST(axf_tensor_wrap(&outputs[2], service.client, values + 4, 16, &row, &writable));
    for (int i = 0; i < 3; i++) {
        axf_reduce_options options = {
            .size = sizeof options, .axes = &(int){0}, .axis_count = 1, .outputs = &outputs[i]};
        cr_expect_eq(axf_reduce(NULL, input, (axf_op[]){AXF_SUM}, 1, &options, NULL),
                     i < 2 ? AXF_ERROR_INVALID : AXF_OK, "%d: %s", i, axf_message(service.client));
        axf_tensor_release(outputs[i]);
    }
    cr_expect_arr_eq(values, ((int64_t[]){1, 2, 3, 4, 4, 6}), sizeof values);
    axf_tensor_release(input);
}

Test(process, a_lazy_client_meets_the_missing_daemon_when_it_needs_one)
{
    axf_tensor *tensor;
    REFUSED(axf_tensor_from_name(&tensor, service.client, "x", NULL), AXF_ERROR_NO_DAEMON,
            "test.sock");
    daemon_start("cpu");
    REFUSED(axf_tensor_from_name(&tensor, service.client, "x", NULL), AXF_ERROR_NOT_FOUND, "x");
}
