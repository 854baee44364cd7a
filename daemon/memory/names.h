// Named tensors. A name belongs to a user and holds a reference to its buffer, so it outlives the
// connection that made it. Only its removal, its replacement or its time to live ends it.
//
// To every other user a name that is not shared is exactly like one that does not exist.
#pragma once

#include "daemon/memory/handles.h"
#include "proto/name.h"

#include <sys/types.h>

struct name_key {
    uid_t user;
    char text[NAME_MAX_BYTES + 1];
};

struct named_tensor {
    struct name_key key;
    struct grant grant; // the view's span, and no more
    struct view view;   // over the grant
    bool shared;
    uint64_t ttl_ms; // 0 for ever
    uint64_t put_ms; // by the loop's clock
};

// All zeros is an empty table, which needs `loop` and `changed` before it takes a name.
struct names {
    uv_loop_t *loop;
    void (*changed)(uv_loop_t *loop); // called after `count` has
    struct name_entry **entries;      // sorted by key
    size_t count;
    size_t capacity;
};

// Holds a reference to the buffer, whose maker the name is charged to. If it fails, an older tensor
// of that name stays.
bool names_put(struct names *names, const struct named_tensor *tensor, struct error *error);
bool names_remove(struct names *names, const struct name_key *key, struct error *error);
void names_clear(struct names *names);

// These two lend a tensor that `viewer` may see, until the table next changes.
bool names_find(const struct named_tensor **tensor, const struct names *names,
                const struct name_key *key, uid_t viewer, struct error *error);
// The first whose key comes after `key`, or NULL.
const struct named_tensor *names_next(const struct names *names, const struct name_key *key,
                                      uid_t viewer);
