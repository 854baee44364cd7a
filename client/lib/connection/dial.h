// Opens a connection to the daemon at the client's address. Functions that return false leave the
// cause in the client's error.
#pragma once

#include "client/lib/connection/client.h"

// Connects, and greets the daemon.
bool dial(axf_client *client);
// Whether a socket listens there. It does not wait for an answer.
bool dial_probe(axf_client *client);
// The process that listens at the other end of its connection.
pid_t dial_peer(const axf_client *client);
// Whether the last attempt found nobody, or a daemon that was leaving.
bool dial_found_nobody(const axf_client *client);
