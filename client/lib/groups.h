// What the library learns from labels before a reduction. These make calls of their own, so they
// come first in a call. A failure is left in the client's error.
#pragma once

#include "client/lib/tensor.h"

// The largest label plus 1, and at least 1.
bool groups_count(int64_t *count, axf_client *client, axf_tensor *labels);
// Refuses a label that is not below `count`. A stream's are left to the engine.
bool groups_check(int64_t count, axf_client *client, axf_tensor *labels);
