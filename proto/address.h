// Where the daemon's socket is. A client tries a path that it was given, else address_configured,
// else the system's socket and then the user's. The daemon does the same, but skips the system's.
#pragma once

#include "proto/status.h"

#include <sys/socket.h>
#include <sys/un.h>

// Fails for a path that is empty or too long for a socket.
bool address_init(struct sockaddr_un *address, const char *path, struct error *error);

// $AXFOLD_SOCKET, or NULL if that is unset or empty.
const char *address_configured(void);

// $AXFOLD_SYSTEM_SOCKET, or else /run/axfold/axfold.sock.
const char *address_system(void);

// axfold.sock in $XDG_RUNTIME_DIR/axfold, or else in /tmp/axfold-UID.
bool address_init_user(struct sockaddr_un *address, struct error *error);

enum {
    TAG_BYTES = 7 // of a confinement's tag, with its 0
};

// Turns the user's address into that of their daemon for one confinement. It is no longer for that.
void address_set_tag(struct sockaddr_un *address, const char tag[TAG_BYTES]);

// A daemon holds a lock on this file for as long as it listens at the address.
struct lock_path {
    char text[sizeof(struct sockaddr_un) + sizeof ".lock"];
};
struct lock_path address_lock(const struct sockaddr_un *address);

// What the lock file holds, so that a client can choose a daemon without disturbing any.
struct lock_note {
    char tag[TAG_BYTES]; // of the confinement that a client started it under; otherwise empty
    char holds_names;    // 0 or 1
};

// Checks the directory of that address, before each use. With `create` it makes it; without, a
// missing one is STATUS_NOT_FOUND. One that is not the user's, or that others can write, is
// STATUS_PERMISSION.
bool address_check_user(const struct sockaddr_un *address, bool create, struct error *error);
