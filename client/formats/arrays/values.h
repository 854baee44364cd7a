// The one stage that turns stored elements into true values, by what their file declares: a byte
// order, signedness, missing values, a valid range, a scale and an offset.
#pragma once

#include "client/formats/arrays/array.h"

enum {
    VALUES_MAX_MISSING = 64
};

struct bit_patterns {
    int count;
    bool nans; // all of them too
    uint64_t bits[VALUES_MAX_MISSING];
};

struct values {
    axf_dtype stored;
    bool big_endian;
    struct bit_patterns missing; // among stored elements
    bool biased;                 // integers are stored half their range off, so the top bit flips
    axf_dtype number;            // what they then are: `stored`, or with the other signedness
    bool ranged;
    long double least, greatest; // that are valid, as numbers
    bool scaled;
    double scale, offset;
    axf_dtype dtype;              // of the true values, in whose precision they are scaled
    struct bit_patterns unwanted; // among true values: the user's missing ones
};

// Of a file that declares nothing.
struct values values_plain(axf_dtype dtype, bool big_endian);
// Whether the stored elements are the true values.
bool values_are_plain(const struct values *values);
bool values_have_gaps(const struct values *values);

// The bits of a number as an element. A float is rounded, and an integer may be of the other
// signedness. Returns false if no element is that number.
bool element_from_number(uint64_t *bits, axf_dtype dtype, long double number);
// A number that no stored element can be is passed over.
void values_add_missing(struct values *values, long double number);
// Whether this stored element, in this machine's byte order, is missing.
bool values_lack(const struct values *values, uint64_t bits);
// Reads integers with the other signedness.
void values_turn_sign(struct values *values, bool biased);
// `single`: the scale and the offset have only an f32's digits.
bool values_scale(struct values *values, double scale, double offset, bool single,
                  struct failure *failure);

// Takes the view's elements, whatever its dtype and byte order say. The target has its axes.
void values_apply(const struct values *values, const struct target *target, const void *stored,
                  const axf_view *view);
// `strides` count elements.
void elements_copy(void *to, const int64_t *strides, const void *from, const axf_view *view);
