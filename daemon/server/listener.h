// The listening socket. A daemon holds a lock on PATH.lock for as long as it owns PATH, so of many
// that start at once exactly one listens, and only that one may replace a stale socket.
// A socket that a service manager passed in stays the manager's: its file is never touched.
#pragma once

#include "daemon/server/config.h"

#include <sys/stat.h>

struct listener {
    int socket; // non-blocking; -1 when closed
    int lock;   // -1 when closed
    struct sockaddr_un address;
    struct stat identity; // of the socket's file, if this daemon made it
    char lock_path[sizeof(struct sockaddr_un) + sizeof ".lock"];
};

// Takes the socket of sd_listen_fds(3) if there is one, and otherwise makes the one chosen. On
// failure the listener is closed.
bool listener_open(struct listener *listener, const struct socket_choice *choice,
                   struct error *error);
// Removes the files that it made. It may be called again.
void listener_close(struct listener *listener);
