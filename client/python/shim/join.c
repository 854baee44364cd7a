// Several tensors reduced as one: a concat with its question and its outcome, behind a pointer.
#include "client/jobs/concat.h"
#include "client/python/shim/shim.h"

#include <stdlib.h>

struct join {
    struct reduce_args args;
    struct concat concat;
    axf_result *result; // of the joined copy, where no state could answer
    struct outcome outcome;
};

bool axp_join_open(struct join **join, axf_client *client, const axf_op *ops, size_t count,
                   const axf_reduce_options *options, bool ranging, bool in_memory,
                   struct failure *failure)
{
    *join = calloc(1, sizeof **join);
    if (!*join)
        return failure_set(failure, "out of memory");
    struct reduce_args *args = &(*join)->args;
    args_init(args, options);
    (*join)->concat = (struct concat){.client = client,
                                      .args = args,
                                      .in_memory = in_memory,
                                      .way = ranging ? CONCAT_RANGE : CONCAT_STATE};
    for (size_t i = 0; i < count; i++)
        if (!args_add(args, ops[i], options->parameters[i], NULL, failure))
            return false;
    return true;
}

void axp_join_close(struct join *join)
{
    if (!join)
        return;
    axf_result_release(join->result);
    concat_close(&join->concat);
    free(join);
}

void axp_join_widen_for(struct join *join, axf_dtype dtype)
{
    concat_widen_for(&join->concat, dtype);
}

bool axp_join_admit(bool *takes_streams, struct join *join, const axf_view *view,
                    const char *const *labels, struct failure *failure)
{
    bool admitted = concat_admit(&join->concat, view, labels, failure);
    *takes_streams = concat_takes_stream(&join->concat, view->dtype);
    return admitted;
}

bool axp_join_add(struct join *join, axf_tensor *tensor, struct failure *failure)
{
    return concat_add(&join->concat, tensor, failure);
}

static bool copy_reduce(struct join *join, struct failure *failure)
{
    const struct reduce_args *args = &join->args;
    axf_tensor *copy;
    if (!concat_attach(&copy, &join->concat, failure))
        return false;
    axf_status status =
        axf_reduce(&join->result, copy, args->ops, args->count, &args->options, NULL);
    if (status == AXF_OK)
        outcome_read(&join->outcome, join->result, axf_tensor_view(copy));
    axf_tensor_release(copy);
    return failure_check(failure, join->concat.client, status);
}

bool axp_join_finish(struct join *join, axf_reduce_options *options, struct failure *failure)
{
    struct concat *concat = &join->concat;
    if (!concat_settle(concat, failure))
        return false;
    if (concat->way == CONCAT_COPY)
        return copy_reduce(join, failure);
    if (concat->way != CONCAT_RANGE)
        return concat_finish(&join->outcome, concat, failure);
    bool finite = range_apply(&join->args, &concat->range, failure);
    options->range_low = join->args.options.range_low;
    options->range_high = join->args.options.range_high;
    return finite;
}

const axf_view *axp_join_view(const struct join *join, size_t index)
{
    return &join->outcome.views[index];
}

const void *axp_join_data(const struct join *join, size_t index)
{
    return join->outcome.data[index];
}

const char *axp_join_device(const struct join *join)
{
    return join->outcome.device;
}
