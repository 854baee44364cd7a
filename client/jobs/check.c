#include "client/jobs/check.h"

#include "client/jobs/reduce_args.h"

const axf_op check_ops[CHECK_OPS] = {[CHECK_NAN] = AXF_COUNT_NAN,
                                     [CHECK_INF] = AXF_COUNT_INF,
                                     [CHECK_BEYOND] = AXF_COUNT_BEYOND,
                                     [CHECK_FIRST] = AXF_FIRST_BEYOND};

axf_status check_start(axf_result **result, axf_tensor *tensor, double limit, const char *device,
                       axf_request **request)
{
    const double limits[CHECK_OPS] = {[CHECK_BEYOND] = limit, [CHECK_FIRST] = limit};
    axf_reduce_options options = {.size = sizeof options, .device = device, .parameters = limits};
    return axf_reduce(result, tensor, check_ops, CHECK_OPS, &options, request);
}

void check_findings_read(struct check_findings *findings, const axf_view *view,
                         const axf_result *result)
{
    int64_t bad = (int64_t)result_number(result, CHECK_BEYOND, 0);
    *findings = (struct check_findings){.nans = (int64_t)result_number(result, CHECK_NAN, 0),
                                        .infinities = (int64_t)result_number(result, CHECK_INF, 0),
                                        .clean = bad == 0};
    findings->beyond = bad - findings->nans - findings->infinities;
    if (!findings->clean)
        view_locate(findings->first, view, (int64_t)result_number(result, CHECK_FIRST, 0));
}
