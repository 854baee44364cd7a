#include "daemon/handles.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    INDEX_BITS = 20,
    MAX_HANDLES = 1 << INDEX_BITS,
};

struct handle_slot {
    uint64_t handle;
    struct buffer *buffer; // NULL if the slot is free
    uint32_t next_free;
};

static bool handles_grow(struct handles *handles, struct error *error)
{
    if (handles->capacity == MAX_HANDLES)
        return error_set(error, STATUS_QUOTA, "a connection may hold %d buffers at most",
                         MAX_HANDLES);
    uint32_t capacity = handles->capacity ? 2 * handles->capacity : 16;
    struct handle_slot *slots = realloc(handles->slots, capacity * sizeof *slots);
    if (!slots)
        return error_set(error, STATUS_NO_MEMORY, "the daemon is out of host memory");
    handles->slots = slots;
    handles->capacity = capacity;
    return true;
}

bool handles_add(uint64_t *handle, struct handles *handles, struct buffer *buffer, uint64_t serial,
                 struct error *error)
{
    uint32_t index;
    if (handles->first_free) {
        index = handles->first_free - 1;
        handles->first_free = handles->slots[index].next_free;
    } else {
        if (handles->count == handles->capacity && !handles_grow(handles, error))
            return false;
        index = handles->count++;
    }
    *handle = serial << INDEX_BITS | index;
    handles->slots[index] = (struct handle_slot){.handle = *handle, .buffer = buffer_hold(buffer)};
    return true;
}

bool handles_find(struct buffer **buffer, const struct handles *handles, uint64_t handle,
                  struct error *error)
{
    uint32_t index = handle % MAX_HANDLES;
    if (index >= handles->count || !handles->slots[index].buffer ||
        handles->slots[index].handle != handle)
        return error_set(error, STATUS_NOT_FOUND,
                         "this connection has no buffer with the handle %" PRIu64, handle);
    *buffer = handles->slots[index].buffer;
    return true;
}

void handles_remove(struct handles *handles, uint64_t handle)
{
    uint32_t index = handle % MAX_HANDLES;
    buffer_drop(handles->slots[index].buffer);
    handles->slots[index] = (struct handle_slot){.next_free = handles->first_free};
    handles->first_free = index + 1;
}

void handles_clear(struct handles *handles)
{
    for (uint32_t i = 0; i < handles->count; i++)
        buffer_drop(handles->slots[i].buffer);
    free(handles->slots);
    *handles = (struct handles){0};
}
