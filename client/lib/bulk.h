// Copies for another core or a GPU to read.
#pragma once

#include <stddef.h>

// As memcpy, to the start of a page. A large copy goes past the caches, so that this core need not
// first fetch lines that the reader had last.
void bulk_copy(void *to, const void *from, size_t size);
