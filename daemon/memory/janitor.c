#include "daemon/memory/janitor.h"

#include "daemon/memory/quota.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_CHORES = 64,
    MAX_SOCKETS = 64,
};

struct closing {
    struct chore chore;
    int descriptor;
};

bool janitor_is_behind(struct account *account)
{
    struct janitor *janitor = &account->janitor;
    janitor->awaited |=
        janitor->chore_count - janitor->socket_count >= MAX_CHORES ||
        (janitor->shared_bytes > 0 &&
         !meter_has_room(&account->meters[QUOTA_SHARED_MEMORY], (uint64_t)janitor->shared_bytes));
    return janitor->awaited;
}

static void chore_count(struct janitor *janitor, const struct chore *chore, int64_t sign)
{
    janitor->chore_count += sign;
    janitor->socket_count += sign * chore->is_socket;
    janitor->shared_bytes += sign * chore->shared_bytes;
}

static void chores_run(uv_work_t *work)
{
    const struct account *account = work->data;
    for (struct chore *chore = account->janitor.running; chore; chore = chore->next)
        chore->run(chore);
}

static void chores_ended(uv_work_t *work, int status);

static void janitor_start(struct account *account)
{
    struct janitor *janitor = &account->janitor;
    if (janitor->running || !janitor->waiting)
        return;
    janitor->running = janitor->waiting;
    janitor->waiting = NULL;
    janitor->work.data = account_hold(account);
    uv_queue_work(janitor->loop, &janitor->work, chores_run, chores_ended);
}

static void chores_ended(uv_work_t *work, int status)
{
    (void)status;
    struct account *account = work->data;
    struct janitor *janitor = &account->janitor;
    for (struct chore *chore; (chore = janitor->running);) {
        janitor->running = chore->next;
        chore_count(janitor, chore, -1);
        free(chore);
    }
    janitor_start(account);
    bool awaited = janitor->awaited;
    janitor->awaited = false;
    if (awaited && !janitor_is_behind(account))
        janitor->caught_up(account);
    account_drop(account);
}

void janitor_add(struct account *account, struct chore *chore)
{
    struct janitor *janitor = &account->janitor;
    chore->next = janitor->waiting;
    janitor->waiting = chore;
    chore_count(janitor, chore, 1);
    janitor_start(account);
}

static void closing_run(struct chore *chore)
{
    close(((struct closing *)chore)->descriptor);
}

static void closing_add(struct account *account, int descriptor, bool is_socket)
{
    struct closing *closing = malloc(sizeof *closing);
    if (!closing) {
        close(descriptor); // a slow loop is better than a leak
        return;
    }
    *closing = (struct closing){{.run = closing_run, .is_socket = is_socket}, descriptor};
    janitor_add(account, &closing->chore);
}

void janitor_close(struct account *account, int descriptor)
{
    closing_add(account, descriptor, false);
}

// Nothing keeps a user from connecting, so sockets could pile up for ever. Closing one flushes no
// file: it is slow only if a packet that was never read is the last hold on something large.
void janitor_close_socket(struct account *account, int socket)
{
    if (account->janitor.socket_count < MAX_SOCKETS)
        closing_add(account, socket, true);
    else
        close(socket);
}
