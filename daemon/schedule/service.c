#include "daemon/schedule/service.h"

#include "daemon/monitor/log.h"
#include "daemon/schedule/session.h"

#define SERVICE_OF(pointer, member) \
    ((struct service *)((char *)(pointer)-offsetof(struct service, member)))

static void buffer_send_home(struct buffer *buffer)
{
    executor_dispose(service_executor(SERVICE_OF(buffer->store, store), buffer->storage.device),
                     buffer);
}

static void watches_wake(uv_loop_t *loop)
{
    struct service *service = SERVICE_OF(loop, loop);
    for (struct session *session = LIST_FIRST(&service->sessions); session;
         session = LIST_NEXT(session, link)) {
        const struct job *next = TAILQ_FIRST(&session->waiting);
        if (next && next->class->is_due)
            service->wake(session);
    }
}

bool service_open(struct service *service, const struct device_choice *choice, struct error *error)
{
    if (!devices_create(&service->devices, choice, error))
        return false;
    struct device *cpu = devices_cpu(&service->devices);
    if (!service_create_executors(service, cpu, error) || !gpus_start(service, error))
        return false;
    log_line("%s: %s", cpu->name, cpu->description);

    uint64_t allowed = uv_get_constrained_memory(); // by the control group
    if (allowed > 0 && allowed < (uint64_t)cpu->total_bytes)
        cpu->total_bytes = (int64_t)allowed;
    service->store.events = &service->events;
    // Pinned pages cannot be swapped out, so leave the machine half of its memory.
    service->store.pinned_limit = cpu->total_bytes / 2;
    service->store.dispose = buffer_send_home;
    service->names.loop = &service->loop;
    events_start(&service->events, &service->loop, watches_wake);
    service->started_ns = uv_hrtime();
    return true;
}

void service_close(struct service *service)
{
    gpus_finish(service);
    if (service->devices.count > 0)
        service_destroy_executors(service, devices_cpu(&service->devices));
    devices_destroy(&service->devices);
    events_finish(&service->events);
}

bool service_create_executors(struct service *service, struct device *device, struct error *error)
{
    for (enum queue queue = 0; queue < QUEUE_COUNT; queue++)
        if (!executor_create(&service->executors[device->index][queue], device->queues[queue],
                             service->job_ended, service, error)) {
            service_destroy_executors(service, device);
            return false;
        }
    return true;
}

void service_destroy_executors(struct service *service, const struct device *device)
{
    for (enum queue queue = 0; queue < QUEUE_COUNT; queue++) {
        executor_destroy(service->executors[device->index][queue]);
        service->executors[device->index][queue] = NULL;
    }
}

struct executor *service_executor(const struct service *service, const struct device *queue)
{
    return service->executors[queue->index][queue == queue->queues[QUEUE_EXPRESS]];
}

bool service_is_moving(const struct service *service, uint64_t patience_ns)
{
    for (int i = 0; i < service->devices.count; i++)
        for (enum queue queue = 0; queue < QUEUE_COUNT; queue++)
            if ((i == 0 || service->gpus.all[i].state == GPU_OPEN) &&
                !executor_is_moving(service->executors[i][queue], patience_ns))
                return false;
    return true;
}
