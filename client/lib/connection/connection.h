// The client's socket. Every wait ends at the call's deadline, and reports progress on the way.
// Functions that return false leave the cause in the client's error.
#pragma once

#include "client/lib/connection/client.h"

// Sends the first `size` bytes of client->outgoing, with `descriptor` unless that is -1.
bool connection_send(axf_client *client, size_t size, int descriptor);
// Handles one reply.
bool connection_receive(axf_client *client);
// Waits until another descriptor can be read, and handles replies meanwhile.
bool connection_await_input(axf_client *client, int descriptor);
// Closes the socket, and fails every pending request with `cause`.
void connection_end(axf_client *client, const struct error *cause);
