#include "client/jobs/describe.h"

#include "client/jobs/reduce_args.h"

#include <float.h>
#include <math.h>

const axf_op describe_ops[DESCRIBE_OPS] = {
    [DESCRIBE_MEAN] = AXF_MEAN,     [DESCRIBE_STD] = AXF_STD,
    [DESCRIBE_COUNT] = AXF_COUNT,   [DESCRIBE_NONZERO] = AXF_COUNT_NONZERO,
    [DESCRIBE_NAN] = AXF_COUNT_NAN, [DESCRIBE_INF] = AXF_COUNT_INF,
    [DESCRIBE_MIN] = AXF_MIN,       [DESCRIBE_MAX] = AXF_MAX};

static axf_dtype result_dtype(const axf_result *result, size_t index)
{
    return axf_tensor_view(axf_result_tensor(result, index))->dtype;
}

// A stream of unknown length does not count as empty until it has been read.
static bool tensor_is_empty(const axf_tensor *tensor)
{
    return view_count_elements(axf_tensor_view(tensor)) == 0;
}

axf_status describe_start(axf_result **result, axf_tensor *tensor, const axf_reduce_options *given,
                          axf_request **request)
{
    axf_reduce_options options = {.size = sizeof options,
                                  .flags = AXF_REDUCE_OMIT_NAN,
                                  .device = given->device,
                                  .axes = given->axes,
                                  .axis_count = given->axis_count,
                                  .mask = given->mask};
    if (!tensor_is_empty(tensor)) {
        axf_status status =
            axf_reduce(result, tensor, describe_ops, DESCRIBE_OPS, &options, request);
        if (!tensor_is_empty(tensor))
            return status;
        // The stream turned out to hold nothing.
        if (request)
            axf_request_release(*request);
        axf_result_release(*result);
    }
    return axf_reduce(result, tensor, describe_ops, DESCRIBE_MIN, &options, request);
}

void statistics_read(struct statistics *statistics, const axf_result *result, int64_t column)
{
    int64_t taken = (int64_t)result_number(result, DESCRIBE_COUNT, column);
    *statistics = (struct statistics){
        .zeros = taken - (int64_t)result_number(result, DESCRIBE_NONZERO, column),
        .nans = (int64_t)result_number(result, DESCRIBE_NAN, column),
        .infinities = (int64_t)result_number(result, DESCRIBE_INF, column),
        .taken = taken,
    };
    statistics->elements = taken + statistics->nans;
    if (taken == 0)
        return;
    axf_dtype extreme = result_dtype(result, DESCRIBE_MIN);
    statistics->min = result_number(result, DESCRIBE_MIN, column);
    statistics->max = result_number(result, DESCRIBE_MAX, column);
    statistics->min_is_integer = extreme != AXF_F32 && extreme != AXF_F64;
    statistics->max_is_integer = statistics->min_is_integer;

    // The mean of a constant is known exactly.
    bool constant = statistics->min == statistics->max;
    long double mean = constant ? statistics->min : result_number(result, DESCRIBE_MEAN, column);
    long double epsilon =
        result_dtype(result, DESCRIBE_MEAN) == AXF_F32 ? FLT_EPSILON : DBL_EPSILON;
    long double error = constant ? 0 : mean * epsilon / 2;
    long double deviation = result_number(result, DESCRIBE_STD, column);
    statistics->sum = mean * taken;
    statistics->spread = deviation * deviation * taken;
    statistics->rounding = error * error * taken;
}

// As the operations order them: -0 lies below +0.
static bool is_below(long double first, long double second)
{
    return first < second || (first == second && signbit(first) && !signbit(second));
}

void statistics_add(struct statistics *total, const struct statistics *part)
{
    total->elements += part->elements;
    total->zeros += part->zeros;
    total->nans += part->nans;
    total->infinities += part->infinities;
    if (part->taken == 0)
        return;
    if (total->taken == 0 || is_below(part->min, total->min)) {
        total->min = part->min;
        total->min_is_integer = part->min_is_integer;
    }
    if (total->taken == 0 || is_below(total->max, part->max)) {
        total->max = part->max;
        total->max_is_integer = part->max_is_integer;
    }
    // Chan's update adds only squares, so a large mean cancels nothing.
    if (total->taken > 0) {
        long double distance = statistics_mean(part) - statistics_mean(total);
        total->spread +=
            distance * distance * total->taken * part->taken / (total->taken + part->taken);
    }
    total->spread += part->spread;
    total->rounding += part->rounding;
    total->sum += part->sum;
    total->taken += part->taken;
}

long double statistics_mean(const struct statistics *statistics)
{
    return statistics->sum / statistics->taken;
}

long double statistics_deviation(const struct statistics *statistics)
{
    return sqrtl(statistics->spread / statistics->taken);
}

// An error in a tensor's mean acts as a shift of its elements, and neither the mean nor the
// deviation moves by more than the root mean square of the shifts.
long double statistics_uncertainty(const struct statistics *total)
{
    return sqrtl(total->rounding / total->taken);
}
