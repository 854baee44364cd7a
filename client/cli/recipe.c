#include "client/cli/recipe.h"

#include "client/formats/failure.h"

static unsigned axes_all(const axf_view *view)
{
    return (1u << view->rank) - 1;
}

struct recipe recipe_copy(const axf_view *input)
{
    return (struct recipe){.count = 1, .kept = axes_all(input)};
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

bool recipe_reduce(struct recipe *recipe, const axf_view *input, const axf_op *ops, size_t op_count,
                   const axf_reduce_options *options, struct work *work)
{
    *recipe = (struct recipe){ops, op_count, *options, options->axes ? axes_all(input) : 0};
    if (op_count > RECIPE_MAX_RESULTS)
        return work_fail(work, "there are too many operations");
    struct failure failure;
    for (size_t i = 0; options->axes && i < options->axis_count; i++)
        if (!axis_drop(&recipe->kept, options->axes[i], (int)input->rank, &failure))
            return work_fail_misfit(work, failure.text);
    return true;
}

axf_dtype recipe_dtype(const struct recipe *recipe, size_t index, axf_dtype input)
{
    return recipe->ops ? axf_op_result_dtype(recipe->ops[index], input) : input;
}

bool recipe_view(axf_view *view, const struct recipe *recipe, size_t index, const axf_view *tile,
                 const struct work *work)
{
    int64_t shape[AXF_MAX_RANK] = {0};
    int rank = 0;
    for (int axis = 0; axis < tile->rank; axis++) {
        if (recipe->kept >> axis & 1)
            shape[rank++] = tile->shape[axis];
        else if (recipe->reduce.flags & AXF_REDUCE_KEEPDIMS)
            shape[rank++] = 1;
    }
    return axf_view_init(view, recipe_dtype(recipe, index, tile->dtype), rank, shape) == AXF_OK ||
           work_fail(work, "the result would have more than 2^63 bytes");
}

axf_status recipe_run(axf_result **result, const struct recipe *recipe, axf_tensor *const *to,
                      axf_tensor *from, axf_request **request)
{
    if (!recipe->ops)
        return axf_copy(to[0], from, request);
    axf_reduce_options options = recipe->reduce;
    options.outputs = to;
    return axf_reduce(result, from, recipe->ops, recipe->count, &options, request);
}

uint64_t packed_bytes(const axf_view *view)
{
    uint64_t bytes = axf_dtype_size(view->dtype);
    for (int axis = 0; axis < view->rank; axis++)
        bytes *= (uint64_t)view->shape[axis];
    return bytes;
}
