// One run of a command: the front end of a job, which prints its failures. In every module that
// takes a `struct work`, a function complains before it returns false.
#pragma once

#include "client/cli/options/options.h"
#include "client/terminal/repeats.h"

struct work {
    struct job job; // comes first
    const struct options *options;
    const char *operand; // of which the job's subject is a part; may be NULL
    struct repeats repeats;

    // For the files that it writes.
    const char *const *inputs; // of reduce or merge
    int input_count;
    bool merging;       // they are states
    const char *output; // the file that is to hold tensors, or NULL
};

void work_init(struct work *work, const struct options *options);
