// Ending early, on Ctrl-C, SIGTERM, SIGHUP, SIGPIPE or --timeout. It happens at once, whatever the
// program is blocked on: the daemon cancels the work of a connection that closes, and frees what
// has no name.
#pragma once

#include <stdint.h>

// A timeout of 0 is none.
void interrupt_prepare(int64_t timeout_ms);
// Says what the timeout's message is to name, and sends out what has been printed so far.
void interrupt_set_subject(const char *subject);

// Between these two nothing interrupts. The second names a file that an interruption removes, which
// must stay valid until another is named; NULL is none.
void interrupt_hold(void);
void interrupt_resume(const char *file);
