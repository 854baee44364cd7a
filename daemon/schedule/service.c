#include "daemon/schedule/service.h"

#include "daemon/monitor/log.h"
#include "daemon/schedule/session.h"

#define SERVICE_OF(pointer, member) \
    ((struct service *)((char *)(pointer)-offsetof(struct service, member)))

static void device_note(const char *subject, const char *text)
{
    log_line("%s: %s", subject, text);
}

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

bool service_open(struct service *service, const struct device_choice *choice,
                  executor_callback *job_ended, struct error *error)
{
    struct devices *devices = &service->devices;
    if (!devices_open(devices, choice, device_note, error))
        return false;
    for (int i = 0; i < devices->count; i++)
        for (enum queue queue = 0; queue < QUEUE_COUNT; queue++)
            if (!executor_create(&service->executors[i][queue], devices->all[i]->queues[queue],
                                 job_ended, service, error))
                return false;

    struct device *cpu = devices_cpu(devices);
    uint64_t allowed = uv_get_constrained_memory(); // by the control group
    if (allowed > 0 && allowed < (uint64_t)cpu->total_bytes)
        cpu->total_bytes = (int64_t)allowed;
    service->store.events = &service->events;
    // Pinned pages cannot be swapped out, so leave the machine half of its memory.
    service->store.pinned_limit = cpu->total_bytes / 2;
    service->store.dispose = buffer_send_home;
    service->names.loop = &service->loop;
    events_start(&service->events, &service->loop, devices->count, watches_wake);
    service->started_ns = uv_hrtime();
    return true;
}

void service_stop(struct service *service)
{
    names_clear(&service->names);
    for (int i = 0; i < service->devices.count; i++)
        for (enum queue queue = 0; queue < QUEUE_COUNT; queue++)
            executor_destroy(service->executors[i][queue]);
}

void service_close(struct service *service)
{
    devices_close(&service->devices);
    events_finish(&service->events);
}

struct executor *service_executor(const struct service *service, const struct device *queue)
{
    return service->executors[queue->index][queue == queue->queues[QUEUE_EXPRESS]];
}

bool service_is_moving(const struct service *service, uint64_t patience_ns)
{
    for (int i = 0; i < service->devices.count; i++)
        for (enum queue queue = 0; queue < QUEUE_COUNT; queue++)
            if (!executor_is_moving(service->executors[i][queue], patience_ns))
                return false;
    return true;
}
