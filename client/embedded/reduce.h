// The embedded engine's calls on tensors. client/lib/embedded.h describes them.
#pragma once

#include "client/lib/embedded.h"

bool embedded_reduce(axf_result *result, const struct spec *spec, const struct inputs *inputs,
                     const char *device);
bool embedded_copy(const axf_tensor *to, const axf_tensor *from);
struct buffer *embedded_allocate(axf_client *client, const struct own_gpu *place, int64_t bytes);
