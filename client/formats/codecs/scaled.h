// Narrow weights times the scales of their blocks, as f32.
#pragma once

#include "client/formats/format.h"

// Both tensors are packed, and decode to f32.
struct scaling {
    struct encoded weights, scales;
    int rank; // at least 1
    int64_t shape[AXF_MAX_RANK];
    int64_t
        blocks[AXF_MAX_RANK]; // how far a scale reaches along each axis; the last may fall short
    float factor, divisor;    // of every scale
};

// NULL if there is no memory.
struct decoder *scaled_decoder_create(const struct scaling *scaling);
