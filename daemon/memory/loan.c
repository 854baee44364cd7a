#include "daemon/memory/loan.h"

#include <stdlib.h>

struct loan {
    LIST_ENTRY(loan) link;
    struct account *account; // which its handles keep
    int64_t handle_count;
    struct charge charge;
};

static struct loan *loan_find(const struct buffer *buffer, const struct account *account)
{
    struct loan *loan = LIST_FIRST(&buffer->loans);
    while (loan && loan->account != account)
        loan = LIST_NEXT(loan, link);
    return loan;
}

static void charge_settle(struct charge *charge, bool due, const struct buffer *buffer,
                          struct account *account)
{
    if (!due)
        charge_refund(charge);
    else if (!charge->meter)
        charge_force(charge, account_device_meter(account, buffer->device),
                     buffer_footprint(buffer));
}

static void loans_settle(struct buffer *buffer)
{
    if (buffer->kind != BUFFER_DEVICE)
        return;
    bool maker_pays = buffer->own_grants > 0 || LIST_EMPTY(&buffer->loans);
    charge_settle(&buffer->charge, maker_pays, buffer, buffer->account);
    for (struct loan *loan = LIST_FIRST(&buffer->loans); loan; loan = LIST_NEXT(loan, link))
        charge_settle(&loan->charge, !maker_pays, buffer, loan->account);
}

static bool loan_extend(struct buffer *buffer, struct account *account, struct error *error)
{
    struct loan *loan = loan_find(buffer, account);
    if (!loan) {
        // Earlier loans may have taken the user past the limit.
        if (!meter_check(account_device_meter(account, buffer->device), 0, error))
            return false;
        loan = calloc(1, sizeof *loan);
        if (!loan)
            return host_memory_refuse(error);
        loan->account = account;
        LIST_INSERT_HEAD(&buffer->loans, loan, link);
    }
    loan->handle_count++;
    return true;
}

bool loan_begin(struct buffer *buffer, struct account *account, struct error *error)
{
    if (account == buffer->account)
        buffer->own_grants++;
    else if (!loan_extend(buffer, account, error))
        return false;
    loans_settle(buffer_hold(buffer));
    return true;
}

void loan_end(struct buffer *buffer, struct account *account)
{
    struct loan *loan = loan_find(buffer, account);
    bool has_ended = loan && --loan->handle_count == 0;
    if (!loan)
        buffer->own_grants--;
    if (has_ended)
        LIST_REMOVE(loan, link);
    loans_settle(buffer);
    if (has_ended) {
        charge_refund(&loan->charge);
        free(loan);
    }
    buffer_drop(buffer);
}
