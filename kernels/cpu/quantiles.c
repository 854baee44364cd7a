// Finds quantiles, from a table of counts or from whole slices.
#include "kernels/cpu/errands.h"
#include "kernels/cpu/slices.h"
#include "kernels/plan/arithmetic.h"

enum {
    TASK_WORDS = 64 << 10, // of a table
    TASKS_PER_THREAD = 16,
};

static void quantiles_store(const struct errand *errand, int64_t output, struct form form,
                            const struct cursor *cursors)
{
    for (int i = 0; i < errand->quantiles->count; i++)
        quantile_store(errand->quantiles, i, output, errand->plan->dtype, form, cursors[2 * i],
                       cursors[2 * i + 1]);
}

// Saved counters may be anything, so sums wrap and every walk ends at the last bin.
static uint64_t counters_sum(const uint64_t *counters, int bins)
{
    uint64_t sum = 0;
    for (int bin = 0; bin < bins; bin++)
        sum += counters[bin];
    return sum;
}

static void cursors_begin(struct cursor *cursors, const struct errand *errand, const uint64_t *row)
{
    const int bins = errand->binning->bins;
    const uint64_t numbers = counters_sum(row, bins);
    for (int i = 0; i < 2 * errand->quantiles->count; i++)
        cursors[i] = cursor_begin(errand->quantiles, i, (int64_t)numbers, row[bins] != 0);
}

static void cursors_advance(struct cursor *cursors, const struct errand *errand,
                            const uint64_t *row)
{
    const struct binning *binning = errand->binning;
    uint64_t prefixes[2 * QUANTILES_MAX];
    // One walk goes on from the last, if that was in the same part and has not gone too far.
    int walked = 0;
    int bin = 0;
    uint64_t passed = 0;
    for (int i = 0; i < 2 * errand->quantiles->count; i++) {
        struct cursor *cursor = &cursors[i];
        prefixes[i] = cursor->prefix;
        if (cursor->rank < 0)
            continue;
        int part = 0;
        while (!binning->first && prefixes[part] != cursor->prefix)
            part++;
        const uint64_t rank = (uint64_t)cursor->rank;
        if (part != walked || rank < passed) {
            walked = part;
            bin = 0;
            passed = 0;
        }
        const uint64_t *counters = row + (int64_t)part * binning->bins;
        if (!binning->first && part == i && counters_sum(counters, binning->bins) != cursor->count)
            __atomic_store_n(errand->changed, 1, __ATOMIC_RELAXED);
        while (bin < binning->bins - 1 && counters[bin] <= rank - passed)
            passed += counters[bin++];
        cursor->prefix = cursor->prefix << binning->width | (uint64_t)bin;
        cursor->rank = (int64_t)(rank - passed);
        cursor->count = counters[bin];
    }
}

static int64_t rank_task_outputs(const struct errand *errand)
{
    return divide_up(TASK_WORDS, errand->binning->row_words);
}

static void rank_run_task(void *context, int64_t task)
{
    const struct errand *errand = context;
    const struct binning *binning = errand->binning;
    const enum dtype dtype = errand->plan->dtype;
    const struct form form =
        binning->kind == BINNING_ROUNDED ? form_rounded(dtype) : form_of(dtype);
    const int64_t first = task * rank_task_outputs(errand);
    const int64_t end = lesser(first + rank_task_outputs(errand), plan_outputs(errand->plan));
    for (int64_t number = first; number < end; number++) {
        const uint64_t *row = (const uint64_t *)errand->words + number * binning->row_words;
        struct cursor own[2 * QUANTILES_MAX];
        struct cursor *cursors =
            errand->cursors ? errand->cursors + number * 2 * errand->quantiles->count : own;
        if (binning->first || !errand->cursors)
            cursors_begin(cursors, errand, row);
        cursors_advance(cursors, errand, row);
        if (binning->shift == 0)
            quantiles_store(errand, plan_output_place(errand->plan, number), form, cursors);
    }
}

void errand_rank(struct pool *pool, const struct errand *errand)
{
    pool_run(pool, divide_up(plan_outputs(errand->plan), rank_task_outputs(errand)), rank_run_task,
             (void *)errand);
}

struct selection {
    const struct cpu_keyer *keyer;
    struct slices slices;
    struct form form;
    int64_t task_groups;
};

static void selection_take_slice(void *context, const struct slice *slice)
{
    const struct selection *selection = context;
    const struct errand *errand = selection->slices.errand;
    struct cursor cursors[2 * QUANTILES_MAX];
    selection->keyer->select(cursors, slice->elements, slice->count, errand->plan->dtype,
                             errand->quantiles);
    quantiles_store(errand, slice->output, selection->form, cursors);
}

static void selection_run_task(void *context, int64_t task)
{
    struct selection *selection = context;
    const int64_t first = task * selection->task_groups;
    slices_read(&selection->slices, first,
                lesser(first + selection->task_groups, selection->slices.tiling.groups), 0, 1,
                selection_take_slice, selection);
}

void errand_select(const struct cpu_path *path, struct pool *pool, const struct errand *errand)
{
    const enum dtype dtype = errand->plan->dtype;
    if (plan_outputs(errand->plan) == 0)
        return;
    struct selection selection = {.keyer = cpu_path_keyer(path, dtype), .form = form_of(dtype)};
    const int64_t length = clamp(plan_length(errand->plan), 1, select_max_length(dtype));
    slices_init(&selection.slices, errand, SLICES_TILE_BYTES / dtype_size(dtype) / length, length);
    const int64_t groups = selection.slices.tiling.groups;
    selection.task_groups = divide_up(groups, (int64_t)pool_threads(pool) * TASKS_PER_THREAD);
    pool_run(pool, divide_up(groups, selection.task_groups), selection_run_task, &selection);
}
