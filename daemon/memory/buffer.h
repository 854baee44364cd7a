// A buffer is bytes that tensors view. Handles and names own it, or a single job does, and each job
// that uses it holds a reference too, so releasing never has to wait.
//
// References and accounts are the loop thread's alone. The last reference refunds the accounts at
// once, and sends the slow part of the release to another thread.
#pragma once

#include "daemon/memory/quota.h"
#include "daemon/monitor/events.h"
#include "kernels/engine/storage.h"

#include <stddef.h>
#include <sys/queue.h>
#include <uv.h>

struct buffer;

// What all buffers share.
struct store {
    struct events *events;
    int64_t pinned_bytes;
    int64_t pinned_limit;
    LIST_HEAD(, buffer) pinned; // those with a pin_charge
    struct usage {
        int64_t bytes;
        int64_t buffer_count;
        _Atomic int64_t unpinning_count; // of dropped buffers
    } usage[DEVICES_MAX];
    // Has the thread of a dropped buffer's device call buffer_dispose.
    void (*dispose)(struct buffer *buffer);
};

enum buffer_kind {
    BUFFER_INLINE, // a copy of bytes from a request, or bytes for a reply
    BUFFER_FILE,
    BUFFER_SHARED,
    BUFFER_DEVICE,
};

struct buffer {
    struct deferred_work unmapping; // of shared memory, once it is dropped
    enum buffer_kind kind;
    struct storage storage;     // of device memory, `data` is NULL until that has been allocated
    struct store *store;        // of shared and device memory
    struct account *account;    // of its maker; NULL if it is inline
    struct charge charge;       // for its bytes
    struct charge count_charge; // for being a descriptor or a region
    int64_t references;
    bool writable;
    enum allocation allocation; // of device memory

    int64_t moved_bytes;      // between shared memory and discrete devices, until pinned
    struct charge pin_charge; // which the store counts too
    struct device *pinned_by; // even if that fails
    LIST_ENTRY(buffer) pin_link;

    int64_t own_grants;                        // its maker's handles and names
    LIST_HEAD(, shared_charge) shared_charges; // other users' handles

    STAILQ_ENTRY(buffer) link; // while it waits for its executor to release it
};

// Each of these makes a buffer with one reference. Those that take a descriptor keep or close it
// if they succeed, and leave it to the caller if they fail.

// Zeroed if `contents` is NULL.
bool buffer_create_inline(struct buffer **buffer, const void *contents, int64_t bytes,
                          struct error *error);
bool buffer_create_file(struct buffer **buffer, struct account *account, int descriptor,
                        struct error *error);
bool buffer_create_shared(struct buffer **buffer, struct store *store, struct account *account,
                          int descriptor, struct error *error);
// The device's executor gives it memory afterwards.
bool buffer_create_device(struct buffer **buffer, struct store *store, struct account *account,
                          struct device *device, uint64_t bytes, bool exportable,
                          struct error *error);

struct buffer *buffer_hold(struct buffer *buffer);
// Takes NULL too.
void buffer_drop(struct buffer *buffer);
// Frees dropped device memory, on its executor's thread.
void buffer_dispose(struct buffer *buffer);

// What device memory takes of its device, with the allocator's padding.
int64_t buffer_footprint(const struct buffer *buffer);

static inline struct buffer *buffer_of(struct storage *storage)
{
    return (struct buffer *)((char *)storage - offsetof(struct buffer, storage));
}

// Counts bytes that will move to or from a discrete device. Returns true when the
// buffer has become worth pinning; the caller then has a worker call buffer_pin.
bool buffer_claim_pin(struct buffer *buffer, struct device *device, int64_t bytes);
void buffer_pin(struct buffer *buffer);

bool store_has_pins(const struct store *store, const struct device *device);
// For a device that is about to close, while no discrete device has a job.
void store_forget_pins(struct store *store, const struct device *device);
