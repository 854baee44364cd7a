// A feed is a daemon's events on a nanomsg PUB socket. Each message is a topic, "KIND.ACTION", a
// space, and the event as JSON. A heartbeat carries the number of the last event, so that a gap
// shows even if no other event follows it.
//
// Functions complain before they fail.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    FEED_MESSAGE_BYTES = 8192,
    FEED_HEARTBEAT_MS = 1000,
};

// These give a socket, or -1.
int feed_bind(const char *url);
int feed_connect(const char *url);

// Of a clock that never goes back.
int64_t feed_clock_ms(void);

// These two return only in trouble. `daemon_socket` may be NULL.
void feed_publish(const char *url, const char *daemon_socket);
// `topics` are prefixes, and end with NULL. None stands for all.
void feed_subscribe(char *const *urls, int url_count, const char *const *topics, bool json);
