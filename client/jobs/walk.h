// Visits every tensor of every input, in order, with a window of requests in flight so that the
// daemon never waits for this process. After a tensor that fails, the walk goes on.
#pragma once

#include "client/jobs/source.h"

// One tensor, from when its work is sent until its result has been used.
struct visit {
    struct source *source; // by the end it may have selected a later tensor
    const char *path;
    const char *name;
    const char *key;
    const char *tied, *encoding;
    const void *model;
    bool counter, tabular;
    const char *const *labels; // the source's own: a table has no later tensor to replace them
    axf_tensor *tensor;
    axf_result *result;
    axf_request *request;
};

// Of the source's selected tensor, which is attached and stays the source's.
struct visit visit_make(struct source *source);

// Each function tells of a failure before it returns false.
struct walker {
    // May be NULL. Refuses or prepares the selected tensor, before anything is sent or read.
    bool (*admit)(void *context, struct source *source);
    // Sends the work for visit->tensor, as a call that sets visit->result and visit->request.
    axf_status (*start)(void *context, struct visit *visit);
    // Uses the result.
    bool (*finish)(void *context, const struct visit *visit);
    // In place of those two: does all the work for the selected tensor, which is not attached. With
    // none of the three, only the inputs are visited.
    bool (*handle)(void *context, struct source *source);
    // May be NULL. Comes after the last tensor of each input that could be opened.
    bool (*leave)(void *context, const struct source *source);
    void *context;
    bool strict;            // the first failure ends the walk
    bool serial;            // a tensor is still selected when it is finished
    bool quiet;             // a later walk will tell what is left out
    struct reading reading; // but for may_be_empty, which follows from the options
    unsigned refused;       // the kinds of remark that are failures
};

// Returns whether every tensor was done. Setting job->abandoned ends the walk.
bool walk_run(struct job *job, const struct locator *inputs, int count,
              const struct walker *walker);
