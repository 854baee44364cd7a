// axfold-events subscribe. Each address has a socket of its own, so no publisher can disturb the
// count of another. Nothing that arrives is trusted: it is parsed, and printed anew.
#include "client/events/feed.h"
#include "client/terminal/event_line.h"
#include "client/terminal/streams.h"
#include "client/terminal/text.h"

#include <json-c/json.h>
#include <nanomsg/nn.h>
#include <stdlib.h>
#include <string.h>

enum {
    SILENCE_MS = 5 * FEED_HEARTBEAT_MS,
    MESSAGES_PER_TURN = 256,
    NAME_BYTES = 256,
};

enum source_state {
    SOURCE_NEW,
    SOURCE_UP,
    SOURCE_DOWN, // the publisher has no daemon
    SOURCE_SILENT,
};

struct source {
    const char *url;
    char machine[NAME_BYTES]; // the address, until a message names it
    enum source_state state;
    int64_t heard_ms;
    bool garbled;            // its last message was no event
    bool counting;           // a message has set the cursor
    axf_event_cursor cursor; // after the last event that was seen or reported missing
};

struct subscriber {
    const char *const *topics;
    bool json;
    int count;
    struct source *sources;
    struct nn_pollfd *sockets;
};

static const char *member_text(json_object *object, const char *name, const char *absent)
{
    json_object *member = json_object_object_get(object, name);
    return json_object_is_type(member, json_type_string) ? json_object_get_string(member) : absent;
}

static int64_t member_number(json_object *object, const char *name, int64_t absent)
{
    json_object *member = json_object_object_get(object, name);
    int64_t number =
        json_object_is_type(member, json_type_int) ? json_object_get_int64(member) : -1;
    return number >= 0 ? number : absent;
}

// The line points into the object, which may be NULL.
static bool line_read(struct event_line *line, json_object *object)
{
    if (!json_object_is_type(object, json_type_object))
        return false;
    *line = (struct event_line){
        .machine = member_text(object, "machine", NULL),
        .instance = strtoull(member_text(object, "instance", "0"), NULL, 16),
        .status = member_text(object, "status", "ok"),
        .event = {.sequence = (uint64_t)member_number(object, "sequence", 0),
                  .time_us = member_number(object, "time_us", 0),
                  .kind = member_text(object, "kind", ""),
                  .action = member_text(object, "action", ""),
                  .user = member_text(object, "user", NULL),
                  .uid = member_number(object, "uid", -1),
                  .pid = member_number(object, "pid", 0),
                  .device = member_text(object, "device", NULL),
                  .bytes = (uint64_t)member_number(object, "bytes", 0),
                  .duration_ns = (uint64_t)member_number(object, "duration_ns", 0),
                  .message = member_text(object, "message", "")}};
    const axf_event *event = &line->event;
    bool numbered = line->instance != 0 && event->sequence != 0;
    return line->machine && event->kind[0] && event->action[0] &&
           strcmp(event->kind, "feed") != 0 && (numbered || strcmp(event->kind, "heartbeat") == 0);
}

static void notice_print(const struct subscriber *subscriber, const struct source *source,
                         const char *action, const char *text)
{
    char message[2 * NAME_BYTES];
    snprintf(message, sizeof message, "%s: %s", source->url, text);
    struct event_line line =
        event_line_notice(source->machine, source->cursor.instance, action, message);
    event_line_print(&line, subscriber->json);
}

static void state_enter(const struct subscriber *subscriber, struct source *source,
                        enum source_state state)
{
    static const char *const notices[][2] = {
        [SOURCE_UP] = {"up", "following"},
        [SOURCE_DOWN] = {"down", "the publisher has no daemon"},
        [SOURCE_SILENT] = {"silent", "no publisher is heard"}};
    if (source->state != state)
        notice_print(subscriber, source, notices[state][0], notices[state][1]);
    source->state = state;
}

static bool topic_is_wanted(const struct subscriber *subscriber, const axf_event *event)
{
    char topic[NAME_BYTES];
    snprintf(topic, sizeof topic, "%s.%s", event->kind, event->action);
    for (const char *const *prefix = subscriber->topics; *prefix; prefix++)
        if (strncmp(topic, *prefix, strlen(*prefix)) == 0)
            return true;
    return !subscriber->topics[0];
}

