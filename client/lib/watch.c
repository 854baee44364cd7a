// Asking the daemon for events.
#include "client/lib/snapshot.h"

static axf_event event_read(struct snapshot *snapshot, const Axfold__Event *given,
                            uint64_t sequence)
{
    bool has_user = given->subject_case == AXFOLD__EVENT__SUBJECT_USER;
    return (axf_event){.sequence = sequence,
                       .time_us = given->time_us,
                       .kind = snapshot_text(snapshot, given->kind),
                       .action = snapshot_text(snapshot, given->action),
                       .user = has_user ? snapshot_login(snapshot, given->user) : NULL,
                       .uid = has_user ? (int64_t)given->user : -1,
                       .pid = given->pid,
                       .device = given->device[0] ? snapshot_text(snapshot, given->device) : NULL,
                       .bytes = given->bytes,
                       .duration_ns = given->duration_ns,
                       .status = (axf_status)given->status,
                       .message = snapshot_text(snapshot, given->message)};
}

static bool events_apply(const struct completion *completion, const Axfold__Reply *reply,
                         struct error *error)
{
    struct snapshot *snapshot = completion->target;
    const Axfold__Events *given = reply->events;
    if (!given || !given->cursor || given->cursor->sequence < given->n_events)
        return error_set(error, STATUS_PROTOCOL, "the daemon sent no events");

    size_t count = given->n_events;
    axf_event_list list = {.count = count,
                           .missed = given->missed,
                           .cursor = {given->cursor->instance, given->cursor->sequence}};
    axf_event *events = snapshot_items((void *)&list.events, snapshot, count, sizeof *events);
    for (size_t i = 0; events && i < count; i++)
        events[i] = event_read(snapshot, given->events[i], list.cursor.sequence - count + 1 + i);
    if (!snapshot_check(snapshot, error))
        return false;
    *(axf_event_list *)snapshot->handed = list;
    return true;
}

axf_status axf_event_list_get(axf_event_list **list, axf_client *client,
                              const axf_event_cursor *after, axf_request **request)
{
    Axfold__Cursor cursor = AXFOLD__CURSOR__INIT;
    Axfold__Watch watch = AXFOLD__WATCH__INIT;
    if (after) {
        cursor.instance = after->instance;
        cursor.sequence = after->sequence;
        watch.after = &cursor;
    }
    Axfold__Request message = REQUEST_OF(WATCH, watch, &watch);
    axf_event_list empty = {0};
    return call_end(client,
                    call_begin_making((void *)list, client, request) &&
                        snapshot_submit((void *)list, &empty, sizeof empty, client, &message,
                                        (struct completion){.apply = events_apply}, request));
}

void axf_event_list_release(axf_event_list *list)
{
    snapshot_release(list);
}
