// What each option's value means. A reader returns NULL, or what the value should have been.
#include "client/cli/options/options.h"

#include "client/common/suggest.h"
#include "proto/spec.h"

#include <errno.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// Reads "1,-2", also as Python prints a tuple: "(1, -2)", "(1,)", "()". Returns the count, or -1.
static int integers_parse(int64_t values[AXF_MAX_RANK], const char *text)
{
    bool tuple = *text == '(';
    const char *ending = tuple ? ")" : "";
    const char *next = text + tuple;
    int count = 0;
    for (bool more = true; strcmp(next, ending) != 0; next += more) {
        char *end;
        errno = 0;
        int64_t value = strtoll(next, &end, 10);
        if (!more || end == next || errno != 0 || count == AXF_MAX_RANK)
            return -1;
        values[count++] = value;
        next = end;
        more = *next == ',';
    }
    return count > 0 || tuple ? count : -1;
}

// `if_empty` is what an empty value should have been, or NULL if that will do.
#define TEXT_READER(name, field, if_empty)                                     \
    static const char *name##_read(struct options *options, const char *value) \
    {                                                                          \
        options->field = value;                                                \
        return *value ? NULL : (if_empty);                                     \
    }

TEXT_READER(slice, input.slice, NULL)
TEXT_READER(output, output, "use a file, @NAME, or - for standard output")
TEXT_READER(socket, socket, NULL)
TEXT_READER(sort, sort, NULL)
TEXT_READER(where, where, NULL)
TEXT_READER(other, other, NULL)
TEXT_READER(by, by, NULL)
TEXT_READER(weights, weights, NULL)
TEXT_READER(columns, input.table.columns, NULL)
TEXT_READER(missing, input.missing, "use words or numbers, such as -999,OVER")

static const char *axis_read(struct options *options, const char *value)
{
    static const char expected[] = "use up to 16 numbers such as 0,-1, or 'all' for every axis, or "
                                   "'()' for no axis";
    if (strcmp(value, "all") == 0)
        return NULL;
    int64_t axes[AXF_MAX_RANK];
    options->axis_count = integers_parse(axes, value);
    if (options->axis_count < 0 && value[strspn(value, "0123456789+-,.:;()[] ")]) {
        options->input.selection.axes = value;
        options->axis_count = 0;
    }
    for (int i = 0; i < options->axis_count; i++) {
        if (axes[i] < INT_MIN || axes[i] > INT_MAX)
            return "that is out of range for any tensor";
        options->axes[i] = (int)axes[i];
    }
    return options->axis_count < 0 ? expected : NULL;
}

static const char *ddof_read(struct options *options, const char *value)
{
    char *end;
    options->ddof = strtod(value, &end);
    bool finite = __builtin_isfinite(options->ddof);
    return end != value && !*end && finite ? NULL : "use a number, such as 1";
}

static const char *nan_read(struct options *options, const char *value)
{
    options->omit_nan = strcmp(value, "omit") == 0;
    return options->omit_nan || strcmp(value, "propagate") == 0 ? NULL : "use propagate or omit";
}

static bool shape_parse(int *rank, int64_t shape[AXF_MAX_RANK], const char *text)
{
    *rank = integers_parse(shape, text);
    int unknown = 0;
    for (int axis = 0; axis < *rank; axis++)
        if (shape[axis] < -1 || (shape[axis] == -1 && unknown++ > 0))
            return false;
    return *rank >= 0;
}

static const char *reshape_read(struct options *options, const char *value)
{
    options->input.reshape = options->reshape;
    return shape_parse(&options->input.reshape_rank, options->reshape, value)
               ? NULL
               : "use up to 16 extents, of which one may be -1, such as -1,128";
}

static const char *device_read(struct options *options, const char *value)
{
    options->device = strcmp(value, "auto") == 0 ? NULL : value;
    bool known = *value && device_name_parse(&(struct device_name){0}, value, &(struct error){0});
    return known ? NULL : "use " DEVICE_NAMES;
}

