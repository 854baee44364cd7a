#include "client/common/number.h"

#include "client/common/number_floats.h"
#include "client/common/number_shortest.h"
#include "proto/dtype.h"

#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static int float_format(char text[NUMBER_BYTES], double value, bool single)
{
    char *end = number_shortest(text, text + NUMBER_BYTES - 1, isnan(value) ? NAN : value, single);
    *end = 0;
    return (int)(end - text);
}

static int narrow_format(char text[NUMBER_BYTES], axf_dtype dtype, unsigned bits)
{
    const struct float_layout *layout = &FLOAT_LAYOUTS[dtype];
    unsigned magnitude = bits & (layout->sign - 1), unit = 1u << layout->fraction_bits;
    int exponent = (int)(magnitude / unit);
    double value = magnitude == layout->infinity ? INFINITY : NAN;
    if (magnitude <= layout->largest)
        value = ldexp(exponent ? unit + magnitude % unit : magnitude,
                      (exponent ? exponent : 1) - layout->bias - layout->fraction_bits);
    return float_format(text, bits & layout->sign ? -value : value, true);
}

int number_format(char text[NUMBER_BYTES], axf_dtype dtype, const void *values, int64_t index)
{
    switch (dtype) {
    case AXF_BOOL:
        return snprintf(text, NUMBER_BYTES, ((const uint8_t *)values)[index] ? "true" : "false");
    case AXF_F8E4M3:
    case AXF_F8E5M2:
        return narrow_format(text, dtype, ((const uint8_t *)values)[index]);
    case AXF_F16:
    case AXF_BF16:
        return narrow_format(text, dtype, ((const uint16_t *)values)[index]);
    case AXF_F32:
        return float_format(text, ((const float *)values)[index], true);
    case AXF_F64:
        return float_format(text, ((const double *)values)[index], false);
    default:
        break;
    }
    long double whole =
        number_load(dtype, (const char *)values + (size_t)index * axf_dtype_size(dtype));
    return whole < 0 ? snprintf(text, NUMBER_BYTES, "%" PRId64, (int64_t)whole)
                     : snprintf(text, NUMBER_BYTES, "%" PRIu64, (uint64_t)whole);
}

long double number_load(axf_dtype dtype, const void *data)
{
    if (dtype == AXF_F32 || dtype == AXF_F64)
        return dtype == AXF_F32 ? *(const float *)data : *(const double *)data;
    // The integer goes into the top bytes of a word, from which a shift extends its sign.
    size_t size = axf_dtype_size(dtype), spare = sizeof(uint64_t) - size;
    uint64_t word = 0;
    memcpy((char *)&word + spare, data, size);
    return dtype_kind((enum dtype)dtype) == KIND_SIGNED ? (long double)((int64_t)word >> 8 * spare)
                                                        : (long double)(word >> 8 * spare);
}
