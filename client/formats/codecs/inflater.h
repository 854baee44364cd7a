// Decodes a deflated member of a zip archive, and checks its size and its CRC at its end.
#pragma once

#include "client/formats/format.h"

struct member {
    struct input_file *file;
    int64_t offset; // of its bytes in the file
    int64_t stored_size;
    int64_t size;
    uint32_t crc;
    bool deflated; // or else stored
};

// Yields the member's bytes after the first `skipped`. It holds little memory except between its
// first read and its last. NULL if there is no memory.
struct decoder *inflater_create(const struct member *member, int64_t skipped);
