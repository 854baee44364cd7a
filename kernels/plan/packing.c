#include "kernels/plan/packing.h"

#include "kernels/plan/arithmetic.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    ROWS_AHEAD = 4,
    ROW_HEAD_BYTES = 1024,
};

static bool axis_moves(const struct plan_axis *axis)
{
    return axis->extent > 1 && axis->stride != 0;
}

void packing_plan(struct packing *packing, const struct plan *plan, int64_t gap)
{
    int64_t size = dtype_size(plan->dtype);
    *packing = (struct packing){.packed = *plan, .run_bytes = size};
    packing->packed.offset = 0;

    for (; packing->run_rank < plan->rank; packing->run_rank++) {
        const struct plan_axis *axis = &plan->axes[packing->run_rank];
        if (!axis_moves(axis))
            continue;
        if (axis->stride % size != 0 || axis->stride - packing->run_bytes > gap)
            break;
        packing->run_bytes += (axis->extent - 1) * axis->stride;
    }
    packing->bytes = packing->run_bytes;
    for (int i = packing->run_rank; i < plan->rank; i++) {
        if (axis_moves(&plan->axes[i])) {
            packing->packed.axes[i].stride = packing->bytes;
            packing->bytes *= plan->axes[i].extent;
        }
    }
    if (plan_outputs(plan) == 0 || plan_length(plan) == 0)
        packing->bytes = 0;
}

// Where run number `run` begins in the source.
static int64_t packing_run_offset(const struct packing *packing, const struct plan *plan,
                                  int64_t run)
{
    int64_t offset = plan->offset;
    for (int i = packing->run_rank; i < plan->rank && run > 0; i++) {
        const struct plan_axis *axis = &plan->axes[i];
        if (axis_moves(axis)) {
            offset += run % axis->extent * axis->stride;
            run /= axis->extent;
        }
    }
    return offset;
}

static void rows_read(char *into, const struct row_list *list, int64_t offset, int64_t bytes)
{
    const char *const *row = list->rows + offset / list->row_bytes;
    for (int64_t skipped = offset % list->row_bytes; bytes > 0; skipped = 0) {
        const int64_t taken = lesser(list->row_bytes - skipped, bytes);
        // The processor cannot guess where the next rows lie.
        if (bytes > ROWS_AHEAD * list->row_bytes)
            for (int64_t done = 0; done < lesser(list->row_bytes, ROW_HEAD_BYTES); done += 64)
                __builtin_prefetch(row[ROWS_AHEAD] + done, 0, 2);
        memcpy(into, *row++ + skipped, taken);
        into += taken;
        bytes -= taken;
    }
}

static int source_read(char *into, const struct source *source, int64_t offset, int64_t bytes)
{
    if (source->data) {
        memcpy(into, (const char *)source->data + offset, bytes);
        return 0;
    }
    if (source->list) {
        rows_read(into, source->list, offset, bytes);
        return 0;
    }
    for (int64_t done = 0; done < bytes;) {
        ssize_t got = pread(source->descriptor, into + done, bytes - done, offset + done);
        if (got == 0)
            return ENODATA;
        if (got > 0)
            done += got;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

int packing_read(void *into, const struct packing *packing, const struct plan *plan,
                 const struct source *source, int64_t begin, int64_t end)
{
    int64_t run = begin / packing->run_bytes;
    int64_t skipped = begin % packing->run_bytes;
    for (int64_t place = begin; place < end; run++, skipped = 0) {
        int64_t bytes = lesser(packing->run_bytes - skipped, end - place);
        int error = source_read((char *)into + (place - begin), source,
                                packing_run_offset(packing, plan, run) + skipped, bytes);
        if (error)
            return error;
        place += bytes;
    }
    return 0;
}
