// What a call hands over from the daemon's reply: a public structure, and all that it points to.
// Running out of memory is noted and not returned, so that a reply is copied straight through.
#pragma once

#include "client/lib/connection/request.h"

struct snapshot {
    axf_request *request; // while it is pending
    struct block *blocks;
    struct login *logins;
    bool exhausted;
    int descriptor;                              // is closed with it, or -1
    alignas(max_align_t) unsigned char handed[]; // the caller's pointer leads here
};

// Makes a snapshot that hands over a copy of `empty`, and submits the message with that snapshot as
// the completion's target. `result` is as in call_begin_making, and is set if this succeeds.
bool snapshot_submit(void *result, const void *empty, size_t size, axf_client *client,
                     Axfold__Request *message, struct completion completion, axf_request **request);
// Takes the caller's pointer, which may be NULL.
void snapshot_release(void *handed);

// Zeroed memory that lasts as long as the snapshot, or NULL.
void *snapshot_take(struct snapshot *snapshot, size_t count, size_t size);
// The same, and it sets *list to an array of pointers to those items, so that they can grow.
void *snapshot_items(void *list, struct snapshot *snapshot, size_t count, size_t size);
// These two give "" when out of memory.
const char *snapshot_text(struct snapshot *snapshot, const char *text);
const char *snapshot_login(struct snapshot *snapshot, uint32_t user);
// Fails if memory has run out.
bool snapshot_check(const struct snapshot *snapshot, struct error *error);
