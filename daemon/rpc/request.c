#include "daemon/rpc/request.h"

#include "daemon/rpc/request_parts.h"
#include "daemon/schedule/placement.h"

#include <inttypes.h>
#include <unistd.h>

bool request_check_fields(struct job *job, const ProtobufCMessage *message)
{
    return message->n_unknown_fields == 0 ||
           error_set(&job->error, STATUS_UNSUPPORTED,
                     "this daemon (" AXFOLD_RELEASE ") does not know field %" PRIu32 " of %s",
                     message->unknown_fields[0].tag, message->descriptor->short_name);
}

bool request_place(struct job *job, const char *device)
{
    if (!placement_choose(job, &job->connection->server->devices, device))
        return false;
    if (job->agenda)
        agenda_plan(job);
    return true;
}

static bool hello_read(struct job *job, const Axfold__Hello *hello)
{
    struct connection *connection = job->connection;
    job->kind = JOB_HELLO;
    if (connection->version != 0)
        return error_set(&job->error, STATUS_PROTOCOL, "Hello was sent twice");
    if (hello->version == 0)
        return error_set(&job->error, STATUS_PROTOCOL,
                         "there is no protocol version 0: this daemon speaks version %d",
                         PROTOCOL_VERSION);
    connection->version = hello->version < PROTOCOL_VERSION ? hello->version : PROTOCOL_VERSION;
    return true;
}

static bool export_check_allowed(struct job *job)
{
    return !job->connection->server->config->export_forbidden ||
           error_set(&job->error, STATUS_PERMISSION,
                     "this daemon exports no memory: it has export = no, or --no-export");
}

static bool allocate_read(struct job *job, const Axfold__Allocate *allocate)
{
    job->kind = JOB_ALLOCATE;
    job->size = allocate->bytes;
    job->exportable = allocate->exportable;
    return request_check_fields(job, &allocate->base) &&
           (!job->exportable || export_check_allowed(job)) &&
           devices_find(&job->device, &job->connection->server->devices, allocate->device,
                        &job->error);
}

static bool export_read(struct job *job, const Axfold__Export *export)
{
    job->kind = JOB_EXPORT;
    if (!request_check_fields(job, &export->base) || !export_check_allowed(job) ||
        !request_read_owned(&job->result_view, job, export->tensor, "exported"))
        return false;
    if (!job->input->exportable)
        return error_set(&job->error, STATUS_INVALID, "the tensor was not allocated as exportable");
    return charge_take(&job->descriptor_charge,
                       &job->connection->account->meters[QUOTA_DESCRIPTORS], 1, &job->error);
}

static bool attach_read(struct job *job, struct packet *packet, const Axfold__Attach *attach)
{
    struct connection *connection = job->connection;
    struct server *server = connection->server;
    job->kind = JOB_ATTACH;
    job->device = devices_cpu(&server->devices);
    if (!request_check_fields(job, &attach->base))
        return false;
    if (packet->descriptor_count != 1)
        return error_set(&job->error, STATUS_INVALID, "Attach takes one descriptor, and %d came",
                         packet->descriptor_count);

    int descriptor = packet->descriptors[0];
    if (!(attach->shared
              ? buffer_create_shared(&job->input, &server->store, connection->account, descriptor,
                                     &job->error)
              : buffer_create_file(&job->input, connection->account, descriptor, &job->error)))
        return false;
    packet->descriptors[0] = -1;
    struct grant grant = grant_whole(job->input);
    return connection_grant(job, &grant);
}

static bool release_read(struct job *job, const Axfold__Release *release)
{
    struct connection *connection = job->connection;
    struct grant grant;
    job->kind = JOB_RELEASE;
    if (!request_check_fields(job, &release->base) ||
        !handles_find(&grant, &connection->handles, release->handle, &job->error))
        return false;
    struct device *device = grant.buffer->device;
    job->device = device ? device : devices_cpu(&connection->server->devices);
    handles_remove(&connection->handles, release->handle);
    return true;
}

static bool stop_read(struct job *job, const Axfold__Stop *stop)
{
    job->kind = JOB_STOP;
    if (job->user != 0 && job->user != geteuid())
        return error_set(&job->error, STATUS_PERMISSION,
                         "only the daemon's own user and root may stop it");
    return request_check_fields(job, &stop->base);
}

