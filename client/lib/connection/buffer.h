// The bytes under a tensor. A buffer is counted: tensors, requests and the staging pool hold
// references. Functions that return NULL or false leave the cause in the client's error.
#pragma once

#include "client/lib/connection/client.h"
#include "proto/axfold.pb-c.h"
#include "proto/op.h"

enum {
    DEVICE_NAME_BYTES = 32,
    STATE_PARTS = 4
};

enum buffer_kind {
    BUFFER_LOCAL, // this process's own memory, which the daemon cannot see
    BUFFER_GPU,   // the same on a GPU
    BUFFER_SHARED,
    BUFFER_DEVICE,
    BUFFER_FILE,
    BUFFER_STREAM, // its storage is a struct stream
    BUFFER_LAZY,   // see lazy.h
    BUFFER_STATE   // no bytes: only the handle of a running state, or the embedded engine's own
};

// Memory on one of this process's GPUs.
struct own_gpu {
    void *data;
    int ordinal; // -1 for a state on the CPU
    void *stream;
};

struct buffer {
    axf_client *client;
    size_t references;
    enum buffer_kind kind;
    int64_t size;
    unsigned char *data; // LOCAL and SHARED
    bool is_staging;     // its bytes are overwritten once only the pool holds it

    // For the embedded engine.
    bool writable;                          // LOCAL and GPU
    bool is_embedded;                       // STATE
    struct own_gpu gpu;                     // GPU, and an embedded STATE
    void (*dispose)(struct buffer *buffer); // or NULL

    // STATE only.
    int64_t part_words[STATE_PARTS]; // for each output
    uint8_t field_words[OP_END];     // of the accumulators' part, by tag
    uint64_t spoilt_by; // the first call of which it is not known how much went in, or 0

    // What the daemon holds: the daemon's name for it, or why it has none.
    bool pending;
    uint64_t handle;
    uint64_t generation; // the client's, when it was made
    struct error refusal;
    char device[DEVICE_NAME_BYTES];
    axf_view *unknown_view; // of a tensor that is being opened by name, for the reply to fill

    struct buffer *next_released;
    alignas(max_align_t) unsigned char storage[];
};

// With `storage` bytes after it.
struct buffer *buffer_create(axf_client *client, enum buffer_kind kind, int64_t size,
                             size_t storage);
// Asks the daemon for the buffer's handle. It takes the reference, and gives it back on success.
struct buffer *buffer_announce(struct buffer *buffer, Axfold__Request *message, int descriptor,
                               axf_request **request);

struct buffer *buffer_borrow(axf_client *client, const void *data, int64_t size);
struct buffer *buffer_create_local(axf_client *client, size_t size);
struct buffer *buffer_create_shared(axf_client *client, int64_t size, axf_request **request);
struct buffer *buffer_create_on_device(axf_client *client, int64_t size, const char *device,
                                       bool exportable, axf_request **request);
struct buffer *buffer_create_over_file(axf_client *client, int64_t size, int descriptor,
                                       axf_request **request);

// Sets errno if not. Growing a file, a memfd too, past the process's limit would raise SIGXFSZ.
bool file_size_is_allowed(int64_t size);

// Both take NULL. The caller of buffer_unreference must hold a reference to the client.
struct buffer *buffer_reference(struct buffer *buffer);
void buffer_unreference(struct buffer *buffer);

// Records the outcome of the request that makes the buffer. `reply` is NULL if none came.
void buffer_settle(struct buffer *buffer, const Axfold__Reply *reply, struct error *outcome);
// Waits until the buffer has a handle, and refuses one from an earlier connection. No handle may be
// sent without this, since a new daemon may have given its number to another buffer.
bool buffer_await(struct buffer *buffer);
void buffer_spoil(struct buffer *state, uint64_t call);
// Fails for a state that an earlier call than this one has spoilt.
bool buffer_check_sound(const struct buffer *state, uint64_t call, struct error *error);
// Tells the daemon of the buffers that have gone. It leaves the client's error alone.
void buffer_flush_released(axf_client *client);

// Shared memory of at least `size` bytes, which nothing else uses until the reference is dropped.
struct buffer *staging_acquire(axf_client *client, int64_t size);
// The same for the time of one request, for which any larger region will do.
struct buffer *staging_borrow(axf_client *client, int64_t size);
// Takes a result's region out of the pool, before a request that does not hold it writes to it. Any
// other buffer is left alone.
void staging_withdraw(struct buffer *buffer);
void staging_clear(axf_client *client);

// A dtype from a newer daemon is STATUS_UNSUPPORTED.
bool view_decode(axf_view *view, const Axfold__Tensor *message, struct error *error);
