#include "client/jobs/op_names.h"

#include "client/common/number.h"
#include "client/common/suggest.h"
#include "proto/op.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The decimal that the percentage is written as, over 100. Dividing would round a second time.
static double percent_fraction(double percent)
{
    char number[NUMBER_BYTES];
    const int length = number_format(number, AXF_F64, &percent, 0);
    char *exponent = strchr(number, 'e');
    const long power = exponent ? strtol(exponent + 1, NULL, 10) : 0;
    char *end = exponent ? exponent : number + length;
    end += snprintf(end, (size_t)(number + sizeof number - end), "e%ld", power - 2);
    double fraction;
    return number_parse(&fraction, AXF_F64, number, end, '.') == NUMBER_STORED ? fraction
                                                                               : percent / 100;
}

// With the fewest digits that give this fraction back.
static void quantile_format(char name[OP_NAME_BYTES], double fraction)
{
    double percent = fraction * 100;
    for (int digits = 0; digits < DBL_DIG; digits++) {
        double rounded = round(percent * pow(10, digits)) / pow(10, digits);
        if (percent_fraction(rounded) == fraction || rounded / 100 == fraction) {
            percent = rounded;
            break;
        }
    }
    char number[NUMBER_BYTES];
    number_format(number, AXF_F64, &percent, 0);
    snprintf(name, OP_NAME_BYTES, fraction == 0.5 ? "median" : "p%.30s", number);
}

void op_format(char name[OP_NAME_BYTES], axf_op op, double parameter)
{
    if (op_traits((enum op)op) & OP_RANKED)
        quantile_format(name, parameter);
    else
        snprintf(name, OP_NAME_BYTES, "%s", axf_op_name(op));
}

const char *op_word(axf_op op)
{
    return op_traits((enum op)op) & OP_RANKED ? "median" : axf_op_name(op);
}

static bool quantile_parse(double *fraction, const char *name)
{
    double percent = 50;
    if (strcmp(name, "median") != 0 &&
        (name[0] != 'p' || name[1] < '0' || name[1] > '9' ||
         number_parse(&percent, AXF_F64, name + 1, name + strlen(name), '.') != NUMBER_STORED))
        return false;
    *fraction = percent_fraction(percent);
    return true;
}

static bool op_refuse(const char *name, struct failure *failure)
{
    if (strstr(name, "quantile") || strstr(name, "percentile") || strcmp(name, "pN") == 0)
        return failure_set(
            failure, "'%s' does not say which; use median, or a percentile such as p99.9", name);
    failure_set(failure, "unknown operation '%.100s'; ", name);
    double fraction;
    if (strncmp(name, "nan", 3) == 0 &&
        (axf_op_from_name(name + 3) || quantile_parse(&fraction, name + 3)))
        return failure_append(failure, "use %s with {nan omit}", name + 3);
    struct suggestion suggestion = {.word = name};
    for (axf_op op = 1; axf_op_name(op); op++)
        suggestion_offer(&suggestion, op_word(op));
    if (suggestion.best)
        return failure_append(failure, "did you mean %s?", suggestion.best);
    for (axf_op op = 1; axf_op_name(op); op++)
        failure_append(failure, "%s%s", op > 1 ? ", " : "use ", op_word(op));
    return failure_append(failure, " or pN");
}

bool op_parse(axf_op *op, double *fraction, const char *name, struct failure *failure)
{
    *fraction = 0;
    *op = axf_op_from_name(name);
    if (*op && *op != AXF_QUANTILE)
        return true;
    *op = AXF_QUANTILE;
    if (strlen(name) >= OP_NAME_BYTES || !quantile_parse(fraction, name))
        return op_refuse(name, failure);
    return *fraction <= 1 ||
           failure_set(failure, "%s is out of range: percentiles go from p0 to p100", name);
}

bool option_check_used(const char *option, int traits, const axf_op *ops, size_t count,
                       struct failure *failure)
{
    for (size_t i = 0; i < count; i++)
        if (op_traits((enum op)ops[i]) & (unsigned)traits)
            return true;
    failure_set(failure, "%s is only for", option);
    const char *joint = " ";
    for (enum op op = 1; op < OP_END; op++) {
        if (op_traits(op) & (unsigned)traits) {
            failure_append(failure, "%s%s", joint,
                           op_traits(op) & OP_RANKED ? "median and pN" : op_name(op));
            joint = " and ";
        }
    }
    return traits != (OP_RANKED | OP_BINNED | OP_TOP)
               ? false
               : failure_append(failure,
                                "; absmax and norm1 are the max and the sum of magnitudes");
}
