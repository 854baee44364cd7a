#include "daemon/memory/handles.h"

#include "daemon/memory/shared_charge.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    INDEX_BITS = 20,
    MAX_HANDLES = 1 << INDEX_BITS,
};

struct handle_slot {
    uint64_t handle;
    struct grant grant; // its buffer is NULL if the slot is free
    struct charge charge;
    uint32_t next_free;
};

static bool handles_grow(struct handles *handles, struct error *error)
{
    if (handles->capacity == MAX_HANDLES)
        return error_set(error, STATUS_LIMIT, "a connection may hold %d handles at most",
                         MAX_HANDLES);
    uint32_t capacity = handles->capacity ? 2 * handles->capacity : 16;
    struct handle_slot *slots = realloc(handles->slots, capacity * sizeof *slots);
    if (!slots)
        return host_memory_refuse(error);
    handles->slots = slots;
    handles->capacity = capacity;
    return true;
}

bool handles_add(uint64_t *handle, struct handles *handles, struct account *account,
                 const struct grant *grant, uint64_t serial, struct error *error)
{
    struct meter *meter = &account->meters[QUOTA_HANDLES];
    bool is_full = !handles->first_free && handles->count == handles->capacity;
    if (!meter_check(meter, 1, error) || (is_full && !handles_grow(handles, error)) ||
        !buffer_share(grant->buffer, account, error))
        return false;

    uint32_t index;
    if (handles->first_free) {
        index = handles->first_free - 1;
        handles->first_free = handles->slots[index].next_free;
    } else {
        index = handles->count++;
    }
    *handle = serial << INDEX_BITS | index;
    handles->slots[index] = (struct handle_slot){.handle = *handle, .grant = *grant};
    charge_force(&handles->slots[index].charge, meter, 1);
    return true;
}

bool handles_find(struct grant *grant, const struct handles *handles, uint64_t handle,
                  struct error *error)
{
    uint32_t index = handle % MAX_HANDLES;
    if (index >= handles->count || !handles->slots[index].grant.buffer ||
        handles->slots[index].handle != handle)
        return error_set(error, STATUS_NOT_FOUND,
                         "this connection has no buffer with the handle %" PRIu64, handle);
    *grant = handles->slots[index].grant;
    return true;
}

static void slot_empty(struct handle_slot *slot)
{
    if (!slot->grant.buffer)
        return;
    buffer_unshare(slot->grant.buffer, slot->charge.meter->account);
    charge_refund(&slot->charge);
    free(slot->grant.state);
}

void handles_remove(struct handles *handles, uint64_t handle)
{
    uint32_t index = handle % MAX_HANDLES;
    slot_empty(&handles->slots[index]);
    handles->slots[index] = (struct handle_slot){.next_free = handles->first_free};
    handles->first_free = index + 1;
}

void handles_clear(struct handles *handles)
{
    for (uint32_t i = 0; i < handles->count; i++)
        slot_empty(&handles->slots[i]);
    free(handles->slots);
    *handles = (struct handles){0};
}
