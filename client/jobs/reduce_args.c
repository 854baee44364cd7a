#include "client/jobs/reduce_args.h"

#include "client/common/number.h"
#include "client/lib/spec.h"

#include <stdio.h>
#include <string.h>

static bool error_pass(struct failure *failure, const struct error *error)
{
    return failure_set(failure, "%s", error->message);
}

void args_init(struct reduce_args *args, const axf_reduce_options *options)
{
    *args = (struct reduce_args){0};
    if (options)
        args->options = *options;
    args->options.size = sizeof args->options;
    args->options.parameters = args->parameters;
    if (options && options->axes)
        args->options.axes =
            memcpy(args->axes, options->axes, options->axis_count * sizeof *options->axes);
}

bool args_add(struct reduce_args *args, axf_op op, double parameter, const char *name,
              struct failure *failure)
{
    if (args->count == SPEC_MAX_OPS)
        return failure_set(failure, "there are more than %d operations", SPEC_MAX_OPS);
    char *own = args->names[args->count];
    if (name)
        snprintf(own, OP_NAME_BYTES, "%s", name);
    else
        op_format(own, op, parameter);
    for (size_t i = 0; i < args->count; i++) {
        if (args->ops[i] != op || args->parameters[i] != parameter)
            continue;
        return strcmp(own, args->names[i]) == 0
                   ? failure_set(failure, "operation %s is repeated", own)
                   : failure_set(failure, "operation %s repeats %s", own, args->names[i]);
    }
    args->ops[args->count] = op;
    args->parameters[args->count++] = parameter;
    return true;
}

unsigned args_traits(const struct reduce_args *args)
{
    unsigned traits = 0;
    for (size_t i = 0; i < args->count; i++)
        traits |= op_traits((enum op)args->ops[i]);
    return traits;
}

bool args_check(const struct reduce_args *args, struct failure *failure)
{
    struct spec spec = args_spec(args, &(axf_view){.dtype = AXF_F64}, 0);
    struct error error;
    return spec_check(&spec, &error) || error_pass(failure, &error);
}

bool args_kept(unsigned *kept, const struct reduce_args *args, int rank, struct failure *failure)
{
    uint32_t reduced;
    struct error error;
    if (!axes_import(&reduced, rank, &args->options, &error))
        return error_pass(failure, &error);
    *kept = ((1u << rank) - 1) & ~reduced;
    return true;
}

struct spec args_spec(const struct reduce_args *args, const axf_view *input, unsigned kept)
{
    struct spec spec;
    spec_import_options(&spec, input, &args->options);
    spec.axes = view_all_axes(&spec.input) & ~kept;
    for (size_t i = 0; i < args->count; i++)
        spec_add_op(&spec, args->ops[i], args->parameters[i], &(struct error){0});
    return spec;
}

bool args_view(axf_view *view, const struct reduce_args *args, size_t index, const axf_view *input,
               unsigned kept, struct failure *failure)
{
    struct spec spec = args_spec(args, input, kept);
    struct view result;
    struct error error;
    if (!spec_check(&spec, &error) || !spec_result_view(&result, &spec, spec.ops[index], &error))
        return error_pass(failure, &error);
    axf_view_init(view, (axf_dtype)result.dtype, result.rank, result.shape);
    return true;
}

int64_t args_width(const struct reduce_args *args, axf_dtype input)
{
    const struct spec spec = args_spec(args, &(axf_view){.dtype = input}, 0);
    int64_t width = 0;
    for (size_t i = 0; i < args->count; i++)
        width += (int64_t)dtype_size(spec_result_dtype(&spec, spec.ops[i])) *
                 spec_result_width(&spec, spec.ops[i]);
    return width;
}

struct edges args_edges(const struct reduce_args *args, axf_dtype input)
{
    const struct spec spec = args_spec(args, &(axf_view){.dtype = input}, 0);
    return edges_of(&spec);
}

void outcome_read(struct outcome *outcome, const axf_result *result, const axf_view *input)
{
    outcome->input = *input;
    outcome->device = axf_result_device(result);
    for (size_t i = 0; i < SPEC_MAX_OPS && axf_result_tensor(result, i); i++) {
        outcome->views[i] = *axf_tensor_view(axf_result_tensor(result, i));
        outcome->data[i] = axf_result_data(result, i);
    }
}

long double result_number(const axf_result *result, size_t index, int64_t place)
{
    axf_dtype dtype = axf_tensor_view(axf_result_tensor(result, index))->dtype;
    return number_load(dtype, (const char *)axf_result_data(result, index) +
                                  (size_t)place * axf_dtype_size(dtype));
}
