#include "client/lib/groups.h"

#include "proto/spec.h"
#include "proto/wording.h"

#include <inttypes.h>
#include <string.h>

// A negative one counts as 0.
static bool label_find_largest(uint64_t *largest, axf_client *client, const axf_tensor *labels)
{
    *largest = 0;
    if (axf_tensor_count(labels) == 0)
        return true;
    axf_tensor distinct = *labels;
    for (int axis = 0; axis < distinct.view.rank; axis++)
        if (distinct.view.strides[axis] == 0)
            distinct.view.shape[axis] = 1;
    axf_result *result;
    call_suspend(client);
    if (axf_reduce(&result, &distinct, &(axf_op){AXF_MAX}, 1, NULL, NULL) != AXF_OK)
        return call_resume(client, false);
    const enum dtype dtype = (enum dtype)labels->view.dtype;
    memcpy(largest, axf_result_data(result, 0), (size_t)dtype_size(dtype));
    if (dtype_kind(dtype) == KIND_SIGNED && *largest >> (8 * dtype_size(dtype) - 1))
        *largest = 0;
    axf_result_release(result);
    return call_resume(client, true);
}

static bool labels_admit(axf_client *client, axf_tensor *labels)
{
    return tensor_await_source(client, labels) &&
           spec_check_operand(&(struct spec){.group_count = 1}, ROLE_LABELS,
                              (enum dtype)labels->view.dtype, &client->error);
}

bool groups_count(int64_t *count, axf_client *client, axf_tensor *labels)
{
    uint64_t largest;
    if (!labels_admit(client, labels))
        return false;
    if (labels->buffer->kind == BUFFER_STREAM)
        return error_set(&client->error, STATUS_INVALID,
                         "labels in a stream can be read only once, so give the number of groups");
    if (!label_find_largest(&largest, client, labels))
        return false;
    if (largest >= SPEC_MAX_GROUPS)
        return error_set(&client->error, STATUS_INVALID,
                         "the label %" PRIu64
                         " is too large: labels number at most %d groups from 0",
                         largest, SPEC_MAX_GROUPS);
    *count = (int64_t)largest + 1;
    return true;
}

bool groups_check(int64_t count, axf_client *client, axf_tensor *labels)
{
    uint64_t largest = 0;
    return labels_admit(client, labels) &&
           (labels->buffer->kind == BUFFER_STREAM ||
            label_find_largest(&largest, client, labels)) &&
           (largest < (uint64_t)count ||
            error_set(&client->error, STATUS_INVALID,
                      "the label %" PRIu64 " is not below the number of groups, %" PRId64, largest,
                      count));
}
