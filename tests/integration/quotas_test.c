// Each limit: that it refuses by name, binds one user alone, and is refunded.
#include "tests/integration/support/wire.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    MIB = 1 << 20
};

static axf_status bytes_make(axf_tensor **tensor, const char *device, int64_t bytes)
{
    axf_tensor_options options = {.size = sizeof options, .device = device};
    return axf_tensor_create(tensor, service.client, AXF_U8, 1, &bytes, &options, NULL);
}

static axf_status resident_make(axf_tensor **tensor)
{
    return bytes_make(tensor, service.device, 1);
}

static axf_status shared_make(axf_tensor **tensor)
{
    axf_status status = bytes_make(tensor, NULL, MIB);
    if (status == AXF_OK)
        cr_expect(tensor_sum(*tensor) == 0);
    return status;
}

static axf_status file_make(axf_tensor **tensor)
{
    int file = memfd_create("file", MFD_CLOEXEC);
    cr_assert(file >= 0 && ftruncate(file, 1) == 0);
    axf_view view = {.dtype = AXF_U8};
    axf_status status = axf_tensor_from_file(tensor, service.client, file, &view, NULL);
    close(file);
    return status;
}

// `config` has room for exactly two of what `make` makes.
static void limit_try(const char *config, axf_status (*make)(axf_tensor **), const char *refusal)
{
    service_configure(config);
    axf_tensor *held[2][2];
    axf_tensor *spare;
    for (int i = 0; i < 2; i++) {
        user_become(USER_FIRST + i);
        MUST(make(&held[i][0]));
        MUST(make(&held[i][1]));
        REFUSED(make(&spare), AXF_ERROR_LIMIT, refusal);
    }
    for (int i = 0; i < 2; i++) {
        user_become(USER_FIRST + i);
        for (int round = 0; round < 100; round++) {
            axf_tensor_release(held[i][0]);
            MUST(make(&held[i][0]));
        }
        REFUSED(make(&spare), AXF_ERROR_LIMIT, refusal);
        axf_tensor_release(held[i][0]);
        axf_tensor_release(held[i][1]);
    }
}

SERVICE_TEST(device_memory_is_limited_with_its_padding)
{
    limit_try("[limits]\ndevice_memory = 1K\n", resident_make, "device_memory = 1K");
}

CPU_TEST(shared_memory_is_limited_though_it_is_all_holes)
{
    limit_try("[limits]\nshared_memory = 2M\n", shared_make, "shared_memory = 2M");
}

CPU_TEST(shared_regions_are_limited)
{
    limit_try("[limits]\nshared_regions = 2\n", shared_make, "shared_regions = 2");
}

CPU_TEST(descriptors_are_limited)
{
    limit_try("[limits]\ndescriptors = 2\n", file_make, "descriptors = 2");
}

CPU_TEST(handles_are_limited)
{
    limit_try("[limits]\nhandles = 2\n", resident_make, "handles = 2");
}

CUDA_TEST(an_exportable_buffer_costs_its_whole_page)
{
    service_configure("[limits]\ndevice_memory = 3M\n");
    axf_tensor *first, *second, *other;
    axf_tensor_options options = {sizeof options, "cuda", AXF_TENSOR_EXPORTABLE};
    MUST(axf_tensor_create(&first, service.client, AXF_U8, SHAPE(1), &options, NULL));
    REFUSED(axf_tensor_create(&second, service.client, AXF_U8, SHAPE(1), &options, NULL),
            AXF_ERROR_LIMIT, "on cuda:0");
    axf_info *info;
    MUST(axf_info_get(&info, service.client, NULL));
    cr_expect_eq(info->devices[1]->memory_used, 2 * (uint64_t)MIB);
    axf_info_release(info);
    MUST(bytes_make(&other, "cpu", 3 * (int64_t)MIB));
    axf_tensor_release(other);
    axf_tensor_release(first);
}

SERVICE_TEST(states_and_scratch_memory_are_charged)
{
    service_configure("[limits]\ndevice_memory = 1M\n");
    axf_reduce_options options = {
        .size = sizeof options, .axes = (int[]){0}, .axis_count = 1, .device = service.device};
    const axf_op ops[] = {AXF_VAR, AXF_LOGSUMEXP};
    axf_state *state;
    REFUSED(
        axf_state_create(&state, service.client, AXF_F32, SHAPE(2, MIB), ops, 2, &options, NULL),
        AXF_ERROR_LIMIT, "device_memory");

    // Columns that pass through many chunks, whose states are kept meanwhile.
    axf_view view;
    MUST(axf_view_init(&view, AXF_F32, SHAPE(1 << 16, 1 << 16)));
    axf_tensor *file = endless_make(), *columns;
    MUST(axf_tensor_from_view(&columns, file, &view));
    axf_result *result;
    REFUSED(axf_reduce(&result, columns, ops, 2, &options, NULL), AXF_ERROR_LIMIT, "device_memory");

    cr_assert(daemon_reload("[limits]\ndevice_memory = 64M\n"));
    struct pending pending;
    MUST(axf_reduce(&pending.result, columns, ops, 2, &options, &pending.request));
    axf_tensor *whole;
    endless_cancel(pending);
    MUST(bytes_make(&whole, service.device, 64 * (int64_t)MIB));
    axf_tensor_release(whole);
    axf_tensor_release(columns);
    axf_tensor_release(file);
}

