// The names of a table's columns, kept beyond the life of the table.
#pragma once

#include <stdint.h>

// The copy ends with a NULL. Returns NULL if there is no memory.
char **labels_copy(const char *const *labels, int64_t count);
void labels_free(char **labels);
