#include "daemon/memory/shared_charge.h"

#include <stdlib.h>

struct shared_charge {
    LIST_ENTRY(shared_charge) link;
    struct account *account; // which its handles keep
    int64_t handle_count;
    struct charge charge;
};

static struct shared_charge *shared_charge_find(const struct buffer *buffer,
                                                const struct account *account)
{
    struct shared_charge *share = LIST_FIRST(&buffer->shared_charges);
    while (share && share->account != account)
        share = LIST_NEXT(share, link);
    return share;
}

static void charge_settle(struct charge *charge, bool due, const struct buffer *buffer,
                          struct account *account)
{
    if (!due)
        charge_refund(charge);
    else if (!charge->meter)
        charge_force(charge, account_device_meter(account, buffer->storage.device),
                     buffer_footprint(buffer));
}

static void charges_settle(struct buffer *buffer)
{
    if (buffer->kind != BUFFER_DEVICE)
        return;
    bool maker_pays = buffer->own_grants > 0 || LIST_EMPTY(&buffer->shared_charges);
    charge_settle(&buffer->charge, maker_pays, buffer, buffer->account);
    for (struct shared_charge *share = LIST_FIRST(&buffer->shared_charges); share;
         share = LIST_NEXT(share, link))
        charge_settle(&share->charge, !maker_pays, buffer, share->account);
}

static bool shared_charge_extend(struct buffer *buffer, struct account *account,
                                 struct error *error)
{
    struct shared_charge *share = shared_charge_find(buffer, account);
    if (!share) {
        // Earlier shared charges may have taken the user past the limit.
        if (!meter_check(account_device_meter(account, buffer->storage.device), 0, error))
            return false;
        share = calloc(1, sizeof *share);
        if (!share)
            return host_memory_refuse(error);
        share->account = account;
        LIST_INSERT_HEAD(&buffer->shared_charges, share, link);
    }
    share->handle_count++;
    return true;
}

bool buffer_share(struct buffer *buffer, struct account *account, struct error *error)
{
    if (account == buffer->account)
        buffer->own_grants++;
    else if (!shared_charge_extend(buffer, account, error))
        return false;
    charges_settle(buffer_hold(buffer));
    return true;
}

void buffer_unshare(struct buffer *buffer, struct account *account)
{
    struct shared_charge *share = shared_charge_find(buffer, account);
    bool has_ended = share && --share->handle_count == 0;
    if (!share)
        buffer->own_grants--;
    if (has_ended)
        LIST_REMOVE(share, link);
    charges_settle(buffer);
    if (has_ended) {
        charge_refund(&share->charge);
        free(share);
    }
    buffer_drop(buffer);
}
