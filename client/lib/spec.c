#include "client/lib/spec.h"

#include "client/lib/tensor.h"

bool axes_import(uint32_t *reduced, int rank, const axf_reduce_options *options,
                 struct error *error)
{
    if (options->axis_count > 0 && !options->axes)
        return error_set(error, STATUS_INVALID, "axes are counted, but they are NULL");
    if (options->axis_count > AXF_MAX_RANK)
        return error_set(error, STATUS_INVALID, "%zu axes are more than any tensor has",
                         options->axis_count);
    int64_t axes[AXF_MAX_RANK];
    for (size_t i = 0; i < options->axis_count; i++)
        axes[i] = options->axes[i];
    *reduced = (1u << rank) - 1;
    return !options->axes ||
           view_axes_mask(reduced, rank, axes, (int64_t)options->axis_count, error);
}

void spec_import_options(struct spec *spec, const axf_view *input,
                         const axf_reduce_options *options)
{
    spec->input = view_import(input);
    spec->flags = (uint32_t)options->flags;
    spec->group_count = options->group_count;
    spec->ddof = options->ddof;
    spec->bin_count = options->bin_count;
    spec->range_low = options->range_low;
    spec->range_high = options->range_high;
    spec->edges = options->edges;
    spec->atol = options->atol;
    spec->rtol = options->rtol;
    spec->op_count = 0;
}

bool spec_import(struct spec *spec, const axf_view *input, const axf_op *ops, size_t op_count,
                 const axf_reduce_options *options, struct error *error)
{
    if (!flags_check(options->flags, SPEC_ALL_FLAGS, "the reduction", error))
        return false;
    spec_import_options(spec, input, options);
    if (op_count > SPEC_MAX_OPS)
        return error_set(error, STATUS_INVALID, "a reduction takes 1 to %d operations",
                         SPEC_MAX_OPS);
    for (size_t i = 0; ops && i < op_count; i++) {
        bool taken = options->parameters && op_is_valid(ops[i]) &&
                     (op_traits((enum op)ops[i]) & OP_PARAMETER);
        if (!spec_add_op(spec, ops[i], taken ? options->parameters[i] : 0, error))
            return false;
    }
    return axes_import(&spec->axes, spec->input.rank, options, error) && spec_check(spec, error);
}

axf_reduce_options spec_export(int axes[AXF_MAX_RANK], const struct spec *spec)
{
    axf_reduce_options options = {.size = sizeof options,
                                  .flags = spec->flags,
                                  .ddof = spec->ddof,
                                  .parameters = spec->parameters,
                                  .bin_count = spec->bin_count,
                                  .range_low = spec->range_low,
                                  .range_high = spec->range_high,
                                  .atol = spec->atol,
                                  .rtol = spec->rtol,
                                  .group_count = spec->group_count};
    options.axes = spec->axes == view_all_axes(&spec->input) ? NULL : axes;
    for (int axis = 0; options.axes && axis < spec->input.rank; axis++)
        if (spec->axes >> axis & 1)
            axes[options.axis_count++] = axis;
    return options;
}

int64_t spec_most_rows(const struct spec *spec)
{
    const struct view *whole = &spec->input;
    if (whole->rank == 0)
        return 0;
    if (whole->shape[0] != AXF_UNKNOWN_EXTENT)
        return whole->shape[0];
    int64_t rows = INT64_MAX / dtype_size(whole->dtype);
    for (int axis = 1; axis < whole->rank; axis++)
        rows /= whole->shape[axis] > 0 ? whole->shape[axis] : 1;
    return rows;
}
