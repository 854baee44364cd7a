// Numbers as text: the shortest form that reads back the same, in every locale.
#pragma once

#include "client/include/axfold.h"

enum {
    NUMBER_BYTES = 32
};

// Writes the index-th of `values`, which are of a dtype that results have: bool, an integer, f32 or
// f64. Gives true, false, nan, inf and -inf in those words. Returns the length.
int number_format(char text[NUMBER_BYTES], axf_dtype dtype, const void *values, int64_t index);
