// Getting a descriptor through which a CUDA program maps a tensor.
#include "client/lib/request.h"
#include "client/lib/tensor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct mapping {
    axf_export exported;  // first, so that the caller's pointer leads back here
    axf_request *request; // while it is pending
    char device[DEVICE_NAME_BYTES];
};

static bool mapping_apply(const struct completion *completion, const Axfold__Reply *reply,
                          struct error *error)
{
    struct mapping *mapping = completion->target;
    axf_export *exported = &mapping->exported;
    axf_client *client = mapping->request->client;
    const Axfold__Mapping *given = reply->mapping;
    if (!given || given->uuid.len != sizeof exported->uuid)
        return error_set(error, STATUS_PROTOCOL, "the daemon did not describe the export");
    if (client->received_descriptor < 0)
        return error_set(error, STATUS_QUOTA,
                         "the export's descriptor was lost; this process may have too many open");
    if (!view_decode(&exported->view, given->tensor, error))
        return false;
    snprintf(mapping->device, sizeof mapping->device, "%s", reply->device);
    exported->device = mapping->device;
    exported->size = given->bytes;
    memcpy(exported->uuid, given->uuid.data, sizeof exported->uuid);
    exported->descriptor = client->received_descriptor;
    client->received_descriptor = -1;
    return true;
}

axf_status axf_export_get(axf_export **exported, axf_tensor *tensor, axf_request **request)
{
    if (exported)
        *exported = NULL;
    axf_client *client = tensor_client(tensor);
    Axfold__Tensor source;
    if (!call_begin(client, request) || !tensor_encode_resident(&source, tensor, "exported"))
        return call_end(client, false);
    if (!exported)
        return call_end(client,
                        error_set(&client->error, STATUS_INVALID_ARGUMENT, "the result is NULL"));
    struct mapping *mapping = calloc(1, sizeof *mapping);
    if (!mapping)
        return call_end(client, error_set(&client->error, STATUS_NO_MEMORY, "out of memory"));
    mapping->exported.descriptor = -1;

    Axfold__Export export_tensor = AXFOLD__EXPORT__INIT;
    export_tensor.tensor = &source;
    Axfold__Request message = AXFOLD__REQUEST__INIT;
    message.kind_case = AXFOLD__REQUEST__KIND_EXPORT_TENSOR;
    message.export_tensor = &export_tensor;
    struct completion completion = {
        .apply = mapping_apply, .target = mapping, .link = &mapping->request};
    bool submitted = request_submit(client, &message, -1, &completion, request);
    if (submitted)
        *exported = &mapping->exported;
    else
        axf_export_release(&mapping->exported);
    return call_end(client, submitted);
}

void axf_export_release(axf_export *exported)
{
    struct mapping *mapping = (struct mapping *)exported;
    if (!mapping)
        return;
    if (mapping->request)
        request_drop_target(mapping->request);
    if (exported->descriptor >= 0)
        close(exported->descriptor);
    free(mapping);
}
