// Arrays that grow as items are appended, and the order of those that hold strings.
#pragma once

#include <stdlib.h>
#include <string.h>

// Returns `items`, which may have moved, with room for one more than `count`. Returns NULL if there
// is no memory, and `items` is then as it was.
static inline void *array_reserve(void *items, size_t *capacity, size_t count, size_t item_size)
{
    if (count < *capacity)
        return items;
    size_t larger = 2 * count + 1;
    items = reallocarray(items, larger, item_size);
    if (items)
        *capacity = larger;
    return items;
}

// For qsort and bsearch.
static inline int strings_compare(const void *first, const void *second)
{
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}
