// Numbers as text: the shortest form that reads back the same, in every locale.
#pragma once

#include "client/include/axfold.h"

#include <stdbool.h>

enum {
    NUMBER_BYTES = 32
};

static inline bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

// Writes the index-th of `values`. A float narrower than f32 is written as the f32 of its value.
// Gives true, false, nan, inf and -inf in those words. Returns the length.
int number_format(char text[NUMBER_BYTES], axf_dtype dtype, const void *values, int64_t index);

enum number_verdict {
    NUMBER_STORED,
    NUMBER_MALFORMED,
    NUMBER_NOT_WHOLE,
    NUMBER_OUT_OF_RANGE
};

// Reads all of [text, end) as a decimal number, with `point` as its decimal mark. A float is
// rounded once, to nearest and ties to even. An integer is exact, and may be written 12.0 or 1e3.
enum number_verdict number_parse(void *element, axf_dtype dtype, const char *text, const char *end,
                                 char point);
// Stores a NaN or an infinity, if the dtype has it.
enum number_verdict number_store_special(void *element, axf_dtype dtype, double value);

// An integer, an f32 or an f64 as a number, which a long double holds exactly.
long double number_load(axf_dtype dtype, const void *data);
