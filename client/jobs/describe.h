// A tensor's statistics, from one pass, so that a pipe will do.
#pragma once

#include "client/include/axfold.h"

#include <stdbool.h>

// The operations of a result. The extremes come last, so that an empty tensor can do without them.
enum {
    DESCRIBE_MEAN,
    DESCRIBE_STD,
    DESCRIBE_COUNT,
    DESCRIBE_NONZERO,
    DESCRIBE_NAN,
    DESCRIBE_INF,
    DESCRIBE_MIN,
    DESCRIBE_MAX,
    DESCRIBE_OPS
};

extern const axf_op describe_ops[DESCRIBE_OPS];

// The statistics of one tensor, or of several together. All zeros is that of no elements. A long
// double holds any element exactly, and the square of any.
struct statistics {
    int64_t elements, zeros, nans, infinities;
    int64_t taken; // the elements that are not NaN; without any, what follows means nothing
    long double min, max;
    bool min_is_integer, max_is_integer; // by its tensor's dtype
    long double sum;
    long double spread;   // the sum of the squared distances from the mean
    long double rounding; // at least the sum of the squared errors in each element's tensor's mean
};

// As axf_reduce. Of the options it takes the device, the axes and the mask. A matrix may be
// described column by column, by reducing its axis 0.
axf_status describe_start(axf_result **result, axf_tensor *tensor, const axf_reduce_options *given,
                          axf_request **request);
// Of one column, or with 0 of a whole tensor that had no mask.
void statistics_read(struct statistics *statistics, const axf_result *result, int64_t column);
void statistics_add(struct statistics *total, const struct statistics *part);

long double statistics_mean(const struct statistics *statistics);
long double statistics_deviation(const struct statistics *statistics);
// A tensor's mean comes rounded to f32 or f64. This bounds what that does to the mean and the
// deviation of a total.
long double statistics_uncertainty(const struct statistics *total);
