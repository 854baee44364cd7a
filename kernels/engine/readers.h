// A remote file is one whose reads may never return, as on NFS or FUSE. Only its owner's readers
// touch it: threads that do nothing else, and of which each owner has a bounded number. They read
// into a fetch's own memory, so whoever waits for one can give it up at any time.
#pragma once

#include "kernels/plan/packing.h"

enum {
    OWNER_MAX_READERS = 32,
    FETCH_MAX_READERS = 8, // so that one file that hangs leaves readers for others
    OWNER_MAX_CLOSING = 64,
};

struct remote_file;
struct fetch;

// Takes the descriptor if it succeeds. It fails while too many of the owner's wait to be closed.
bool remote_file_open(struct remote_file **file, int descriptor, uint32_t owner,
                      struct error *error);
// A reader closes it, once its last read has returned.
void remote_file_close(struct remote_file *file);

// A reader calls `wake` when a read has ended, and never after fetch_release. NULL if out of
// memory.
struct fetch *fetch_create(void (*wake)(void *context), void *context);
// Begins to pack a plan's elements. The fetch must not be pending.
void fetch_start(struct fetch *fetch, struct remote_file *file, const struct plan *plan,
                 const struct packing *packing);
bool fetch_is_pending(const struct fetch *fetch);
// Of one that has ended: the packed bytes, and 0 or packing_read's error.
void *fetch_data(const struct fetch *fetch);
int fetch_error(const struct fetch *fetch);
// Takes NULL too, and does not wait.
void fetch_release(struct fetch *fetch);
