// Allocation for tests and benchmarks, which cannot go on without it.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// Zeroed, and never NULL. The caller frees it.
static inline void *memory_take(int64_t count, size_t size)
{
    void *memory = calloc(count > 0 ? (size_t)count : 1, size);
    if (!memory) {
        fprintf(stderr, "no memory for %lld items of %zu bytes\n", (long long)count, size);
        abort();
    }
    return memory;
}
