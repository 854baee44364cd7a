// A connection's handles. A handle is a serial number above a slot's index, so a look-up takes
// constant time, and one that was released, or is another connection's, matches nothing.
#pragma once

#include "daemon/memory/buffer.h"
#include "kernels/engine/state.h"

// What a handle gives a client: some bytes of a buffer, from whose start its offsets count.
struct grant {
    struct buffer *buffer;
    int64_t begin;
    int64_t bytes;
    bool foreign;        // it is another user's, and may only be read
    struct state *state; // if the buffer holds a running state's words, and so no tensor
};

static inline struct grant grant_whole(struct buffer *buffer)
{
    return (struct grant){.buffer = buffer, .bytes = buffer->storage.bytes};
}

// All zeros is an empty table.
struct handles {
    struct handle_slot *slots;
    uint32_t count;
    uint32_t capacity;
    uint32_t first_free; // one more than that slot's index, or 0
};

// Holds a reference to the buffer, and if it succeeds frees the state when the handle ends.
// `serial` is not 0 and is never used again.
bool handles_add(uint64_t *handle, struct handles *handles, struct account *account,
                 const struct grant *grant, uint64_t serial, struct error *error);
// Lends the table's reference.
bool handles_find(struct grant *grant, const struct handles *handles, uint64_t handle,
                  struct error *error);
// `handle` has been found.
void handles_remove(struct handles *handles, uint64_t handle);
void handles_clear(struct handles *handles);