// `before` is the number of the last event that was sent before this message. Returns how many
// are missing: none from before the subscriber's first message, and any of a new daemon's.
static uint64_t cursor_advance(const struct subscriber *subscriber, struct source *source,
                               const struct event_line *line, uint64_t before)
{
    if (line->instance == 0) {
        source->counting = true;
        return 0;
    }
    axf_event_cursor last = source->cursor;
    source->cursor = (axf_event_cursor){line->instance, line->event.sequence};
    if (last.instance != line->instance) {
        if (last.instance != 0)
            notice_print(subscriber, source, "restart", "this is a new daemon");
        last.sequence = source->counting ? 0 : before;
    }
    source->counting = true;
    return before > last.sequence ? before - last.sequence : 0;
}

static void line_take(const struct subscriber *subscriber, struct source *source,
                      const struct event_line *line)
{
    const axf_event *event = &line->event;
    bool heartbeat = strcmp(event->kind, "heartbeat") == 0;
    snprintf(source->machine, sizeof source->machine, "%s", line->machine);
    source->heard_ms = feed_clock_ms();
    uint64_t missed = cursor_advance(subscriber, source, line, event->sequence - !heartbeat);
    event_gap_print(source->machine, line->instance, missed, subscriber->json);
    state_enter(subscriber, source,
                heartbeat && strcmp(event->action, "down") == 0 ? SOURCE_DOWN : SOURCE_UP);
    if (!heartbeat && topic_is_wanted(subscriber, event))
        event_line_print(line, subscriber->json);
}

static void source_read(const struct subscriber *subscriber, struct source *source, int socket)
{
    char message[FEED_MESSAGE_BYTES + 1];
    for (int i = 0; i < MESSAGES_PER_TURN; i++) {
        // It gives the whole size of a message that it has cut short.
        int size = nn_recv(socket, message, FEED_MESSAGE_BYTES, NN_DONTWAIT);
        if (size < 0)
            return;
        message[size <= FEED_MESSAGE_BYTES ? size : 0] = '\0';
        const char *space = strchr(message, ' ');
        json_object *object = space ? json_tokener_parse(space) : NULL;
        struct event_line line;
        bool readable = line_read(&line, object);
        if (readable)
            line_take(subscriber, source, &line);
        else if (!source->garbled)
            complain("%s: ignoring what is not an axfold event", source->url);
        source->garbled = !readable;
        json_object_put(object);
    }
}

static void sources_follow(const struct subscriber *subscriber)
{
    while (!ferror(stdout)) {
        int ready = nn_poll(subscriber->sockets, subscriber->count, FEED_HEARTBEAT_MS);
        if (ready < 0 && nn_errno() == EINTR)
            continue;
        if (ready < 0) {
            complain("cannot wait for events: %s", nn_strerror(nn_errno()));
            return;
        }
        int64_t polled_ms = feed_clock_ms();
        for (int i = 0; i < subscriber->count; i++) {
            struct source *source = &subscriber->sources[i];
            if (ready > 0 && (subscriber->sockets[i].revents & NN_POLLIN))
                source_read(subscriber, source, subscriber->sockets[i].fd);
            if (polled_ms - source->heard_ms > SILENCE_MS)
                state_enter(subscriber, source, SOURCE_SILENT);
        }
        streams_flush();
    }
}

static bool sources_open(struct subscriber *subscriber, char *const *urls, int url_count)
{
    subscriber->sources = calloc((size_t)url_count, sizeof(struct source));
    subscriber->sockets = calloc((size_t)url_count, sizeof(struct nn_pollfd));
    if (!subscriber->sources || !subscriber->sockets) {
        complain("out of memory");
        return false;
    }
    for (int i = 0; i < url_count; i++) {
        int socket = feed_connect(urls[i]);
        if (socket < 0)
            return false;
        subscriber->sockets[subscriber->count++] = (struct nn_pollfd){socket, NN_POLLIN, 0};
        struct source *source = &subscriber->sources[i];
        *source = (struct source){.url = urls[i], .heard_ms = feed_clock_ms()};
        snprintf(source->machine, sizeof source->machine, "%s", urls[i]);
    }
    return true;
}

void feed_subscribe(char *const *urls, int url_count, const char *const *topics, bool json)
{
    struct subscriber subscriber = {.topics = topics, .json = json};
    if (sources_open(&subscriber, urls, url_count))
        sources_follow(&subscriber);
    for (int i = 0; i < subscriber.count; i++)
        nn_close(subscriber.sockets[i].fd);
    free(subscriber.sources);
    free(subscriber.sockets);
}
