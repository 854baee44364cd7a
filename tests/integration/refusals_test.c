// Bad input through the library gets an error that names its cause, and the daemon goes on.
#include "tests/integration/support/service.h"

#include <fcntl.h>
#include <unistd.h>

static axf_status reduce_try(axf_tensor *input, axf_op op, axf_reduce_options options)
{
    axf_result *result;
    options.size = sizeof options;
    axf_status status = axf_reduce(&result, input, &op, 1, &options, NULL);
    cr_expect_eq(result != NULL, status == AXF_OK);
    axf_result_release(result);
    return status;
}

#define REDUCE(input, op, ...) reduce_try(input, op, (axf_reduce_options){__VA_ARGS__})

SERVICE_TEST(bad_requests_are_refused)
{
    axf_tensor *input = tensor_make(service.device, AXF_F32, SHAPE(3, 4));
    axf_tensor *empty = tensor_make(service.device, AXF_F32, SHAPE(3, 0));
    axf_tensor *small = tensor_make(service.device, AXF_F32, SHAPE(2));
    int axes[] = {2, -3, 1, -1};

    REFUSED(REDUCE(input, AXF_SUM, .axes = axes, .axis_count = 1), AXF_ERROR_INVALID, "axis 2");
    REFUSED(REDUCE(input, AXF_SUM, .axes = axes + 1, .axis_count = 1), AXF_ERROR_INVALID,
            "axis -3");
    REFUSED(REDUCE(input, AXF_SUM, .axes = axes + 2, .axis_count = 2), AXF_ERROR_INVALID, "axis");
    REFUSED(REDUCE(input, (axf_op)999, 0), AXF_ERROR_INVALID, "999");
    REFUSED(REDUCE(input, AXF_SUM, .device = "cuda:99"), AXF_ERROR_NO_DEVICE, "cuda:99");
    REFUSED(REDUCE(input, AXF_SUM, .axes = axes + 2, .axis_count = 1, .outputs = &small),
            AXF_ERROR_INVALID, "sum");
    REFUSED(REDUCE(empty, AXF_MIN, 0), AXF_ERROR_INVALID, "min");
    REFUSED(REDUCE(empty, AXF_ARGMAX, .axes = axes + 2, .axis_count = 1), AXF_ERROR_INVALID,
            "argmax");
    REFUSED(axf_copy(small, input, NULL), AXF_ERROR_INVALID, "shape");

    axf_tensor *outside;
    axf_view view = {.dtype = AXF_F32, .rank = 1, .offset = 1, .shape = {12}, .strides = {4}};
    REFUSED(axf_tensor_from_view(&outside, input, &view), AXF_ERROR_INVALID, "48");
    axf_tensor_release(small);
    axf_tensor_release(empty);
    axf_tensor_release(input);
}

CPU_TEST(a_result_needs_a_place)
{
    axf_client *client = service.client;
    axf_tensor *tensor = tensor_make("cpu", AXF_F32, SHAPE(3));
    REFUSED(axf_tensor_from_name(NULL, client, "name", NULL), AXF_ERROR_INVALID, "result");
    REFUSED(axf_name_list_get(NULL, client, NULL), AXF_ERROR_INVALID, "result");
    REFUSED(axf_export_get(NULL, tensor, NULL), AXF_ERROR_INVALID, "result");
    REFUSED(axf_info_get(NULL, client, NULL), AXF_ERROR_INVALID, "result");
    REFUSED(axf_event_list_get(NULL, client, NULL, NULL), AXF_ERROR_INVALID, "result");
    axf_info *info = &(axf_info){0};
    cr_expect(axf_info_get(&info, NULL, NULL) == AXF_ERROR_INVALID && !info);
    axf_tensor_release(tensor);
}

CPU_TEST(a_named_device_is_never_replaced)
{
    axf_tensor *input = tensor_make(NULL, AXF_F32, SHAPE(3));
    REFUSED(REDUCE(input, AXF_SUM, .device = "cuda"), AXF_ERROR_NO_DEVICE, "cuda");
    axf_tensor_release(input);
}

SERVICE_TEST(running_out_of_memory_fails_that_request_alone)
{
    axf_tensor *kept = tensor_make(service.device, AXF_I32, SHAPE(1000)), *huge;
    axf_tensor_options options = {.size = sizeof options, .device = service.device};
    MUST(axf_fill(kept, &(int32_t){3}, NULL));
    REFUSED(
        axf_tensor_create(&huge, service.client, AXF_U8, SHAPE(INT64_C(1) << 50), &options, NULL),
        AXF_ERROR_NO_MEMORY, "memory");
    cr_expect(tensor_sum(kept) == 3000);
    axf_tensor_release(kept);
}

SERVICE_TEST(a_file_that_shrinks_is_an_error)
{
    axf_tensor *input;
    axf_view view;
    int64_t bytes = 40 << 20;
    int file = open("input", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    cr_assert(file >= 0 && ftruncate(file, bytes) == 0);
    MUST(axf_view_init(&view, AXF_U8, 1, &bytes));
    MUST(axf_tensor_from_file(&input, service.client, file, &view, NULL));
    cr_expect(tensor_sum(input) == 0);

    cr_assert_eq(ftruncate(file, bytes - 1), 0);
    REFUSED(REDUCE(input, AXF_SUM, .device = service.device), AXF_ERROR_IO, "file");
    axf_tensor_release(input);
    REFUSED(axf_tensor_from_file(&input, service.client, file, &view, NULL), AXF_ERROR_INVALID,
            "41943039");
    close(file);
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

CPU_TEST(the_library_raises_no_signal_at_a_file_size_limit)
{
    struct finished run = program_run(ARGUMENTS("sh", "-c", "ulimit -f 1; axfold-example"));
    cr_expect(run.status == 1 && strstr(run.errors, "File too large"), "%s", run.errors);
}
