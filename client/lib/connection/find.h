// Finding a daemon, and starting one.
#pragma once

#include "client/lib/connection/client.h"

// Connects. After the first time it keeps to the socket that answered, or to the user's own daemon.
bool daemon_reach(axf_client *client);

// The way that one client took to its daemon, so that another may reach the very same.
struct route {
    struct sockaddr_un address;
    pid_t daemon;
    enum choice choice;
    bool is_apart;
};

struct route route_of(const axf_client *client);
// Connects a lazy client, within a call. Fails if that daemon is no longer there.
bool route_follow(axf_client *client, const struct route *route);
