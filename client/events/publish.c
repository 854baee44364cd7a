// axfold-events publish. It is an ordinary client, which waits for a daemon that has gone and then
// takes up the next one's events from their start. The numbers that it sends are the daemon's.
#include "client/events/feed.h"
#include "client/terminal/event_line.h"
#include "client/terminal/text.h"

#include <limits.h>
#include <nanomsg/nn.h>
#include <poll.h>
#include <unistd.h>

enum {
    RETRY_MS = 200,
    CONNECT_LIMIT_MS = 2000,
    // A reply's worth at once would overflow a subscriber's socket before it could wake.
    BURST_MESSAGES = 64,
    BURST_PAUSE_MS = 1,
};

struct publisher {
    int socket;
    char machine[HOST_NAME_MAX + 1];
    axf_client *client;
    axf_event_cursor cursor; // after the last event that was sent
    int64_t heartbeat_due_ms;
};

// A message that cannot go is a gap to the subscribers, like one that nanomsg drops.
static void line_send(const struct publisher *publisher, const struct event_line *line)
{
    char message[FEED_MESSAGE_BYTES];
    FILE *stream = fmemopen(message, sizeof message, "w");
    if (!stream)
        return;
    fprintf(stream, "%s.%s ", line->event.kind, line->event.action);
    event_line_write_json(stream, line);
    long size = fflush(stream) == 0 ? ftell(stream) : -1;
    if (fclose(stream) == 0 && size > 0)
        nn_send(publisher->socket, message, (size_t)size, NN_DONTWAIT);
}

// Sends one if it is due, and returns the time until the next.
static int64_t heartbeat_keep(struct publisher *publisher, const char *action)
{
    int64_t now_ms = feed_clock_ms();
    if (now_ms >= publisher->heartbeat_due_ms) {
        struct event_line line =
            event_line_notice(publisher->machine, publisher->cursor.instance, action, "");
        line.event.kind = "heartbeat";
        line.event.sequence = publisher->cursor.sequence;
        line_send(publisher, &line);
        publisher->heartbeat_due_ms = now_ms + FEED_HEARTBEAT_MS;
    }
    return publisher->heartbeat_due_ms - now_ms;
}

static void list_send(struct publisher *publisher, const axf_event_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        struct event_line line =
            event_line_make(publisher->machine, list->cursor.instance, list->events[i]);
        line_send(publisher, &line);
        if ((i + 1) % BURST_MESSAGES == 0)
            poll(NULL, 0, BURST_PAUSE_MS);
    }
    publisher->cursor = list->cursor;
}

// Passes on one reply's events.
static axf_status events_forward(struct publisher *publisher)
{
    axf_event_list *list;
    axf_request *request;
    axf_status status = axf_event_list_get(&list, publisher->client, &publisher->cursor, &request);
    if (status != AXF_OK)
        return status;
    do
        status = axf_wait(request, heartbeat_keep(publisher, "up"));
    while (status == AXF_ERROR_TIMEOUT);
    if (status == AXF_OK)
        list_send(publisher, list);
    axf_request_release(request);
    axf_event_list_release(list);
    return status;
}

// What happened before the publisher started has been sent by an earlier one, or is old news.
static axf_status past_skip(struct publisher *publisher)
{
    axf_event_list *list;
    axf_status status = axf_event_list_get(&list, publisher->client, NULL, NULL);
    if (status == AXF_OK)
        publisher->cursor = list->cursor;
    axf_event_list_release(list);
    return status;
}

static bool failure_may_pass(axf_status status)
{
    return status != AXF_ERROR_INVALID && status != AXF_ERROR_PERMISSION &&
           status != AXF_ERROR_UNSUPPORTED && status != AXF_ERROR_PROTOCOL;
}

static axf_status daemon_await(struct publisher *publisher)
{
    complain("waiting for the daemon: %s", axf_message(publisher->client));
    publisher->heartbeat_due_ms = 0;
    axf_status status;
    do {
        heartbeat_keep(publisher, "down");
        poll(NULL, 0, RETRY_MS);
        status = axf_reconnect(publisher->client);
    } while (status != AXF_OK && failure_may_pass(status));
    return status;
}

void feed_publish(const char *url, const char *daemon_socket)
{
    struct publisher publisher = {.socket = feed_bind(url)};
    if (publisher.socket < 0)
        return;
    gethostname(publisher.machine, sizeof publisher.machine - 1);
    axf_connect_options options = {
        .size = sizeof options, .socket = daemon_socket, .timeout_ms = CONNECT_LIMIT_MS};
    axf_status status = axf_connect(&publisher.client, &options);
    if (status == AXF_OK)
        status = past_skip(&publisher);
    while (publisher.client && failure_may_pass(status))
        status = status == AXF_OK ? events_forward(&publisher) : daemon_await(&publisher);
    complain("%s", axf_message(publisher.client));
    axf_disconnect(publisher.client);
    nn_close(publisher.socket);
}
