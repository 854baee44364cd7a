#include "daemon/schedule/devices.h"

#include "daemon/monitor/log.h"
#include "kernels/devices/pool.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Text from a client goes into a message only if it is short and plain.
static const char *text_shown(const char *text)
{
    for (size_t i = 0; text[i]; i++)
        if (i == 32 || !isprint((unsigned char)text[i]))
            return "...";
    return text;
}

bool device_name_parse(struct device_name *name, const char *text, struct error *error)
{
    *name = (struct device_name){.kind = NAME_CUDA, .ordinal = -1};
    if (text[0] == '\0' || strcmp(text, "auto") == 0) {
        name->kind = NAME_AUTO;
        return true;
    }
    if (strcmp(text, "cpu") == 0) {
        name->kind = NAME_CPU;
        return true;
    }
    if (strcmp(text, "cuda") == 0)
        return true;
    if (strncmp(text, "cuda:", 5) == 0 && isdigit((unsigned char)text[5])) {
        char *end;
        long ordinal = strtol(text + 5, &end, 10);
        if (*end == '\0' && ordinal <= INT32_MAX) {
            name->ordinal = (int)ordinal;
            return true;
        }
    }
    return error_set(error, STATUS_INVALID, "'%s' is not a device: use auto, cpu, cuda or cuda:N",
                     text_shown(text));
}

static bool gpu_open(struct device **device, struct pool *pool, int ordinal, struct error *error)
{
    if (!device_cuda_create(device, pool, ordinal, LANE_MAIN, error))
        return false;
    if (device_cuda_create(&(*device)->express, pool, ordinal, LANE_EXPRESS, error))
        return true;
    (*device)->class->destroy(*device);
    return false;
}

static bool gpus_open(struct devices *devices, const struct device_choice *choice,
                      struct error *error)
{
    struct error *absence = &devices->absence;
    int present = 0;
    error_format(absence, STATUS_NO_DEVICE, "the daemon's device setting leaves it out");
    if (!choice->every_gpu && !choice->required_gpus)
        return true;
    bool counted = device_cuda_count(&present, absence);

    for (int ordinal = 0; ordinal < DEVICES_MAX_GPUS; ordinal++) {
        bool required = choice->required_gpus >> ordinal & 1;
        if (!required && !(choice->every_gpu && ordinal < present))
            continue;
        if (ordinal >= present && counted)
            error_format(absence, STATUS_NO_DEVICE, "the last GPU is cuda:%d", present - 1);
        if (ordinal < present &&
            gpu_open(&devices->all[devices->count], devices->pool, ordinal, absence))
            devices->count++;
        else if (required)
            return error_set(error, STATUS_NO_DEVICE, "cuda:%d is not available: %s", ordinal,
                             absence->message);
        else
            log_line("cuda:%d is left out: %s", ordinal, absence->message);
    }
    if (counted && devices->count == 1 + present)
        error_format(absence, STATUS_NO_DEVICE, "the last GPU is cuda:%d", present - 1);
    if (!counted)
        log_line("no GPU: %s", absence->message);
    return true;
}

bool devices_open(struct devices *devices, const struct device_choice *choice,
                  executor_callback *callback, void *context, struct error *error)
{
    devices->pool = pool_create(0);
    if (!devices->pool)
        return error_set_errno(error, errno, "cannot start threads");
    if (!device_cpu_create(&devices->all[0], devices->pool, choice->cpu_path, error))
        return false;
    devices->count = 1;
    if (!device_cpu_create(&devices->all[0]->express, devices->pool, choice->cpu_path, error) ||
        !gpus_open(devices, choice, error))
        return false;

    for (int i = 0; i < devices->count; i++) {
        struct device *device = devices->all[i];
        for (struct device *lane = device; lane; lane = lane->express)
            if (!executor_create(&lane->executor, lane, callback, context, error))
                return false;
        log_line("%s: %s", device->name, device->description);
    }
    return true;
}

void devices_stop(struct devices *devices)
{
    for (int i = 0; i < devices->count; i++) {
        for (struct device *lane = devices->all[i]; lane; lane = lane->express) {
            executor_destroy(lane->executor);
            lane->executor = NULL;
        }
    }
}

void devices_close(struct devices *devices)
{
    for (int i = 0; i < devices->count; i++) {
        struct device *device = devices->all[i];
        if (device->express)
            device->class->destroy(device->express);
        device->class->destroy(device);
    }
    if (devices->pool)
        pool_destroy(devices->pool);
    *devices = (struct devices){0};
}

struct device *devices_cpu(const struct devices *devices)
{
    return devices->all[0];
}

bool devices_discrete_are_busy(const struct devices *devices)
{
    for (int i = 1; i < devices->count; i++)
        if (devices->all[i]->job_count > 0)
            return true;
    return false;
}

bool devices_are_moving(const struct devices *devices, uint64_t patience_ns)
{
    for (int i = 0; i < devices->count; i++)
        for (const struct device *lane = devices->all[i]; lane; lane = lane->express)
            if (!executor_is_moving(lane->executor, patience_ns))
                return false;
    return true;
}

static bool devices_match(struct device **device, const struct devices *devices,
                          const struct device_name *name, struct error *error)
{
    if (name->kind == NAME_CPU) {
        *device = devices_cpu(devices);
        return true;
    }
    char text[sizeof(*device)->name] = "cuda";
    if (name->ordinal >= 0)
        snprintf(text, sizeof text, "cuda:%d", name->ordinal);
    for (int i = 1; i < devices->count; i++) {
        if (name->ordinal < 0 || strcmp(devices->all[i]->name, text) == 0) {
            *device = devices->all[i];
            return true;
        }
    }
    return error_set(error, STATUS_NO_DEVICE, "%s is not available: %s", text,
                     devices->absence.message);
}

bool devices_find(struct device **device, const struct devices *devices, const char *name,
                  struct error *error)
{
    struct device_name wanted;
    if (!device_name_parse(&wanted, name, error))
        return false;
    if (wanted.kind == NAME_AUTO)
        wanted.kind = devices->count > 1 ? NAME_CUDA : NAME_CPU;
    return devices_match(device, devices, &wanted, error);
}
