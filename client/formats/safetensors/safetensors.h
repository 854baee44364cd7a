// What the reader and the writer of safetensors share.
#pragma once

#include "proto/dtype.h"

// The format's name for a dtype, such as "BF16".
extern const char *const safetensors_types[DTYPE_END];
