// Memory for unpacking one message. It is capped, because a packet of 64 KiB can unpack to
// megabytes, and it is forgotten all at once.
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>
#include <stddef.h>

struct arena {
    char *bytes; // aligned for any type, as `capacity` is
    size_t capacity;
    size_t used;
    bool exhausted;
};

// Empties the arena, and returns an allocator over it.
ProtobufCAllocator arena_reset(struct arena *arena);
