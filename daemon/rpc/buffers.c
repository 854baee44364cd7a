// Allocate, Attach, Release and Export.
#include "daemon/rpc/kinds.h"

bool allocation_place(struct job *job, uint64_t bytes)
{
    struct service *service = job->session->service;
    struct device *device;
    if ((job->wanted.backend != BACKEND_cpu && !gpus_list(service)) ||
        !devices_find(&device, &service->devices, job->wanted, &job->error) ||
        !gpus_open(service, device))
        return false;
    job->device = device;
    job->queue = device->queues[!device->discrete && bytes <= DEVICE_EXPRESS_BYTES ? QUEUE_EXPRESS
                                                                                   : QUEUE_MAIN];
    return true;
}

void allocation_start(struct job *job, uint64_t bytes, bool exportable)
{
    struct session *session = job->session;
    if (meter_check(&session->account->meters[QUOTA_HANDLES], 1, &job->error))
        buffer_create_device(&job->buffer, &session->service->store, session->account, job->device,
                             bytes, exportable, &job->error);
}

void allocation_execute(struct job *job)
{
    struct storage *storage = &job->buffer->storage;
    job->queue->class->allocate(&storage->data, job->queue, storage->bytes, job->buffer->allocation,
                                &job->error);
}

static bool export_check_allowed(struct job *job)
{
    return !job->session->service->export_forbidden ||
           error_set(&job->error, STATUS_PERMISSION,
                     "this daemon exports no memory: it has export = no, or --no-export");
}

struct allocate_job {
    struct job job;
    uint64_t bytes;
    bool exportable;
};

static bool allocate_read(struct job *job, const struct request *request)
{
    const Axfold__Allocate *message = request->message->allocate;
    struct allocate_job *allocate = (struct allocate_job *)job;
    allocate->bytes = message->bytes;
    allocate->exportable = message->exportable;
    return (!message->exportable || export_check_allowed(job)) &&
           device_name_parse(&job->wanted, message->device, &job->error);
}

static bool allocate_place(struct job *job)
{
    return allocation_place(job, ((struct allocate_job *)job)->bytes);
}

static void allocate_start(struct job *job)
{
    const struct allocate_job *allocate = (struct allocate_job *)job;
    allocation_start(job, allocate->bytes, allocate->exportable);
}

static void buffer_grant(struct job *job)
{
    struct grant grant = grant_whole(job->buffer);
    session_grant(job, &grant);
}

const struct request_kind allocate_request = {.class = {.action = "allocate",
                                                        .size = sizeof(struct allocate_job),
                                                        .venue = JOB_ON_DEVICE,
                                                        .place = allocate_place,
                                                        .start = allocate_start,
                                                        .execute = allocation_execute,
                                                        .finish = buffer_grant},
                                              .read = allocate_read};

static bool attach_read(struct job *job, const struct request *request)
{
    struct session *session = job->session;
    struct packet *packet = request->packet;
    job->device = devices_cpu(&session->service->devices);
    if (packet->descriptor_count != 1)
        return error_set(&job->error, STATUS_INVALID, "Attach takes one descriptor, and %d came",
                         packet->descriptor_count);
    if (!(request->message->attach->shared
              ? buffer_create_shared(&job->buffer, &session->service->store, session->account,
                                     packet->descriptors[0], &job->error)
              : buffer_create_file(&job->buffer, session->account, packet->descriptors[0],
                                   &job->error)))
        return false;
    packet->descriptors[0] = -1;
    buffer_grant(job);
    return true;
}

const struct request_kind attach_request = {.class.action = "attach", .read = attach_read};

static bool release_read(struct job *job, const struct request *request)
{
    struct session *session = job->session;
    uint64_t handle = request->message->release->handle;
    struct grant grant;
    if (!handles_find(&grant, &session->handles, handle, &job->error))
        return false;
    struct device *device = grant.buffer->storage.device;
    job->device = device ? device : devices_cpu(&session->service->devices);
    handles_remove(&session->handles, handle);
    return true;
}

const struct request_kind release_request = {.read = release_read};

struct export_job {
    struct job job;
    struct view view;
    uint64_t mapped_bytes;
};

static bool export_read(struct job *job, const struct request *request)
{
    if (!export_check_allowed(job) ||
        !owned_read(&((struct export_job *)job)->view, job, request->message->export_tensor->tensor,
                    "exported"))
        return false;
    if (job->buffer->allocation != ALLOCATION_EXPORTABLE)
        return error_set(&job->error, STATUS_INVALID, "the tensor was not allocated as exportable");
    return charge_take(&job->descriptor_charge, &job->session->account->meters[QUOTA_DESCRIPTORS],
                       1, &job->error);
}

static void export_execute(struct job *job)
{
    job->queue->class->export(&job->descriptor, &((struct export_job *)job)->mapped_bytes,
                              job->queue, job->buffer->storage.data, &job->error);
}

static size_t export_pack(uint8_t *bytes, Axfold__Reply reply, const struct job *job)
{
    const struct export_job *export = (const struct export_job *)job;
    Axfold__Tensor tensor;
    view_describe(&tensor, &export->view);
    Axfold__Mapping mapping = AXFOLD__MAPPING__INIT;
    mapping.bytes = export->mapped_bytes;
    mapping.tensor = &tensor;
    mapping.uuid =
        (ProtobufCBinaryData){.len = sizeof job->device->uuid, .data = job->device->uuid};
    reply.mapping = &mapping;
    return axfold__reply__pack(&reply, bytes);
}

const struct request_kind export_request = {.class = {.action = "export",
                                                      .size = sizeof(struct export_job),
                                                      .venue = JOB_ON_DEVICE,
                                                      .execute = export_execute},
                                            .read = export_read,
                                            .pack = export_pack};
