// Bytes in memory, which a reader gets a few at a time, as it may from a pipe.
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct trickle {
    const void *next;
    size_t left;
    size_t step; // the most that one read gives
    bool fails;  // at its end, with EIO
};

// An axf_read_function, whose context is a trickle.
static inline ptrdiff_t trickle_read(void *context, void *data, size_t size)
{
    struct trickle *trickle = context;
    if (trickle->left == 0 && trickle->fails) {
        errno = EIO;
        return -1;
    }
    size = size < trickle->step ? size : trickle->step;
    size = size < trickle->left ? size : trickle->left;
    memcpy(data, trickle->next, size);
    trickle->next = (const char *)trickle->next + size;
    trickle->left -= size;
    return (ptrdiff_t)size;
}
