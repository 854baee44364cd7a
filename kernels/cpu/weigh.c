// A weighted histogram: adds each element's weight to the exact total of its bin.
#include "kernels/cpu/launch.h"
#include "kernels/cpu/table.h"
#include "kernels/plan/arithmetic.h"
#include "proto/total.h"

struct weighing {
    struct table_job job;
    struct binning binning; // with its edges
    const struct cpu_key_kernels *key_kernels;
    const struct cpu_key_kernels *weight_kernels;
};

static void weights_add(const struct table_job *job, int64_t *row, const struct slice *slice)
{
    const struct weighing *weighing = (const struct weighing *)job;
    const struct total_format format = total_format_of(DTYPE_F64);
    const enum dtype dtype = job->launch->plan->dtype;
    const struct counting counting = {.binning = &weighing->binning, .dtype = dtype};
    for (int done = 0; done < slice->count; done += COUNT_MAX_ELEMENTS) {
        const int count = (int)lesser(COUNT_MAX_ELEMENTS, slice->count - done);
        uint32_t bins[COUNT_MAX_ELEMENTS];
        double weights[COUNT_MAX_ELEMENTS];
        weighing->key_kernels->find(bins, slice->elements + done * dtype_size(dtype), count,
                                    &counting);
        weighing->weight_kernels->widen(weights, slice->weights, slice->positions, done, count,
                                        job->launch->operands[ROLE_OTHER].dtype);
        for (int i = 0; i < count; i++)
            if (bins[i] < (uint32_t)weighing->binning.bins &&
                !(weighing->binning.omit_nan && isnan(weights[i])))
                total_add(row + (int64_t)bins[i] * format.words, format, weights[i]);
    }
}

static void totals_merge(const struct table_job *job, int64_t *row, const int64_t *other)
{
    const struct total_format format = total_format_of(DTYPE_F64);
    for (int64_t word = 0; word < job->row_words; word += format.words)
        total_merge(row + word, format, other + word);
}

int cpu_weigh(const struct cpu_path *path, struct pool *pool, const struct launch *launch)
{
    const struct weighing weighing = {
        .job = {.path = path,
                .launch = launch,
                .rows = ref_address(launch->table.counters),
                .row_words = launch->table.binning->row_words * total_format_of(DTYPE_F64).words,
                .add = weights_add,
                .merge = totals_merge},
        .binning = table_binning(&launch->table),
        .key_kernels = cpu_path_key_kernels(path, launch->plan->dtype),
        .weight_kernels = cpu_path_key_kernels(path, launch->operands[ROLE_OTHER].dtype)};
    return table_fill(&weighing.job, pool);
}
