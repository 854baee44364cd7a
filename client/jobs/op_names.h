// Operations under the names that users give them. A quantile's has its fraction: "median",
// "p99.9".
#pragma once

#include "client/common/failure.h"

enum {
    OP_NAME_BYTES = 32
};

// A failure says which may have been meant.
bool op_parse(axf_op *op, double *fraction, const char *name, struct failure *failure);
void op_format(char name[OP_NAME_BYTES], axf_op op, double parameter);
// One that op_parse takes for it.
const char *op_word(axf_op op);
// Fails unless one of the operations has one of the traits, without which the option would change
// nothing.
bool option_check_used(const char *option, int traits, const axf_op *ops, size_t count,
                       struct failure *failure);
