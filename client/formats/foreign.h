// Formats that axfold knows, but does not read. Calling them by name keeps their headers from being
// read as raw numbers, and their weights from being overlooked in a folder.
#pragma once

#include "client/common/file.h"

// Fails if the file's first bytes, or its name, are of such a format. `typed`: a dtype was given.
bool foreign_check(const struct input_file *file, const unsigned char *head, size_t size,
                   bool typed, struct failure *failure);

bool foreign_is_named_as_weights(const char *name);
bool foreign_begins_as_weights(const unsigned char *head, size_t size);
