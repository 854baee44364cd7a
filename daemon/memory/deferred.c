#include "daemon/memory/deferred.h"

#include "daemon/memory/quota.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_PENDING = 64,
    MAX_SOCKETS = 64,
};

struct closing {
    struct deferred_work item;
    int descriptor;
};

bool deferred_is_behind(struct account *account)
{
    struct deferred_queue *deferred = &account->deferred;
    deferred->awaited |=
        deferred->pending - deferred->socket_count >= MAX_PENDING ||
        (deferred->shared_bytes > 0 &&
         !meter_has_room(&account->meters[QUOTA_SHARED_MEMORY], (uint64_t)deferred->shared_bytes));
    return deferred->awaited;
}

static void work_count(struct deferred_queue *deferred, const struct deferred_work *item,
                       int64_t sign)
{
    deferred->pending += sign;
    deferred->socket_count += sign * item->is_socket;
    deferred->shared_bytes += sign * item->shared_bytes;
}

static void work_run(uv_work_t *work)
{
    const struct account *account = work->data;
    for (struct deferred_work *item = account->deferred.running; item; item = item->next)
        item->run(item);
}

static void work_ended(uv_work_t *work, int status);

static void deferred_start(struct account *account)
{
    struct deferred_queue *deferred = &account->deferred;
    if (deferred->running || !deferred->waiting)
        return;
    deferred->running = deferred->waiting;
    deferred->waiting = NULL;
    deferred->work.data = account_hold(account);
    uv_queue_work(deferred->loop, &deferred->work, work_run, work_ended);
}

static void work_ended(uv_work_t *work, int status)
{
    (void)status;
    struct account *account = work->data;
    struct deferred_queue *deferred = &account->deferred;
    for (struct deferred_work *item; (item = deferred->running);) {
        deferred->running = item->next;
        work_count(deferred, item, -1);
        free(item);
    }
    deferred_start(account);
    bool awaited = deferred->awaited;
    deferred->awaited = false;
    if (awaited && !deferred_is_behind(account))
        deferred->caught_up(account);
    account_drop(account);
}

void defer(struct account *account, struct deferred_work *item)
{
    struct deferred_queue *deferred = &account->deferred;
    item->next = deferred->waiting;
    deferred->waiting = item;
    work_count(deferred, item, 1);
    deferred_start(account);
}

static void closing_run(struct deferred_work *item)
{
    close(((struct closing *)item)->descriptor);
}

static void closing_add(struct account *account, int descriptor, bool is_socket)
{
    struct closing *closing = malloc(sizeof *closing);
    if (!closing) {
        close(descriptor); // a slow loop is better than a leak
        return;
    }
    *closing = (struct closing){{.run = closing_run, .is_socket = is_socket}, descriptor};
    defer(account, &closing->item);
}

void defer_close(struct account *account, int descriptor)
{
    closing_add(account, descriptor, false);
}

// Nothing keeps a user from connecting, so sockets could pile up for ever. Closing one flushes no
// file: it is slow only if a packet that was never read is the last hold on something large.
void defer_close_socket(struct account *account, int socket)
{
    if (account->deferred.socket_count < MAX_SOCKETS)
        closing_add(account, socket, true);
    else
        close(socket);
}