CPU_TEST(names_are_limited_and_stay_charged)
{
    service_configure("[limits]\nnames = 1\ndevice_memory = 1M\n");
    axf_tensor *tensor;
    MUST(bytes_make(&tensor, "cpu", MIB));
    MUST(axf_name_set(tensor, "a", NULL, NULL));
    REFUSED(axf_name_set(tensor, "b", NULL, NULL), AXF_ERROR_LIMIT, "names = 1");
    MUST(axf_name_set(tensor, "a", NULL, NULL));
    axf_tensor_release(tensor);

    service_reconnect(NULL);
    REFUSED(resident_make(&tensor), AXF_ERROR_LIMIT, "device_memory = 1M");
    MUST(axf_name_remove(service.client, "a", NULL));
    MUST(resident_make(&tensor));
    MUST(axf_name_set(tensor, "b", NULL, NULL));
    axf_tensor_release(tensor);
}

CPU_TEST(a_borrower_pays_for_what_its_owner_has_let_go)
{
    service_configure("[limits]\ndevice_memory = 1M\n");
    axf_tensor *tensor, *borrowed;
    user_become(USER_FIRST);
    MUST(bytes_make(&tensor, "cpu", MIB));
    axf_name_options sharing = {.size = sizeof sharing, .flags = AXF_NAME_SHARE};
    MUST(axf_name_set(tensor, "a", &sharing, NULL));
    axf_tensor_release(tensor);

    user_become(USER_SECOND);
    MUST(axf_tensor_from_name(&borrowed, service.client, "61001/a", NULL));
    MUST(bytes_make(&tensor, "cpu", MIB));
    axf_tensor_release(tensor);

    user_become(USER_FIRST);
    MUST(axf_name_remove(service.client, "a", NULL));
    MUST(bytes_make(&tensor, "cpu", MIB));
    axf_tensor_release(tensor);

    user_become(USER_SECOND);
    REFUSED(resident_make(&tensor), AXF_ERROR_LIMIT, "user 61002 has 1M");
    axf_tensor_release(borrowed);
    MUST(bytes_make(&tensor, "cpu", MIB));
    axf_tensor_release(tensor);
}

CPU_TEST(requests_are_limited_over_all_connections)
{
    service_configure("[limits]\nrequests = 2\n");
    user_become(USER_FIRST);
    int other = wire_open();
    axf_tensor *endless = endless_make();
    struct pending first = sum_start(endless), second = sum_start(endless);
    progress_await(first, 0);
    struct sum sum;
    sum_init(&sum);
    EXPECT_REFUSAL(sum_exchange(other, &sum, -1), LIMIT, "requests = 2");

    user_become(USER_SECOND);
    int stranger = wire_open();
    cr_expect_eq(sum_exchange(stranger, &sum, -1).value, 10);

    user_become(USER_FIRST);
    endless_cancel(first);
    for (int i = 0; i < 3; i++)
        cr_expect_eq(sum_exchange(other, &sum, -1).value, 10);
    endless_cancel(second);
    axf_tensor_release(endless);
    close(other);
    close(stranger);
}

CPU_TEST(a_refused_connection_learns_why)
{
    service_configure("[limits]\nconnections = 2\n");
    user_become(USER_FIRST);
    int second = wire_open();
    axf_client *third;
    cr_expect_eq(axf_connect(&third, NULL), AXF_ERROR_LIMIT);
    cr_expect(strstr(axf_message(third), "connections = 2"), "%s", axf_message(third));
    axf_disconnect(third);
    user_become(USER_SECOND);

    user_become(USER_FIRST);
    close(second);
    (void)daemon_job_count(); // by its answer the daemon has seen the other go
    close(wire_open());
}

CPU_TEST(a_lower_limit_takes_nothing_away)
{
    service_configure("[limits]\nhandles = 5\n");
    axf_tensor *first = tensor_filled(2, 3), *second = tensor_filled(2, 4), *third;
    cr_assert(daemon_reload("[limits]\nhandles = 1\n"));
    REFUSED(resident_make(&third), AXF_ERROR_LIMIT, "has 2");
    cr_expect(tensor_sum(first) + tensor_sum(second) == 14);
    axf_tensor_release(first);
    axf_tensor_release(second);
}

CPU_TEST(by_default_only_the_daemons_own_user_may_take_it_all)
{
    axf_info *info;
    MUST(axf_info_get(&info, service.client, NULL));
    int64_t most = (int64_t)info->devices[0]->memory_total / 4 * 3;
    axf_info_release(info);
    axf_tensor *tensor;
    MUST(bytes_make(&tensor, NULL, most));
    axf_tensor_release(tensor);
    user_become(USER_FIRST);
    REFUSED(bytes_make(&tensor, NULL, most), AXF_ERROR_LIMIT, "shared_memory");
    REFUSED(bytes_make(&tensor, "cpu", most), AXF_ERROR_LIMIT, "device_memory");
}

// Of the one user. The metrics give the use before the limit.
static int64_t pinned_bytes(void)
{
    const char *line =
        strstr(program_run(ARGUMENTS("axfold", "metrics")).output, "quota=\"pinned_memory\"");
    cr_assert_not_null(line);
    return strtoll(strchr(line, '}') + 1, NULL, 10);
}

CUDA_TEST(memory_beyond_the_pinned_limit_works_unpinned)
{
    service_configure("[limits]\npinned_memory = 1M\n");
    axf_tensor *first, *second;
    MUST(shared_make(&first));
    MUST(shared_make(&second));
    cr_expect_eq(pinned_bytes(), MIB);
    axf_tensor_release(first);
    cr_expect(tensor_sum(second) == 0);
    cr_expect_eq(pinned_bytes(), MIB);
    axf_tensor_release(second);
    cr_expect_eq(daemon_job_count(), 0);
    cr_expect_eq(pinned_bytes(), 0);
}
