#include "proto/arena.h"

#include <stdalign.h>

static void *arena_allocate(void *context, size_t size)
{
    struct arena *arena = context;
    if (size > arena->capacity - arena->used) {
        arena->exhausted = true;
        return NULL;
    }
    void *memory = arena->bytes + arena->used;
    arena->used += (size + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
    return memory;
}

static void arena_free(void *context, void *memory)
{
    (void)context;
    (void)memory;
}

ProtobufCAllocator arena_reset(struct arena *arena)
{
    arena->used = 0;
    arena->exhausted = false;
    return (ProtobufCAllocator){
        .alloc = arena_allocate, .free = arena_free, .allocator_data = arena};
}
