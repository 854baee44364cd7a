// The listening socket. A daemon holds a lock on PATH.lock for as long as it owns PATH, so of many
// that start at once exactly one listens, and only that one may replace a stale socket.
#pragma once

#include "proto/address.h"

#include <sys/stat.h>

struct listener {
    int socket; // non-blocking; -1 when closed
    int lock;   // -1 when closed
    struct sockaddr_un address;
    struct stat identity; // of the socket's file
    char lock_path[sizeof(struct sockaddr_un) + sizeof ".lock"];
};

// A NULL `path` is the user's own socket. On failure the listener is closed.
bool listener_open(struct listener *listener, const char *path, struct error *error);
// Removes the files that it made. It may be called again.
void listener_close(struct listener *listener);
