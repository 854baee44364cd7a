// What has happened lately, for clients that watch. Events lie in a ring, which nothing waits for:
// a watcher that falls behind is told how many it has missed. All of it is the loop thread's.
//
// A user sees their own events and the daemon's, numbered as if there were no others. The daemon's
// own user and root see all.
#pragma once

#include "daemon/monitor/tally.h"
#include "daemon/schedule/job.h"

enum {
    EVENTS_KEPT = 8192,
    EVENTS_PER_REPLY = 512,
};

#define EVENT_NO_USER ((uid_t)(-1))
// As the subject of a watch, which is otherwise the number of the last event that its client has.
#define WATCH_FROM_NOW UINT64_MAX

// Its texts are static.
struct event {
    uint64_t time_ns; // as uv_hrtime gives it
    const char *kind;
    const char *action;
    const struct device *device;
    int64_t bytes;
    uint64_t duration_ns;
    uid_t user;
    pid_t pid;
    enum status status;
    bool has_message;
};

struct events {
    struct server *server;
    uint64_t instance;
    uid_t owner;
    struct tallies tallies;
    uint64_t count;
    uint64_t public_count; // of those that have no user

    uv_timer_t pause; // gathers events, so that a watcher costs a few replies a second
    bool awaited;     // a watch may be waiting
    bool delivering;

    struct event ring[EVENTS_KEPT];
    char messages[EVENTS_KEPT][sizeof((struct error){0}).message]; // apart, since few have one
};

// `events` is zeroed, and the server's devices are open. Its timer is closed with the loop's.
void events_start(struct events *events, struct server *server);
void events_finish(struct events *events);

// Every request comes here as it is answered. Jobs and refusals become events.
void events_note_answer(struct events *events, const struct job *job);
// `action` is "connect" or "disconnect".
void events_note_client(struct events *events, const char *action, uid_t user, pid_t pid);
// `action` is "create" or "free". For shared and device memory.
void events_note_buffer(struct events *events, const char *action, const struct buffer *buffer);
// `action` is "start", "reload" or "stop". A lost device as the status makes it a fault too.
void events_note_daemon(struct events *events, const char *action, enum status status,
                        const char *message);

// Whether a watch whose turn has come is to be answered now. If not, its connection is woken later.
bool events_are_due(struct events *events, const struct job *watch);

bool events_show_all(const struct events *events, uid_t viewer);
// The number of the newest event that `viewer` may see.
uint64_t events_newest(struct events *events, uid_t viewer);

struct event_page {
    uint64_t missed; // before the first
    int count;
    const struct event *events[EVENTS_PER_REPLY];
};

// The oldest that `viewer` may see after the number `after`, which is not past the newest.
void events_read(struct event_page *page, struct events *events, uid_t viewer, uint64_t after);
const char *event_message(const struct events *events, const struct event *event);

// What events and the queue call a request.
const char *job_action(const struct job *job);
// Whether it reads or writes elements, and so is a job to those who watch.
bool job_is_work(const struct job *job);
