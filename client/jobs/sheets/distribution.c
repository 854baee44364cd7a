#include "client/jobs/sheets/distribution.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum {
    SMALL_FILE_BYTES = 64 << 20 // whose streams are worth spooling for a picture
};

bool distribution_prepare(struct source *source, struct picturing picturing)
{
    if (picturing.bins == 0 || source_is_rereadable(source))
        return true;
    const struct input_file *file = source->input.tensors[source->index].file;
    return !(picturing.always || (!file->piped && file->size <= SMALL_FILE_BYTES)) ||
           source_make_seekable(source);
}

static bool heights_measure(uint8_t *heights, const struct distribution *distribution,
                            struct source *source, const axf_view *view, const char *device)
{
    const axf_reduce_options options = {.size = sizeof options,
                                        .flags = AXF_REDUCE_OMIT_NAN,
                                        .device = device,
                                        .bin_count = distribution->bins,
                                        .range_low = distribution->low,
                                        .range_high = distribution->high};
    axf_result *result;
    if (!source_attach_view(source, view) ||
        !source_check(source, axf_reduce(&result, source->tensor, &(axf_op){AXF_HISTOGRAM}, 1,
                                         &options, NULL)))
        return false;
    const int64_t *counts = axf_result_data(result, 0);
    int64_t peak = 1;
    for (int i = 0; i < distribution->bins; i++)
        peak = counts[i] > peak ? counts[i] : peak;
    for (int i = 0; i < distribution->bins; i++)
        heights[i] =
            (uint8_t)ceil(DISTRIBUTION_TOP * (log1p((double)counts[i]) / log1p((double)peak)));
    axf_result_release(result);
    return true;
}

bool distribution_measure(struct distribution **made, struct source *const *sources,
                          const axf_view *views, int count, struct range range, int bins,
                          const char *device)
{
    *made = NULL;
    const double width = range.high - range.low;
    if (bins == 0 || !range.found || !isfinite(width) || !source_is_rereadable(sources[0]) ||
        !source_is_rereadable(sources[count - 1]))
        return true;
    struct distribution *distribution = *made = malloc(sizeof *distribution);
    if (!distribution)
        return job_no_memory(sources[0]->job);
    *distribution = (struct distribution){range.low, range.high, bins, count, {{0}}};
    // Bins would be too narrow to tell apart.
    const bool constant = width / bins <= fmax(DBL_EPSILON * fabs(range.low), DBL_MIN);
    for (int i = 0; i < count; i++) {
        if (constant)
            distribution->heights[i][bins / 2] = DISTRIBUTION_TOP;
        else if (!heights_measure(distribution->heights[i], distribution, sources[i], &views[i],
                                  device))
            return false;
    }
    return true;
}
