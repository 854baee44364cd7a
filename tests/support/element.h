// Elements as bits and as numbers, worked out from each format's definition and sharing no code
// with the kernels. A long double holds every value of every dtype exactly.
#pragma once

#include "proto/dtype.h"

#include <float.h>
#include <stdint.h>

_Static_assert(LDBL_MANT_DIG >= 64, "the reference needs a long double wider than double");

struct float_format {
    int fraction_bits;
    int bias;
    uint64_t largest; // the bits of the largest finite value
    bool has_infinity;
};

const struct float_format *float_format_of(enum dtype dtype);

uint64_t element_read(const void *address, enum dtype dtype, bool swapped);
void element_write(void *address, enum dtype dtype, bool swapped, uint64_t bits);

long double element_decode(enum dtype dtype, uint64_t bits);
// Rounds towards zero and saturates. A format without infinities takes its largest value instead.
uint64_t element_encode(enum dtype dtype, long double value);

// The finite extremes.
long double element_lowest(enum dtype dtype);
long double element_highest(enum dtype dtype);

// Element number `index` of a packed array in this machine's byte order.
long double element_get(const void *array, enum dtype dtype, int64_t index);
void element_set(void *array, enum dtype dtype, int64_t index, long double value);
