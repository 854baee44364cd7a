// The attributes by which the CF conventions declare an array's true values, in any format. They
// are applied as netCDF4-python applies them.
#pragma once

#include "client/formats/arrays/values.h"

enum convention {
    CF_SCALE_FACTOR,
    CF_ADD_OFFSET,
    CF_FILL_VALUE,
    CF_MISSING_VALUE,
    CF_NODATA, // GDAL's
    CF_VALID_RANGE,
    CF_VALID_MIN,
    CF_VALID_MAX,
    CF_UNSIGNED,
    CF_COUNT,
    ATTRIBUTE_MAX_NUMBERS = 12
};

extern const char *const convention_names[CF_COUNT];

struct attribute {
    int64_t count; // 0 if it is absent. It may pass the limit, which is then an error
    bool single;   // they are stored as f32
    long double numbers[ATTRIBUTE_MAX_NUMBERS];
};

// All zeros has none.
struct conventions {
    struct attribute of[CF_COUNT];
    bool is_netcdf; // so what was never written has a default fill value
};

// What NetCDF writes where there is nothing else.
long double netcdf_default_fill(axf_dtype dtype);
// Text is a number, or "true" for 1. Any other is passed over.
void attribute_parse(struct attribute *attribute, const char *text, size_t length);
bool conventions_apply(struct values *values, const struct conventions *conventions,
                       struct failure *failure);
