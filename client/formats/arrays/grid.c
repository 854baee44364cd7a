#include "client/formats/arrays/grid.h"

#include "kernels/devices/process_pool.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROWS_BYTES = 1 << 20,
    SERIAL_BYTES = 256 << 10, // of chunks, for which threads are not worth waking
    COUNTED_CHUNKS = 1 << 30  // beyond which one that is absent counts each time that it is read
};

static const int64_t chunk_limit = INT64_C(4) << 30;
// Of the chunks that the workers hold at once.
static const int64_t workers_limit = INT64_C(1) << 30;

struct round {
    struct grid *grid;
    const struct box *box;
    const struct target *target;
    int64_t runs[AXF_MAX_RANK]; // the chunks that the box meets on each axis
    int64_t count;
    _Atomic int64_t next, absent;
    struct failure *failure;
    atomic_bool failed;
};

// The part of the box that lies in one chunk.
struct overlap {
    int64_t index[AXF_MAX_RANK];
    axf_view view; // in the loaded chunk
    struct target target;
};

static void overlap_find(struct overlap *overlap, const struct round *round, int64_t number)
{
    const struct grid *grid = round->grid;
    const struct box *box = round->box;
    int64_t passed = 0;
    overlap->view = (axf_view){.dtype = grid->values.stored, .rank = grid->array.whole.rank};
    for (int axis = (int)overlap->view.rank - 1; axis >= 0; number /= round->runs[axis--]) {
        const int64_t chunk = grid->array.chunk[axis], start = box->start[axis];
        const int64_t step = box->step[axis], run = number % round->runs[axis];
        const int64_t index = step >= chunk ? (start + run * step) / chunk : start / chunk + run;
        const int64_t first = run == 0 ? 0 : (index * chunk - start - 1) / step + 1;
        const int64_t inside = start + first * step - index * chunk;
        const int64_t room = (chunk - inside - 1) / step + 1, left = box->count[axis] - first;
        overlap->index[axis] = index;
        overlap->view.shape[axis] = room < left ? room : left;
        overlap->view.strides[axis] = grid->strides[axis] * (room > 1 ? step : 1);
        overlap->view.offset += inside * grid->strides[axis];
        passed += first * round->target->strides[axis];
    }
    overlap->target = target_advance(*round->target, passed, axf_dtype_size(grid->values.dtype));
}

void grid_fill(const struct grid *grid, const int64_t *counts, const struct target *target)
{
    struct values native = grid->values;
    native.big_endian = false;
    axf_view one = {.dtype = native.stored, .rank = grid->array.whole.rank};
    memcpy(one.shape, counts, (size_t)one.rank * sizeof *counts);
    values_apply(&native, target, &grid->fill, &one);
}

static int64_t axis_chunks(const struct array *array, int axis)
{
    return (array->whole.shape[axis] - 1) / array->chunk[axis] + 1;
}

static bool absence_is_new(const struct grid *grid, const int64_t *index)
{
    int64_t number = 0;
    for (int axis = 0; axis < grid->array.whole.rank; axis++)
        number = number * axis_chunks(&grid->array, axis) + index[axis];
    const uint8_t bit = (uint8_t)(1 << number % 8);
    return !grid->absences || !(atomic_fetch_or(&grid->absences[number / 8], bit) & bit);
}

static bool chunk_read(struct round *round, int64_t number, struct worker *worker,
                       struct failure *failure)
{
    struct grid *grid = round->grid;
    struct overlap overlap;
    overlap_find(&overlap, round, number);
    bool absent = false;
    if (!grid->calls->load(grid, overlap.index, worker, &absent, failure)) {
        const struct failure cause = *failure;
        char origin[SHAPE_TEXT_BYTES];
        for (int axis = 0; axis < overlap.view.rank; axis++)
            overlap.index[axis] *= grid->array.chunk[axis];
        return failure_set(failure, "the chunk at %.100s: %.380s",
                           shape_format(origin, overlap.index, overlap.view.rank), cause.text);
    }
    if (absent)
        grid_fill(grid, overlap.view.shape, &overlap.target);
    else
        values_apply(&grid->values, &overlap.target, worker->bytes.data, &overlap.view);
    if (absent && !values_lack(&grid->values, grid->fill) && absence_is_new(grid, overlap.index))
        round->absent++;
    return true;
}

static void worker_run(void *context, int64_t worker)
{
    struct round *round = context;
    struct failure failure;
    for (int64_t number; !round->failed && (number = round->next++) < round->count;)
        if (!chunk_read(round, number, &round->grid->workers[worker], &failure) &&
            !atomic_exchange(&round->failed, true))
            *round->failure = failure;
}

