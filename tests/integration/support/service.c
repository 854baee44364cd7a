#include "tests/integration/support/service.h"

#include "tests/support/element.h"

#include <dirent.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct service service;

void service_open(const char *device)
{
    if (strcmp(device, "opencl") == 0)
        opencl_admit();
    service_open_with(&(struct daemon_options){.device = device});
}

void service_open_with(const struct daemon_options *options)
{
    service.device = options->device ? options->device : "cpu";
    service.daemon = daemon_start_with(options);
    MUST(axf_connect(&service.client, NULL));
}

// Root's client and the two users', while service.client is one of them.
static axf_client *user_clients[3];

void user_become(uid_t user)
{
    if (getuid() != 0)
        cr_skip_test("only root can act as two other users");
    cr_assert_eq(seteuid(0), 0);
    if (!user_clients[0]) {
        user_clients[0] = service.client;
        cr_assert(chmod(sandbox_folder(), 0711) == 0 && chmod("test.sock", 0666) == 0);
    }
    cr_assert_eq(seteuid(user), 0);
    axf_client **client = &user_clients[user ? 1 + user - USER_FIRST : 0];
    axf_status status = *client ? AXF_OK : axf_connect(client, NULL);
    service.client = *client;
    MUST(status);
}

static void users_leave(void)
{
    if (!user_clients[0])
        return;
    user_become(0);
    axf_disconnect(user_clients[1]);
    axf_disconnect(user_clients[2]);
    memset(user_clients, 0, sizeof user_clients);
}

void service_restart(const char *option)
{
    service_close();
    service_open_with(&(struct daemon_options){.device = service.device, .option = option});
}

void service_configure(const char *config)
{
    service_close();
    service_open_with(&(struct daemon_options){.device = service.device, .config = config});
}

void service_reconnect(const axf_connect_options *options)
{
    axf_disconnect(service.client);
    MUST(axf_connect(&service.client, options));
}

void service_close(void)
{
    users_leave();
    axf_tensor *tensor = tensor_make(NULL, AXF_I32, SHAPE(3));
    memcpy(axf_tensor_data(tensor), (int32_t[]){1, 20, 300}, 3 * sizeof(int32_t));
    cr_expect(tensor_sum(tensor) == 321);
    axf_tensor_release(tensor);
    axf_disconnect(service.client);
    daemon_finish(true);
}

void service_must(axf_status status, const char *file, int line)
{
    if (status != AXF_OK)
        cr_assert_fail("%s:%d: %s", file, line, axf_message(service.client));
}

void service_refused(axf_status status, axf_status expected, const char *cause, const char *file,
                     int line)
{
    const char *message = axf_message(service.client);
    cr_expect(status == expected && strstr(message, cause),
              "%s:%d: expected status %d naming '%s', and got %d: %s", file, line, expected, cause,
              status, message);
}

axf_tensor *tensor_make(const char *device, axf_dtype dtype, int rank, const int64_t *shape)
{
    axf_tensor *tensor;
    axf_tensor_options options = {.size = sizeof options, .device = device};
    MUST(axf_tensor_create(&tensor, service.client, dtype, rank, shape, &options, NULL));
    return tensor;
}

long double result_element(const axf_result *result, size_t index, int64_t place)
{
    axf_dtype dtype = axf_tensor_view(axf_result_tensor(result, index))->dtype;
    return element_get(axf_result_data(result, index), (enum dtype)dtype, place);
}

static axf_status sum_send(axf_result **result, axf_tensor *tensor, axf_request **request)
{
    axf_reduce_options options = {.size = sizeof options, .device = service.device};
    return axf_reduce(result, tensor, (axf_op[]){AXF_SUM}, 1, &options, request);
}

long double tensor_sum(axf_tensor *tensor)
{
    axf_result *result;
    MUST(sum_send(&result, tensor, NULL));
    long double sum = result_element(result, 0, 0);
    axf_result_release(result);
    return sum;
}

axf_status sum_try(axf_tensor *tensor)
{
    axf_result *result;
    axf_status status = sum_send(&result, tensor, NULL);
    cr_expect_eq(result != NULL, status == AXF_OK);
    axf_result_release(result);
    return status;
}

axf_tensor *tensor_filled(int64_t count, int32_t value)
{
    axf_tensor *tensor = tensor_make(service.device, AXF_I32, 1, &count);
    MUST(axf_fill(tensor, &value, NULL));
    return tensor;
}

struct pending sum_start(axf_tensor *tensor)
{
    struct pending pending;
    MUST(sum_send(&pending.result, tensor, &pending.request));
    return pending;
}

void pending_release(struct pending pending)
{
    axf_request_release(pending.request);
    axf_result_release(pending.result);
}

long double sum_finish(struct pending pending)
{
    MUST(axf_wait(pending.request, -1));
    long double sum = result_element(pending.result, 0, 0);
    pending_release(pending);
    return sum;
}

axf_tensor *endless_make(void)
{
    axf_view view = {.dtype = AXF_F32, .rank = 1, .shape = {INT64_C(1) << 44}, .strides = {4}};
    int file = memfd_create("endless", MFD_CLOEXEC);
    cr_assert(file >= 0 && ftruncate(file, 4 * view.shape[0]) == 0);
    axf_tensor *tensor;
    MUST(axf_tensor_from_file(&tensor, service.client, file, &view, NULL));
    close(file);
    return tensor;
}

struct pending endless_start(void)
{
    axf_tensor *tensor = endless_make();
    struct pending pending = sum_start(tensor);
    axf_tensor_release(tensor);
    return pending;
}

uint64_t progress_await(struct pending pending, uint64_t bytes)
{
    for (;;) {
        axf_progress progress;
        MUST(axf_progress_get(&progress, pending.request));
        cr_assert_lt(progress.done, progress.total, "the request has ended");
        if (progress.done > bytes)
            return progress.done;
        usleep(1000);
    }
}

void endless_cancel(struct pending pending)
{
    MUST(axf_cancel(pending.request));
    REFUSED(axf_wait(pending.request, -1), AXF_ERROR_CANCELLED, "cancel");
    cr_expect_null(axf_result_data(pending.result, 0));
    pending_release(pending);
}

int daemon_job_count(void)
{
    axf_info *info;
    MUST(axf_info_get(&info, service.client, NULL));
    int count = 0;
    for (size_t i = 0; i < info->device_count; i++)
        count += (int)info->devices[i]->job_count;
    axf_info_release(info);
    return count;
}

int daemon_buffer_count(void)
{
    axf_info *info;
    MUST(axf_info_get(&info, service.client, NULL));
    int count = (int)info->buffer_count;
    axf_info_release(info);
    return count;
}

static int daemon_entry_count(const char *folder)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", service.daemon, folder);
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, NULL);
    cr_assert_geq(count, 0, "cannot list %s", path);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return count;
}

int daemon_descriptor_count(void)
{
    return daemon_entry_count("fd");
}

int daemon_thread_count(void)
{
    return daemon_entry_count("task");
}

int daemon_mapping_count(void)
{
    char line[1024];
    snprintf(line, sizeof line, "/proc/%d/maps", service.daemon);
    FILE *maps = fopen(line, "re");
    cr_assert_not_null(maps, "cannot read %s", line);
    int count = 0;
    while (fgets(line, sizeof line, maps))
        count += strstr(line, "/memfd:") != NULL;
    fclose(maps);
    return count;
}

void count_await(int (*count)(void), int limit, const char *what)
{
    for (int tries = 0; count() > limit; tries++) {
        cr_assert_lt(tries, 6000, "the daemon keeps %d %s, not %d", count(), what, limit);
        usleep(5000);
    }
}
