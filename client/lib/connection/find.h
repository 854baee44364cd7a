// Finding a daemon, and starting one.
#pragma once

#include "client/lib/connection/client.h"

// Connects. After the first time it keeps to the socket that answered, or to the user's own daemon.
bool daemon_reach(axf_client *client);