static bool grid_begin(struct grid *grid, struct failure *failure)
{
    int64_t chunks = 1;
    for (int axis = 0; axis < grid->array.whole.rank; axis++)
        chunks *= axis_chunks(&grid->array, axis);
    if (!grid->absences && chunks <= COUNTED_CHUNKS)
        grid->absences = calloc((size_t)chunks / 8 + 1, 1);
    const int64_t most = workers_limit / grid->chunk_bytes + 1;
    const int threads =
        chunks * (double)grid->chunk_bytes > SERIAL_BYTES ? process_threads_get() : 1;
    const int count = threads < most ? threads : (int)most;
    if (!(grid->workers = calloc((size_t)count, sizeof *grid->workers)))
        return failure_no_memory(failure);
    grid->worker_count = count;
    if (!grid->calls->begin || grid->calls->begin(grid, failure))
        return true;
    grid->array.rest(&grid->array);
    return false;
}

static bool grid_read(struct array *array, const struct box *box, const struct target *target,
                      struct failure *failure)
{
    struct grid *grid = (struct grid *)array;
    if (!grid->workers && !grid_begin(grid, failure))
        return false;
    struct round round = {
        .grid = grid, .box = box, .target = target, .count = 1, .failure = failure};
    for (int axis = 0; axis < array->whole.rank; axis++) {
        const int64_t chunk = array->chunk[axis];
        const int64_t last = box->start[axis] + (box->count[axis] - 1) * box->step[axis];
        round.runs[axis] = box->step[axis] >= chunk ? box->count[axis]
                                                    : last / chunk - box->start[axis] / chunk + 1;
        round.count *= round.runs[axis];
    }
    const int64_t workers = round.count < grid->worker_count ? round.count : grid->worker_count;
    pool_run(workers > 1 ? process_pool() : NULL, workers, worker_run, &round);
    array->absent_chunks += round.absent;
    return !round.failed;
}

static void grid_rest(struct array *array)
{
    struct grid *grid = (struct grid *)array;
    if (!grid->workers)
        return;
    for (struct worker *worker = grid->workers; worker < grid->workers + grid->worker_count;
         worker++) {
        chunk_bytes_free(&worker->bytes);
        if (worker->handle)
            grid->calls->dismiss(worker->handle);
    }
    free(grid->workers);
    grid->workers = NULL;
    if (grid->calls->end)
        grid->calls->end(grid);
}

static void grid_close(struct array *array)
{
    struct grid *grid = (struct grid *)array;
    grid_rest(array);
    if (grid->calls->free)
        grid->calls->free(grid);
    free((void *)grid->absences);
    free(grid);
}

bool grid_init(struct grid *grid, const struct grid_calls *calls, axf_dtype stored, bool big_endian,
               const axf_view *shape, const int64_t *chunk, struct failure *failure)
{
    *grid = (struct grid){
        .array = {.whole = *shape, .read = grid_read, .rest = grid_rest, .close = grid_close},
        .calls = calls,
        .values = values_plain(stored, big_endian),
        .chunk_bytes = (int64_t)axf_dtype_size(stored)};
    for (int axis = (int)shape->rank - 1; axis >= 0; axis--) {
        if (chunk[axis] < 1)
            return failure_set(failure, "its chunks have no elements");
        if (chunk[axis] > chunk_limit / grid->chunk_bytes)
            return failure_set(failure, "its chunks are past the limit of 4 GiB");
        grid->array.chunk[axis] = chunk[axis];
        grid->strides[axis] = grid->chunk_bytes;
        grid->chunk_bytes *= chunk[axis];
    }
    return true;
}

bool grid_settle(struct grid *grid, struct failure *failure)
{
    const axf_view given = grid->array.whole;
    grid->array.gapped = values_have_gaps(&grid->values);
    // A stream's size is half of what an offset can be.
    return (axf_view_init(&grid->array.whole, grid->values.dtype, (int)given.rank, given.shape) ==
                AXF_OK &&
            packed_bytes(&grid->array.whole) < INT64_MAX / 4) ||
           failure_set(failure, "its shape is too large");
}

void chunk_of_rows(int64_t *chunk, const axf_view *view)
{
    bool whole = true;
    for (int axis = (int)view->rank - 1; axis >= 0; axis--) {
        const int64_t extent = view->shape[axis] > 0 ? view->shape[axis] : 1;
        const int64_t rows = view->strides[axis] > 0 ? ROWS_BYTES / view->strides[axis] : 1;
        chunk[axis] = !whole || rows < 1 ? 1 : rows < extent ? rows : extent;
        whole = whole && chunk[axis] == extent;
    }
}
