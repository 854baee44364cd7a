// The bytes under a tensor. A buffer is counted: tensors, requests and the staging pool hold
// references. Functions that return NULL or false leave the cause in the client's error.
#pragma once

#include "client/lib/client.h"

enum buffer_kind {
    BUFFER_LOCAL, // this process's own memory, which the daemon cannot see
    BUFFER_SHARED,
    BUFFER_DEVICE,
    BUFFER_FILE
};

struct buffer {
    axf_client *client;
    size_t references;
    enum buffer_kind kind;
    int64_t size;
    unsigned char *data; // LOCAL and SHARED

    // All but LOCAL: the daemon's name for it, or why it has none.
    bool pending;
    uint64_t handle;
    struct error refusal;

    struct buffer *next_released;
    alignas(max_align_t) unsigned char storage[];
};

struct buffer *buffer_borrow(axf_client *client, const void *data, int64_t size);
struct buffer *buffer_create_local(axf_client *client, size_t size);
struct buffer *buffer_create_shared(axf_client *client, int64_t size, axf_request **request);
struct buffer *buffer_create_on_device(axf_client *client, int64_t size, const char *device,
                                       axf_request **request);
struct buffer *buffer_create_over_file(axf_client *client, int64_t size, int descriptor,
                                       axf_request **request);

// Both take NULL. The caller of buffer_unreference must hold a reference to the client.
struct buffer *buffer_reference(struct buffer *buffer);
void buffer_unreference(struct buffer *buffer);

// Records the outcome of the request that makes the buffer.
void buffer_settle(struct buffer *buffer, uint64_t handle, const struct error *outcome);
// Waits until the buffer has a handle.
bool buffer_await(struct buffer *buffer);
// Tells the daemon of the buffers that have gone. It leaves the client's error alone.
void buffer_flush_released(axf_client *client);

// Shared memory of at least `size` bytes, which nothing else uses until the reference is dropped.
struct buffer *staging_acquire(axf_client *client, int64_t size);
void staging_clear(axf_client *client);
