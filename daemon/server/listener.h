// The listening socket. A daemon holds a lock on PATH.lock for as long as it owns PATH, so of many
// that start at once exactly one listens, and only that one may replace a stale socket.
// A socket that a service manager passed in stays the manager's: its file is never touched, and the
// lock is held only where it can be had.
#pragma once

#include "daemon/server/config.h"

#include <sys/stat.h>

struct listener {
    int socket; // non-blocking; -1 when closed
    int lock;   // -1 when closed
    struct sockaddr_un address;
    struct stat identity; // of the socket's file, if this daemon made it
    bool inherited;
    struct lock_note note;
};

// Takes the socket of sd_listen_fds(3) if there is one, and otherwise makes the one chosen. On
// failure the listener is closed.
bool listener_open(struct listener *listener, const struct socket_choice *choice,
                   struct error *error);
// Tells clients, through the lock file.
void listener_note_names(struct listener *listener, bool holds_names);
// Whether the path of a socket that it made still leads to it. It is to be asked now and then.
bool listener_check(struct listener *listener);
// Tells each client that waits why the daemon could not start.
void listener_turn_away(const struct listener *listener, const struct error *cause);
// The same before it has opened a listener, for those at a socket that was passed in.
void listener_turn_away_inherited(const struct error *cause);
// Removes the files that it made. It may be called again.
void listener_close(struct listener *listener);
