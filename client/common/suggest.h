// What a mistyped word may have meant. A suggestion is only ever shown, never acted on.
#pragma once

#include "client/include/axfold.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    SUGGEST_WORD_BYTES = 32 // a longer word is near no name
};

struct suggestion {
    const char *word;
    const char *best; // the nearest name offered so far, or NULL if none was near
    int distance;
};

// Near is a slip or two of the fingers, an abbreviation, or another tool's word for the same.
void suggestion_offer(struct suggestion *suggestion, const char *name);

// What to use for an unknown dtype. The text lasts until the next call.
const char *dtype_advise(const char *word);
