#include "daemon/rpc/request.h"

#include "daemon/rpc/kinds.h"
#include "kernels/engine/placement.h"

#include <inttypes.h>

static const struct request_kind *const kinds[] = {
#define X(constant, name) [AXFOLD__REQUEST__KIND_##constant] = &name##_request,
    REQUEST_LIST(X)
#undef X
};

static bool fields_are_known(const ProtobufCMessage *message, struct error *error)
{
    return message->n_unknown_fields == 0 ||
           error_set(error, STATUS_UNSUPPORTED,
                     "this daemon (" AXFOLD_RELEASE ") does not know field %" PRIu32 " of %s",
                     message->unknown_fields[0].tag, message->descriptor->short_name);
}

bool fields_check(struct job *job, const ProtobufCMessage *message)
{
    return fields_are_known(message, &job->error);
}

bool pipeline_place(struct job *job)
{
    struct service *service = job->session->service;
    struct pipeline *pipeline = &job->work->pipeline;
    struct device *device;
    job->total_bytes = pipeline_input_bytes(pipeline);
    if ((service->gpus.state != GPUS_LISTED &&
         placement_needs_gpus(&service->devices, pipeline, job->wanted) && !gpus_list(service)) ||
        !placement_choose(&device, &service->devices, pipeline, job->wanted) ||
        !gpus_open(service, device))
        return false;
    if (device->class->has_code) {
        struct code_list code;
        pipeline_list_code(&code, pipeline);
        if (!gpus_build(service, device, &code))
            return false;
    }
    job->device = device;
    pipeline_compile(pipeline, job->device);
    job->queue = job->device->queues[pipeline_is_small(pipeline) ? QUEUE_EXPRESS : QUEUE_MAIN];
    return true;
}

static bool packet_unpack(const Axfold__Request **message, struct arena *arena,
                          const struct packet *packet, const uint8_t *bytes, struct error *error)
{
    if (packet->truncated)
        return error_set(error, STATUS_PROTOCOL, "the packet is longer than %d bytes",
                         PACKET_MAX_BYTES);
    ProtobufCAllocator allocator = arena_reset(arena);
    *message = axfold__request__unpack(&allocator, packet->size, bytes);
    if (!*message)
        return error_set(error, STATUS_PROTOCOL, "the packet is not a request: %s",
                         arena->exhausted ? "it has too many fields" : "it is garbled");
    if ((*message)->id == 0)
        return error_set(error, STATUS_PROTOCOL, "the request has no id");
    if (packet->descriptors_lost && packet->descriptor_count == PACKET_MAX_DESCRIPTORS)
        return error_set(error, STATUS_PROTOCOL, "the packet has more than %d descriptors",
                         PACKET_MAX_DESCRIPTORS);
    return !packet->descriptors_lost ||
           error_set(error, STATUS_LIMIT, "the daemon has run out of descriptors");
}

// A greeting may have any fields, so that two versions can always agree on one.
static bool envelope_check(const struct session *session, const Axfold__Request *message,
                           struct error *error)
{
    if (message->kind_case == AXFOLD__REQUEST__KIND_HELLO)
        return true;
    if (session->version == 0)
        return error_set(error, STATUS_PROTOCOL, "the first request must be Hello");
    return fields_are_known(&message->base, error) &&
           (message->kind_case != AXFOLD__REQUEST__KIND__NOT_SET ||
            error_set(error, STATUS_PROTOCOL, "the request asks for nothing"));
}

struct job *request_refuse(struct session *session, uint64_t id, const struct error *failure)
{
    static const struct request_kind none;
    struct job *job = job_create(&none.class, session, session->user);
    if (job) {
        job->id = id;
        job->error = *failure;
    }
    return job;
}

struct job *request_read(struct session *session, struct arena *arena, struct packet *packet,
                         const uint8_t *bytes, const struct error *refusal)
{
    const Axfold__Request *message = NULL;
    struct error failure;
    bool unpacked = packet_unpack(&message, arena, packet, bytes, &failure);
    if (unpacked && refusal->status != STATUS_OK)
        return request_refuse(session, message->id, refusal);
    if (!unpacked || !envelope_check(session, message, &failure))
        return request_refuse(session, message ? message->id : 0, &failure);

    const struct request_kind *kind = kinds[message->kind_case];
    struct job *job = job_create(&kind->class, session, session->user);
    if (!job)
        return NULL;
    job->id = message->id;
    // Every member of the union is a message, so any of them reaches the fields that all share.
    if ((kind == &hello_request || fields_check(job, &message->hello->base)) && kind->read)
        kind->read(job, &(struct request){message, packet});
    return job;
}

bool request_is_prompt(struct arena *arena, const uint8_t *bytes, size_t size)
{
    ProtobufCAllocator allocator = arena_reset(arena);
    const Axfold__Request *request = axfold__request__unpack(&allocator, size, bytes);
    return request && (request->kind_case == AXFOLD__REQUEST__KIND_CANCEL ||
                       request->kind_case == AXFOLD__REQUEST__KIND_INQUIRE ||
                       request->kind_case == AXFOLD__REQUEST__KIND_RELEASE);
}

static size_t failure_pack(uint8_t *bytes, Axfold__Reply reply, const struct error *failure)
{
    reply.status = failure->status;
    reply.message = (char *)failure->message;
    return axfold__reply__pack(&reply, bytes);
}

size_t refusal_pack(uint8_t *bytes, const struct error *cause)
{
    return failure_pack(bytes, (Axfold__Reply)AXFOLD__REPLY__INIT, cause);
}

size_t reply_pack(uint8_t *bytes, const struct job *job)
{
    const struct request_kind *kind = (const struct request_kind *)job->class;
    Axfold__Reply reply = AXFOLD__REPLY__INIT;
    reply.id = job->id;
    if (job->device)
        reply.device = job->device->name;
    if (job->error.status != STATUS_OK && !(kind->outlasts_failure && kind->outlasts_failure(job)))
        return failure_pack(bytes, reply, &job->error);
    reply.handle = job->handle;
    return kind->pack ? kind->pack(bytes, reply, job) : axfold__reply__pack(&reply, bytes);
}
