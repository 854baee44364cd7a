#include "daemon/memory/names.h"

#include "daemon/memory/shared_charge.h"

#include <stdlib.h>
#include <string.h>

struct name_entry {
    struct named_tensor tensor;
    struct names *names;
    struct charge charge;
    uv_timer_t expiry;
};

static int key_compare(const struct name_key *key, const struct name_key *other)
{
    if (key->user != other->user)
        return key->user < other->user ? -1 : 1;
    return strcmp(key->text, other->text);
}

// Finds where `key` is or would go, and returns whether it is there.
static bool names_seek(size_t *place, const struct names *names, const struct name_key *key)
{
    size_t low = 0;
    for (size_t high = names->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (key_compare(&names->entries[middle]->tensor.key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *place = low;
    return low < names->count && key_compare(&names->entries[low]->tensor.key, key) == 0;
}

static bool names_make_room(struct names *names, struct error *error)
{
    if (names->count < names->capacity)
        return true;
    size_t capacity = names->capacity ? 2 * names->capacity : 16;
    struct name_entry **entries = realloc(names->entries, capacity * sizeof(struct name_entry *));
    if (!entries)
        return host_memory_refuse(error);
    names->entries = entries;
    names->capacity = capacity;
    return true;
}

// Moves the entries from `from` on, so that they begin at `to`.
static void names_shift(struct names *names, size_t to, size_t from)
{
    size_t moved = names->count - from;
    memmove(names->entries + to, names->entries + from, moved * sizeof(struct name_entry *));
    names->count = to + moved;
    names->changed(names->loop);
}

static void entry_closed(uv_handle_t *expiry)
{
    free(expiry->data);
}

static void entry_destroy(struct name_entry *entry)
{
    buffer_unshare(entry->tensor.grant.buffer, entry->charge.meter->account);
    charge_refund(&entry->charge);
    uv_close((uv_handle_t *)&entry->expiry, entry_closed);
}

static void names_erase(struct names *names, size_t place)
{
    entry_destroy(names->entries[place]);
    names_shift(names, place, place + 1);
}

static void entry_expired(uv_timer_t *expiry)
{
    struct name_entry *entry = expiry->data;
    struct names *names = entry->names;
    size_t place;
    names_seek(&place, names, &entry->tensor.key);
    names_erase(names, place);
}

bool names_put(struct names *names, const struct named_tensor *tensor, struct error *error)
{
    size_t place;
    bool replacing = names_seek(&place, names, &tensor->key);
    struct account *account = tensor->grant.buffer->account;
    struct meter *meter = &account->meters[QUOTA_NAMES];
    if (!replacing && (!meter_check(meter, 1, error) || !names_make_room(names, error)))
        return false;
    struct name_entry *entry = malloc(sizeof *entry);
    if (!entry)
        return host_memory_refuse(error);

    *entry = (struct name_entry){.tensor = *tensor, .names = names, .expiry.data = entry};
    buffer_share(tensor->grant.buffer, account, error);
    charge_force(&entry->charge, meter, 1);
    uv_update_time(names->loop);
    entry->tensor.put_ms = uv_now(names->loop);
    uv_timer_init(names->loop, &entry->expiry);
    if (tensor->ttl_ms > 0)
        uv_timer_start(&entry->expiry, entry_expired, tensor->ttl_ms, 0);

    if (replacing)
        entry_destroy(names->entries[place]);
    else
        names_shift(names, place + 1, place);
    names->entries[place] = entry;
    return true;
}

static bool name_refuse(const struct name_key *key, uid_t viewer, struct error *error)
{
    // The name comes last, because a message has no room for the longest.
    if (key->user == viewer)
        return error_set(error, STATUS_NOT_FOUND, "no tensor is named %s", key->text);
    return error_set(error, STATUS_NOT_FOUND, "user %u shares no tensor named %s", key->user,
                     key->text);
}

bool names_remove(struct names *names, const struct name_key *key, struct error *error)
{
    size_t place;
    if (!names_seek(&place, names, key))
        return name_refuse(key, key->user, error);
    names_erase(names, place);
    return true;
}

void names_clear(struct names *names)
{
    for (size_t i = 0; i < names->count; i++)
        entry_destroy(names->entries[i]);
    free(names->entries);
    *names = (struct names){0};
}

static bool entry_is_visible(const struct name_entry *entry, uid_t viewer)
{
    return entry->tensor.shared || entry->tensor.key.user == viewer;
}

bool names_find(const struct named_tensor **tensor, const struct names *names,
                const struct name_key *key, uid_t viewer, struct error *error)
{
    size_t place;
    if (!names_seek(&place, names, key) || !entry_is_visible(names->entries[place], viewer))
        return name_refuse(key, viewer, error);
    *tensor = &names->entries[place]->tensor;
    return true;
}

const struct named_tensor *names_next(const struct names *names, const struct name_key *key,
                                      uid_t viewer)
{
    size_t place;
    if (names_seek(&place, names, key))
        place++;
    for (; place < names->count; place++)
        if (entry_is_visible(names->entries[place], viewer))
            return &names->entries[place]->tensor;
    return NULL;
}
