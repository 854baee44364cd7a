#include "client/jobs/diff.h"

#include <stdlib.h>
#include <string.h>

const axf_op diff_ops[DIFF_MEASURES + 2] = {AXF_MAX_ABS_DIFF,   AXF_MAX_REL_DIFF,
                                            AXF_REL_L2_ERROR,   AXF_COSINE,
                                            AXF_COUNT_MISMATCH, AXF_FIRST_MISMATCH};

bool diff_takes_every(const char *path, const char *other)
{
    return !path_is_folder(path) || (other && path_is_folder(other));
}

bool diff_shapes_agree(const axf_view *a, const axf_view *b)
{
    return a->rank == b->rank &&
           memcmp(a->shape, b->shape, (size_t)a->rank * sizeof a->shape[0]) == 0;
}

static int text_compare(const void *first, const void *second)
{
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

bool diff_labels_check(const char *const *a, const char *const *b, int64_t count,
                       struct failure *failure)
{
    if (!a || !b || count == 0)
        return true;
    const char **sorted = calloc((size_t)count, sizeof *sorted);
    if (!sorted)
        return failure_set(failure, "out of memory");
    qsort(memcpy(sorted, b, (size_t)count * sizeof *b), (size_t)count, sizeof *b, text_compare);
    int64_t i = 0;
    while (i < count && (strcmp(a[i], b[i]) == 0 ||
                         !bsearch(&a[i], sorted, (size_t)count, sizeof *b, text_compare)))
        i++;
    free(sorted);
    return i == count ||
           failure_set(failure,
                       "the column '%.200s' stands elsewhere in the other table; pick "
                       "them by name with --columns",
                       a[i]);
}

axf_status diff_start(axf_result **result, axf_tensor *a, axf_tensor *b,
                      const axf_reduce_options *options, axf_request **request)
{
    axf_reduce_options chosen = {.size = sizeof chosen,
                                 .device = options->device,
                                 .mask = options->mask,
                                 .other = b,
                                 .atol = options->atol,
                                 .rtol = options->rtol};
    return axf_reduce(result, a, diff_ops, sizeof diff_ops / sizeof diff_ops[0], &chosen, request);
}

void diff_findings_read(struct diff_findings *findings, const axf_view *view,
                        const axf_result *result)
{
    *findings = (struct diff_findings){
        .mismatches = *(const int64_t *)axf_result_data(result, DIFF_MEASURES)};
    for (size_t i = 0; i < DIFF_MEASURES; i++)
        findings->measures[i] = *(const double *)axf_result_data(result, i);
    if (findings->mismatches > 0)
        view_locate(findings->first, view,
                    *(const int64_t *)axf_result_data(result, DIFF_MEASURES + 1));
}