static bool request_dispatch(struct job *job, struct packet *packet, const Axfold__Request *request)
{
    if (!connection_admit(job->connection, &job->error))
        return false;
    if (request->kind_case == AXFOLD__REQUEST__KIND_HELLO)
        return hello_read(job, request->hello);
    if (job->connection->version == 0)
        return error_set(&job->error, STATUS_PROTOCOL, "the first request must be Hello");
    if (!request_check_fields(job, &request->base))
        return false;

    switch (request->kind_case) {
    case AXFOLD__REQUEST__KIND_ALLOCATE:
        return allocate_read(job, request->allocate);
    case AXFOLD__REQUEST__KIND_ATTACH:
        return attach_read(job, packet, request->attach);
    case AXFOLD__REQUEST__KIND_RELEASE:
        return release_read(job, request->release);
    case AXFOLD__REQUEST__KIND_FILL:
        return request_read_fill(job, request->fill);
    case AXFOLD__REQUEST__KIND_COPY:
        return request_read_copy(job, packet, request->copy);
    case AXFOLD__REQUEST__KIND_REDUCE:
        return request_read_reduce(job, packet, request->reduce);
    case AXFOLD__REQUEST__KIND_STATUS:
        job->kind = JOB_STATUS;
        return request_check_fields(job, &request->status->base);
    case AXFOLD__REQUEST__KIND_STOP:
        return stop_read(job, request->stop);
    case AXFOLD__REQUEST__KIND_CANCEL:
        job->kind = JOB_CANCEL;
        job->subject = request->cancel->id;
        return request_check_fields(job, &request->cancel->base);
    case AXFOLD__REQUEST__KIND_INQUIRE:
        job->kind = JOB_PROGRESS;
        job->subject = request->inquire->id;
        return request_check_fields(job, &request->inquire->base);
    case AXFOLD__REQUEST__KIND_EXPORT_TENSOR:
        return export_read(job, request->export_tensor);
    case AXFOLD__REQUEST__KIND_PUT:
        return request_read_put(job, request->put);
    case AXFOLD__REQUEST__KIND_LOOKUP:
        return request_read_lookup(job, request->lookup);
    case AXFOLD__REQUEST__KIND_LIST:
        return request_read_list(job, request->list);
    case AXFOLD__REQUEST__KIND_REMOVE:
        return request_read_remove(job, request->remove);
    case AXFOLD__REQUEST__KIND_OPEN_STATE:
        return request_read_open_state(job, request->open_state);
    case AXFOLD__REQUEST__KIND_FEED:
        return request_read_feed(job, packet, request->feed);
    case AXFOLD__REQUEST__KIND_FINISH:
        return request_read_finish(job, request->finish);
    case AXFOLD__REQUEST__KIND_SAVE:
        return request_read_save(job, request->save);
    case AXFOLD__REQUEST__KIND_MERGE:
        return request_read_merge(job, packet, request->merge);
    case AXFOLD__REQUEST__KIND_WATCH:
        return request_read_watch(job, request->watch);
    default:
        return error_set(&job->error, STATUS_PROTOCOL, "the request asks for nothing");
    }
}

bool request_is_prompt(struct arena *arena, const uint8_t *bytes, size_t size)
{
    ProtobufCAllocator allocator = arena_reset(arena);
    const Axfold__Request *request = axfold__request__unpack(&allocator, size, bytes);
    return request && (request->kind_case == AXFOLD__REQUEST__KIND_CANCEL ||
                       request->kind_case == AXFOLD__REQUEST__KIND_INQUIRE ||
                       request->kind_case == AXFOLD__REQUEST__KIND_RELEASE);
}

bool request_read(struct job *job, struct packet *packet, const uint8_t *bytes)
{
    if (packet->truncated)
        return error_set(&job->error, STATUS_PROTOCOL, "the packet is longer than %d bytes",
                         PACKET_MAX_BYTES);
    struct arena *arena = &job->connection->server->arena;
    ProtobufCAllocator allocator = arena_reset(arena);
    const Axfold__Request *request = axfold__request__unpack(&allocator, packet->size, bytes);
    if (!request)
        return error_set(&job->error, STATUS_PROTOCOL, "the packet is not a request: %s",
                         arena->exhausted ? "it has too many fields" : "it is garbled");

    job->id = request->id;
    if (job->id == 0)
        return error_set(&job->error, STATUS_PROTOCOL, "the request has no id");
    if (packet->descriptors_lost && packet->descriptor_count == PACKET_MAX_DESCRIPTORS)
        return error_set(&job->error, STATUS_PROTOCOL, "the packet has more than %d descriptors",
                         PACKET_MAX_DESCRIPTORS);
    if (packet->descriptors_lost)
        return error_set(&job->error, STATUS_LIMIT, "the daemon has run out of descriptors");
    return request_dispatch(job, packet, request);
}
