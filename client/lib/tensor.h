// Tensors, and their form in a message.
#pragma once

#include "client/lib/buffer.h"
#include "proto/axfold.pb-c.h"
#include "proto/view.h"

struct axf_tensor {
    struct buffer *buffer; // a reference
    axf_view view;         // has passed view_check
};

// NULL for a NULL tensor.
axf_client *tensor_client(const axf_tensor *tensor);

void view_import(struct view *view, const axf_view *from);
void view_export(axf_view *view, const struct view *from);

// These fill a message that points into the tensor, and leave a failure in the client's error.
// A source in local memory goes inline or into *staged, which the caller must unreference.
bool tensor_encode_source(Axfold__Tensor *message, struct buffer **staged, axf_client *client,
                          const axf_tensor *tensor);
bool tensor_encode_destination(Axfold__Tensor *message, axf_client *client,
                               const axf_tensor *tensor);
