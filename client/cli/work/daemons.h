// The user's other daemons, which jobs with other limits or GPUs have started.
#pragma once

#include "client/lib/connection/client.h"

// Names their sockets on standard error, unless the client's was named.
void other_daemons_mention(const axf_client *client);
