// The table that a benchmark prints, and its record of wrong results.
#include "tests/bench/common/common.h"

#include <err.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static bool wrong;

void rows_start(void)
{
    puts("name\tfigure\tbaseline\tratio\tunit\tnote");
}

void row_print(double figure, double baseline, const char *unit, const char *note, const char *name,
               ...)
{
    va_list arguments;
    va_start(arguments, name);
    vprintf(name, arguments);
    va_end(arguments);
    if (isnan(baseline))
        printf("\t%.1f\t-\t-", figure);
    else
        printf("\t%.1f\t%.1f\t%.3f", figure, baseline, figure / baseline);
    printf("\t%s\t%s\n", unit, note);
    fflush(stdout);
}

const char *size_text(int64_t bytes)
{
    static char text[32];
    int64_t unit = bytes % GIB == 0 ? GIB : bytes % MIB == 0 ? MIB : KIB;
    snprintf(text, sizeof text, "%lld%ciB", (long long)(bytes / unit),
             unit == GIB   ? 'G'
             : unit == MIB ? 'M'
                           : 'K');
    return text;
}

static int values_compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double median(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, values_compare);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

void value_check(const char *what, double value, double expected)
{
    if (fabs(value - expected) <= 1e-6 * fabs(expected))
        return;
    if (!wrong)
        warnx("%s is %.9g, not %.9g", what, value, expected);
    wrong = true;
}

void wrong_report(const char *what)
{
    warnx("%s: a result was wrong", what);
    wrong = true;
}

bool wrong_seen(void)
{
    return wrong;
}
