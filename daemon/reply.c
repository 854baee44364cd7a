#include "daemon/reply.h"

#include "daemon/connection.h"
#include "proto/axfold.pb-c.h"

#include <unistd.h>

// protobuf-c's messages have no const members, hence the casts. Packing writes nothing to them.

static size_t welcome_pack(uint8_t *bytes, Axfold__Reply reply, const struct connection *connection)
{
    Axfold__Welcome welcome = AXFOLD__WELCOME__INIT;
    welcome.version = connection->version;
    welcome.release = AXFOLD_RELEASE;
    reply.welcome = &welcome;
    return axfold__reply__pack(&reply, bytes);
}

static void device_report(Axfold__DeviceReport *report, struct device *device)
{
    axfold__device_report__init(report);
    report->name = device->name;
    report->description = device->description;
    report->total_bytes = (uint64_t)device->total_bytes;
    report->used_bytes = (uint64_t)device->used_bytes;
    report->buffers = (uint64_t)device->buffer_count;
    report->jobs = (uint64_t)device->job_count;
}

static size_t report_pack(uint8_t *bytes, Axfold__Reply reply, const struct server *server)
{
    Axfold__DeviceReport devices[1 + DEVICES_MAX_GPUS];
    Axfold__DeviceReport *pointers[1 + DEVICES_MAX_GPUS];
    for (int i = 0; i < server->devices.count; i++) {
        pointers[i] = &devices[i];
        device_report(&devices[i], server->devices.all[i]);
    }
    Axfold__Report report = AXFOLD__REPORT__INIT;
    report.release = AXFOLD_RELEASE;
    report.pid = (uint32_t)getpid();
    report.uptime_ms = (uv_hrtime() - server->started_ns) / 1000000;
    report.connections = server->connection_count;
    report.requests = server->reply_count;
    report.n_devices = (size_t)server->devices.count;
    report.devices = pointers;
    reply.report = &report;
    return axfold__reply__pack(&reply, bytes);
}

static size_t results_pack(uint8_t *bytes, Axfold__Reply reply, const struct job *job)
{
    Axfold__Result messages[OP_END];
    Axfold__Result *pointers[OP_END];
    for (int i = 0; i < job->result_count; i++) {
        const struct result *result = &job->results[i];
        const struct buffer *buffer = job->outputs[result->output].buffer;
        Axfold__Result *message = pointers[i] = &messages[i];
        axfold__result__init(message);
        message->dtype = result->dtype;
        message->n_shape = (size_t)job->result_view.rank;
        message->shape = (int64_t *)job->result_view.shape;
        if (buffer->kind == BUFFER_INLINE)
            message->data = (ProtobufCBinaryData){.len = (size_t)result->bytes,
                                                  .data = (uint8_t *)buffer->data + result->offset};
    }
    reply.n_results = (size_t)job->result_count;
    reply.results = pointers;
    return axfold__reply__pack(&reply, bytes);
}

size_t reply_pack(uint8_t *bytes, const struct job *job)
{
    Axfold__Reply reply = AXFOLD__REPLY__INIT;
    reply.id = job->id;
    if (job->device)
        reply.device = job->device->name;
    if (job->error.status != STATUS_OK) {
        reply.status = job->error.status;
        reply.message = (char *)job->error.message;
        return axfold__reply__pack(&reply, bytes);
    }

    reply.handle = job->handle;
    if (job->kind == JOB_HELLO)
        return welcome_pack(bytes, reply, job->connection);
    if (job->kind == JOB_STATUS)
        return report_pack(bytes, reply, job->connection->server);
    return results_pack(bytes, reply, job);
}
