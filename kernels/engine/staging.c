#include "kernels/engine/staging.h"

#include "kernels/devices/transfer.h"
#include "kernels/engine/stage.h"
#include "kernels/plan/arithmetic.h"

// The transfer that packs an operand's part of `chunk` at `offset`.
static void transfer_to_scratch(struct plan *transfer, const struct operand *operand,
                                enum role role, const struct plan *chunk, int64_t offset)
{
    enum dtype dtype = operand->view.dtype;
    struct view source = {
        .dtype = dtype, .swapped = operand->view.swapped, .offset = chunk->offsets[role]};
    struct view packed = {.dtype = dtype, .offset = offset};
    int64_t bytes = dtype_size(dtype);
    for (int i = 0; i < chunk->rank; i++) {
        const struct plan_axis *axis = &chunk->axes[i];
        if (axis->extent == 1 || axis->strides[role] == 0)
            continue;
        source.shape[source.rank] = packed.shape[packed.rank] = axis->extent;
        source.strides[source.rank++] = axis->strides[role];
        packed.strides[packed.rank++] = bytes;
        bytes *= axis->extent;
    }
    transfer_build(transfer, &source, &packed);
}

// Points `chunk` at that copy.
static void chunk_redirect(struct plan *chunk, const struct operand *operand, enum role role)
{
    chunk->offsets[role] = operand->scratch_offset;
    chunk->swapped &= role != ROLE_INPUT;
    int64_t bytes = dtype_size(operand->view.dtype);
    for (struct plan_axis *axis = chunk->axes; axis < chunk->axes + chunk->rank; axis++) {
        if (axis->strides[role] != 0) {
            axis->strides[role] = bytes;
            bytes *= axis->extent;
        }
    }
}

int64_t staging_choose(struct pipeline *pipeline, enum role role)
{
    struct operand *operand = &pipeline->operands[role];
    const struct storage *storage = operand->storage;
    const int size = dtype_size(operand->view.dtype);
    if (plan_bytes(&pipeline->plan) == 0)
        return INT64_MAX;
    struct plan transfer;
    transfer_to_scratch(&transfer, operand, role, &pipeline->plan, 0);
    bool resident = storage_holder(storage) != NULL;
    bool reached = pipeline->device->discrete ? resident : !storage->is_file;
    struct packing packing;
    packing_plan(&packing, &transfer, resident ? 0 : DEVICE_HOST_GAP);
    if (reached && plan_is_native(&transfer))
        return storage_limit_chunk(storage, &packing, INT64_MAX) / size;

    // Gaps that are read along take room on the way.
    operand->staged_bytes = transfer_bytes(&transfer);
    const int64_t wanted = pipeline->group_count ? labels_chunk_elements(pipeline) * size
                                                 : pipeline->device->staging_bytes;
    int64_t room = storage_limit_chunk(storage, &packing, wanted) /
                   greater(divide_up(packing.bytes, operand->staged_bytes), 1);
    operand->staging = operand->staged_bytes <= room ? STAGING_ONCE : STAGING_BY_CHUNK;
    return operand->staging == STAGING_ONCE ? INT64_MAX : greater(room / size, 1);
}

void staging_reserve(struct pipeline *pipeline)
{
    const int64_t elements = pipeline->tiling.outputs * pipeline->tiling.length;
    for (struct operand *operand = pipeline->operands; operand < pipeline->operands + ROLE_COUNT;
         operand++) {
        if (operand->staging == STAGING_BY_CHUNK)
            operand->staged_bytes =
                lesser(operand->staged_bytes, elements * dtype_size(operand->view.dtype));
        if (operand->staging != STAGING_NONE)
            operand->scratch_offset = scratch_reserve(pipeline, operand->staged_bytes);
    }
}

unsigned staging_roles(const struct pipeline *pipeline, enum staging staging)
{
    unsigned roles = 0;
    for (enum role role = 0; role < ROLE_COUNT; role++)
        roles |= (unsigned)(pipeline->operands[role].staging == staging) << role;
    return roles;
}

static void chunk_cut(struct plan *tile, const struct pipeline *pipeline)
{
    tiling_tile(tile, &pipeline->tiling, &pipeline->plan, pipeline->at.group, pipeline->at.level);
}

bool staging_copy(struct pipeline *pipeline, enum role role)
{
    const struct operand *operand = &pipeline->operands[role];
    struct device *device = pipeline->device;
    struct plan part = pipeline->plan, transfer;
    if (operand->staging == STAGING_BY_CHUNK)
        chunk_cut(&part, pipeline);
    else
        chunk_redirect(&pipeline->plan, operand, role);
    transfer_to_scratch(&transfer, operand, role, &part, operand->scratch_offset);
    struct launch copy = {.kind = LAUNCH_COPY,
                          .plan = &transfer,
                          .operands = {{storage_memory(operand->storage, device), transfer.dtype}},
                          .destination = staging_memory(pipeline, role)};
    return device->class->launch(device, &copy, pipeline->error);
}

const struct plan *staging_chunk(struct plan *tile, const struct pipeline *pipeline)
{
    unsigned roles = staging_roles(pipeline, STAGING_BY_CHUNK);
    if (pipeline->tiling.groups == 1 && pipeline->tiling.depth == 1 && !roles)
        return &pipeline->plan;
    chunk_cut(tile, pipeline);
    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (roles >> role & 1)
            chunk_redirect(tile, &pipeline->operands[role], role);
    return tile;
}

struct memory staging_memory(const struct pipeline *pipeline, enum role role)
{
    const struct operand *operand = &pipeline->operands[role];
    if (operand->staging == STAGING_NONE)
        return storage_memory(operand->storage, pipeline->device);
    return (struct memory){.data = pipeline->scratch, .resident = pipeline->device->discrete};
}
