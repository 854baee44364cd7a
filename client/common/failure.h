// Why something could not be done, in words for the user. Whoever shows it adds the file's name.
#pragma once

#include "client/include/axfold.h"
#include "proto/wording.h"

#include <stdbool.h>

struct failure {
    char text[512];
    axf_status status; // the library's, if a call of it failed, or NO_MEMORY; otherwise AXF_OK
};

// Returns false, for the caller to return in turn. The format marks options as proto/wording.h
// says.
bool failure_set(struct failure *failure, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool failure_no_memory(struct failure *failure);
// Adds to its text.
bool failure_append(struct failure *failure, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
// Whether a call on the client succeeded. If not, its status and message become the failure.
bool failure_check(struct failure *failure, const axf_client *client, axf_status status);
