#include "client/jobs/resident.h"

#include <string.h>

static axf_status create_on(axf_tensor **tensor, axf_client *client, const axf_view *view,
                            const char *device)
{
    axf_tensor_options options = {.size = sizeof options, .device = device};
    if (strcmp(device, "cpu") != 0) {
        options.flags = AXF_TENSOR_EXPORTABLE;
        axf_status status = axf_tensor_create(tensor, client, view->dtype, (int)view->rank,
                                              view->shape, &options, NULL);
        // An exportable tensor takes a multiple of 2 MiB, so a small plain one may still fit.
        if (status != AXF_ERROR_PERMISSION && status != AXF_ERROR_UNSUPPORTED &&
            status != AXF_ERROR_LIMIT && status != AXF_ERROR_NO_MEMORY)
            return status;
        options.flags = 0;
    }
    return axf_tensor_create(tensor, client, view->dtype, (int)view->rank, view->shape, &options,
                             NULL);
}

axf_status resident_create(axf_tensor **tensor, axf_client *client, const axf_view *view,
                           const char *device, const axf_tensor *source)
{
    if (!device || strcmp(device, "auto") == 0)
        device = source ? axf_tensor_device(source) : NULL;
    if (device)
        return create_on(tensor, client, view, device);

    *tensor = NULL;
    axf_info *info;
    axf_status status = axf_info_get(&info, client, NULL);
    if (status != AXF_OK)
        return status;
    // Only the daemon knows which GPUs will open. With none, asking for export would be refused.
    device = info->device_count > 1 ? "auto" : "cpu";
    axf_info_release(info);
    return create_on(tensor, client, view, device);
}
