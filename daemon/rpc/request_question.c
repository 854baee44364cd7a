// A question's operations and options, and whether they go together.
#include "daemon/rpc/request_parts.h"

#include <inttypes.h>
#include <math.h>

static bool options_read(struct question *question, const Axfold__Question *message,
                         struct error *error)
{
    if (!message || message->n_operations == 0)
        return error_set(error, STATUS_INVALID, "the request names no operation");
    if (!isfinite(message->ddof))
        return error_set(error, STATUS_INVALID, "ddof is not a finite number");
    bool omit_nan = message->nan_policy == AXFOLD__NAN_POLICY__NAN_POLICY_OMIT;
    if (!omit_nan && message->nan_policy != AXFOLD__NAN_POLICY__NAN_POLICY_PROPAGATE)
        return error_set(error, STATUS_INVALID, "%d is not a NaN policy", (int)message->nan_policy);
    question->options = (struct reduction_options){.omit_nan = omit_nan, .ddof = message->ddof};
    question->keepdims = message->keepdims;
    struct counting *counting = &question->counting;
    counting->histogram = (struct binning){0};
    counting->quantiles.count = 0;
    counting->quantiles.omit_nan = omit_nan;
    counting->quantiles.magnitudes = message->magnitudes;
    counting->approximate = message->approximate;

    if (message->axes_given)
        return view_axes_mask(&question->axes, question->input.rank, message->axes,
                              (int64_t)message->n_axes, error);
    question->axes = view_all_axes(&question->input);
    return message->n_axes == 0 ||
           error_set(error, STATUS_INVALID, "axes are listed, but axes_given is false");
}

static bool quantile_read(struct quantiles *quantiles, double fraction, struct error *error)
{
    if (!(fraction >= 0 && fraction <= 1))
        return error_set(error, STATUS_INVALID, "a quantile must be from 0 to 1, not %g", fraction);
    if (quantiles->count == QUANTILES_MAX)
        return error_set(error, STATUS_INVALID, "a request takes at most %d quantiles",
                         QUANTILES_MAX);
    quantiles->fractions[quantiles->count++] = fraction;
    return true;
}

static bool parameter_read(struct reduction_options *options, enum op op, double parameter,
                           struct error *error)
{
    if (!op_takes_parameter(op))
        return parameter == 0 ||
               error_set(error, STATUS_INVALID, "%s takes no parameter", op_name(op));
    if (!(parameter >= 0))
        return error_set(error, STATUS_INVALID, "the limit of %s must be 0 or more, not %g",
                         op_name(op), parameter);
    if (options->ops & (OP_BIT(OP_COUNT_BEYOND) | OP_BIT(OP_FIRST_BEYOND)) &&
        parameter != options->limit.real)
        return error_set(error, STATUS_INVALID,
                         "count_beyond and first_beyond must have one limit in a request");
    options->limit = limit_of(parameter);
    return true;
}

static bool op_read(struct question *question, const Axfold__Operation *operation,
                    struct error *error)
{
    if (!op_is_valid(operation->op))
        return error_set(error, STATUS_INVALID, "%" PRIu32 " is not an operation", operation->op);
    enum op op = (enum op)operation->op;
    if (op == OP_QUANTILE)
        return quantile_read(&question->counting.quantiles, operation->parameter, error);
    if (!parameter_read(&question->options, op, operation->parameter, error))
        return false;
    if (question->options.ops & OP_BIT(op))
        return error_set(error, STATUS_INVALID, "%s is repeated", op_name(op));
    question->options.ops |= OP_BIT(op);
    return true;
}

static bool op_check_magnitudes(enum op op, struct error *error)
{
    const uint64_t allowed =
        OP_BIT(OP_QUANTILE) | OP_BIT(OP_HISTOGRAM) | OP_BIT(OP_NORM1) | OP_BIT(OP_NORM2) |
        OP_BIT(OP_SUMSQ) | OP_BIT(OP_ABSMAX) | OP_BIT(OP_ANY) | OP_BIT(OP_ALL) | OP_BIT(OP_COUNT) |
        OP_BIT(OP_COUNT_NONZERO) | OP_BIT(OP_COUNT_NAN) | OP_BIT(OP_COUNT_INF) |
        OP_BIT(OP_COUNT_BEYOND) | OP_BIT(OP_FIRST_BEYOND);
    return allowed & OP_BIT(op) ||
           error_set(error, STATUS_INVALID,
                     "%s cannot take magnitudes, which are for quantiles and histograms: absmax "
                     "is the largest magnitude, and norm1 their sum",
                     op_name(op));
}

static bool op_check_company(enum op op, enum op first, struct error *error)
{
    bool paired = op_takes_other(op);
    return paired == op_takes_other(first) ||
           error_set(error, STATUS_INVALID, "%s takes two inputs and %s one: ask for them apart",
                     op_name(paired ? op : first), op_name(paired ? first : op));
}

static bool histogram_read(struct binning *histogram, const Axfold__Question *message,
                           struct error *error)
{
    const char *fault = binning_of_edges(histogram, message->bin_count, message->range_low,
                                         message->range_high, message->magnitudes);
    return !fault || error_set(error, STATUS_INVALID, "%s", fault);
}

static bool tolerances_read(struct reduction_options *options, const Axfold__Question *message,
                            struct error *error)
{
    options->atol = message->atol;
    options->rtol = message->rtol;
    return (isfinite(message->atol) && message->atol >= 0 && isfinite(message->rtol) &&
            message->rtol >= 0) ||
           error_set(error, STATUS_INVALID,
                     "atol and rtol must be finite and 0 or more, not %g and %g", message->atol,
                     message->rtol);
}

bool request_read_question(struct question *question, struct job *job,
                           const Axfold__Question *message)
{
    struct error *error = &job->error;
    if (!options_read(question, message, error) || !request_check_fields(job, &message->base))
        return false;
    for (size_t i = 0; i < message->n_operations; i++) {
        const Axfold__Operation *operation = message->operations[i];
        if (!request_check_fields(job, &operation->base) || !op_read(question, operation, error) ||
            !op_check_company((enum op)operation->op, (enum op)message->operations[0]->op, error) ||
            (message->magnitudes && !op_check_magnitudes((enum op)operation->op, error)))
            return false;
    }
    uint64_t ops = question->options.ops;
    if (ops & OP_BIT(OP_HISTOGRAM) &&
        !histogram_read(&question->counting.histogram, message, error))
        return false;
    return !(ops & (OP_BIT(OP_COUNT_MISMATCH) | OP_BIT(OP_FIRST_MISMATCH))) ||
           tolerances_read(&question->options, message, error);
}

bool request_adopt_question(struct job *job, const struct question *question)
{
    reduction_init(&job->reduction, &question->options);
    if (!job->reduction.paired && counting_is_empty(&question->counting))
        return true;
    if (!agenda_open(job))
        return false;
    job->agenda->counting = question->counting;
    return true;
}
