// Tensors over arrays whose elements are made on demand. The library takes them in any reduction,
// batch or copy, and the work is then done a block of chunks at a time. Missing values are left out
// as by a mask; a copy has NaN for them, or fails if its dtype has none.
#pragma once

#include "client/formats/arrays/array.h"

// The view is over the array's `whole`. The array must outlast the tensor, and so must `cause`,
// which may be NULL. It gets a copy of why the array could not be read, unless it has one.
axf_status lazy_tensor_create(axf_tensor **tensor, axf_client *client, struct array *array,
                              const axf_view *view, char **cause);
// NULL for any other kind of tensor, or for none.
struct array *tensor_array(const axf_tensor *tensor);
bool tensor_has_gaps(const axf_tensor *tensor);
// How many of an axis's elements lie in one chunk; 1 for any other kind of tensor.
int64_t tensor_grain(const axf_tensor *tensor, int axis);
// As axf_download, with a byte for each element that is 0 if it is missing. It takes any tensor.
axf_status tensor_download_valid(void *elements, unsigned char *valid, axf_tensor *tensor);
