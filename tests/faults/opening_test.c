// When the daemon takes a GPU that no setting names, and when it gives it back.
#include "tests/faults/faulty.h"

#include <unistd.h>

TestSuite(gpu_opening, .init = sandbox_open, .fini = sandbox_close, .timeout = 300);

static void daemon_prepare(const char *config)
{
    faulty_require_gpu();
    faulty_prepare();
    service_open_with(
        &(struct daemon_options){.program = "axfoldd-faulty", .device = "auto", .config = config});
    service.device = "cuda";
}

static int context_count(void)
{
    return daemon_faults->gpu_has_context;
}

Test(gpu_opening, work_for_the_cpu_loads_no_driver_and_status_opens_no_gpu)
{
    daemon_prepare(NULL);
    file_write("table.csv", "1,2\n3,4\n", 8);
    cr_assert_eq(program_run(ARGUMENTS("axfold", "describe", "table.csv")).status, 0);
    axf_tensor *shared = tensor_make(NULL, AXF_F16, SHAPE(1 << 18));
    axf_result *result;
    MUST(axf_reduce(&result, shared, &(axf_op){AXF_LOGSUMEXP}, 1, NULL, NULL));
    axf_result_release(result);
    axf_tensor_release(shared);
    cr_assert(!daemon_faults->gpu_listed);

    cr_assert(strstr(program_run(ARGUMENTS("axfold", "status")).output, "a mock GPU"));
    cr_assert(!daemon_faults->gpu_has_context);
    service_close();
}

Test(gpu_opening, an_idle_gpu_is_given_back_and_taken_again)
{
    daemon_prepare("[daemon]\ngpu_idle = 0.01\n");
    axf_tensor *shared = tensor_make(NULL, AXF_I32, SHAPE(1 << 20));
    for (int turn = 1; turn <= 2; turn++) {
        MUST(axf_fill(shared, &turn, NULL));
        cr_assert(tensor_sum(shared) == turn << 20);
        count_await(context_count, 0, "contexts");
        cr_assert_eq(daemon_faults->gpu_block_count, 0);
    }
    axf_tensor_release(shared);
    service_close();
    cr_assert(!daemon_faults->gpu_has_context, "the region was unpinned after the GPU had closed");
}

Test(gpu_opening, a_tensor_keeps_its_gpu_open)
{
    daemon_prepare("[daemon]\ngpu_idle = 0.01\n");
    axf_tensor *resident = tensor_filled(1000, 7);
    sleep(3);
    cr_assert(daemon_faults->gpu_has_context && tensor_sum(resident) == 7000);
    axf_tensor_release(resident);
    log_await("cuda:0 was idle, and is closed");
    service_close();
}

Test(gpu_opening, others_go_on_while_it_opens_and_its_request_can_be_cancelled)
{
    daemon_prepare(NULL);
    daemon_faults->gpu_slow = true;
    axf_tensor *shared = tensor_make(NULL, AXF_I32, SHAPE(10));
    const struct pending cancelled = sum_start(shared), first = sum_start(shared);
    axf_request *behind;
    MUST(axf_fill(shared, &(int32_t){1}, &behind));
    cr_assert_eq(program_run(ARGUMENTS("axfold", "status")).status, 0);
    endless_cancel(cancelled);
    daemon_faults->gpu_slow = false;
    cr_assert(sum_finish(first) == 0, "a later request went first");
    MUST(axf_wait(behind, -1));
    axf_request_release(behind);
    axf_tensor_release(shared);
    service_close();
}

Test(gpu_opening, a_gpu_that_another_process_has_is_missing_until_it_is_free)
{
    daemon_prepare(NULL);
    daemon_faults->gpu_taken = true;
    axf_tensor *anywhere = tensor_make("auto", AXF_I32, SHAPE(10));
    cr_assert_str_eq(axf_tensor_device(anywhere), "cpu");
    file_write("table.csv", "1,2\n", 4);
    cr_assert(strstr(program_run(ARGUMENTS("axfold", "put", "x", "table.csv", "--json")).output,
                     "\"device\":\"cpu\""));
    REFUSED(sum_try(anywhere), AXF_ERROR_NO_DEVICE, "busy or unavailable");
    daemon_faults->gpu_taken = false;
    while (sum_try(anywhere) == AXF_ERROR_NO_DEVICE)
        usleep(50 * 1000);
    cr_assert(tensor_sum(anywhere) == 0);
    axf_tensor_release(anywhere);
    service_close();
}

Test(gpu_opening, one_that_the_settings_name_is_open_all_along_or_the_daemon_fails)
{
    faulty_open("cuda");
    cr_assert(daemon_faults->gpu_has_context);
    service_close();
    daemon_faults->gpu_taken = true;
    const struct finished run = program_run(ARGUMENTS("axfoldd-faulty", "--device=cuda"));
    cr_assert(run.status == 2 && strstr(run.errors, "cuda:0 is not available"), "%s", run.errors);
}
