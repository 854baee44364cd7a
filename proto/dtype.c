#include "proto/dtype.h"

#include <string.h>

static const struct {
    const char *name;
    const char *long_name;
    int size;
    enum dtype_kind kind;
} dtypes[DTYPE_END] = {
#define X(constant, number, name, long_name, size, kind) \
    [number] = {name, long_name, size, KIND_##kind},
    DTYPE_LIST(X)
#undef X
};

bool dtype_is_valid(long long number)
{
    return number > DTYPE_NONE && number < DTYPE_END;
}

const char *dtype_name(enum dtype dtype)
{
    return dtypes[dtype].name;
}

const char *dtype_long_name(enum dtype dtype)
{
    return dtypes[dtype].long_name;
}

int dtype_size(enum dtype dtype)
{
    return dtypes[dtype].size;
}

enum dtype_kind dtype_kind(enum dtype dtype)
{
    return dtypes[dtype].kind;
}

enum dtype dtype_from_name(const char *name)
{
    for (enum dtype dtype = DTYPE_NONE + 1; dtype < DTYPE_END; dtype++)
        if (strcmp(name, dtypes[dtype].name) == 0 || strcmp(name, dtypes[dtype].long_name) == 0)
            return dtype;
    return DTYPE_NONE;
}

enum dtype dtype_from_kind(enum dtype_kind kind, int size)
{
    if (kind == KIND_FLOAT && size == 1)
        return DTYPE_NONE;
    for (enum dtype dtype = DTYPE_NONE + 1; dtype < DTYPE_END; dtype++)
        if (dtypes[dtype].kind == kind && dtypes[dtype].size == size)
            return dtype;
    return DTYPE_NONE;
}
