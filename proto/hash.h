// FNV-1a, for names and checksums that no adversary chooses.
#pragma once

#include <stddef.h>
#include <stdint.h>

// A hash begins as 0.
static inline uint64_t hash_add(uint64_t hash, const void *bytes, size_t size)
{
    for (const uint8_t *byte = bytes; size > 0; size--, byte++) {
        hash = hash ? hash : UINT64_C(0xcbf29ce484222325);
        // NOLINTNEXTLINE(clang-analyzer-core.*): it takes an integer's later bytes to be unset
        hash = (hash ^ *byte) * UINT64_C(0x100000001b3);
    }
    return hash;
}
