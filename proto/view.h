// A view says where a tensor's elements lie in a buffer. It owns nothing.
#pragma once

#include "proto/dtype.h"

#include <stdint.h>

enum {
    VIEW_MAX_RANK = 16
};

struct view {
    enum dtype dtype;
    bool swapped; // the bytes of each element are in the opposite order to this machine's
    int rank;
    int64_t offset; // in bytes, of the element whose coordinates are all 0
    int64_t shape[VIEW_MAX_RANK];
    int64_t strides[VIEW_MAX_RANK]; // in bytes; any sign, any alignment
};
