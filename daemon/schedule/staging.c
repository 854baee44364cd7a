#include "daemon/schedule/staging.h"

#include "kernels/devices/transfer.h"
#include "kernels/plan/arithmetic.h"

static int64_t axis_stride(const struct plan_axis *axis, enum role role)
{
    return role == ROLE_INPUT ? axis->stride : axis->beside[role];
}

static void transfer_to_stage(struct plan *transfer, const struct operand *operand,
                              const struct plan *chunk)
{
    struct view source = {
        .dtype = operand->dtype,
        .swapped = operand->swapped,
        .offset = operand->role == ROLE_INPUT ? chunk->offset : chunk->beside[operand->role],
    };
    struct view stage = {.dtype = operand->dtype};
    int64_t bytes = dtype_size(operand->dtype);
    for (int i = 0; i < chunk->rank; i++) {
        int64_t extent = chunk->axes[i].extent;
        int64_t stride = axis_stride(&chunk->axes[i], operand->role);
        if (extent == 1 || stride == 0)
            continue;
        source.shape[source.rank] = stage.shape[stage.rank] = extent;
        source.strides[source.rank++] = stride;
        stage.strides[stage.rank++] = bytes;
        bytes *= extent;
    }
    transfer_build(transfer, &source, &stage);
}

int64_t operand_choose_staging(struct operand *operand, const struct plan *plan,
                               const struct device *device)
{
    const struct buffer *buffer = operand->buffer;
    if (!buffer || plan_outputs(plan) == 0 || plan_length(plan) == 0)
        return INT64_MAX;
    struct plan transfer;
    transfer_to_stage(&transfer, operand, plan);
    bool resident = buffer_holder(buffer) != NULL;
    bool reached = device->discrete ? resident : buffer->kind != BUFFER_FILE;
    struct packing packing;
    packing_plan(&packing, &transfer, resident ? 0 : DEVICE_HOST_GAP);
    if (reached && plan_is_native(&transfer))
        return buffer_limit_chunk(buffer, &packing, INT64_MAX) / dtype_size(operand->dtype);

    // Gaps that are read along take room on the way.
    operand->stage_bytes = transfer_bytes(&transfer);
    int64_t room = buffer_limit_chunk(buffer, &packing, device->class->staging_bytes) /
                   greater(divide_up(packing.bytes, operand->stage_bytes), 1);
    if (operand->stage_bytes <= room) {
        operand->staging = STAGING_ONCE;
        return INT64_MAX;
    }
    operand->staging = STAGING_BY_CHUNK;
    return greater(room / dtype_size(operand->dtype), 1);
}

bool operand_stage(const struct operand *operand, const struct plan *chunk, struct device *lane,
                   struct error *error)
{
    struct plan transfer;
    transfer_to_stage(&transfer, operand, chunk);
    struct memory source = buffer_memory(operand->buffer);
    struct memory stage = {.data = operand->stage, .resident = lane->discrete};
    return lane->class->copy(lane, &transfer, &source, &stage, error);
}

void operand_redirect(struct plan *chunk, const struct operand *operand)
{
    const enum role role = operand->role;
    if (role == ROLE_INPUT) {
        chunk->offset = 0;
        chunk->swapped = false;
    } else {
        chunk->beside[role] = 0;
    }
    int64_t bytes = dtype_size(operand->dtype);
    for (int i = 0; i < chunk->rank; i++) {
        struct plan_axis *axis = &chunk->axes[i];
        if (axis_stride(axis, role) == 0)
            continue;
        *(role == ROLE_INPUT ? &axis->stride : &axis->beside[role]) = bytes;
        bytes *= axis->extent;
    }
}

void *operand_data(const struct operand *operand)
{
    if (operand->staging != STAGING_NONE)
        return operand->stage;
    return operand->buffer ? operand->buffer->data : NULL;
}
