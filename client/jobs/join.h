// Takes every tensor of some inputs into a concat, after the passes that find a dtype for their
// floats and a range for their histogram.
#pragma once

#include "client/jobs/concat.h"
#include "client/jobs/walk.h"

// Set the fields up to `ranging`, and of the concat `args`, `saving` and `alone`. Leave the rest
// zero.
struct join {
    struct job *job;
    struct concat concat;
    enum table_use use;
    bool floats; // those of any dtypes join
    // May be NULL. As a walker's, and with its context.
    bool (*admit)(void *context, const struct source *source);
    void *context;
    // The histogram's range is to be found. It stays set if an input can be read only once, and the
    // concat is then a copy.
    bool ranging;

    // Of the first tensor, whose source is gone by the end.
    char *path, *name;
    char **axes; // or NULL
    bool many;
    bool mixed;                   // a file among others has given several frames of a stack
    char home[DEVICE_NAME_BYTES]; // of the first that is resident
};

// Leaves the concat settled. The join must be closed even if this fails.
bool join_run(struct join *join, const struct locator *inputs, int count);
void join_close(struct join *join);
