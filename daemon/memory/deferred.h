// Closing a client's descriptor can take a tenth of a second, when it is the last hold on a large
// memfd, and without bound on a network file system. So the loop hands such work to libuv's
// workers. Each user's work takes one worker at most, and a user whose work piles up is not read
// from, so a slow close holds up that user alone and the pile is bounded.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

struct account;

// The start of a block from malloc, which the queue frees.
struct deferred_work {
    struct deferred_work *next;
    void (*run)(struct deferred_work *item); // on a worker
    int64_t shared_bytes;                    // that stay mapped until then
    bool is_socket;
};

// Part of an account. All zeros is idle, and needs `loop` and `caught_up` before it takes work.
struct deferred_queue {
    uv_loop_t *loop;
    void (*caught_up)(struct account *account); // called when it is no longer behind
    bool awaited;
    struct deferred_work *waiting;
    struct deferred_work *running; // the worker's
    uv_work_t work;
    int64_t pending;
    int64_t socket_count;
    int64_t shared_bytes;
};

void defer(struct account *account, struct deferred_work *item);
void defer_close(struct account *account, int descriptor);
// For a connection's own socket.
void defer_close_socket(struct account *account, int socket);

// Whether the user must be given nothing more for now. If so, `caught_up` will follow.
bool deferred_is_behind(struct account *account);
