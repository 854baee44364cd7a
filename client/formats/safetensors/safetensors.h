// What the reader and the writer of safetensors share.
#pragma once

#include "client/include/axfold.h"

// The format's name for a dtype, such as "BF16".
const char *safetensors_type_name(axf_dtype dtype);
