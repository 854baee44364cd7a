#include "daemon/monitor/events.h"

#include "daemon/server/connection.h"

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
    for (struct connection *connection = LIST_FIRST(&events->server->connections); connection;
         connection = LIST_NEXT(connection, link)) {
        const struct job *next = TAILQ_FIRST(&connection->waiting);
        if (next && next->kind == JOB_WATCH)
            connection_wake(connection);
    }
    events->delivering = false;
}

static void delivery_plan(struct events *events)
{
    if (!uv_is_active((uv_handle_t *)&events->pause))
        uv_timer_start(&events->pause, events_deliver, PAUSE_MS, 0);
}

// `tally` is that of the event's user, if it has one.
static void event_record(struct events *events, struct tally *tally, const struct event *event,
                         const char *message)
{
    size_t place = events->count++ % EVENTS_KEPT;
    if (tally)
        tally->events++;
    else
        events->public_count++;
    events->ring[place] = *event;
    events->ring[place].has_message = message != NULL;
    if (message)
        snprintf(events->messages[place], sizeof events->messages[place], "%s", message);
    if (events->awaited)
        delivery_plan(events);
}

static void event_record_now(struct events *events, struct event event, const char *message)
{
    struct tally *tally = NULL;
    if (event.user != EVENT_NO_USER && !(tally = tallies_get(&events->tallies, event.user)))
        return;
    event.time_ns = uv_hrtime();
    event_record(events, tally, &event, message);
}

void events_start(struct events *events, struct server *server)
{
    events->server = server;
    events->owner = geteuid();
    events->tallies.device_count = server->devices.count;
    if (uv_random(NULL, NULL, &events->instance, sizeof events->instance, 0, NULL) != 0)
        events->instance = uv_hrtime();
    events->instance |= 1; // a cursor of all zeros is no daemon's
    uv_timer_init(&server->loop, &events->pause);
    events->pause.data = events;
    events_note_daemon(events, "start", STATUS_OK, "axfoldd " AXFOLD_RELEASE);
}

void events_finish(struct events *events)
{
    tallies_clear(&events->tallies);
}

const char *job_action(const struct job *job)
{
    switch (job->kind) {
    case JOB_ATTACH:
        return "attach";
    case JOB_STOP:
        return "stop";
    case JOB_PUT:
    case JOB_LOOKUP:
    case JOB_LIST:
    case JOB_REMOVE:
        return "name";
    case JOB_ALLOCATE:
        return "allocate";
    case JOB_EXPORT:
        return "export";
    case JOB_COPY:
        return "copy";
    case JOB_REDUCE:
        return "reduce";
    case JOB_STATE_OPEN:
        return "state_open";
    case JOB_STATE_ADD:
        return "state_add";
    case JOB_STATE_FINISH:
        return "state_finish";
    case JOB_STATE_SAVE:
        return "state_save";
    case JOB_STATE_MERGE:
        return "state_merge";
    default:
        return "request";
    }
}

bool job_is_work(const struct job *job)
{
    return job->device && job_has_chunks(job);
}

// The other failures cut short a request that the daemon had agreed to.
static bool job_is_refused(const struct job *job)
{
    switch (job->error.status) {
    case STATUS_OK:
    case STATUS_CANCELLED:
    case STATUS_DISCONNECTED:
    case STATUS_DEVICE_LOST:
    case STATUS_IO:
    case STATUS_INTERNAL:
        return false;
    case STATUS_NOT_FOUND:
        return job->kind != JOB_PROGRESS && job->kind != JOB_LOOKUP; // to these it is an answer
    default:
        return true;
    }
}

// A tensor's name may say what the data is, and events may leave the machine.
static const char *failure_describe(const struct job *job)
{
    bool may_hold_name = job->kind == JOB_PUT || job->kind == JOB_LOOKUP || job->kind == JOB_LIST ||
                         job->kind == JOB_REMOVE;
    if (may_hold_name && job->error.status != STATUS_LIMIT)
        return status_message(job->error.status);
    return job->error.message;
}

static int device_index(const struct devices *devices, const struct device *device)
{
    int index = devices->count - 1;
    while (index > 0 && devices->all[index] != device)
        index--;
    return index;
}

void events_note_answer(struct events *events, const struct job *job)
{
    struct tally *tally = tallies_get(&events->tallies, job->user);
    if (!tally)
        return;
    tally->requests++;
    bool refused = job_is_refused(job);
    if (!refused && !job_is_work(job))
        return;

    bool failed = job->error.status != STATUS_OK;
    struct event event = {.time_ns = uv_hrtime(),
                          .kind = refused ? "refusal" : "job",
                          .action = job_action(job),
                          .device = job->device,
                          .user = job->user,
                          .pid = job->connection->pid,
                          .status = job->error.status};
    if (refused) {
        tally->refusals[event.status]++;
    } else {
        event.bytes = failed ? job->done_bytes : job->input_bytes;
        event.duration_ns = event.time_ns - job->arrived_ns;
        job_tally_count(&tally->devices[device_index(&events->server->devices, job->device)],
                        failed, (uint64_t)event.bytes, event.duration_ns);
    }
    event_record(events, tally, &event, failed ? failure_describe(job) : NULL);
}

void events_note_client(struct events *events, const char *action, uid_t user, pid_t pid)
{
    event_record_now(
        events, (struct event){.kind = "client", .action = action, .user = user, .pid = pid}, NULL);
}

void events_note_buffer(struct events *events, const char *action, const struct buffer *buffer)
{
    struct event event = {.kind = "buffer",
                          .action = action,
                          .device = buffer->device,
                          .bytes = buffer->bytes,
                          .user = buffer->account->user};
    event_record_now(events, event, buffer->kind == BUFFER_SHARED ? "shared memory" : NULL);
}

void events_note_daemon(struct events *events, const char *action, enum status status,
                        const char *message)
{
    struct event event = {
        .kind = "fault", .action = "device_lost", .user = EVENT_NO_USER, .status = status};
    if (status == STATUS_DEVICE_LOST)
        event_record_now(events, event, message);
    event.kind = "daemon";
    event.action = action;
    event_record_now(events, event, message);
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

bool events_are_due(struct events *events, const struct job *watch)
{
    if (watch->subject == WATCH_FROM_NOW)
        return true;
    uint64_t news = events_newest(events, watch->user) - watch->subject;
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
