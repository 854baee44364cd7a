// An array that grows as items are appended.
#pragma once

#include <stdlib.h>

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