static const char *time_read(int64_t *time_ms, const char *value)
{
    static const struct {
        const char *suffix;
        double milliseconds;
    } units[] = {{"", 1e3}, {"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}};
    char *end;
    double number = strtod(value, &end);
    for (size_t i = 0; end != value && i < sizeof units / sizeof units[0]; i++) {
        double milliseconds = number * units[i].milliseconds;
        if (strcmp(end, units[i].suffix) == 0 && milliseconds >= 0 && milliseconds < 1e15) {
            *time_ms = milliseconds > 0 && milliseconds < 1 ? 1 : (int64_t)milliseconds;
            return NULL;
        }
    }
    return "use seconds, or a time such as 500ms, 30s, 5m, 1h or 7d";
}

static const char *ttl_read(struct options *options, const char *value)
{
    const char *expected = time_read(&options->ttl_ms, value);
    return expected || options->ttl_ms > 0 ? expected : "use a time above 0, or leave --ttl out";
}

static const char *timeout_read(struct options *options, const char *value)
{
    return time_read(&options->timeout_ms, value);
}

static const char *magnitude_read(double *number, const char *value)
{
    char *end;
    *number = strtod(value, &end);
    bool valid = end != value && !*end && *number >= 0 && *number <= DBL_MAX;
    return valid ? NULL : "use a finite number that is not negative, such as 1e-3 or 65504";
}

static const char *max_abs_read(struct options *options, const char *value)
{
    return magnitude_read(&options->max_abs, value);
}

static const char *atol_read(struct options *options, const char *value)
{
    return magnitude_read(&options->atol, value);
}

static const char *rtol_read(struct options *options, const char *value)
{
    return magnitude_read(&options->rtol, value);
}

static bool count_parse(int64_t *count, const char *text, int64_t most)
{
    char *end;
    *count = strtoll(text, &end, 10);
    return end != text && !*end && *count >= 0 && *count <= most;
}

static const char *bins_read(struct options *options, const char *value)
{
    bool valid = count_parse(&options->bin_count, value, SPEC_MAX_BINS) && options->bin_count > 0;
    return valid ? NULL : "use a whole number from 1 to 16777216";
}

static const char *groups_read(struct options *options, const char *value)
{
    bool valid =
        count_parse(&options->group_count, value, SPEC_MAX_GROUPS) && options->group_count > 0;
    return valid ? NULL : "use a whole number from 1 to 67108864";
}

static const char *k_read(struct options *options, const char *value)
{
    bool valid = count_parse(&options->k, value, SPEC_MAX_K) && options->k > 0;
    return valid ? NULL : "use a whole number from 1 to 1048576";
}

// A whole number that f64 cannot hold, such as a time stamp, is rounded outward.
static double bound_parse(const char *text, char **end, double outward)
{
    const double nearest = strtod(text, end);
    const long double exact = strtold(text, NULL);
    const bool whole = text + strspn(text, " +-0123456789") == *end;
    return whole && (outward < 0 ? nearest > exact : nearest < exact) ? nextafter(nearest, outward)
                                                                      : nearest;
}

static const char *range_read(struct options *options, const char *value)
{
    char *comma, *end = NULL;
    options->range[0] = bound_parse(value, &comma, -INFINITY);
    if (comma != value && *comma == ',')
        options->range[1] = bound_parse(comma + 1, &end, INFINITY);
    double width = options->range[1] - options->range[0];
    bool valid = end && end != comma + 1 && !*end && width >= 0 && width <= DBL_MAX;
    return valid ? NULL : "use two finite numbers, the lower first, such as -1,1";
}

static const char *state_read(struct options *options, const char *value)
{
    options->state = value;
    // With its name left out, it would take the next option for one.
    bool option = value[0] == '-' && value[1];
    return *value && *value != '@' && !option ? NULL : "name a file, or - for standard output";
}

static const char *text_append(const char **texts, const char *value)
{
    while (*texts)
        texts++;
    *texts = value;
    return NULL;
}

static const char *match_read(struct options *options, const char *value)
{
    options->input.selection.match = options->match;
    return text_append(options->match, value);
}

static const char *exclude_read(struct options *options, const char *value)
{
    options->input.selection.exclude = options->exclude;
    return text_append(options->exclude, value);
}

static const char *rename_read(struct options *options, const char *value)
{
    return strchr(value, '=') ? text_append(options->renames, value)
                              : "use OLD=NEW, such as 'module.=' to drop a prefix";
}

static const char *top_read(struct options *options, const char *value)
{
    return count_parse(&options->top, value, INT64_MAX) && options->top > 0
               ? NULL
               : "use a number of rows, from 1";
}

static const char *rank_read(struct options *options, const char *value)
{
    int64_t rank;
    options->input.selection.has_rank = count_parse(&rank, value, AXF_MAX_RANK);
    options->input.selection.rank = (int)rank;
    return options->input.selection.has_rank ? NULL : "use a number of axes from 0 to 16";
}

static const char *decimal_read(struct options *options, const char *value)
{
    options->input.table.decimal = strcmp(value, "comma") == 0 ? ',' : '.';
    return options->input.table.decimal == ',' || strcmp(value, "point") == 0
               ? NULL
               : "use point or comma";
}

static const char *header_read(struct options *options, const char *value)
{
    bool yes = strcmp(value, "yes") == 0;
    options->input.table.header = yes ? TABLE_HEADER_YES : TABLE_HEADER_NO;
    return yes || strcmp(value, "no") == 0 ? NULL : "use yes or no";
}

static const char *skip_rows_read(struct options *options, const char *value)
{
    return count_parse(&options->input.table.skip_rows, value, INT64_MAX) ? NULL
                                                                          : "use a number of lines";
}

static const char *skip_footer_read(struct options *options, const char *value)
{
    bool valid = count_parse(&options->input.table.skip_footer, value, TABLE_MAX_FOOTER);
    options->input.table.summary_kept = options->input.table.skip_footer == 0;
    return valid ? NULL : "use a number of lines, up to 10000";
}

static const char *dtype_read(struct options *options, const char *value)
{
    options->input.dtype = axf_dtype_from_name(value);
    return options->input.dtype ? NULL : dtype_advise(value);
}

static const char *shape_read(struct options *options, const char *value)
{
    options->input.shape = options->shape;
    return shape_parse(&options->input.rank, options->shape, value)
               ? NULL
               : "use up to 16 extents, of which one may be -1, such as -1,512,512";
}

static const char *offset_read(struct options *options, const char *value)
{
    char *end;
    errno = 0;
    options->input.has_offset = true;
    options->input.offset = strtoll(value, &end, strncmp(value, "0x", 2) == 0 ? 16 : 10);
    bool valid = end != value && !*end && errno == 0 && options->input.offset >= 0;
    return valid ? NULL : "use a number of bytes, such as 512 or 0x200";
}

static const char *endian_read(struct options *options, const char *value)
{
    bool big = strcmp(value, "big") == 0;
    options->input.endian = big ? AXF_BIG_ENDIAN : AXF_LITTLE_ENDIAN;
    return big || strcmp(value, "little") == 0 ? NULL : "use little or big";
}

#define switch_read NULL

const struct option_entry option_table[OPTION_COUNT] = {
#define X(constant, name, letter, value, reader, help) {name, value, help, reader##_read, letter},
    OPTION_LIST(X)
#undef X
};
