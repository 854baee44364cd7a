// Why something could not be done, in words for the user. Whoever shows it adds the file's name.
#pragma once

#include <stdbool.h>

struct failure {
    char text[512];
};

// Returns false, for the caller to return in turn.
bool failure_set(struct failure *failure, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
