// The words and numbers that --missing declares to be missing values.
#pragma once

#include "client/formats/table/lines.h"

enum {
    MISSING_LIMIT = 64
};

// All zeros has none.
struct missing {
    size_t word_count;
    struct span words[MISSING_LIMIT]; // in the list
    size_t element_bytes;
    size_t element_count;
    uint64_t elements[2 * MISSING_LIMIT]; // of the words that the dtype can hold; 0 has two signs
};

// `list` has commas between its words, or is NULL. It must outlast `missing`.
bool missing_parse(struct missing *missing, const char *list, axf_dtype dtype,
                   struct failure *failure);
bool missing_has_word(const struct missing *missing, struct span word);
// Of an element in this machine's byte order.
bool missing_has_element(const struct missing *missing, const void *element);
