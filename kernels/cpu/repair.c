#include "kernels/cpu/repair.h"

#include "kernels/plan/arithmetic.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    TASKS_PER_THREAD = 4
};

// Totals are integers, so the order in which tasks add theirs changes nothing.
struct tasks {
    const struct repair *repair;
    struct total_format format;
    int64_t levels; // of each
    pthread_mutex_t mutex;
    int64_t *totals;
    int error;
};

// Where a line of a tile begins.
struct line {
    const char *elements;
    const char *mask; // or NULL
    int64_t output;
};

SCALAR_FUNCTION uint64_t element_bits(const char *element, enum dtype dtype, bool swapped)
{
    const size_t size = dtype == DTYPE_F64 ? 8 : dtype == DTYPE_F32 ? 4 : 2;
    uint64_t bits = 0;
    memcpy(&bits, element, size);
    return swapped ? __builtin_bswap64(bits) >> (64 - 8 * size) : bits;
}

// Along the tile's first axis.
SCALAR_FUNCTION void line_add(int64_t *totals, const struct repair *repair, const struct plan *tile,
                              struct line line, enum dtype dtype)
{
    const struct plan_axis axis = tile->axes[0];
    const struct reduction_options options = *repair->options;
    const int64_t step = axis.reduced ? 0 : axis.step;
    if (step == 0 && repair->numbers[line.output] == NOT_REPAIRED)
        return;
    for (int64_t i = 0; i < axis.extent; i++) {
        const int number = repair->numbers[line.output + i * step];
        if (number != NOT_REPAIRED && (!line.mask || line.mask[i * axis.strides[ROLE_MASK]]))
            loose_add(totals + number * loose_words(total_format_of(dtype)), dtype,
                      element_bits(line.elements + i * axis.stride, dtype, tile->swapped),
                      &options);
    }
}

// Every line of the tile's first `rank` axes.
static void lines_add(int64_t *totals, const struct repair *repair, const struct plan *tile,
                      int rank, struct line line)
{
    const struct plan_axis *axis = &tile->axes[rank - 1];
    if (rank > 1) {
        for (int64_t i = 0; i < axis->extent; i++)
            lines_add(totals, repair, tile, rank - 1,
                      (struct line){line.elements + i * axis->stride,
                                    line.mask ? line.mask + i * axis->strides[ROLE_MASK] : NULL,
                                    line.output + (axis->reduced ? 0 : i * axis->step)});
    } else if (tile->dtype == DTYPE_F64) {
        line_add(totals, repair, tile, line, DTYPE_F64);
    } else if (tile->dtype == DTYPE_F32) {
        line_add(totals, repair, tile, line, DTYPE_F32);
    } else {
        line_add(totals, repair, tile, line, DTYPE_BF16);
    }
}

// `room` takes a file's tile.
static int level_add(int64_t *totals, char *room, const struct repair *repair, int64_t level)
{
    const struct sweep_plan *plan = repair->plan;
    const char *data = plan->source.data, *mask = plan->operands[ROLE_MASK].data;
    struct plan tile, numbered;
    tiling_tile(&tile, &plan->tiling, &plan->chunk, repair->group, level);
    if (!data) {
        struct packing packing;
        packing_plan(&packing, &tile, SWEEP_TILE_GAP);
        const int error = packing_read(room, &packing, &tile, &plan->source, 0, packing.bytes);
        if (error)
            return error;
        data = room;
        tile = packing.packed;
    }
    plan_number_outputs(&numbered, &tile);
    lines_add(totals, repair, &numbered, tile.rank,
              (struct line){data + tile.offset, mask ? mask + tile.offsets[ROLE_MASK] : NULL, 0});
    return 0;
}

static void task_run(void *context, int64_t task)
{
    struct tasks *tasks = context;
    const struct repair *repair = tasks->repair;
    const int64_t each = loose_words(tasks->format);
    const size_t words = (size_t)(repair->count * each);
    int64_t *totals =
        calloc(1, words * sizeof *totals + (repair->plan->source.data ? 0 : SWEEP_TILE_BYTES));
    int error = totals ? 0 : ENOMEM;
    const int64_t end = lesser((task + 1) * tasks->levels, repair->plan->tiling.depth);
    for (int64_t level = task * tasks->levels; level < end && !error; level++)
        error = level_add(totals, (char *)(totals + words), repair, level);

    pthread_mutex_lock(&tasks->mutex);
    for (int64_t i = 0; i < repair->count && !error; i++) {
        loose_tighten(totals + i * each, tasks->format);
        total_merge(tasks->totals + i * tasks->format.words, tasks->format, totals + i * each);
    }
    tasks->error = error ? error : tasks->error;
    pthread_mutex_unlock(&tasks->mutex);
    free(totals);
}

int repair_run(int64_t *totals, const struct repair *repair, struct pool *pool)
{
    const int64_t depth = repair->plan->tiling.depth;
    const int64_t shared = divide_up(depth, pool ? TASKS_PER_THREAD * pool_threads(pool) : 1);
    struct tasks tasks = {
        .repair = repair,
        .format = total_format_of(repair->plan->chunk.dtype),
        .levels = lesser(shared, LOOSE_MAX_ELEMENTS / greater(repair->plan->tiling.length, 1)),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .totals = totals};
    pool_run(pool, divide_up(depth, tasks.levels), task_run, &tasks);
    return tasks.error;
}
