// Takes bytes from untrusted memory, and never past its end.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct cursor {
    const unsigned char *next, *end;
};

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->next);
}

// NULL if there are fewer.
static inline const unsigned char *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (size > cursor_left(cursor))
        return NULL;
    cursor->next += size;
    return cursor->next - size;
}
