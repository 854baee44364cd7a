#include "tests/integration/service.h"

#include "tests/support/element.h"

#include <dirent.h>
#include <unistd.h>

struct service service;

void service_open(const char *device)
{
    service.device = device;
    service.daemon = daemon_start(device);
    MUST(axf_connect(&service.client, NULL));
}

void service_close(void)
{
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

long double tensor_sum(axf_tensor *tensor)
{
    axf_result *result;
    axf_reduce_options options = {.size = sizeof options, .device = service.device};
    MUST(axf_reduce(&result, tensor, (axf_op[]){AXF_SUM}, 1, &options, NULL));
    axf_dtype dtype = axf_tensor_view(axf_result_tensor(result, 0))->dtype;
    long double sum = element_get(axf_result_data(result, 0), (enum dtype)dtype, 0);
    axf_result_release(result);
    return sum;
}

int daemon_descriptor_count(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", service.daemon);
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, NULL);
    cr_assert_geq(count, 0, "cannot list %s", path);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return count;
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
