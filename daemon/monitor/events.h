// What has happened lately, for clients that watch. Events lie in a ring, which nothing waits for:
// a watcher that falls behind is told how many it has missed. All of it is the loop thread's.
//
// A user sees their own events and the daemon's, numbered as if there were no others. The daemon's
// own user and root see all.
#pragma once

#include "daemon/monitor/tally.h"

#include <uv.h>

enum {
    EVENTS_KEPT = 8192,
    EVENTS_PER_REPLY = 512,
};

#define EVENT_NO_USER ((uid_t)(-1))

// Its texts outlive it.
struct event {
    uint64_t time_ns; // as uv_hrtime gives it
    const char *kind;
    const char *action;
    const char *device; // or NULL
    int64_t bytes;
    uint64_t duration_ns;
    uid_t user;
    pid_t pid;
    enum status status;
    bool has_message;
};

struct events {
    void (*deliver)(uv_loop_t *loop); // wakes the watches that wait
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

// `events` is zeroed. Its timer is closed with the loop's.
void events_start(struct events *events, uv_loop_t *loop, void (*deliver)(uv_loop_t *loop));
void events_finish(struct events *events);

// Gives it its time, unless it has one. `message` may be NULL.
void events_note(struct events *events, struct event event, const char *message);
// `action` is "start", "reload" or "stop". A lost device as the status makes it a fault too.
void events_note_daemon(struct events *events, const char *action, enum status status,
                        const char *message);

// Whether a watch that has the events up to the number `after` is to be answered now. If not,
// `deliver` is called later.
bool events_are_due(struct events *events, uid_t viewer, uint64_t after);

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
