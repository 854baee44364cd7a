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

// Checks the directory of that address, before each use. With `create` it makes it; without, a
// missing one is STATUS_NOT_FOUND. One that is not the user's, or that others can write, is
// STATUS_PERMISSION.
bool address_check_user(const struct sockaddr_un *address, bool create, struct error *error);
