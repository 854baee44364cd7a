// The progress bar: one line on standard error, if that is a terminal and the command has lasted a
// second. It is erased before anything else is printed.
#pragma once

#include "client/include/axfold.h"

#include <stdbool.h>

// Whether a bar could ever be shown. The second is counted from the first call.
bool progress_is_wanted(void);
// Starts on other work. `subject` must stay valid until the next.
void progress_begin(const char *subject);
// For work of many calls: what the library reports from now on adds to `done`, out of `total`.
void progress_advance(uint64_t done, uint64_t total);
// For the library. It never stops the call.
axf_progress_function progress_show;
// Safe in a signal handler.
void progress_erase(void);
