// Asking the daemon for its state, and to stop.
#include "client/lib/request.h"

#include <stdlib.h>
#include <string.h>

struct report {
    axf_info info;        // first, so that the caller's pointer leads back here
    axf_request *request; // while it is pending
    struct sockaddr_un address;
    axf_device_info *devices;
    const axf_device_info **device_pointers;
    char *text; // all the strings
};

static const char *text_append(char **end, const char *string)
{
    char *copy = *end;
    *end = stpcpy(copy, string) + 1;
    return copy;
}

static bool report_apply(const struct completion *completion, const Axfold__Reply *reply,
                         struct error *error)
{
    struct report *report = completion->target;
    const Axfold__Report *given = reply->report;
    if (!given || given->n_devices == 0)
        return error_set(error, STATUS_PROTOCOL, "the daemon sent no report");

    size_t text_size = strlen(given->release) + 1;
    for (size_t i = 0; i < given->n_devices; i++)
        text_size += strlen(given->devices[i]->name) + strlen(given->devices[i]->description) + 2;
    report->text = malloc(text_size);
    report->devices = calloc(given->n_devices, sizeof(axf_device_info));
    report->device_pointers = calloc(given->n_devices, sizeof(axf_device_info *));
    if (!report->text || !report->devices || !report->device_pointers)
        return error_set(error, STATUS_NO_MEMORY, "out of memory");

    char *end = report->text;
    report->info = (axf_info){
        .version = text_append(&end, given->release),
        .socket = report->address.sun_path,
        .pid = given->pid,
        .uptime_ms = given->uptime_ms,
        .client_count = given->connections,
        .request_count = given->requests,
        .device_count = given->n_devices,
        .devices = report->device_pointers,
    };
    for (size_t i = 0; i < given->n_devices; i++) {
        const Axfold__DeviceReport *from = given->devices[i];
        axf_device_info *device = &report->devices[i];
        device->name = text_append(&end, from->name);
        device->description = text_append(&end, from->description);
        device->memory_total = from->total_bytes;
        device->memory_used = from->used_bytes;
        device->buffer_count = from->buffers;
        device->job_count = from->jobs;
        report->device_pointers[i] = device;
        report->info.buffer_count += from->buffers;
    }
    return true;
}

axf_status axf_info_get(axf_info **info, axf_client *client, axf_request **request)
{
    if (info)
        *info = NULL;
    if (!call_begin(client, request))
        return call_end(client, false);
    if (!info)
        return call_end(client,
                        error_set(&client->error, STATUS_INVALID_ARGUMENT, "the result is NULL"));
    struct report *report = calloc(1, sizeof *report);
    if (!report)
        return call_end(client, error_set(&client->error, STATUS_NO_MEMORY, "out of memory"));
    report->address = client->address;

    Axfold__Status status = AXFOLD__STATUS__INIT;
    Axfold__Request message = AXFOLD__REQUEST__INIT;
    message.kind_case = AXFOLD__REQUEST__KIND_STATUS;
    message.status = &status;
    struct completion completion = {
        .apply = report_apply, .target = report, .link = &report->request};
    bool submitted = request_submit(client, &message, -1, &completion, request);
    if (submitted)
        *info = &report->info;
    else
        axf_info_release(&report->info);
    return call_end(client, submitted);
}

void axf_info_release(axf_info *info)
{
    struct report *report = (struct report *)info;
    if (!report)
        return;
    if (report->request)
        request_drop_target(report->request);
    free(report->text);
    free(report->devices);
    free(report->device_pointers);
    free(report);
}

axf_status axf_stop(axf_client *client, axf_request **request)
{
    Axfold__Stop stop = AXFOLD__STOP__INIT;
    Axfold__Request message = AXFOLD__REQUEST__INIT;
    message.kind_case = AXFOLD__REQUEST__KIND_STOP;
    message.stop = &stop;
    return call_end(client,
                    call_begin(client, request) &&
                        request_submit(client, &message, -1, &(struct completion){0}, request));
}
