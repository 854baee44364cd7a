// What a reader has to say of an input, beside its tensors and its errors.
#pragma once

#include "client/common/failure.h"

enum remark_kind {
    REMARK_OMISSION = 1, // something is left out or taken for granted, which the user must be told
    REMARK_DOUBT = 2,    // something is left out that may be missing values
    REMARK_FLAW = 4      // the tensors can be read, but the file is not sound
};

struct remark {
    enum remark_kind kind;
    char *text; // begins with a file's path
};

// All zeros is none.
struct remarks {
    struct remark *items;
    size_t count;
    size_t capacity;
};

// Fails only for lack of memory.
bool remarks_add(struct remarks *remarks, enum remark_kind kind, struct failure *failure,
                 const char *format, ...) __attribute__((format(printf, 4, 5)));
void remarks_free(struct remarks *remarks);
