#include "client/lib/snapshot.h"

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

bool snapshot_submit(void *result, const void *empty, size_t size, axf_client *client,
                     Axfold__Request *message, struct completion completion, axf_request **request)
{
    struct snapshot *snapshot = malloc(sizeof *snapshot + size);
    if (!snapshot)
        return error_set(&client->error, STATUS_NO_MEMORY, "out of memory");
    *snapshot = (struct snapshot){.descriptor = -1};
    void *handed = memcpy(snapshot->handed, empty, size);
    completion.target = snapshot;
    completion.link = &snapshot->request;
    if (!request_submit(client, message, -1, &completion, request)) {
        snapshot_release(handed);
        return false;
    }
    memcpy(result, (const void *)&handed, sizeof handed);
    return true;
}

void snapshot_release(void *handed)
{
    if (!handed)
        return;
    struct snapshot *snapshot =
        (struct snapshot *)((char *)handed - offsetof(struct snapshot, handed));
    if (snapshot->request)
        request_drop_target(snapshot->request);
    for (struct block *block = snapshot->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    if (snapshot->descriptor >= 0)
        close(snapshot->descriptor);
    free(snapshot);
}

void *snapshot_take(struct snapshot *snapshot, size_t count, size_t size)
{
    // Counts come from packets, so this does not overflow.
    struct block *block = calloc(1, sizeof *block + count * size);
    if (!block) {
        snapshot->exhausted = true;
        return NULL;
    }
    block->next = snapshot->blocks;
    snapshot->blocks = block;
    return block->bytes;
}

void *snapshot_items(void *list, struct snapshot *snapshot, size_t count, size_t size)
{
    void **pointers = (void **)snapshot_take(snapshot, count, sizeof(void *));
    char *items = pointers ? snapshot_take(snapshot, count, size) : NULL;
    for (size_t i = 0; items && i < count; i++)
        pointers[i] = items + i * size;
    memcpy(list, (const void *)&pointers, sizeof pointers);
    return items;
}

const char *snapshot_text(struct snapshot *snapshot, const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = size > 1 ? snapshot_take(snapshot, size, 1) : NULL;
    return copy ? memcpy(copy, text, size) : "";
}

const char *snapshot_login(struct snapshot *snapshot, uint32_t user)
{
    struct login *login = snapshot->logins;
    while (login && login->user != user)
        login = login->next;
    if (!login && (login = snapshot_take(snapshot, 1, sizeof *login))) {
        login->next = snapshot->logins;
        login->user = user;
        login_find(login->name, user);
        snapshot->logins = login;
    }
    return login ? login->name : "";
}

bool snapshot_check(const struct snapshot *snapshot, struct error *error)
{
    return !snapshot->exhausted || error_set(error, STATUS_NO_MEMORY, "out of memory");
}
