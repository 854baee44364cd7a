// A stand-in for the service manager's end of sd_notify(3).
#pragma once

// Listens in the sandbox and sets $NOTIFY_SOCKET. `watchdog_us` may be NULL for no watchdog.
void manager_open(const char *watchdog_us);
// The next message, valid until the next call, or NULL if none comes in that time.
const char *manager_receive(int milliseconds);
// Skips to the next message that holds `text`.
const char *manager_await(const char *text);
