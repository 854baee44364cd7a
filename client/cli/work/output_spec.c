#include "client/cli/work/output_spec.h"

struct output_spec output_spec_copy(const axf_view *input)
{
    return (struct output_spec){.count = 1, .kept = (1u << input->rank) - 1};
}

bool output_spec_reduce(struct output_spec *spec, const axf_view *input,
                        const struct reduce_args *args, struct job *job)
{
    *spec = (struct output_spec){args, args->count, args->options.device, 0};
    struct failure failure;
    return args_kept(&spec->kept, args, (int)input->rank, &failure) ||
           job_fail_misfit(job, &failure);
}

bool output_spec_view(axf_view *view, const struct output_spec *spec, size_t index,
                      const axf_view *tile, struct job *job)
{
    if (!spec->args)
        return axf_view_init(view, tile->dtype, (int)tile->rank, tile->shape) == AXF_OK ||
               job_refuse(job, "the result would have more than 2^63 bytes");
    struct failure failure;
    return args_view(view, spec->args, index, tile, spec->kept, &failure) ||
           job_fail(job, &failure);
}

struct operands output_spec_operands(const struct output_spec *spec, axf_tensor *input)
{
    return spec->args ? operands_of(input, &spec->args->options) : (struct operands){{input}};
}

axf_status output_spec_run(axf_result **result, const struct output_spec *spec,
                           axf_tensor *const *to, const struct operands *from,
                           axf_request **request)
{
    if (!spec->args)
        return axf_copy(to[0], from->of[ROLE_INPUT], request);
    axf_reduce_options options = spec->args->options;
    options.device = spec->device;
    options.outputs = to;
    operands_give(&options, from);
    return axf_reduce(result, from->of[ROLE_INPUT], spec->args->ops, spec->count, &options,
                      request);
}
