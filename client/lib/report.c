#include "client/lib/report.h"

#include "client/lib/user.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

bool answer_submit(void *result, const void *empty, size_t size, axf_client *client,
                   Axfold__Request *message, struct completion completion, axf_request **request)
{
    struct answer *answer = malloc(sizeof *answer + size);
    if (!answer)
        return error_set(&client->error, STATUS_NO_MEMORY, "out of memory");
    *answer = (struct answer){.descriptor = -1};
    void *handed = memcpy(answer->handed, empty, size);
    completion.target = answer;
    completion.link = &answer->request;
    if (!request_submit(client, message, -1, &completion, request)) {
        answer_release(handed);
        return false;
    }
    memcpy(result, (const void *)&handed, sizeof handed);
    return true;
}

void answer_release(void *handed)
{
    if (!handed)
        return;
    struct answer *answer = (struct answer *)((char *)handed - offsetof(struct answer, handed));
    if (answer->request)
        request_drop_target(answer->request);
    for (struct block *block = answer->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    if (answer->descriptor >= 0)
        close(answer->descriptor);
    free(answer);
}

void *answer_take(struct answer *answer, size_t count, size_t size)
{
    // Counts come from packets, so this does not overflow.
    struct block *block = calloc(1, sizeof *block + count * size);
    if (!block) {
        answer->exhausted = true;
        return NULL;
    }
    block->next = answer->blocks;
    answer->blocks = block;
    return block->bytes;
}

void *answer_items(void *list, struct answer *answer, size_t count, size_t size)
{
    void **pointers = (void **)answer_take(answer, count, sizeof(void *));
    char *items = pointers ? answer_take(answer, count, size) : NULL;
    for (size_t i = 0; items && i < count; i++)
        pointers[i] = items + i * size;
    memcpy(list, (const void *)&pointers, sizeof pointers);
    return items;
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
