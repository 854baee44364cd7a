#include "client/jobs/range.h"

#include "client/common/shape.h"

#include <math.h>

enum {
    RANGE_COUNT,
    RANGE_LOW,
    RANGE_HIGH,
    RANGE_OPS
};

axf_status range_add(struct range *range, const struct reduce_args *args, axf_tensor *tensor,
                     axf_tensor *mask)
{
    if (axf_tensor_count(tensor) == 0)
        return AXF_OK;
    // The least magnitude is known only as a quantile.
    static const axf_op of_values[RANGE_OPS] = {AXF_COUNT, AXF_MIN, AXF_MAX};
    static const axf_op of_magnitudes[RANGE_OPS] = {AXF_COUNT, AXF_QUANTILE, AXF_ABSMAX};
    uint64_t magnitudes = args->options.flags & AXF_REDUCE_MAGNITUDES;
    axf_reduce_options options = {.size = sizeof options,
                                  .flags = AXF_REDUCE_OMIT_NAN | magnitudes,
                                  .device = args->options.device,
                                  .mask = mask};
    axf_result *result;
    axf_status status = axf_reduce(&result, tensor, magnitudes ? of_magnitudes : of_values,
                                   RANGE_OPS, &options, NULL);
    if (status == AXF_OK && result_number(result, RANGE_COUNT, 0) > 0) {
        // A 64-bit integer is rounded outward. A quantile of them has been rounded already.
        const long double least = result_number(result, RANGE_LOW, 0);
        const long double greatest = result_number(result, RANGE_HIGH, 0);
        double low = (double)least, high = (double)greatest;
        if (low > least ||
            (magnitudes && low >= 0x1p53 && !dtype_is_float(axf_tensor_view(tensor)->dtype)))
            low = nextafter(low, -INFINITY);
        if (high < greatest)
            high = nextafter(high, INFINITY);
        *range = (struct range){true, range->found ? fmin(low, range->low) : low,
                                range->found ? fmax(high, range->high) : high};
    }
    axf_result_release(result);
    return status;
}

bool range_apply(struct reduce_args *args, const struct range *range, struct failure *failure)
{
    args->options.range_low = range->found ? range->low : 0;
    args->options.range_high = range->found ? range->high : 1;
    return isfinite(range->high - range->low) ||
           failure_set(failure, "its values have no finite range for the histogram; give {range}");
}

bool range_find(struct reduce_args *args, axf_tensor *tensor, axf_client *client,
                struct failure *failure)
{
    struct range range = {0};
    return failure_check(failure, client, range_add(&range, args, tensor, args->options.mask)) &&
           range_apply(args, &range, failure);
}
