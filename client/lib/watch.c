// Asking the daemon for events.
#include "client/lib/answer.h"

#include <stdlib.h>

struct news {
    axf_event_list list; // first, so that the caller's pointer leads back here
    struct answer answer;
};

static axf_event event_read(struct answer *answer, const Axfold__Event *given, uint64_t sequence)
{
    bool has_user = given->subject_case == AXFOLD__EVENT__SUBJECT_USER;
    return (axf_event){.sequence = sequence,
                       .time_us = given->time_us,
                       .kind = answer_text(answer, given->kind),
                       .action = answer_text(answer, given->action),
                       .user = has_user ? answer_login(answer, given->user) : NULL,
                       .uid = has_user ? (int64_t)given->user : -1,
                       .pid = given->pid,
                       .device = given->device[0] ? answer_text(answer, given->device) : NULL,
                       .bytes = given->bytes,
                       .duration_ns = given->duration_ns,
                       .status = (axf_status)given->status,
                       .message = answer_text(answer, given->message)};
}

static bool news_apply(const struct completion *completion, const Axfold__Reply *reply,
                       struct error *error)
{
    struct news *news = completion->target;
    const Axfold__Events *given = reply->events;
    if (!given || !given->cursor || given->cursor->sequence < given->n_events)
        return error_set(error, STATUS_PROTOCOL, "the daemon sent no events");

    size_t count = given->n_events;
    axf_event *events = answer_take(&news->answer, count, sizeof *events);
    const axf_event **list = (const axf_event **)answer_take(&news->answer, count, sizeof(void *));
    for (size_t i = 0; events && list && i < count; i++) {
        events[i] =
            event_read(&news->answer, given->events[i], given->cursor->sequence - count + 1 + i);
        list[i] = &events[i];
    }
    if (!answer_check(&news->answer, error))
        return false;
    news->list = (axf_event_list){.count = count,
                                  .events = list,
                                  .missed = given->missed,
                                  .cursor = {given->cursor->instance, given->cursor->sequence}};
    return true;
}

axf_status axf_event_list_get(axf_event_list **list, axf_client *client,
                              const axf_event_cursor *after, axf_request **request)
{
    if (list)
        *list = NULL;
    if (!call_begin(client, request))
        return call_end(client, false);
    if (!list)
        return call_end(client,
                        error_set(&client->error, STATUS_INVALID_ARGUMENT, "the result is NULL"));
    struct news *news = calloc(1, sizeof *news);
    if (!news)
        return call_end(client, error_set(&client->error, STATUS_NO_MEMORY, "out of memory"));

    Axfold__Cursor cursor = AXFOLD__CURSOR__INIT;
    Axfold__Watch watch = AXFOLD__WATCH__INIT;
    if (after) {
        cursor.instance = after->instance;
        cursor.sequence = after->sequence;
        watch.after = &cursor;
    }
    Axfold__Request message = AXFOLD__REQUEST__INIT;
    message.kind_case = AXFOLD__REQUEST__KIND_WATCH;
    message.watch = &watch;
    struct completion completion = {
        .apply = news_apply, .target = news, .link = &news->answer.request};
    bool submitted = request_submit(client, &message, -1, &completion, request);
    if (submitted)
        *list = &news->list;
    else
        axf_event_list_release(&news->list);
    return call_end(client, submitted);
}

void axf_event_list_release(axf_event_list *list)
{
    struct news *news = (struct news *)list;
    if (news)
        answer_clear(&news->answer);
    free(news);
}
