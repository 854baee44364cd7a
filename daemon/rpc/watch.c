// Watch. Its job waits, once its turn has come, until events.h says that events are due.
#include "daemon/rpc/kinds.h"

#include <inttypes.h>
#include <time.h>

struct watch_job {
    struct job job;
    bool has_cursor; // or else it is from now
    uint64_t after;  // the number of the last event that its client has
};

static bool watch_read(struct job *job, const struct request *request)
{
    struct events *events = &job->session->service->events;
    struct watch_job *watch = (struct watch_job *)job;
    const Axfold__Cursor *after = request->message->watch->after;
    if (!after || !fields_check(job, &after->base))
        return !after;
    uint64_t sequence = after->instance == events->instance ? after->sequence : 0;
    if (sequence > events_newest(events, job->user))
        return error_set(&job->error, STATUS_INVALID,
                         "the cursor is at event %" PRIu64 ", which has not happened", sequence);
    watch->has_cursor = true;
    watch->after = sequence;
    return true;
}

static bool watch_is_due(struct job *job)
{
    const struct watch_job *watch = (struct watch_job *)job;
    return !watch->has_cursor ||
           events_are_due(&job->session->service->events, job->user, watch->after);
}

// A watch that the daemon's end cuts short is still told why.
static bool watch_has_last_events(const struct job *job)
{
    const struct watch_job *watch = (const struct watch_job *)job;
    return watch->has_cursor && session_is_ending(job->session) &&
           watch->after < events_newest(&job->session->service->events, job->user);
}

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
        message->device = (char *)event->device;
    message->bytes = (uint64_t)event->bytes;
    message->duration_ns = event->duration_ns;
    message->status = event->status;
    message->message = (char *)event_message(events, event);
}

static size_t watch_pack(uint8_t *bytes, Axfold__Reply reply, const struct job *job)
{
    struct events *events = &job->session->service->events;
    const struct watch_job *watch = (const struct watch_job *)job;
    uint64_t after = watch->has_cursor ? watch->after : events_newest(events, job->user);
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

const struct request_kind watch_request = {
    .class = {.size = sizeof(struct watch_job), .venue = JOB_ON_LOOP, .is_due = watch_is_due},
    .read = watch_read,
    .pack = watch_pack,
    .outlasts_failure = watch_has_last_events};
