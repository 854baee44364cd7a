// Packs a view of the caller's memory whose span is mostly gaps, such as one column of a matrix.
#pragma once

#include "client/lib/tensor.h"

// Whether gathering is quicker than copying the span, as it always is for a GPU's memory.
bool tensor_is_sparse(const axf_tensor *tensor);
// The bytes that gathering leaves. A broadcast axis takes none.
int64_t tensor_gathered_bytes(const axf_tensor *tensor);
// Moves it to a staging region. The axes keep their order in memory.
bool tensor_gather(axf_tensor *tensor);
