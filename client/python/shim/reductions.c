// Parts of client/jobs, without the structures that ctypes should not mirror.
#include "client/jobs/range.h"
#include "client/python/shim/shim.h"

int axp_op_traits(axf_op op)
{
    return (int)op_traits((enum op)op);
}

bool axp_range_find(axf_reduce_options *options, axf_tensor *tensor, axf_client *client,
                    struct failure *failure)
{
    struct reduce_args args;
    args_init(&args, options);
    bool found = range_find(&args, tensor, client, failure);
    options->range_low = args.options.range_low;
    options->range_high = args.options.range_high;
    return found;
}

void axp_edges_fill(double *edges, const axf_reduce_options *options)
{
    struct reduce_args args;
    args_init(&args, options);
    for (int64_t i = 0; i <= options->bin_count; i++)
        edges[i] = args_edge(&args, i);
}
