#include "client/formats/diff.h"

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
