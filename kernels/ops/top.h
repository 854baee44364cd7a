// Top-k keeps a table, with a heap of k entries for each output and direction. A heap's root is its
// worst entry, and an entry of zeros is empty and worse than any other. So a cleared table is
// ready, any words are safe to work on, and the order in which elements come changes no result.
#pragma once

#include "kernels/ops/keys.h"

struct top_entry {
    uint64_t bits;   // of the element, zero-extended
    uint64_t number; // its index plus 1
};

struct top {
    enum dtype dtype;
    int64_t k;
    bool omit_nan;
    bool magnitudes;
    int direction_count;
    bool least[2]; // for each direction, in the order of a row's heaps
};

SCALAR_FUNCTION int64_t top_row_words(const struct top *top)
{
    return top->direction_count * top->k * (int64_t)(sizeof(struct top_entry) / sizeof(int64_t));
}

// The higher key wins. As in argmin and argmax, NaN has the highest, and the two zeros tie.
SCALAR_FUNCTION uint64_t top_key(struct form form, uint64_t bits, bool magnitudes, bool least)
{
    // A float's key is always that of a signed number, which is not NaN's in either direction.
    const bool floats = form.kind == KIND_FLOAT;
    if (floats && (magnitudes || bits == form_sign(form)))
        bits &= ~form_sign(form);
    const uint64_t key = key_of(form, bits, magnitudes && !floats);
    return bits_are_nan(form, bits) ? form_ones(form) : least ? key ^ form_ones(form) : key;
}
