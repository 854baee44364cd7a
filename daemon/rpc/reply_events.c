// The reply to Watch.
#include "daemon/rpc/reply_parts.h"

#include <time.h>

// What turns uv_hrtime into the time since 1970.
static int64_t clock_offset_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec - (int64_t)uv_hrtime();
}

static void event_describe(Axfold__Event *message, const struct events *events,
                           const struct event *event, int64_t offset_ns)
{
    axfold__event__init(message);
    message->time_us = ((int64_t)event->time_ns + offset_ns) / 1000;
    message->kind = (char *)event->kind;
    message->action = (char *)event->action;
    if (event->user != EVENT_NO_USER) {
        message->subject_case = AXFOLD__EVENT__SUBJECT_USER;
        message->user = event->user;
    }
    message->pid = (uint32_t)event->pid;
    if (event->device)
        message->device = (char *)event->device->name;
    message->bytes = (uint64_t)event->bytes;
    message->duration_ns = event->duration_ns;
    message->status = event->status;
    message->message = (char *)event_message(events, event);
}

size_t reply_pack_events(uint8_t *bytes, Axfold__Reply reply, const struct job *job)
{
    struct events *events = &job->connection->server->events;
    uint64_t after =
        job->subject == WATCH_FROM_NOW ? events_newest(events, job->user) : job->subject;
    struct event_page page;
    events_read(&page, events, job->user, after);

    Axfold__Event messages[EVENTS_PER_REPLY];
    Axfold__Event *pointers[EVENTS_PER_REPLY];
    int64_t offset_ns = clock_offset_ns();
    size_t count = 0;
    for (size_t size = 0; count < (size_t)page.count; count++) {
        pointers[count] = &messages[count];
        event_describe(&messages[count], events, page.events[count], offset_ns);
        size += FIELD_FRAME_BYTES + axfold__event__get_packed_size(&messages[count]);
        if (size > PACKET_MAX_INLINE_BYTES)
            break;
    }

    Axfold__Cursor cursor = AXFOLD__CURSOR__INIT;
    cursor.instance = events->instance;
    cursor.sequence = after + page.missed + count;
    Axfold__Events list = AXFOLD__EVENTS__INIT;
    list.n_events = count;
    list.events = pointers;
    list.cursor = &cursor;
    list.missed = page.missed;
    reply.events = &list;
    return axfold__reply__pack(&reply, bytes);
}
