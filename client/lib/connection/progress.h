// Reporting on work, and stopping it. Nothing here waits or reads a reply, so it may be used within
// any wait.
#pragma once

#include "client/lib/connection/client.h"

enum {
    REPORT_INTERVAL_MS = 100
};

// These call the client's progress function, the first only if it is due, and fail if it says so.
bool progress_report(axf_client *client);
bool progress_report_now(axf_client *client);

// Cancels the pending requests that a call made. These two leave the client's error alone.
void call_cancel(axf_client *client, uint64_t call);
// Sends the cancels for which the socket had no room.
void cancels_flush(axf_client *client);
