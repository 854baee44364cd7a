#include "client/cli/work/output_spec.h"

struct recipe recipe_copy(const axf_view *input)
{
    return (struct recipe){.count = 1, .kept = (1u << input->rank) - 1};
}

bool recipe_reduce(struct recipe *recipe, const axf_view *input, const struct question *question,
                   struct work *work)
{
    *recipe = (struct recipe){question, question->count, question->options.device, 0};
    struct failure failure;
    return question_kept(&recipe->kept, question, (int)input->rank, &failure) ||
           work_fail_misfit(work, failure.text);
}

bool recipe_view(axf_view *view, const struct recipe *recipe, size_t index, const axf_view *tile,
                 struct work *work)
{
    if (!recipe->question)
        return axf_view_init(view, tile->dtype, (int)tile->rank, tile->shape) == AXF_OK ||
               work_fail(work, "the result would have more than 2^63 bytes");
    struct failure failure;
    return question_view(view, recipe->question, index, tile, recipe->kept, &failure) ||
           work_fail(work, failure.text);
}

int64_t recipe_width(const struct recipe *recipe, axf_dtype input)
{
    return recipe->question ? question_width(recipe->question, input)
                            : (int64_t)axf_dtype_size(input);
}

axf_tensor *recipe_mask(const struct recipe *recipe)
{
    return recipe->question ? recipe->question->options.mask : NULL;
}

axf_status recipe_run(axf_result **result, const struct recipe *recipe, axf_tensor *const *to,
                      axf_tensor *from, axf_tensor *mask, axf_request **request)
{
    if (!recipe->question)
        return axf_copy(to[0], from, request);
    axf_reduce_options options = recipe->question->options;
    options.device = recipe->device;
    options.outputs = to;
    options.mask = mask;
    return axf_reduce(result, from, recipe->question->ops, recipe->count, &options, request);
}
