#include "client/jobs/elementwise.h"

#include "client/common/shape.h"
#include "client/jobs/lazy/lazy.h"
#include "client/lib/embedded.h"

#include <string.h>

// Packed, and on the GPU of `beside`. It is NULL if that is on none.
static axf_status tensor_create_beside(axf_tensor **tensor, const axf_tensor *beside,
                                       axf_dtype dtype)
{
    axf_client *client = tensor_client(beside);
    const char *device = axf_tensor_device(beside);
    axf_view view;
    *tensor = NULL;
    if (axf_view_init(&view, dtype, (int)beside->view.rank, beside->view.shape) != AXF_OK)
        return AXF_OK; // for the reduction to refuse
    if (beside->buffer->kind == BUFFER_GPU)
        return tensor_call_end(tensor, client,
                               embedded->allocate(beside->buffer->client, &beside->buffer->gpu,
                                                  (int64_t)packed_bytes(&view)),
                               &view, NULL);
    axf_tensor_options options = {.size = sizeof options, .device = device};
    return device ? axf_tensor_create(tensor, client, dtype, (int)view.rank, view.shape, &options,
                                      NULL)
                  : AXF_OK;
}

static axf_status tensor_map_where(axf_tensor **mapped, axf_tensor *tensor, axf_op op,
                                   axf_tensor *mask, uint64_t flags)
{
    axf_tensor *output;
    axf_result *result = NULL;
    *mapped = NULL;
    axf_status status =
        tensor_create_beside(&output, tensor, axf_op_result_dtype(op, tensor->view.dtype));
    axf_reduce_options options = {.size = sizeof options,
                                  .axes = &(int){0},
                                  .flags = flags,
                                  .mask = mask,
                                  .outputs = output ? &output : NULL};
    if (status == AXF_OK)
        status = axf_reduce(&result, tensor, &op, 1, &options, NULL);
    if (status == AXF_OK)
        status = axf_tensor_from_view(mapped, result->tensors, &result->tensors->view);
    axf_result_release(result);
    axf_tensor_release(output);
    return status;
}

axf_status tensor_map(axf_tensor **mapped, axf_tensor *tensor, axf_op op)
{
    return tensor_map_where(mapped, tensor, op, NULL, 0);
}

static axf_status mask_replace(axf_tensor **mask, axf_op op, axf_tensor *other, uint64_t flags)
{
    axf_tensor *given = *mask;
    axf_status status = tensor_map_where(mask, given, op, other, flags);
    axf_tensor_release(given);
    return status;
}

axf_status mask_restrict(axf_tensor **mask, axf_tensor *other)
{
    return other ? mask_replace(mask, AXF_ANY, other, 0) : AXF_OK;
}

// Of zeros, "all" is true only where the mask leaves none.
axf_status mask_invert(axf_tensor **mask)
{
    axf_tensor *given = *mask, *zeros;
    axf_view view = {.dtype = AXF_BOOL, .rank = given->view.rank};
    memcpy(view.shape, given->view.shape, sizeof view.shape);
    static const bool zero;
    axf_status status =
        axf_tensor_from_memory(&zeros, tensor_client(given), &zero, sizeof zero, &view);
    *mask = zeros;
    status = status == AXF_OK ? mask_replace(mask, AXF_ALL, given, 0) : status;
    axf_tensor_release(given);
    return status;
}

axf_status mask_narrow(axf_tensor **mask, bool tabular)
{
    const axf_dtype dtype = (*mask)->view.dtype;
    return axf_dtype_size(dtype) == 1 && !dtype_is_float(dtype) && !tensor_array(*mask)
               ? AXF_OK
               : mask_replace(mask, AXF_ANY, NULL, tabular ? AXF_REDUCE_OMIT_NAN : 0);
}
