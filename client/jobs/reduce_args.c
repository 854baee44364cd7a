#include "client/jobs/reduce_args.h"

#include "client/common/number.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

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

// With the fewest digits that give this fraction back.
static void quantile_name(char name[OP_NAME_BYTES], double fraction)
{
    double percent = fraction * 100;
    for (int digits = 0; digits < DBL_DIG; digits++) {
        double rounded = round(percent * pow(10, digits)) / pow(10, digits);
        if (rounded / 100 == fraction) {
            percent = rounded;
            break;
        }
    }
    char number[NUMBER_BYTES];
    number_format(number, AXF_F64, &percent, 0);
    snprintf(name, OP_NAME_BYTES, fraction == 0.5 ? "median" : "p%.30s", number);
}

bool args_add(struct reduce_args *args, axf_op op, double parameter, const char *name,
              struct failure *failure)
{
    if (args->count == SPEC_MAX_OPS)
        return failure_set(failure, "there are more than %d operations", SPEC_MAX_OPS);
    char *own = args->names[args->count];
    if (name || op != AXF_QUANTILE)
        snprintf(own, OP_NAME_BYTES, "%s", name ? name : axf_op_name(op));
    else
        quantile_name(own, parameter);
    if (op == AXF_QUANTILE && !(parameter >= 0 && parameter <= 1))
        return failure_set(failure, "%s is out of range: percentiles go from p0 to p100", own);
    for (size_t i = 0; i < args->count; i++) {
        if (args->ops[i] != op || (op == AXF_QUANTILE && args->parameters[i] != parameter))
            continue;
        return strcmp(own, args->names[i]) == 0
                   ? failure_set(failure, "operation %s is repeated", own)
                   : failure_set(failure, "operation %s repeats %s", own, args->names[i]);
    }
    args->ops[args->count] = op;
    args->parameters[args->count++] = parameter;
    return true;
}

bool args_has(const struct reduce_args *args, axf_op op)
{
    for (size_t i = 0; i < args->count; i++)
        if (args->ops[i] == op)
            return true;
    return false;
}

bool quantile_parse(double *fraction, const char *name)
{
    double percent = 50;
    if (strcmp(name, "median") != 0 &&
        (name[0] != 'p' || name[1] < '0' || name[1] > '9' ||
         number_parse(&percent, AXF_F64, name + 1, name + strlen(name), '.') != NUMBER_STORED))
        return false;
    *fraction = percent / 100;
    return true;
}

bool op_is_of_two(axf_op op)
{
    return op >= AXF_DOT && op <= AXF_FIRST_MISMATCH;
}

bool args_kept(unsigned *kept, const struct reduce_args *args, int rank, struct failure *failure)
{
    const axf_reduce_options *options = &args->options;
    *kept = options->axes ? (1u << rank) - 1 : 0;
    for (size_t i = 0; options->axes && i < options->axis_count; i++) {
        int axis = options->axes[i];
        if (axis < -rank || axis >= rank)
            return failure_set(failure, "axis %d is out of range for a tensor of rank %d", axis,
                               rank);
        unsigned bit = 1u << (axis < 0 ? axis + rank : axis);
        if (!(*kept & bit))
            return failure_set(failure, "axis %d is repeated", axis);
        *kept &= ~bit;
    }
    return true;
}

bool args_view(axf_view *view, const struct reduce_args *args, size_t index, const axf_view *input,
               unsigned kept, struct failure *failure)
{
    int64_t shape[AXF_MAX_RANK + 1] = {0};
    int rank = 0;
    for (int axis = 0; axis < input->rank; axis++) {
        if (kept >> axis & 1)
            shape[rank++] = input->shape[axis];
        else if (args->options.flags & AXF_REDUCE_KEEPDIMS)
            shape[rank++] = 1;
    }
    axf_op op = args->ops[index];
    if (op == AXF_HISTOGRAM)
        shape[rank++] = args->options.bin_count;
    if (rank > AXF_MAX_RANK)
        return failure_set(failure, "with its bins the histogram would have more than %d axes",
                           AXF_MAX_RANK);
    return axf_view_init(view, axf_op_result_dtype(op, input->dtype), rank, shape) == AXF_OK ||
           failure_set(failure, "the result would have more than 2^63 bytes");
}

int64_t args_width(const struct reduce_args *args, axf_dtype input)
{
    int64_t width = 0;
    for (size_t i = 0; i < args->count; i++)
        width += (int64_t)axf_dtype_size(axf_op_result_dtype(args->ops[i], input)) *
                 (args->ops[i] == AXF_HISTOGRAM ? args->options.bin_count : 1);
    return width;
}

// As numpy.histogram_bin_edges, to the last bit.
double args_edge(const struct reduce_args *args, int64_t index)
{
    const axf_reduce_options *options = &args->options;
    double margin = options->range_low == options->range_high ? 0.5 : 0;
    double low = options->range_low - margin, high = options->range_high + margin;
    double distance = (double)index * ((high - low) / (double)options->bin_count);
    return index == options->bin_count ? high : distance + low;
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

long double outcome_number(axf_dtype dtype, const void *data)
{
    switch (dtype) {
    case AXF_BOOL:
    case AXF_U8:
        return *(const uint8_t *)data;
    case AXF_U16:
        return *(const uint16_t *)data;
    case AXF_U32:
        return *(const uint32_t *)data;
    case AXF_U64:
        return *(const uint64_t *)data;
    case AXF_I8:
        return *(const int8_t *)data;
    case AXF_I16:
        return *(const int16_t *)data;
    case AXF_I32:
        return *(const int32_t *)data;
    case AXF_I64:
        return *(const int64_t *)data;
    case AXF_F32:
        return *(const float *)data;
    default:
        return *(const double *)data;
    }
}

long double result_number(const axf_result *result, size_t index)
{
    return outcome_number(axf_tensor_view(axf_result_tensor(result, index))->dtype,
                          axf_result_data(result, index));
}
