// One run of a command: its options, its connection, and what it is busy with. Here and in all that
// takes a `struct work`, a function complains before it returns false.
#pragma once

#include "client/cli/options/options.h"
#include "client/cli/terminal/repeats.h"
#include "client/common/permissions.h"

struct work {
    const struct options *options;
    axf_client *client;  // NULL until it is needed, so that a typo starts no daemon
    const char *subject; // the operand that messages and the progress bar name; may be NULL
    const char *tensor;  // which of the subject's tensors messages name; may be NULL
    bool abandoned;      // the daemon or the device is missing, so all else would fail alike
    const char *operand; // of which the subject is a part; may be NULL
    struct repeats repeats;

    // For the files that it writes.
    const char *const *inputs; // of reduce or merge
    int input_count;
    bool merging;             // they are states
    const char *output;       // the file that is to hold tensors, or NULL
    struct audience audience; // of the files that have been opened
};

// Sums up the failures of the operand before.
void work_begin(struct work *work, const char *operand);
// Says what messages name from now on.
void work_blame(struct work *work, const char *subject, const char *tensor);
// Connects once, and starts a daemon if need be.
bool work_connect(struct work *work);
// Takes the status of a call on the client.
bool work_check(struct work *work, axf_status status);
// Of a file's tensors that fail alike it names only the first, until the operand ends.
bool work_fail(struct work *work, const char *cause);
// The same for a tensor that an option such as --axis does not fit, over all the operand's files.
bool work_fail_misfit(struct work *work, const char *cause);
