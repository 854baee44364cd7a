#include "client/lib/answer.h"

#include "client/lib/user.h"

#include <stdlib.h>
#include <string.h>

struct block {
    struct block *next;
    alignas(max_align_t) unsigned char bytes[];
};

// Each is looked up once, since that may read a file or ask a server.
struct login {
    struct login *next;
    uint32_t user;
    char name[LOGIN_BYTES];
};

void *answer_take(struct answer *answer, size_t count, size_t size)
{
    // Counts come from one packet, so this does not overflow.
    struct block *block = calloc(1, sizeof *block + count * size);
    if (!block) {
        answer->exhausted = true;
        return NULL;
    }
    block->next = answer->blocks;
    answer->blocks = block;
    return block->bytes;
}

const char *answer_text(struct answer *answer, const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = size > 1 ? answer_take(answer, size, 1) : NULL;
    return copy ? memcpy(copy, text, size) : "";
}

const char *answer_login(struct answer *answer, uint32_t user)
{
    struct login *login = answer->logins;
    while (login && login->user != user)
        login = login->next;
    if (!login && (login = answer_take(answer, 1, sizeof *login))) {
        login->next = answer->logins;
        login->user = user;
        login_find(login->name, user);
        answer->logins = login;
    }
    return login ? login->name : "";
}

bool answer_check(const struct answer *answer, struct error *error)
{
    return !answer->exhausted || error_set(error, STATUS_NO_MEMORY, "out of memory");
}

void answer_clear(struct answer *answer)
{
    if (answer->request)
        request_drop_target(answer->request);
    for (struct block *block = answer->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
}
