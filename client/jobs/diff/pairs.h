// Which tensors of two inputs belong together.
#pragma once

#include "client/formats/input.h"

#define DIFF_ABSENT SIZE_MAX

struct diff_pair {
    size_t indices[2]; // in a and in b; one may be DIFF_ABSENT
    bool guessed;      // their names differ by a prefix that the user has not told of
    bool tied;         // an earlier pair has the very same bytes on both sides
};

// All zeros pairs by name.
struct pairing {
    const char *const *renames; // each is "OLD=NEW", for a's names. They end with a NULL; or NULL
    bool common;                // a tensor without a partner is left out
};

// Pairs tensors by name, in an order in which they can be read: a's, unless only b is a pipe. Those
// that the other has alone come last. An input that is not `many`, which may be a zeroed one, holds
// one tensor, and that is paired with any other single tensor. What is left out becomes a remark.
// The caller frees *pairs.
bool diff_pair_up(struct diff_pair **pairs, size_t *count, struct input *a, struct input *b,
                  struct pairing pairing, struct failure *failure);
