// Named tensors: their lives, and what one user can see of another's.
#include "tests/integration/support/service.h"

#include <unistd.h>

// Names 1000 i32 of one value, and keeps no handle to them.
static void name_put(const char *name, int32_t value, int64_t ttl_ms, uint64_t flags)
{
    axf_tensor *tensor = tensor_filled(1000, value);
    axf_name_options options = {.size = sizeof options, .ttl_ms = ttl_ms, .flags = flags};
    MUST(axf_name_set(tensor, name, &options, NULL));
    axf_tensor_release(tensor);
}

static axf_tensor *name_open(const char *name)
{
    axf_tensor *tensor;
    MUST(axf_tensor_from_name(&tensor, service.client, name, NULL));
    return tensor;
}

static long double name_value(const char *name)
{
    axf_tensor *tensor = name_open(name);
    long double value = tensor_sum(tensor) / 1000;
    axf_tensor_release(tensor);
    return value;
}

static void name_expect_absent(const char *name)
{
    axf_tensor *tensor;
    REFUSED(axf_tensor_from_name(&tensor, service.client, name, NULL), AXF_ERROR_NOT_FOUND,
            basename(name));
}

// The listed names, each followed by a space. Valid until the next call.
static const char *names_text(void)
{
    static char text[256];
    axf_name_list *list;
    MUST(axf_name_list_get(&list, service.client, NULL));
    *text = '\0';
    for (size_t i = 0; i < list->count; i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s ", list->names[i]->name);
    axf_name_list_release(list);
    return text;
}

SERVICE_TEST(a_name_outlives_its_client)
{
    axf_tensor *tensor = tensor_make(service.device, AXF_I16, SHAPE(2, 3));
    MUST(axf_upload(tensor, (int16_t[]){1, 2, 3, 4, 5, 6}, 12, NULL));
    MUST(axf_name_set(tensor, "weights.0", NULL, NULL));
    axf_tensor_release(tensor);
    axf_tensor_release(tensor_filled(10, 1));
    service_reconnect(NULL);

    axf_name_list *list;
    MUST(axf_name_list_get(&list, service.client, NULL));
    cr_assert_eq(list->count, 1);
    const axf_name_info *entry = list->names[0];
    cr_expect_str_eq(entry->name, "weights.0");
    cr_expect(entry->size == 12 && entry->ttl_ms == 0 && entry->flags == 0);
    cr_expect(entry->view.dtype == AXF_I16 && entry->view.rank == 2 && entry->view.shape[1] == 3);

    int16_t values[6];
    tensor = name_open("weights.0");
    cr_expect_str_eq(axf_tensor_device(tensor), entry->device);
    MUST(axf_download(values, sizeof values, tensor, NULL));
    cr_expect_arr_eq(values, ((int16_t[]){1, 2, 3, 4, 5, 6}), sizeof values);
    MUST(axf_fill(tensor, &(int16_t){10}, NULL));
    axf_name_list_release(list);
    axf_tensor_release(tensor);

    tensor = name_open("weights.0");
    MUST(axf_name_remove(service.client, "weights.0", NULL));
    name_expect_absent("weights.0");
    REFUSED(axf_name_remove(service.client, "weights.0", NULL), AXF_ERROR_NOT_FOUND, "weights.0");
    cr_expect(tensor_sum(tensor) == 60);
    axf_tensor_release(tensor);
    count_await(daemon_buffer_count, 0, "buffers");
}

SERVICE_TEST(a_name_in_use_is_replaced_safely)
{
    name_put("x", 1, 0, 0);
    axf_tensor *old = name_open("x");
    struct pending hold = endless_start(), held = sum_start(old);
    axf_tensor_release(old);

    axf_client *first = service.client;
    MUST(axf_connect(&service.client, NULL));
    for (int value = 3; value <= 6; value++)
        name_put("x", value, 0, 0);
    axf_disconnect(service.client);
    service.client = first;

    endless_cancel(hold);
    cr_expect(sum_finish(held) == 1000);
    cr_expect(name_value("x") == 6);
    count_await(daemon_buffer_count, 1, "buffers");
}

SERVICE_TEST(a_name_goes_when_its_time_is_up)
{
    name_put("lasting", 1, 3600000, 0);
    name_put("renewed", 2, 20, 0);
    name_put("renewed", 3, 0, 0);
    name_put("brief", 4, 40, 0);
    count_await(daemon_buffer_count, 2, "buffers"); // though nothing asks for the name
    name_expect_absent("brief");
    cr_expect(name_value("lasting") == 1 && name_value("renewed") == 3);

    axf_name_list *list;
    MUST(axf_name_list_get(&list, service.client, NULL));
    cr_assert_eq(list->count, 2);
    cr_expect(list->names[0]->ttl_ms > 0 && list->names[0]->ttl_ms < 3600000);
    cr_expect_eq(list->names[1]->ttl_ms, 0);
    axf_name_list_release(list);
}

CPU_TEST(a_name_keeps_an_idle_daemon)
{
    // The time is set last, so that the daemon cannot leave before it has the name.
    service_configure("");
    name_put("x", 5, 0, 0);
    cr_assert(daemon_reload("[daemon]\nidle_exit = 0.01\n"));
    axf_disconnect(service.client);
    usleep(500000);
    MUST(axf_connect(&service.client, NULL));
    cr_expect(name_value("x") == 5);

    name_put("x", 5, 500, 0);
    axf_disconnect(service.client);
    daemon_finish(false);
    service_open("cpu");
}

CPU_TEST(a_long_list_of_names_is_whole)
{
    enum {
        NAMES = 700
    };
    char name[256];
    axf_tensor *tensor = tensor_filled(1, 1);
    for (int i = 0; i < NAMES; i++) {
        snprintf(name, sizeof name, "%0255d", i * 3 % NAMES);
        MUST(axf_name_set(tensor, name, NULL, NULL));
    }
    axf_name_list *list;
    MUST(axf_name_list_get(&list, service.client, NULL));
    cr_assert_eq(list->count, NAMES);
    for (int i = 0; i < NAMES; i++) {
        snprintf(name, sizeof name, "%0255d", i);
        cr_assert_str_eq(list->names[i]->name, name);
    }
    axf_name_list_release(list);
    axf_tensor_release(tensor);
}

CPU_TEST(bad_names_are_refused)
{
    char long_name[257] = "";
    const char *const names[] = {"", "a b", "a/b", "-x", ".x", "a\nb", memset(long_name, 'a', 256)};
    axf_tensor *tensor = tensor_filled(1, 1), *shared = tensor_make(NULL, AXF_U8, SHAPE(1));
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        REFUSED(axf_name_set(tensor, names[i], NULL, NULL), AXF_ERROR_INVALID, "name");
    REFUSED(axf_name_set(shared, "x", NULL, NULL), AXF_ERROR_INVALID, "name");
    cr_expect_str_eq(names_text(), "");
    axf_tensor_release(shared);
    axf_tensor_release(tensor);
}

SERVICE_TEST(users_have_their_own_names)
{
    user_become(USER_FIRST);
    name_put("x", 1, 0, 0);
    name_put("secret", 2, 0, 0);

    user_become(USER_SECOND);
    name_expect_absent("x");
    name_expect_absent("61001/secret");
    REFUSED(axf_name_remove(service.client, "secret", NULL), AXF_ERROR_NOT_FOUND, "secret");
    name_put("x", 3, 0, 0);
    cr_expect(name_value("x") == 3 && name_value("61002/x") == 3);
    cr_expect_str_eq(names_text(), "x ");

    user_become(USER_FIRST);
    cr_expect(name_value("x") == 1);
    cr_expect_str_eq(names_text(), "secret x ");
}

SERVICE_TEST(a_shared_name_is_read_only)
{
    user_become(0);
    name_put("x", 7, 0, AXF_NAME_SHARE);

    user_become(USER_FIRST);
    cr_expect_str_eq(names_text(), "root/x ");
    cr_expect(name_value("root/x") == 7 && name_value("0/x") == 7);
    axf_tensor *theirs = name_open("root/x"), *mine = tensor_filled(1000, 1), *part;
    axf_view total = {.dtype = AXF_I64};
    MUST(axf_tensor_from_view(&part, theirs, &total));
    axf_reduce_options into = {.size = sizeof into, .outputs = &part};
    REFUSED(axf_fill(theirs, &(int32_t){0}, NULL), AXF_ERROR_PERMISSION, "only be read");
    REFUSED(axf_upload(part, &(int64_t){0}, 8, NULL), AXF_ERROR_PERMISSION, "only be read");
    REFUSED(axf_copy(theirs, mine, NULL), AXF_ERROR_PERMISSION, "only be read");
    REFUSED(axf_reduce(NULL, mine, (axf_op[]){AXF_SUM}, 1, &into, NULL), AXF_ERROR_PERMISSION,
            "only be read");
    REFUSED(axf_name_set(theirs, "taken", NULL, NULL), AXF_ERROR_PERMISSION, "cannot be named");
    REFUSED(axf_name_remove(service.client, "root/x", NULL), AXF_ERROR_PERMISSION,
            "only its owner");
    MUST(axf_copy(mine, theirs, NULL));
    cr_expect(tensor_sum(mine) == 7000);
    axf_tensor_release(part);
    axf_tensor_release(mine);
    axf_tensor_release(theirs);

    user_become(0);
    cr_expect(name_value("x") == 7);
    name_put("x", 8, 0, 0);
    user_become(USER_FIRST);
    name_expect_absent("root/x");
}
