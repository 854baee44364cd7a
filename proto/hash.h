// FNV-1a, for names and checksums that no adversary chooses.
#pragma once

#include <stddef.h>
#include <stdint.h>

// A hash begins as 0.
static inline uint64_t hash_add(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = ((hash ? hash : UINT64_C(0xcbf29ce484222325)) ^ ((const uint8_t *)bytes)[i]) *
               UINT64_C(0x100000001b3);
    return hash;
}
