#include "client/formats/arrays/conventions.h"

#include "client/common/number.h"

#include <math.h>
#include <string.h>
#include <strings.h>

const char *const convention_names[CF_COUNT] = {"scale_factor",  "add_offset", "_FillValue",
                                                "missing_value", "nodata",     "valid_range",
                                                "valid_min",     "valid_max",  "_Unsigned"};

void attribute_parse(struct attribute *attribute, const char *text, size_t length)
{
    static const struct {
        const char *word;
        double number;
    } words[] = {
        {"true", 1},         {"nan", NAN},           {"-nan", NAN},           {"inf", INFINITY},
        {"-inf", -INFINITY}, {"infinity", INFINITY}, {"-infinity", -INFINITY}};
    const char *end = text + strnlen(text, length);
    while (text < end && *text == ' ')
        text++;
    while (text < end && end[-1] == ' ')
        end--;
    double real;
    int64_t whole;
    *attribute = (struct attribute){.count = 1};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        attribute->numbers[0] = words[i].number;
        if (strlen(words[i].word) == (size_t)(end - text) &&
            strncasecmp(words[i].word, text, (size_t)(end - text)) == 0)
            return;
    }
    if (number_parse(&whole, AXF_I64, text, end, '.') == NUMBER_STORED)
        attribute->numbers[0] = whole;
    else if (number_parse(&real, AXF_F64, text, end, '.') == NUMBER_STORED)
        attribute->numbers[0] = real;
    else
        attribute->count = 0;
}

long double netcdf_default_fill(axf_dtype dtype)
{
    static const long double fills[] = {
        [AXF_I8] = -127,           [AXF_U8] = UINT8_MAX,      [AXF_I16] = -32767,
        [AXF_U16] = UINT16_MAX,    [AXF_I32] = -INT32_MAX,    [AXF_U32] = UINT32_MAX,
        [AXF_I64] = 1 - INT64_MAX, [AXF_U64] = UINT64_MAX - 1};
    return dtype > AXF_U64 ? 0x1.ep122L : fills[dtype];
}

// An f64 holds the decimal that an f32 attribute stands for as often as that f32's own digits.
static void decimal_declare(struct values *values, float number)
{
    char text[NUMBER_BYTES];
    struct attribute decimal;
    attribute_parse(&decimal, text, (size_t)number_format(text, AXF_F32, &number, 0));
    if (decimal.count > 0 && *decimal.numbers != number)
        values_add_missing(values, *decimal.numbers);
}

// Bytes have no default, since all their values are in use.
static void missing_declare(struct values *values, const struct conventions *conventions)
{
    const struct attribute *fill = &conventions->of[CF_FILL_VALUE];
    for (const struct attribute *list = fill; list <= &conventions->of[CF_NODATA]; list++) {
        for (int i = 0; i < list->count; i++) {
            values_add_missing(values, list->numbers[i]);
            if (list->single && values->stored == AXF_F64)
                decimal_declare(values, (float)list->numbers[i]);
        }
    }
    if (conventions->is_netcdf && fill->count == 0 && axf_dtype_size(values->stored) > 1)
        values_add_missing(values, netcdf_default_fill(values->stored));
}

// Leaves the bound as it is unless an element can be that number.
static bool bound_read(long double *bound, const struct values *values, long double number)
{
    uint64_t bits;
    if (isnan(number) || !element_from_number(&bits, values->stored, number))
        return false;
    const long double read = number_load(values->number, &bits);
    const bool fits =
        dtype_is_float(values->stored) || read == number || values->number != values->stored;
    *bound = fits ? read : *bound;
    return fits;
}

static void range_declare(struct values *values, const struct attribute *of)
{
    const axf_dtype dtype = values->number;
    if (dtype == AXF_BOOL || (dtype_is_float(dtype) && axf_dtype_size(dtype) < 4))
        return;
    const bool is_signed = dtype_kind((enum dtype)dtype) == KIND_SIGNED;
    const long double end = ldexpl(1, 8 * (int)axf_dtype_size(dtype) - is_signed);
    long double least = dtype_is_float(dtype) ? -INFINITY : is_signed ? -end : 0;
    long double greatest = dtype_is_float(dtype) ? INFINITY : end - 1;
    const struct attribute *range = &of[CF_VALID_RANGE];
    if (range->count == 2 && bound_read(&values->least, values, range->numbers[0]) &&
        bound_read(&values->greatest, values, range->numbers[1])) {
        values->ranged = true;
        return;
    }
    values->ranged |=
        of[CF_VALID_MIN].count == 1 && bound_read(&least, values, *of[CF_VALID_MIN].numbers);
    values->ranged |=
        of[CF_VALID_MAX].count == 1 && bound_read(&greatest, values, *of[CF_VALID_MAX].numbers);
    values->least = least;
    values->greatest = greatest;
}

bool conventions_apply(struct values *values, const struct conventions *conventions,
                       struct failure *failure)
{
    const struct attribute *of = conventions->of;
    const struct attribute *scale = &of[CF_SCALE_FACTOR], *offset = &of[CF_ADD_OFFSET];
    for (int i = 0; i < CF_COUNT; i++)
        if (of[i].count > (i <= CF_FILL_VALUE ? 1 : ATTRIBUTE_MAX_NUMBERS))
            return failure_set(failure,
                               "its attribute %s has too many numbers; {raw} reads it without",
                               convention_names[i]);
    if (of[CF_UNSIGNED].count > 0 && *of[CF_UNSIGNED].numbers == 1 &&
        dtype_kind((enum dtype)values->stored) == KIND_SIGNED)
        values_turn_sign(values, false);
    missing_declare(values, conventions);
    range_declare(values, of);
    return values_scale(values, scale->count ? (double)*scale->numbers : 1,
                        offset->count ? (double)*offset->numbers : 0,
                        (scale->single || !scale->count) && (offset->single || !offset->count),
                        failure);
}
