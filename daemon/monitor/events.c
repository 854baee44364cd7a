#include "daemon/monitor/events.h"

#include <stdio.h>
#include <unistd.h>

enum {
    PAUSE_MS = 10
};

static void events_deliver(uv_timer_t *timer)
{
    struct events *events = timer->data;
    events->awaited = false;
    events->delivering = true;
    events->deliver(timer->loop);
    events->delivering = false;
}

static void delivery_plan(struct events *events)
{
    if (!uv_is_active((uv_handle_t *)&events->pause))
        uv_timer_start(&events->pause, events_deliver, PAUSE_MS, 0);
}

void events_note(struct events *events, struct event event, const char *message)
{
    struct tally *tally = NULL;
    if (event.user != EVENT_NO_USER && !(tally = tallies_get(&events->tallies, event.user)))
        return;
    event.time_ns = event.time_ns ? event.time_ns : uv_hrtime();
    size_t place = events->count++ % EVENTS_KEPT;
    if (tally)
        tally->events++;
    else
        events->public_count++;
    events->ring[place] = event;
    events->ring[place].has_message = message != NULL;
    if (message)
        snprintf(events->messages[place], sizeof events->messages[place], "%s", message);
    if (events->awaited)
        delivery_plan(events);
}

void events_start(struct events *events, uv_loop_t *loop, void (*deliver)(uv_loop_t *loop))
{
    events->deliver = deliver;
    events->owner = geteuid();
    if (uv_random(NULL, NULL, &events->instance, sizeof events->instance, 0, NULL) != 0)
        events->instance = uv_hrtime();
    events->instance |= 1; // a cursor of all zeros is no daemon's
    uv_timer_init(loop, &events->pause);
    events->pause.data = events;
    events_note_daemon(events, "start", STATUS_OK, "axfoldd " AXFOLD_RELEASE);
}

void events_finish(struct events *events)
{
    tallies_clear(&events->tallies);
}

void events_note_daemon(struct events *events, const char *action, enum status status,
                        const char *message)
{
    struct event event = {
        .kind = "fault", .action = "device_lost", .user = EVENT_NO_USER, .status = status};
    if (status == STATUS_DEVICE_LOST)
        events_note(events, event, message);
    event.kind = "daemon";
    event.action = action;
    events_note(events, event, message);
}

bool events_show_all(const struct events *events, uid_t viewer)
{
    return viewer == 0 || viewer == events->owner;
}

uint64_t events_newest(struct events *events, uid_t viewer)
{
    if (events_show_all(events, viewer))
        return events->count;
    const struct tally *tally = tallies_get(&events->tallies, viewer);
    return events->public_count + (tally ? tally->events : 0);
}

bool events_are_due(struct events *events, uid_t viewer, uint64_t after)
{
    uint64_t news = events_newest(events, viewer) - after;
    if (news >= (events->delivering ? 1 : EVENTS_PER_REPLY))
        return true;
    events->awaited = true;
    if (news > 0)
        delivery_plan(events);
    return false;
}

static bool event_is_visible(const struct events *events, uint64_t index, uid_t viewer)
{
    uid_t user = events->ring[index % EVENTS_KEPT].user;
    return user == viewer || user == EVENT_NO_USER || events_show_all(events, viewer);
}

// A viewer's numbers are not stored: counting back from the newest gives them.
void events_read(struct event_page *page, struct events *events, uid_t viewer, uint64_t after)
{
    uint64_t oldest = events->count > EVENTS_KEPT ? events->count - EVENTS_KEPT : 0;
    uint64_t index = events->count;
    page->missed = events_newest(events, viewer) - after;
    while (page->missed > 0 && index > oldest)
        page->missed -= event_is_visible(events, --index, viewer);
    for (page->count = 0; index < events->count && page->count < EVENTS_PER_REPLY; index++)
        if (event_is_visible(events, index, viewer))
            page->events[page->count++] = &events->ring[index % EVENTS_KEPT];
}

const char *event_message(const struct events *events, const struct event *event)
{
    return event->has_message ? events->messages[event - events->ring] : "";
}
