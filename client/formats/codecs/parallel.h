// A decoder of elements that can be had in any order. It works on all cores, and can seek.
#pragma once

#include "client/formats/format.h"

// It is the first member of a structure from malloc, which closing the decoder frees.
struct parallel_decoder {
    struct decoder decoder;
    int64_t count, element_bytes;
    // Stores `count` elements from the `first` on. Several threads call it at once.
    bool (*decode)(void *elements, const struct parallel_decoder *decoder, int64_t first,
                   int64_t count, struct failure *failure);
    int64_t position; // in bytes
};

// The decoder's calls, for the member of that name.
extern const struct decoder parallel_calls;

// Of the first `count` elements. NULL if there is no memory.
struct decoder *encoded_decoder_create(const struct encoded *encoded, int64_t count);
