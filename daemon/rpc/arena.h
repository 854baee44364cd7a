// Memory for unpacking one request. It is capped, because a packet of 64 KiB can unpack to
// megabytes, and it is forgotten all at once.
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>

struct arena {
    size_t used;
    bool exhausted;
    alignas(max_align_t) char bytes[256 * 1024]; // a valid request takes little over 64 KiB
};

// Empties the arena, and returns an allocator over it.
ProtobufCAllocator arena_reset(struct arena *arena);
