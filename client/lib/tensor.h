// Tensors, and their form in a message.
#pragma once

#include "client/lib/connection/buffer.h"
#include "client/lib/spec.h"
#include "proto/axfold.pb-c.h"
#include "proto/view.h"

// The size of a stream's buffer. Sums of two places in it do not overflow.
#define ENDLESS (INT64_MAX / 2)

struct axf_tensor {
    struct buffer *buffer; // a reference
    axf_view view;         // has passed view_check, unless tensor_await fails
};

// NULL for a NULL tensor.
axf_client *tensor_client(const axf_tensor *tensor);

// Ends a public call that makes a tensor, and takes the reference to the buffer, which is NULL if
// making that failed.
axf_status tensor_call_end(axf_tensor **tensor, axf_client *client, struct buffer *buffer,
                           const axf_view *view, axf_request **request);

// Takes the reference to `buffer`, which starts at the place `begin` of the present one.
void tensor_move(axf_tensor *tensor, struct buffer *buffer, int64_t begin);

// For a caller's view, over a buffer of `size` bytes or, if that is ENDLESS, over a stream.
bool view_check_given(const axf_view *given, int64_t size, struct error *error);

// Packed, in C order. The first extent may be unknown.
bool view_init_whole(axf_view *whole, axf_dtype dtype, int rank, const int64_t *shape,
                     struct error *error);
// As view_span; of the first row, if the extent is unknown.
struct byte_range view_known_span(const axf_view *view);

// The rest leave a failure in the client's error.

// Checks that the tensor is the client's, and waits until its view is known.
bool tensor_await(axf_client *client, const axf_tensor *tensor);
// The same, but it takes a stream of unknown length too.
bool tensor_await_source(axf_client *client, const axf_tensor *tensor);
// Whether it is in this process's own memory, on the host or on a GPU.
static inline bool tensor_is_own(const axf_tensor *tensor)
{
    return tensor->buffer->kind == BUFFER_LOCAL || tensor->buffer->kind == BUFFER_GPU;
}

// Whether only this process can read it, so that its bytes must be passed on.
bool tensor_is_private(const axf_tensor *tensor);
// Moves a private tensor to where the daemon can read it, unless it is in local memory and fits in
// `room` bytes of a message.
bool tensor_stage(axf_tensor *tensor, int64_t room);

// These fill a message that points into the tensor.
// For a tensor that has been staged. *region is what the request must hold, or NULL.
bool tensor_encode_source(Axfold__Tensor *message, struct buffer **region, axf_client *client,
                          const axf_tensor *tensor);
bool tensor_encode_destination(Axfold__Tensor *message, axf_client *client,
                               const axf_tensor *tensor);
// For a tensor in the daemon's memory; `purpose` ends the message that refuses any other.
bool tensor_encode_resident(Axfold__Tensor *message, const axf_tensor *tensor, const char *purpose);
