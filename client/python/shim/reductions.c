// The names of operations, a histogram's range, describe, diff and put, as the command has them.
#include "client/jobs/describe.h"
#include "client/jobs/range.h"
#include "client/jobs/resident.h"
#include "client/python/shim/shim.h"

#include <string.h>

axf_op axp_op_parse(double *fraction, const char *name)
{
    *fraction = 0;
    if (quantile_parse(fraction, name))
        return AXF_QUANTILE;
    axf_op op = axf_op_from_name(name);
    return op == AXF_QUANTILE ? 0 : op;
}

void axp_op_format(char name[OP_NAME_BYTES], axf_op op, double parameter)
{
    struct reduce_args args;
    struct failure ignored;
    args_init(&args, NULL);
    args_add(&args, op, parameter, NULL, &ignored);
    memcpy(name, args.names[0], OP_NAME_BYTES);
}

axf_status axp_range_find(axf_reduce_options *options, axf_tensor *tensor)
{
    struct reduce_args args;
    struct range range = {0};
    struct failure ignored; // the caller sees that the range is not finite
    args_init(&args, options);
    axf_status status = range_add(&range, &args, tensor, options->mask);
    range_apply(&args, &range, &ignored);
    options->range_low = args.options.range_low;
    options->range_high = args.options.range_high;
    return status;
}

void axp_edges_fill(double *edges, const axf_reduce_options *options)
{
    struct reduce_args args;
    args_init(&args, options);
    for (int64_t i = 0; i <= options->bin_count; i++)
        edges[i] = args_edge(&args, i);
}

axf_status axp_describe(axf_result **result, const axf_op **ops, size_t *count, axf_tensor *tensor,
                        const axf_reduce_options *options)
{
    axf_status status = describe_start(result, tensor, options, NULL);
    *ops = describe_ops_of(count, tensor);
    return status;
}

int axp_table_use(const axf_reduce_options *options)
{
    return table_use_of(options);
}

axf_status axp_diff(axf_result **result, struct diff_findings *findings, axf_tensor *a,
                    axf_tensor *b, const axf_reduce_options *options)
{
    axf_status status = diff_start(result, a, b, options, NULL);
    if (status == AXF_OK)
        diff_findings_read(findings, axf_tensor_view(a), *result);
    return status;
}

axf_status axp_resident_create(axf_tensor **tensor, axf_client *client, const axf_view *view,
                               const char *device, const axf_tensor *source)
{
    return resident_create(tensor, client, view, device, source);
}
