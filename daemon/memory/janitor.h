// Closing a client's descriptor can take a tenth of a second, when it is the last hold on a large
// memfd, and without bound on a network file system. So the loop hands such chores to libuv's
// workers. Each user's chores take one worker at most, and a user whose chores pile up is not read
// from, so a slow close holds up that user alone and the pile is bounded.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

struct account;

// The start of a block from malloc, which the janitor frees.
struct chore {
    struct chore *next;
    void (*run)(struct chore *chore); // on a worker
    int64_t shared_bytes;             // that stay mapped until then
    bool is_socket;
};

// Part of an account. All zeros is idle, and needs `loop` and `caught_up` before it takes a chore.
struct janitor {
    uv_loop_t *loop;
    void (*caught_up)(struct account *account); // called when it is no longer behind
    bool awaited;
    struct chore *waiting;
    struct chore *running; // the worker's
    uv_work_t work;
    int64_t chore_count;
    int64_t socket_count;
    int64_t shared_bytes;
};

void janitor_add(struct account *account, struct chore *chore);
void janitor_close(struct account *account, int descriptor);
// For a connection's own socket.
void janitor_close_socket(struct account *account, int socket);

// Whether the user must be given nothing more for now. If so, `caught_up` will follow.
bool janitor_is_behind(struct account *account);
