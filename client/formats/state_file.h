// A saved state as a file or a pipe. libaxfold checks and reads its bytes.
#pragma once

#include "client/common/file.h"

// How one of any version begins.
#define STATE_MAGIC "\211AXFOLD\n"

// The file's bytes, until it is closed; or NULL. Of a pipe no more is taken than a state can have.
const char *state_file_map(struct input_file *file, struct failure *failure);
// A checksum of what a state is of and how many rows it has; 0 if the file is none.
uint32_t state_file_digest(struct input_file *file);
