#include "daemon/schedule/gpus.h"

#include "daemon/monitor/log.h"
#include "daemon/schedule/session.h"

#include <string.h>

enum {
    RETRY_MS = 2000 // for a GPU that would not open
};

static void sessions_wake(struct service *service)
{
    for (struct session *session = LIST_FIRST(&service->sessions); session;
         session = LIST_NEXT(session, link))
        service->wake(session);
}

// ---- Listing ------------------------------------------------------------------------------------

static void device_note(const char *subject, const char *text)
{
    log_line("%s: %s", subject, text);
}

static void listing_adopt(struct service *service)
{
    service->gpus.state = GPUS_LISTED;
    for (int i = 1; i < service->devices.count; i++)
        service->gpus.all[i] = (struct gpu){.service = service, .device = service->devices.all[i]};
    quotas_refresh(&service->quotas);
}

static void listing_run(uv_work_t *work)
{
    struct service *service = work->data;
    devices_list_gpus(&service->gpus.listed, device_note, &(struct error){0}); // none is required
}

static void listing_end(uv_work_t *work, int status)
{
    (void)status;
    struct service *service = work->data;
    service->devices = service->gpus.listed;
    listing_adopt(service);
    sessions_wake(service);
}

bool gpus_list(struct service *service)
{
    struct gpus *gpus = &service->gpus;
    if (gpus->state == GPUS_UNLISTED) {
        gpus->state = GPUS_LISTING;
        gpus->listed = service->devices;
        gpus->work.data = service;
        uv_queue_work(&service->loop, &gpus->work, listing_run, listing_end);
    }
    return gpus->state == GPUS_LISTED;
}

// ---- Opening and closing ------------------------------------------------------------------------

static void opening_run(uv_work_t *work)
{
    struct gpu *gpu = work->data;
    gpu->failure = (struct error){0};
    if (gpu_open(gpu->device, &gpu->failure) &&
        !service_create_executors(gpu->service, gpu->device, &gpu->failure))
        gpu_close(gpu->device);
}

static void opening_end(uv_work_t *work, int status)
{
    (void)status;
    struct gpu *gpu = work->data;
    gpu->device->refusal = gpu->failure;
    gpu->state = gpu->failure.status == STATUS_OK ? GPU_OPEN : GPU_CLOSED;
    gpu->since_ms = uv_now(&gpu->service->loop);
    if (gpu->state == GPU_OPEN)
        log_line("%s is open", gpu->device->name);
    else
        log_warning("%s cannot be opened: %s", gpu->device->name, gpu->failure.message);
    sessions_wake(gpu->service);
}

static void closing_run(uv_work_t *work)
{
    struct gpu *gpu = work->data;
    service_destroy_executors(gpu->service, gpu->device);
    gpu_close(gpu->device);
}

static void closing_end(uv_work_t *work, int status)
{
    (void)status;
    struct gpu *gpu = work->data;
    gpu->state = GPU_CLOSED;
    log_line("%s was idle, and is closed", gpu->device->name);
    sessions_wake(gpu->service);
}

static void gpu_change(struct gpu *gpu, uv_work_cb run, uv_after_work_cb end)
{
    gpu->state = GPU_CHANGING;
    gpu->work.data = gpu;
    uv_queue_work(&gpu->service->loop, &gpu->work, run, end);
}

bool gpus_open(struct service *service, struct device *device)
{
    if (!device->discrete)
        return true;
    struct gpu *gpu = &service->gpus.all[device->index];
    if (gpu->state == GPU_CLOSED)
        gpu_change(gpu, opening_run, opening_end);
    gpu->since_ms = uv_now(&service->loop);
    return gpu->state == GPU_OPEN;
}

static bool gpu_is_used(const struct gpu *gpu)
{
    const struct usage *usage = &gpu->service->store.usage[gpu->device->index];
    if (gpu->building || usage->buffer_count > 0 || usage->unpinning_count > 0)
        return true;
    for (const struct session *session = LIST_FIRST(&gpu->service->sessions); session;
         session = LIST_NEXT(session, link))
        if (session_uses(session, gpu->device))
            return true;
    return false;
}

void gpus_tend(struct service *service)
{
    const uint64_t now_ms = uv_now(&service->loop), idle_ms = service->gpus.idle_ms;
    for (int i = 1; i < service->devices.count; i++) {
        struct gpu *gpu = &service->gpus.all[i];
        if (gpu->state == GPU_CLOSED && now_ms - gpu->since_ms >= RETRY_MS)
            gpu->device->refusal.status = STATUS_OK;
        if (gpu->state != GPU_OPEN || gpu->device->required || idle_ms == 0)
            continue;
        // Another GPU's job may be reading what this one has pinned.
        const bool lends = service->gpu_jobs > 0 && store_has_pins(&service->store, gpu->device);
        if (gpu_is_used(gpu)) {
            gpu->since_ms = now_ms;
        } else if (now_ms - gpu->since_ms >= idle_ms && !lends) {
            store_forget_pins(&service->store, gpu->device);
            gpu_change(gpu, closing_run, closing_end);
        }
    }
}

// ---- Building code ------------------------------------------------------------------------------

static void building_run(uv_work_t *work)
{
    struct gpu *gpu = work->data;
    gpu->device->class->build_code(gpu->device, &gpu->built);
}

static void building_end(uv_work_t *work, int status)
{
    (void)status;
    struct gpu *gpu = work->data;
    gpu->building = false;
    gpu->failed = gpu->device->class->has_code(gpu->device, &gpu->built) ? gpu->failed : gpu->built;
    sessions_wake(gpu->service);
}

bool gpus_build(struct service *service, struct device *device, const struct code_list *list)
{
    struct gpu *gpu = &service->gpus.all[device->index];
    if (device->class->has_code(device, list) || memcmp(list, &gpu->failed, sizeof *list) == 0)
        return true;
    if (!gpu->building) {
        gpu->building = true;
        gpu->built = *list;
        gpu->work.data = gpu;
        uv_queue_work(&service->loop, &gpu->work, building_run, building_end);
    }
    return false;
}

// ---- Starting and ending ------------------------------------------------------------------------

bool gpus_start(struct service *service, struct error *error)
{
    const struct device_choice *choice = &service->devices.choice;
    bool on_demand = choice->every_gpu;
    for (enum backend_id id = 0; id < BACKEND_COUNT; id++)
        on_demand &= !choice->required[id];
    if (on_demand)
        return true;
    const bool listed = devices_list_gpus(&service->devices, device_note, error);
    listing_adopt(service);
    for (int i = 1; listed && i < service->devices.count; i++) {
        struct gpu *gpu = &service->gpus.all[i];
        if (!gpu->device->required)
            continue;
        opening_run(&(uv_work_t){.data = gpu});
        if (gpu->failure.status != STATUS_OK)
            return error_set(error, STATUS_NO_DEVICE, "%s is not available: %s", gpu->device->name,
                             gpu->failure.message);
        gpu->state = GPU_OPEN;
    }
    return listed;
}

void gpus_finish(struct service *service)
{
    for (int i = 1; i < service->devices.count; i++)
        if (service->gpus.all[i].state == GPU_OPEN)
            closing_run(&(uv_work_t){.data = &service->gpus.all[i]});
}
