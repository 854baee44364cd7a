// A buffer whose bytes come from a descriptor or a function, once and in order. Places count from
// the stream's start. Functions that return NULL or false leave the cause in the client's error.
#pragma once

#include "client/lib/tensor.h"

struct stream {
    int descriptor;
    axf_read_function *read; // if it is not NULL, it takes the descriptor's place
    void *read_context;
    int64_t position; // of the next byte; the stream's length once it has ended
    bool ended;
    int64_t expected; // where the tensor that is being read in pieces ends
    int64_t head_size;
    unsigned char head[];
};

static inline struct stream *stream_of(struct buffer *buffer)
{
    return (struct stream *)buffer->storage;
}

// Returns a buffer that starts with the stream's bytes [begin, end), or with as many as there are:
// local memory if they fit in a message, a staging region if in a piece, and otherwise a file.
struct buffer *stream_take(struct buffer *buffer, int64_t begin, int64_t end);

// Sets a tensor's unknown extent, once its stream has ended.
bool stream_settle_extent(axf_tensor *tensor);
// Fails if the stream has ended before the place `end`.
bool stream_check_reached(struct buffer *buffer, int64_t end);

// Moves a tensor from the caller's memory to a file that lives in memory. Unlike a staging region,
// that takes none of the user's quota, and goes with the request.
bool tensor_copy_whole(axf_tensor *tensor);
