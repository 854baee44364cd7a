#include "kernels/engine/staging.h"

#include "kernels/devices/transfer.h"
#include "kernels/engine/readers.h"
#include "kernels/plan/arithmetic.h"

#include <errno.h>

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
    const int64_t wanted = pipeline->group_count ? labels_chunk_positions(pipeline) * size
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

// Once the elements have come, it points the plan at them.
static enum stage_outcome plan_fetch(struct plan *plan, struct pipeline *pipeline,
                                     const struct storage *storage)
{
    if (!storage->remote || plan_bytes(plan) == 0)
        return STAGE_DONE;
    if (!pipeline->fetch &&
        !(pipeline->fetch = fetch_create(pipeline->wake, pipeline->wake_context))) {
        transfer_check(ENOMEM, pipeline->error);
        return STAGE_FAILED;
    }
    struct packing packing;
    packing_plan(&packing, plan, DEVICE_HOST_GAP);
    // A chunk at a far edge can span gaps that a whole one skips.
    if (packing.bytes > 2 * greater(FETCH_BYTES, plan_bytes(plan)))
        packing_plan(&packing, plan, 0);
    if (!pipeline->fetching)
        fetch_start(pipeline->fetch, storage->remote, plan, &packing);
    if ((pipeline->fetching = fetch_is_pending(pipeline->fetch)))
        return STAGE_CONTINUES;
    *plan = packing.packed;
    return transfer_check(fetch_error(pipeline->fetch), pipeline->error) ? STAGE_DONE
                                                                         : STAGE_FAILED;
}

static struct memory source_memory(const struct pipeline *pipeline, enum role role)
{
    const struct storage *storage = pipeline->operands[role].storage;
    return storage->remote && pipeline->fetch ? (struct memory){.data = fetch_data(pipeline->fetch)}
                                              : storage_memory(storage, pipeline->device);
}

// Gives the transfer's next piece, and returns how many it has. The link to a GPU takes no more.
static int64_t piece_cut(struct plan *piece, const struct pipeline *pipeline, enum role role,
                         const struct plan *transfer)
{
    const struct tiling_limits limits = {
        .bytes = pipeline->device->staging_bytes,
        .gap = storage_holder(pipeline->operands[role].storage) ? 0 : DEVICE_HOST_GAP,
        .outputs = 1};
    struct tiling tiling;
    tiling_cut(&tiling, transfer, &limits);
    tiling_tile(piece, &tiling, transfer, pipeline->at.moved, 0);
    return tiling.groups;
}

enum stage_outcome staging_copy(struct pipeline *pipeline, enum role role)
{
    const struct operand *operand = &pipeline->operands[role];
    struct device *device = pipeline->device;
    struct plan part = pipeline->plan, transfer, piece;
    if (operand->staging == STAGING_BY_CHUNK)
        chunk_cut(&part, pipeline);
    transfer_to_scratch(&transfer, operand, role, &part, operand->scratch_offset);
    const int64_t pieces = piece_cut(&piece, pipeline, role, &transfer);
    const enum stage_outcome fetched = plan_fetch(&piece, pipeline, operand->storage);
    if (fetched != STAGE_DONE)
        return fetched;
    struct launch copy = {.kind = LAUNCH_COPY,
                          .plan = &piece,
                          .operands = {{source_memory(pipeline, role), piece.dtype}},
                          .destination = staging_memory(pipeline, role)};
    if (!device->class->launch(device, &copy, pipeline->error))
        return STAGE_FAILED;
    if (++pipeline->at.moved < pieces)
        return STAGE_CONTINUES;
    pipeline->at.moved = 0;
    if (operand->staging == STAGING_ONCE)
        chunk_redirect(&pipeline->plan, operand, role);
    return STAGE_DONE;
}

enum stage_outcome staging_chunk(const struct plan **chunk, struct plan *tile,
                                 struct pipeline *pipeline)
{
    const struct operand *input = &pipeline->operands[ROLE_INPUT];
    const unsigned roles = staging_roles(pipeline, STAGING_BY_CHUNK);
    const bool fetches = input->storage->remote && input->staging == STAGING_NONE;
    *chunk = &pipeline->plan;
    if (pipeline->tiling.groups == 1 && pipeline->tiling.depth == 1 && !roles && !fetches)
        return STAGE_DONE;
    *chunk = tile;
    chunk_cut(tile, pipeline);
    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (roles >> role & 1)
            chunk_redirect(tile, &pipeline->operands[role], role);
    return fetches ? plan_fetch(tile, pipeline, input->storage) : STAGE_DONE;
}

struct memory staging_memory(const struct pipeline *pipeline, enum role role)
{
    if (pipeline->operands[role].staging == STAGING_NONE)
        return source_memory(pipeline, role);
    return (struct memory){.data = pipeline->scratch, .resident = pipeline->device->discrete};
}
