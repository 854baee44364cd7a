#include "proto/op.h"

#include <string.h>

static const struct {
    const char *name;
    enum op_result result;
    unsigned traits;
} ops[OP_END] = {
#define X(constant, number, name, result, accumulator, traits) \
    [number] = {name, RESULT_##result, traits},
    OP_LIST(X)
#undef X
};

bool op_is_valid(long long number)
{
    return number > OP_NONE && number < OP_END;
}

const char *op_name(enum op op)
{
    return ops[op].name;
}

enum op_result op_result(enum op op)
{
    return ops[op].result;
}

unsigned op_traits(enum op op)
{
    return ops[op].traits;
}

enum dtype op_result_dtype(enum op op, enum dtype input)
{
    enum op_result result = op_result(op);
    enum dtype_kind kind = dtype_kind(input);

    if (op_gives_index(op) || result == RESULT_COUNT)
        return DTYPE_I64;
    if (result == RESULT_TRUTH)
        return DTYPE_BOOL;
    if (result == RESULT_DOUBLE)
        return DTYPE_F64;
    if (kind == KIND_FLOAT)
        return input == DTYPE_F64 ? DTYPE_F64 : DTYPE_F32;
    if (result == RESULT_TOTAL)
        return kind == KIND_UNSIGNED ? DTYPE_U64 : DTYPE_I64;
    if (result == RESULT_MAGNITUDE)
        return dtype_from_kind(KIND_UNSIGNED, dtype_size(input));
    return result == RESULT_ELEMENT ? input : DTYPE_F64;
}

bool op_needs_elements(enum op op)
{
    enum op_result result = op_result(op);
    return result == RESULT_ELEMENT || result == RESULT_MAGNITUDE || result == RESULT_INDEX;
}

bool op_gives_index(enum op op)
{
    return op_result(op) == RESULT_INDEX || op_result(op) == RESULT_FIND;
}

enum op op_from_name(const char *name)
{
    for (enum op op = OP_NONE + 1; op < OP_END; op++)
        if (strcmp(name, ops[op].name) == 0)
            return op;
    return OP_NONE;
}
