#include "client/cli/recipe.h"

#include "client/formats/failure.h"

static unsigned axes_all(const axf_view *view)
{
    return (1u << view->rank) - 1;
}

static bool result_describe(struct recipe *recipe, const axf_view *input, const struct work *work)
{
    return recipe_view(&recipe->result, recipe, input) == AXF_OK ||
           work_fail(work, "the result would have more than 2^63 bytes");
}

bool recipe_copy(struct recipe *recipe, const axf_view *input, const struct work *work)
{
    *recipe = (struct recipe){.kept = axes_all(input)};
    return result_describe(recipe, input, work);
}

static bool axis_drop(unsigned *kept, int axis, int rank, struct failure *failure)
{
    if (axis < -rank || axis >= rank)
        return failure_set(failure, "axis %d is out of range for a tensor of rank %d", axis, rank);
    unsigned bit = 1u << (axis < 0 ? axis + rank : axis);
    if (!(*kept & bit))
        return failure_set(failure, "axis %d is repeated", axis);
    *kept &= ~bit;
    return true;
}

bool recipe_reduce(struct recipe *recipe, const axf_view *input, axf_op op,
                   const axf_reduce_options *options, const struct work *work)
{
    *recipe =
        (struct recipe){.op = op, .reduce = *options, .kept = options->axes ? axes_all(input) : 0};
    struct failure failure;
    for (size_t i = 0; options->axes && i < options->axis_count; i++)
        if (!axis_drop(&recipe->kept, options->axes[i], (int)input->rank, &failure))
            return work_fail(work, failure.text);
    return result_describe(recipe, input, work);
}

axf_status recipe_view(axf_view *view, const struct recipe *recipe, const axf_view *tile)
{
    int64_t shape[AXF_MAX_RANK] = {0};
    int rank = 0;
    for (int axis = 0; axis < tile->rank; axis++) {
        if (recipe->kept >> axis & 1)
            shape[rank++] = tile->shape[axis];
        else if (recipe->reduce.flags & AXF_REDUCE_KEEPDIMS)
            shape[rank++] = 1;
    }
    axf_dtype dtype = recipe->op ? axf_op_result_dtype(recipe->op, tile->dtype) : tile->dtype;
    return axf_view_init(view, dtype, rank, shape);
}

axf_status recipe_run(axf_result **result, const struct recipe *recipe, axf_tensor *to,
                      axf_tensor *from, axf_request **request)
{
    if (!recipe->op)
        return axf_copy(to, from, request);
    axf_reduce_options options = recipe->reduce;
    options.outputs = &to;
    return axf_reduce(result, from, &recipe->op, 1, &options, request);
}

uint64_t packed_bytes(const axf_view *view)
{
    uint64_t bytes = axf_dtype_size(view->dtype);
    for (int axis = 0; axis < view->rank; axis++)
        bytes *= (uint64_t)view->shape[axis];
    return bytes;
}
