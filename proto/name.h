// The names of resident tensors. They hold nothing that a shell, a terminal or "USER/NAME" would
// read as anything else.
#pragma once

#include "proto/status.h"

enum {
    NAME_MAX_BYTES = 255 // without the terminator
};

bool name_check(const char *name, struct error *error);
