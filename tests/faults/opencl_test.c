// Which OpenCL devices serve, several at once, and what follows when one fails. These need PoCL.
#include "tests/faults/faulty.h"

#include <glob.h>
#include <unistd.h>

enum {
    SIDE = 700
};

static void suite_open(void)
{
    sandbox_open();
    opencl_prepare();
    setenv("OCL_ICD_VENDORS", "pocl.icd", 1);
    // PoCL's compiler leaks, and gives its threads signal stacks that ASan would try to unmap.
    leaks_allow("leak:libpocl\nleak:libLLVM\nleak:libclang-cpp\nleak:libstdc++\n");
    // Up to LLVM 16, the leak check can misjudge a loaded library's thread-local data, and crash.
    setenv("ASAN_OPTIONS", "use_sigaltstack=0:intercept_tls_get_addr=0", 1);
    faulty_prepare();
}

TestSuite(pocl, .init = suite_open, .fini = sandbox_close, .timeout = 600);

// Skips the test where there is no PoCL.
static void daemon_prepare(const char *devices)
{
    service_open_with(&(struct daemon_options){.program = "axfoldd-faulty", .device = devices});
    service.device = "opencl";
    program_run(ARGUMENTS("axfold", "status"));
    if (strstr(daemon_log(), "axfoldd: opencl: "))
        device_missing("opencl", daemon_log());
}

static void auto_expect(const char *device)
{
    axf_tensor *tensor = tensor_make("auto", AXF_I32, SHAPE(1));
    cr_assert_str_eq(axf_tensor_device(tensor), device);
    axf_tensor_release(tensor);
}

static void absence_expect(const char *cause)
{
    axf_tensor *tensor = tensor_make(NULL, AXF_I32, SHAPE(1));
    REFUSED(sum_try(tensor), AXF_ERROR_NO_DEVICE, cause);
    axf_tensor_release(tensor);
    service.device = "cpu";
    service_close();
}

Test(pocl, a_cpu_serves_only_by_name)
{
    daemon_prepare("auto");
    absence_expect("it is a CPU");
    daemon_prepare("opencl");
    auto_expect("cpu");
    service_close();
}

Test(pocl, auto_takes_a_gpu_if_cuda_has_none)
{
    daemon_faults->opencl_is_gpu = daemon_faults->gpu_taken = true;
    daemon_prepare("auto");
    auto_expect("opencl:0");
    service_close();
}

Test(pocl, one_card_is_not_listed_twice)
{
    faulty_require_gpu();
    daemon_faults->opencl_is_gpu = daemon_faults->opencl_is_mock_gpu = true;
    daemon_prepare("auto");
    auto_expect("cuda:0");
    absence_expect("under another name");
}

Test(pocl, one_without_f64_is_left_out)
{
    daemon_faults->opencl_is_gpu = daemon_faults->opencl_lacks_f64 = true;
    daemon_prepare("auto");
    absence_expect("lacks f64");
}

Test(pocl, a_tensor_beyond_its_largest_buffer_is_refused)
{
    setenv("POCL_MEMORY_LIMIT", "1", 1); // GiB, of which a buffer has a quarter
    daemon_prepare("opencl");
    axf_tensor *tensor;
    axf_tensor_options options = {.size = sizeof options, .device = "opencl"};
    REFUSED(axf_tensor_create(&tensor, service.client, AXF_U8, SHAPE(600 << 20), &options, NULL),
            AXF_ERROR_NO_MEMORY, "its largest buffer");
    service_close();
}

static void loss_expect(_Atomic bool *fault)
{
    daemon_prepare("opencl");
    axf_tensor *tensor = tensor_filled(10, 1);
    *fault = true;
    REFUSED(sum_try(tensor), AXF_ERROR_DEVICE_LOST, "opencl:0");
    cr_assert_eq(daemon_wait(), 1);
    axf_tensor_release(tensor);
    axf_disconnect(service.client);
}

Test(pocl, a_lost_device_ends_the_daemon)
{
    loss_expect(&daemon_faults->opencl_lost);
}

Test(pocl, a_device_that_skips_commands_is_lost)
{
    loss_expect(&daemon_faults->opencl_skips_reads);
}

Test(pocl, a_build_holds_up_only_its_own_client)
{
    daemon_prepare("opencl");
    axf_tensor *known = tensor_filled(10, 1);
    cr_assert(tensor_sum(known) == 10);
    axf_client *first = service.client;
    MUST(axf_connect(&service.client, NULL));
    daemon_faults->opencl_builds_hang = true;
    axf_tensor *unknown = tensor_make(NULL, AXF_U8, SHAPE(10));
    const struct pending waiting = sum_start(unknown);
    cr_assert_eq(axf_wait(waiting.request, 100), AXF_ERROR_TIMEOUT);
    axf_client *second = service.client;
    service.client = first;
    cr_assert(tensor_sum(known) == 10);
    daemon_faults->opencl_builds_hang = false;
    cr_assert(sum_finish(waiting) == 0);
    axf_tensor_release(unknown);
    axf_tensor_release(known);
    axf_disconnect(second);
    service_close();
}

