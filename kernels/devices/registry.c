#include "kernels/devices/registry.h"

#include "kernels/devices/cpus.h"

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

static bool device_add(struct devices *devices, enum backend_id id, int ordinal,
                       struct error *error)
{
    const struct backend *backend = backends[id].calls;
    struct device *queues[QUEUE_COUNT];
    if (!backend->create(&queues[QUEUE_MAIN], devices->pool, ordinal, QUEUE_MAIN, error))
        return false;
    if (!backend->create(&queues[QUEUE_EXPRESS], devices->pool, ordinal, QUEUE_EXPRESS, error)) {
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

static const char *gpu_find_objection(const struct devices *devices, const struct device *gpu)
{
    static const uint8_t unknown[sizeof gpu->uuid];
    for (int i = 1; i < gpu->index && memcmp(gpu->uuid, unknown, sizeof unknown) != 0; i++)
        if (memcmp(devices->all[i]->uuid, gpu->uuid, sizeof gpu->uuid) == 0)
            return "its card is in use under another name";
    return gpu->unsuited;
}

static void device_destroy(struct device *device)
{
    device->class->destroy(device->queues[QUEUE_EXPRESS]);
    device->class->destroy(device);
}

static bool gpu_add(struct devices *devices, enum backend_id id, int ordinal, bool required,
                    struct error *error)
{
    if (!device_add(devices, id, ordinal, error))
        return false;
    struct device *gpu = devices->all[devices->count - 1];
    gpu->required = required;
    gpu->unsuited = gpu_find_objection(devices, gpu);
    if (required || !gpu->unsuited)
        return true;
    error_format(error, STATUS_NO_DEVICE,
                 "%s, and so serves only if the daemon's device setting names %s", gpu->unsuited,
                 gpu->name);
    device_destroy(devices->all[--devices->count]);
    return false;
}

static bool gpus_add(struct devices *devices, enum backend_id id,
                     void (*note)(const char *subject, const char *text), struct error *error)
{
    const struct device_choice *choice = &devices->choice;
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
        if (ordinal < present && gpu_add(devices, id, ordinal, required, absence)) {
            const struct device *gpu = devices->all[devices->count - 1];
            note(gpu->name, gpu->description);
            continue;
        }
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
        note(backends[id].name, absence->message);
    return true;
}

bool devices_create(struct devices *devices, const struct device_choice *choice,
                    struct error *error)
{
    devices->choice = *choice;
    devices->pool = pool_create(choice->threads < cpus_available() ? choice->threads : 0);
    return devices->pool ? device_add(devices, BACKEND_cpu, 0, error) : host_memory_refuse(error);
}

bool devices_list_gpus(struct devices *devices, void (*note)(const char *subject, const char *text),
                       struct error *error)
{
    for (enum backend_id id = BACKEND_cpu + 1; id < BACKEND_COUNT; id++)
        if (!gpus_add(devices, id, note, error))
            return false;
    return true;
}

void devices_destroy(struct devices *devices)
{
    for (int i = 0; i < devices->count; i++)
        device_destroy(devices->all[i]);
    pool_destroy(devices->pool);
    *devices = (struct devices){0};
}

bool devices_find(struct device **device, const struct devices *devices, struct device_name wanted,
                  struct error *error)
{
    *device = devices_cpu(devices);
    if (wanted.backend == BACKEND_cpu)
        return true;
    char text[sizeof(*device)->name] = "";
    if (wanted.backend != BACKEND_AUTO)
        snprintf(text, sizeof text, wanted.ordinal < 0 ? "%s" : "%s:%d",
                 backends[wanted.backend].name, wanted.ordinal);
    const struct error *cause = NULL;
    for (int i = 1; i < devices->count; i++) {
        struct device *gpu = devices->all[i];
        if (strncmp(gpu->name, text, wanted.ordinal < 0 ? strlen(text) : sizeof text) != 0 ||
            (wanted.backend == BACKEND_AUTO && gpu->unsuited))
            continue;
        cause = &gpu->refusal;
        if (cause->status == STATUS_OK) {
            *device = gpu;
            return true;
        }
    }
    return wanted.backend == BACKEND_AUTO ||
           error_set(error, STATUS_NO_DEVICE, "%s is not available: %s", text,
                     (cause ? cause : &devices->absences[wanted.backend])->message);
}

bool gpu_open(struct device *gpu, struct error *error)
{
    if (gpu->class->open(gpu, error) && gpu->class->open(gpu->queues[QUEUE_EXPRESS], error))
        return true;
    gpu_close(gpu);
    return false;
}

void gpu_close(struct device *gpu)
{
    gpu->class->close(gpu->queues[QUEUE_EXPRESS]);
    gpu->class->close(gpu);
}
