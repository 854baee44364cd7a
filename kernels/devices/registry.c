#include "kernels/devices/registry.h"

#include "kernels/devices/cpus.h"
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define X(name) extern const struct backend name##_backend;
X(cpu)
GPU_BACKEND_LIST(X)
#undef X

static const struct {
    const char *name;
    const struct backend *calls;
} backends[BACKEND_COUNT] = {
#define X(name) {#name, &name##_backend},
    X(cpu) GPU_BACKEND_LIST(X)
#undef X
};

bool device_choice_add(struct device_choice *choice, const char *name, struct error *error)
{
    struct device_name device;
    if (!device_name_parse(&device, name, error))
        return false;
    if (device.ordinal >= BACKEND_MAX_DEVICES)
        return error_set(error, STATUS_INVALID, "%s is past %s:%d, the last possible", name,
                         backends[device.backend].name, BACKEND_MAX_DEVICES - 1);
    if (device.backend == BACKEND_AUTO)
        choice->every_gpu = true;
    else if (device.backend != BACKEND_cpu)
        choice->required[device.backend] |= UINT64_C(1)
                                            << (device.ordinal < 0 ? 0 : device.ordinal);
    return true;
}

static bool device_open(struct devices *devices, enum backend_id id, int ordinal,
                        struct error *error)
{
    const struct backend *backend = backends[id].calls;
    struct device *queues[QUEUE_COUNT];
    if (!backend->open(&queues[QUEUE_MAIN], devices->pool, ordinal, QUEUE_MAIN, error))
        return false;
    if (!backend->open(&queues[QUEUE_EXPRESS], devices->pool, ordinal, QUEUE_EXPRESS, error)) {
        queues[QUEUE_MAIN]->class->destroy(queues[QUEUE_MAIN]);
        return false;
    }
    for (enum queue queue = 0; queue < QUEUE_COUNT; queue++) {
        queues[queue]->index = devices->count;
        memcpy(queues[queue]->queues, queues, sizeof queues);
    }
    devices->all[devices->count++] = queues[QUEUE_MAIN];
    return true;
}

static bool gpus_open(struct devices *devices, enum backend_id id,
                      const struct device_choice *choice,
                      void (*note)(const char *subject, const char *text), struct error *error)
{
    struct error *absence = &devices->absences[id];
    error_format(absence, STATUS_NO_DEVICE, "the daemon's device setting leaves it out");
    if (!choice->every_gpu && !choice->required[id])
        return true;
    int present = 0, before = devices->count;
    bool counted = backends[id].calls->count(&present, absence);
    struct error beyond = *absence;
    if (counted)
        error_format(&beyond, STATUS_NO_DEVICE, "the last GPU is %s:%d", backends[id].name,
                     present - 1);

    for (int ordinal = 0; ordinal < BACKEND_MAX_DEVICES; ordinal++) {
        bool required = choice->required[id] >> ordinal & 1;
        if (!required && !(choice->every_gpu && ordinal < present))
            continue;
        if (ordinal < present && device_open(devices, id, ordinal, absence))
            continue;
        if (required)
            return error_set(error, STATUS_NO_DEVICE, "%s:%d is not available: %s",
                             backends[id].name, ordinal,
                             ordinal < present ? absence->message : beyond.message);
        char subject[64];
        snprintf(subject, sizeof subject, "%s:%d is left out", backends[id].name, ordinal);
        note(subject, absence->message);
    }
    if (devices->count == before + present)
        *absence = beyond;
    if (!counted)
        note("no GPU", absence->message);
    return true;
}

bool devices_open(struct devices *devices, const struct device_choice *choice,
                  void (*note)(const char *subject, const char *text), struct error *error)
{
    devices->pool = pool_create(choice->threads < cpus_available() ? choice->threads : 0);
    if (!devices->pool)
        return host_memory_refuse(error);
    if (!device_open(devices, BACKEND_cpu, 0, error))
        return false;
    for (enum backend_id id = BACKEND_cpu + 1; id < BACKEND_COUNT; id++)
        if (!gpus_open(devices, id, choice, note, error))
            return false;
    for (int i = 0; i < devices->count; i++)
        note(devices->all[i]->name, devices->all[i]->description);
    return true;
}

void devices_close(struct devices *devices)
{
    for (int i = 0; i < devices->count; i++) {
        struct device *device = devices->all[i];
        device->class->destroy(device->queues[QUEUE_EXPRESS]);
        device->class->destroy(device);
    }
    pool_destroy(devices->pool);
    *devices = (struct devices){0};
}

bool devices_find(struct device **device, const struct devices *devices, const char *name,
                  struct error *error)
{
    struct device_name wanted;
    if (!device_name_parse(&wanted, name, error))
        return false;
    *device = devices->all[wanted.backend == BACKEND_AUTO && devices->count > 1];
    if (wanted.backend <= BACKEND_cpu)
        return true;
    char text[sizeof(*device)->name];
    snprintf(text, sizeof text, wanted.ordinal < 0 ? "%s" : "%s:%d", backends[wanted.backend].name,
             wanted.ordinal);
    for (int i = 1; i < devices->count; i++) {
        *device = devices->all[i];
        if (wanted.ordinal < 0 ? strncmp((*device)->name, text, strlen(text)) == 0
                               : strcmp((*device)->name, text) == 0)
            return true;
    }
    *device = NULL;
    return error_set(error, STATUS_NO_DEVICE, "%s is not available: %s", text,
                     devices->absences[wanted.backend].message);
}
