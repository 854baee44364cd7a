#include "kernels/devices/transfer.h"

#include "kernels/devices/device.h"
#include "kernels/plan/arithmetic.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

enum {
    TASK_BYTES = 256 * 1024, // stays in a core's cache, and hides the cost of a system call
    TASK_GAP = 2048,         // reading this much of a cached file costs about one system call
};

void transfer_build(struct plan *transfer, const struct view *source,
                    const struct view *destination)
{
    if (view_elements(source) == 0) {
        transfer_build_bytes(transfer, 0, 0, 0);
        return;
    }
    // The copy backwards comes first, so that the destination's order decides between equal strides
    // of the source, such as a fill's.
    struct plan backwards = {.offset = destination->offset, .first_output = source->offset};
    for (int i = 0; i < source->rank; i++)
        if (source->shape[i] > 1)
            plan_insert(&backwards, (struct plan_axis){.extent = source->shape[i],
                                                       .stride = destination->strides[i],
                                                       .step = source->strides[i]});
    struct plan sorted = {
        .dtype = source->dtype,
        .swapped = source->swapped != destination->swapped && dtype_size(source->dtype) > 1,
        .offset = backwards.first_output,
        .first_output = backwards.offset,
    };
    for (const struct plan_axis *axis = backwards.axes; sorted.rank < backwards.rank; axis++)
        plan_insert(
            &sorted,
            (struct plan_axis){.extent = axis->extent, .stride = axis->step, .step = axis->stride});
    plan_trim(transfer, &sorted);
}

void transfer_build_bytes(struct plan *transfer, int64_t from, int64_t to, int64_t bytes)
{
    *transfer = (struct plan){.dtype = DTYPE_U8,
                              .rank = 1,
                              .offset = from,
                              .first_output = to,
                              .axes = {{.extent = bytes, .stride = 1, .step = 1}}};
}

bool transfer_is_dense(const struct plan *transfer)
{
    int64_t bytes = dtype_size(transfer->dtype);
    for (int i = 0; i < transfer->rank; i++) {
        const struct plan_axis *axis = &transfer->axes[i];
        if (axis->extent > 1 && (axis->stride != bytes || axis->step != bytes))
            return false;
        bytes *= axis->extent;
    }
    return !transfer->swapped;
}

int64_t transfer_bytes(const struct plan *transfer)
{
    return plan_outputs(transfer) * dtype_size(transfer->dtype);
}

// Inlined for each size, so that the copies of an element become single moves.
static inline __attribute__((always_inline)) void
row_copy_sized(char *to, const char *from, struct plan_axis row, size_t size, bool swapped)
{
    for (int64_t i = 0; i < row.extent; i++) {
        const char *element = from + i * row.stride;
        char *place = to + i * row.step;
        if (swapped)
            for (size_t byte = 0; byte < size; byte++)
                place[byte] = element[size - 1 - byte];
        else
            memcpy(place, element, size);
    }
}

static void row_copy(char *to, const char *from, struct plan_axis row, int size, bool swapped)
{
    if (!swapped && row.stride == size && row.step == size)
        memcpy(to, from, (size_t)(row.extent * size));
    else if (size == 1)
        row_copy_sized(to, from, row, 1, false);
    else if (size == 2)
        row_copy_sized(to, from, row, 2, swapped);
    else if (size == 4)
        row_copy_sized(to, from, row, 4, swapped);
    else
        row_copy_sized(to, from, row, 8, swapped);
}

static void tile_copy(char *destination, const char *source, const struct plan *tile)
{
    struct plan_axis row = tile->rank > 0 ? tile->axes[0] : (struct plan_axis){.extent = 1};
    int size = dtype_size(tile->dtype);
    int64_t coordinates[VIEW_MAX_RANK] = {0};
    int64_t from = tile->offset;
    int64_t to = tile->first_output;

    for (;;) {
        row_copy(destination + to, source + from, row, size, tile->swapped);
        int i = 1;
        for (; i < tile->rank && coordinates[i] == tile->axes[i].extent - 1; i++) {
            from -= coordinates[i] * tile->axes[i].stride;
            to -= coordinates[i] * tile->axes[i].step;
            coordinates[i] = 0;
        }
        if (i >= tile->rank)
            return;
        coordinates[i]++;
        from += tile->axes[i].stride;
        to += tile->axes[i].step;
    }
}

static int tile_read(char *destination, const struct source *file, const struct plan *tile)
{
    struct packing packing;
    packing_plan(&packing, tile, TASK_GAP);
    if (transfer_is_dense(tile))
        return packing_read(destination + tile->first_output, &packing, tile, file, 0,
                            packing.bytes);

    char packed[TASK_BYTES];
    int failure = packing_read(packed, &packing, tile, file, 0, packing.bytes);
    if (!failure)
        tile_copy(destination, packed, &packing.packed);
    return failure;
}

// What the tasks of one call share.
struct work {
    const struct plan *plan;
    const struct source *source;
    const struct tiling *tiling;   // of transfer_run
    const struct packing *packing; // of transfer_pack
    char *destination;
    atomic_int failure;
};

static void task_copy(void *context, int64_t number)
{
    struct work *work = context;
    struct plan tile;
    tiling_tile(&tile, work->tiling, work->plan, number, 0);
    if (work->source->data) {
        tile_copy(work->destination, work->source->data, &tile);
        return;
    }
    int failure = tile_read(work->destination, work->source, &tile);
    if (failure)
        work->failure = failure;
}

int transfer_run(struct pool *pool, const struct plan *transfer, const struct source *source,
                 void *destination)
{
    struct tiling tiling;
    tiling_cut(&tiling, transfer,
               &(struct tiling_limits){.bytes = TASK_BYTES, .gap = TASK_GAP, .outputs = 1});
    struct work work = {
        .plan = transfer, .source = source, .tiling = &tiling, .destination = destination};
    pool_run(pool, tiling.groups, task_copy, &work);
    return work.failure;
}

static void task_pack(void *context, int64_t number)
{
    struct work *work = context;
    int64_t begin = number * TASK_BYTES;
    int64_t end = lesser(begin + TASK_BYTES, work->packing->bytes);
    int failure = packing_read(work->destination + begin, work->packing, work->plan, work->source,
                               begin, end);
    if (failure)
        work->failure = failure;
}

int transfer_pack(void *into, struct pool *pool, const struct packing *packing,
                  const struct plan *plan, const struct source *source)
{
    struct work work = {.plan = plan, .source = source, .packing = packing, .destination = into};
    pool_run(pool, divide_up(packing->bytes, TASK_BYTES), task_pack, &work);
    return work.failure;
}

bool transfer_check(int number, struct error *error)
{
    if (number == ENODATA)
        return error_set(error, STATUS_IO, "the file ends early: it shrank while it was in use");
    if (number == INPUT_CHANGED)
        return error_set(
            error, STATUS_IO,
            "the input changed between the passes that an exact quantile takes over it");
    if (number == RESULT_OVERFLOWED)
        return error_set(error, STATUS_INVALID,
                         "an integer sum or product overflows its 64 bits; convert the input to "
                         "floats, or for a sum take the mean");
    if (number == LABEL_TOO_LARGE)
        return error_set(error, STATUS_INVALID, "a label is not below the number of groups");
    if (number == ENOMEM)
        return host_memory_refuse(error);
    return number == 0 || error_set_errno(error, number, "cannot read the file");
}
