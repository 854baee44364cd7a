// How each float dtype lays out its bits, for turning them into text and back.
#pragma once

#include "client/include/axfold.h"

struct float_layout {
    int fraction_bits;
    int bias;
    uint64_t sign;
    uint64_t largest;  // finite
    uint64_t infinity; // UINT64_MAX if there is none
    uint64_t nan;
};

static const struct float_layout FLOAT_LAYOUTS[] = {
    [AXF_F8E4M3] = {3, 7, 0x80, 0x7e, UINT64_MAX, 0x7f},
    [AXF_F8E5M2] = {2, 15, 0x80, 0x7b, 0x7c, 0x7e},
    [AXF_F16] = {10, 15, 0x8000, 0x7bff, 0x7c00, 0x7e00},
    [AXF_BF16] = {7, 127, 0x8000, 0x7f7f, 0x7f80, 0x7fc0},
    [AXF_F32] = {23, 127, 0x80000000, 0x7f7fffff, 0x7f800000, 0x7fc00000},
    [AXF_F64] = {52, 1023, 0x8000000000000000, 0x7fefffffffffffff, 0x7ff0000000000000,
                 0x7ff8000000000000},
};
