// A connection's handles. A handle is a serial number above a slot's index, so a look-up takes
// constant time, and one that was released, or is another connection's, matches nothing.
#pragma once

#include "daemon/buffer.h"

// All zeros is an empty table.
struct handles {
    struct handle_slot *slots;
    uint32_t count;
    uint32_t capacity;
    uint32_t first_free; // one more than that slot's index, or 0
};

// Holds a reference to the buffer. `serial` is not 0 and is never used again.
bool handles_add(uint64_t *handle, struct handles *handles, struct buffer *buffer, uint64_t serial,
                 struct error *error);
// Lends the table's reference.
bool handles_find(struct buffer **buffer, const struct handles *handles, uint64_t handle,
                  struct error *error);
// `handle` has been found.
void handles_remove(struct handles *handles, uint64_t handle);
void handles_clear(struct handles *handles);
