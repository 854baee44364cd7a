// Tensors in the daemon's memory.
#pragma once

#include "client/python/core/call.h"

// A nameless copy, by default on the device of `tensor`. It needs no GIL.
bool tensor_duplicate(axf_tensor **copy, struct py_call *call, axf_tensor *tensor,
                      const char *device);
