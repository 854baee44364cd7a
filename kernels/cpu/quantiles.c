// Finds quantiles, from a table of counts or from whole slices.
#include "kernels/cpu/launch.h"
#include "kernels/cpu/slices.h"
#include "kernels/devices/transfer.h"
#include "kernels/plan/arithmetic.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    TASK_WORDS = 64 << 10, // of a table
    TASKS_PER_THREAD = 16,
    DIGIT_OUTPUTS = 64, // of long slices, that are counted together
};

static void quantiles_store(const struct launch *launch, int64_t output, struct form form,
                            const struct cursor *cursors)
{
    for (int i = 0; i < launch->table.quantiles->count; i++)
        quantile_store(ref_address(launch->table.results[i]), output, launch->table.quantiles,
                       launch->plan->dtype, form, cursors[2 * i], cursors[2 * i + 1]);
}

struct ranking {
    const struct launch *launch;
    atomic_bool changed;
};

static int64_t rank_task_outputs(const struct launch *launch)
{
    return divide_up(TASK_WORDS, launch->table.binning->row_words);
}

static void rank_run_task(void *context, int64_t task)
{
    struct ranking *ranking = context;
    const struct launch *launch = ranking->launch;
    struct cursor *stored = ref_address(launch->table.cursors);
    const struct binning *binning = launch->table.binning;
    const enum dtype dtype = launch->plan->dtype;
    const struct form form =
        binning->kind == BINNING_ROUNDED ? form_rounded(dtype) : form_of(dtype);
    const int64_t first = task * rank_task_outputs(launch);
    const int64_t end = lesser(first + rank_task_outputs(launch), plan_outputs(launch->plan));
    for (int64_t number = first; number < end; number++) {
        const uint64_t *row =
            (const uint64_t *)ref_address(launch->table.counters) + number * binning->row_words;
        struct cursor own[2 * QUANTILES_MAX];
        struct cursor *cursors =
            stored ? stored + number * 2 * launch->table.quantiles->count : own;
        if (binning->first || !stored)
            cursors_begin(cursors, launch->table.quantiles, binning, row);
        if (!cursors_advance(cursors, launch->table.quantiles, binning, row))
            ranking->changed = true;
        else if (binning->shift == 0)
            quantiles_store(launch, plan_output_place(launch->plan, number), form, cursors);
    }
}

int cpu_rank(struct pool *pool, const struct launch *launch)
{
    struct ranking ranking = {.launch = launch};
    pool_run(pool, divide_up(plan_outputs(launch->plan), rank_task_outputs(launch)), rank_run_task,
             &ranking);
    return ranking.changed ? INPUT_CHANGED : 0;
}

struct selection {
    const struct cpu_key_kernels *key_kernels;
    struct slices slices;
    struct form form;
    int64_t task_groups;
};

static void selection_take_slice(void *context, const struct slice *slice)
{
    const struct selection *selection = context;
    const struct launch *launch = selection->slices.launch;
    struct cursor cursors[2 * QUANTILES_MAX];
    selection->key_kernels->select(cursors, slice->elements, slice->count, launch->plan->dtype,
                                   launch->table.quantiles);
    quantiles_store(launch, slice->output, selection->form, cursors);
}

static void selection_run_task(void *context, int64_t task)
{
    struct selection *selection = context;
    const int64_t first = task * selection->task_groups;
    slices_read(&selection->slices, first,
                lesser(first + selection->task_groups, selection->slices.tiling.groups), 0, 1,
                selection_take_slice, selection);
}

// The launch has room for any digit's counters, and for the cursors.
static int digits_select(const struct cpu_path *path, struct pool *pool, struct launch launch,
                         int width)
{
    const struct plan *tile = launch.plan;
    const struct quantiles *quantiles = launch.table.quantiles;
    struct plan numbered;
    plan_number_outputs(&numbered, tile);
    struct binning binning = {.shift = 1};
    launch.table.binning = &binning;
    int error = 0;
    for (int digit = 0; binning.shift > 0 && !error; digit++) {
        binning_of_digit(&binning, tile->dtype, width, quantiles->count, digit,
                         quantiles->magnitudes);
        memset(ref_address(launch.table.counters), 0,
               plan_outputs(tile) * binning.row_words * sizeof(uint64_t));
        launch.plan = &numbered;
        error = cpu_count(path, pool, &launch);
        launch.plan = tile;
        error = error ? error : cpu_rank(pool, &launch);
    }
    return error;
}

static int long_slices_select(const struct cpu_path *path, struct pool *pool, struct launch launch)
{
    const struct plan *plan = launch.plan;
    const int count = launch.table.quantiles->count;
    const int width = binning_digit_width(plan->dtype, plan_length(plan), count);
    struct tiling tiling;
    tiling_fill(&tiling, plan, DIGIT_OUTPUTS, INT64_MAX);
    const int64_t table_bytes =
        tiling.outputs * ((2 * count << width) + 1) * (int64_t)sizeof(uint64_t);
    char *table = malloc(table_bytes + tiling.outputs * 2 * count * sizeof(struct cursor));
    launch.table.counters = (struct ref){table, 0};
    launch.table.cursors = (struct ref){table, table_bytes};
    int error = table ? 0 : ENOMEM;
    for (int64_t group = 0; group < tiling.groups && !error; group++) {
        struct plan tile;
        tiling_tile(&tile, &tiling, plan, group, 0);
        launch.plan = &tile;
        error = digits_select(path, pool, launch, width);
    }
    free(table);
    return error;
}

int cpu_select(const struct cpu_path *path, struct pool *pool, const struct launch *launch)
{
    const enum dtype dtype = launch->plan->dtype;
    if (plan_outputs(launch->plan) == 0)
        return 0;
    if (plan_length(launch->plan) > select_max_length(dtype))
        return long_slices_select(path, pool, *launch);
    struct selection selection = {.key_kernels = cpu_path_key_kernels(path, dtype),
                                  .form = form_of(dtype)};
    const int64_t length = clamp(plan_length(launch->plan), 1, select_max_length(dtype));
    slices_init(&selection.slices, path, launch, SLICES_TILE_BYTES / dtype_size(dtype) / length,
                length);
    const int64_t groups = selection.slices.tiling.groups;
    selection.task_groups = divide_up(groups, (int64_t)pool_threads(pool) * TASKS_PER_THREAD);
    pool_run(pool, divide_up(groups, selection.task_groups), selection_run_task, &selection);
    return 0;
}
