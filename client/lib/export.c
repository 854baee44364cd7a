// Getting a descriptor through which a CUDA program maps a tensor.
#include "client/lib/snapshot.h"
#include "client/lib/tensor.h"

#include <string.h>

static bool mapping_apply(const struct completion *completion, const Axfold__Reply *reply,
                          struct error *error)
{
    struct snapshot *snapshot = completion->target;
    axf_client *client = snapshot->request->client;
    const Axfold__Mapping *given = reply->mapping;
    axf_export exported = {.descriptor = client->received_descriptor,
                           .device = snapshot_text(snapshot, reply->device)};
    if (!given || given->uuid.len != sizeof exported.uuid)
        return error_set(error, STATUS_PROTOCOL, "the daemon did not describe the export");
    if (exported.descriptor < 0)
        return error_set(error, STATUS_LIMIT,
                         "the export's descriptor was lost; this process may have too many open");
    if (!view_decode(&exported.view, given->tensor, error) || !snapshot_check(snapshot, error))
        return false;
    exported.size = given->bytes;
    memcpy(exported.uuid, given->uuid.data, sizeof exported.uuid);
    *(axf_export *)snapshot->handed = exported;
    snapshot->descriptor = exported.descriptor;
    client->received_descriptor = -1;
    return true;
}

axf_status axf_export_get(axf_export **exported, axf_tensor *tensor, axf_request **request)
{
    axf_client *client = tensor_client(tensor);
    Axfold__Tensor source;
    Axfold__Export export_tensor = AXFOLD__EXPORT__INIT;
    export_tensor.tensor = &source;
    Axfold__Request message = REQUEST_OF(EXPORT_TENSOR, export_tensor, &export_tensor);
    axf_export empty = {.descriptor = -1};
    return call_end(client,
                    call_begin_making((void *)exported, client, request) &&
                        tensor_encode_resident(&source, tensor, "exported") &&
                        snapshot_submit((void *)exported, &empty, sizeof empty, client, &message,
                                        (struct completion){.apply = mapping_apply}, request));
}

void axf_export_release(axf_export *exported)
{
    snapshot_release(exported);
}
