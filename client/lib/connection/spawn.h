// Starting a daemon that shares nothing with its caller: no session, terminal, directory, pipe or
// other descriptor, and no place among its children. Its output goes to the one log of its socket's
// folder.
#pragma once

#include "proto/status.h"

// `program` may be NULL, to search for it. Returns a descriptor that hangs up when the daemon
// exits, or -1.
int spawn_daemon(const char *program, const char *socket, const char *tag, struct error *error);

// Sets the error of a daemon that did not come up, with the last line of its log.
void spawn_explain(struct error *error, const char *socket);
