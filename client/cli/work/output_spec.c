#include "client/cli/work/output_spec.h"

struct output_spec output_spec_copy(const axf_view *input)
{
    return (struct output_spec){.count = 1, .kept = (1u << input->rank) - 1};
}

bool output_spec_reduce(struct output_spec *spec, const axf_view *input,
                        const struct reduce_args *args, struct work *work)
{
    *spec = (struct output_spec){args, args->count, args->options.device, 0};
    struct failure failure;
    return args_kept(&spec->kept, args, (int)input->rank, &failure) ||
           work_fail_misfit(work, failure.text);
}

bool output_spec_view(axf_view *view, const struct output_spec *spec, size_t index,
                      const axf_view *tile, struct work *work)
{
    if (!spec->args)
        return axf_view_init(view, tile->dtype, (int)tile->rank, tile->shape) == AXF_OK ||
               work_fail(work, "the result would have more than 2^63 bytes");
    struct failure failure;
    return args_view(view, spec->args, index, tile, spec->kept, &failure) ||
           work_fail(work, failure.text);
}

int64_t output_spec_width(const struct output_spec *spec, axf_dtype input)
{
    return spec->args ? args_width(spec->args, input) : (int64_t)axf_dtype_size(input);
}

axf_tensor *output_spec_mask(const struct output_spec *spec)
{
    return spec->args ? spec->args->options.mask : NULL;
}

axf_status output_spec_run(axf_result **result, const struct output_spec *spec,
                           axf_tensor *const *to, axf_tensor *from, axf_tensor *mask,
                           axf_request **request)
{
    if (!spec->args)
        return axf_copy(to[0], from, request);
    axf_reduce_options options = spec->args->options;
    options.device = spec->device;
    options.outputs = to;
    options.mask = mask;
    return axf_reduce(result, from, spec->args->ops, spec->count, &options, request);
}
