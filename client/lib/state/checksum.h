// CRC-32 as zlib and PNG have it, so that any language can check a saved state. It is written out
// here because the library links only libc and protobuf-c.
#pragma once

#include <stddef.h>
#include <stdint.h>

// `size` is a multiple of 8.
uint32_t checksum_of(const unsigned char *bytes, size_t size);
