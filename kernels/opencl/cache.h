// Built programs on disk: in the service's cache folder, or else in the user's. Each file appears
// whole, by a rename, and has a checksum. Whatever fails here only costs a build.
#pragma once

#include <stddef.h>
#include <stdint.h>

// The list ends with NULL.
uint64_t cache_key(const char *const *texts);
// For the caller to free; or NULL.
void *cache_read(size_t *size, uint64_t key);
void cache_write(uint64_t key, const void *bytes, size_t size);
