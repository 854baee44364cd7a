// The standard streams: what was printed either arrives, or the exit status says that it did not.
#pragma once

#include <stdbool.h>

// Before anything is opened or printed.
void streams_prepare(void);
// Sends out what has been printed so far. A failure is kept for streams_finish.
void streams_flush(void);
// Whether all of standard output arrived. If not it complains, unless the reader has just left.
bool streams_finish(void);

enum {
    EXIT_DONE = 0,
    EXIT_FOUND = 1,  // did it all, and found what it looks for
    EXIT_TROUBLE = 2 // could not do all of it
};