// Returns how many programs a new daemon built from source for a sum.
static int64_t builds_count(void)
{
    daemon_faults->opencl_source_count = 0;
    daemon_prepare("opencl");
    axf_tensor *tensor = tensor_filled(10, 1);
    cr_assert(tensor_sum(tensor) == 10);
    axf_tensor_release(tensor);
    service_close();
    return daemon_faults->opencl_source_count;
}

Test(pocl, programs_are_kept_on_disk_unless_they_are_damaged)
{
    setenv("CACHE_DIRECTORY", sandbox_folder(), 1);
    cr_assert_eq(builds_count(), 2);
    cr_assert_eq(builds_count(), 0);
    glob_t found;
    cr_assert(glob("opencl/*", 0, NULL, &found) == 0 && found.gl_pathc == 2);
    cr_assert_eq(truncate(found.gl_pathv[0], 1000), 0);
    globfree(&found);
    cr_assert_eq(builds_count(), 1);

    daemon_prepare("opencl");
    daemon_faults->opencl_builds_fail = true;
    axf_tensor *tensor = tensor_make(NULL, AXF_U8, SHAPE(10));
    REFUSED(sum_try(tensor), AXF_ERROR_UNSUPPORTED, "as asked");
    axf_tensor_release(tensor);
    service_close();
}

// Takes the place of `from`. If it `scatters`, it has every other column, as rows.
static axf_tensor *columns_copy(axf_tensor *from, const char *device, bool scatters)
{
    axf_view view = *axf_tensor_view(from);
    if (scatters)
        view = (axf_view){AXF_I32, .rank = 2, .shape = {view.shape[1] / 2, view.shape[0]},
                          .strides = {2 * view.strides[1], view.strides[0]}};
    axf_tensor *source, *copy = tensor_make(device, AXF_I32, 2, view.shape);
    MUST(axf_tensor_from_view(&source, from, &view));
    MUST(axf_copy(copy, source, NULL));
    axf_tensor_release(source);
    axf_tensor_release(from);
    return copy;
}

static void copies_check(const char *from, const char *to)
{
    for (int scatters = 0; scatters < 2; scatters++) {
        axf_tensor *host = tensor_make(NULL, AXF_I32, SHAPE(SIDE, SIDE));
        for (int32_t i = 0; i < SIDE * SIDE; i++)
            ((int32_t *)axf_tensor_data(host))[i] = i;
        host =
            columns_copy(columns_copy(columns_copy(host, from, false), to, scatters), NULL, false);
        const int32_t *found = axf_tensor_data(host);
        int wrong = 0;
        for (int32_t i = 0; i < axf_tensor_count(host); i++)
            wrong += found[i] != (scatters ? i % SIDE * SIDE + i / SIDE * 2 : i);
        cr_expect_eq(wrong, 0, "from %s to %s, %d are wrong", from, to, wrong);
        axf_tensor_release(host);
    }
}

static void merge_check(const char *from, const char *to)
{
    axf_state *states[2];
    for (int i = 0; i < 2; i++) {
        service.device = i ? from : to;
        axf_reduce_options options = {.size = sizeof options, .device = service.device};
        axf_tensor *batch = tensor_filled(100, 1 + i);
        MUST(axf_state_create(&states[i], service.client, AXF_I32, SHAPE(AXF_UNKNOWN_EXTENT),
                              &(axf_op){AXF_SUM}, 1, &options, NULL));
        MUST(axf_state_add(states[i], batch, NULL, NULL));
        axf_tensor_release(batch);
    }
    axf_saved_state *saved;
    axf_result *result;
    MUST(axf_state_save(&saved, states[1], NULL));
    MUST(axf_state_merge(states[0], saved->data, saved->size, NULL, NULL));
    MUST(axf_state_finish(&result, states[0], NULL, NULL));
    cr_expect(result_element(result, 0, 0) == 300 && strcmp(axf_result_device(result), to) == 0);
    axf_result_release(result);
    axf_saved_state_release(saved);
    axf_state_release(states[0]);
    axf_state_release(states[1]);
}

Test(pocl, tensors_and_states_pass_between_devices_of_any_kind)
{
    static const char *const devices[] = {"opencl:0", "opencl:1", "cuda:0"};
    setenv("POCL_DEVICES", "pthread pthread", 1);
    daemon_prepare(HAS_MOCK_GPU ? "opencl:0,opencl:1,cuda" : "opencl:0,opencl:1");
    for (int from = 0; from < 2 + HAS_MOCK_GPU; from++) {
        for (int to = 0; to < 2 + HAS_MOCK_GPU; to++) {
            copies_check(devices[from], devices[to]);
            merge_check(devices[from], devices[to]);
        }
    }
    service_close();
}
