#include "client/jobs/check.h"

#include "client/formats/format.h"
#include "client/jobs/reduce_args.h"

#include <float.h>

const axf_op check_ops[CHECK_OPS] = {[CHECK_NAN] = AXF_COUNT_NAN,
                                     [CHECK_INF] = AXF_COUNT_INF,
                                     [CHECK_BEYOND] = AXF_COUNT_BEYOND,
                                     [CHECK_FIRST] = AXF_FIRST_BEYOND,
                                     [CHECK_ANY] = AXF_ANY};

struct check_rules check_rules_for(struct check_rules rules, const char *name, bool counter)
{
    return (struct check_rules){counter ? DBL_MAX : rules.limit,
                                rules.zeros && !counter && !text_ends_with(name, "bias")};
}

axf_status check_start(axf_result **result, axf_tensor *tensor, struct check_rules rules,
                       const char *device, axf_request **request)
{
    const double limits[CHECK_OPS] = {[CHECK_BEYOND] = rules.limit, [CHECK_FIRST] = rules.limit};
    axf_reduce_options options = {.size = sizeof options, .device = device, .parameters = limits};
    return axf_reduce(result, tensor, check_ops, CHECK_ANY + rules.zeros, &options, request);
}

void check_findings_read(struct check_findings *findings, const axf_view *view,
                         const axf_result *result, struct check_rules rules)
{
    int64_t bad = (int64_t)result_number(result, CHECK_BEYOND, 0);
    *findings =
        (struct check_findings){.nans = (int64_t)result_number(result, CHECK_NAN, 0),
                                .infinities = (int64_t)result_number(result, CHECK_INF, 0),
                                .zeros = rules.zeros && view_count_elements(view) > 1 &&
                                         !*(const bool *)axf_result_data(result, CHECK_ANY)};
    findings->clean = bad == 0 && !findings->zeros;
    findings->beyond = bad - findings->nans - findings->infinities;
    if (bad > 0)
        view_locate(findings->first, view, (int64_t)result_number(result, CHECK_FIRST, 0));
}
