// What a call hands over about the daemon: a public structure, and the memory that it points to.
// Running out of memory is noted and not returned, so that a reply is copied straight through.
#pragma once

#include "client/lib/request.h"

struct answer {
    axf_request *request; // while it is pending
    struct block *blocks;
    struct login *logins;
    bool exhausted;
};

// Zeroed memory that lasts as long as the answer, or NULL.
void *answer_take(struct answer *answer, size_t count, size_t size);
// These two give "" when out of memory.
const char *answer_text(struct answer *answer, const char *text);
const char *answer_login(struct answer *answer, uint32_t user);
// Fails if memory has run out.
bool answer_check(const struct answer *answer, struct error *error);

void answer_clear(struct answer *answer);
