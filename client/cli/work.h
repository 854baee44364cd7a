// One run of a command: its options, its connection, and what it is busy with. Here and in all that
// takes a `struct work`, a function complains before it returns false.
#pragma once

#include "client/cli/options.h"

struct work {
    const struct options *options;
    axf_client *client;  // NULL until it is needed, so that a typo starts no daemon
    const char *subject; // the operand that messages and the progress bar name; may be NULL
    const char *tensor;  // which of the subject's tensors messages name; may be NULL
    bool abandoned;      // the daemon or the device is missing, so all else would fail alike
    bool pairing;        // --match spares a resident tensor, and may pick nothing of a file
    size_t misfits;      // tensors of this operand that the options do not fit
};

void work_begin(struct work *work, const char *subject);
// Says what messages name from now on.
void work_blame(struct work *work, const char *subject, const char *tensor);
// Connects once, and starts a daemon if need be.
bool work_connect(struct work *work);
// Takes the status of a call on the client.
bool work_check(struct work *work, axf_status status);
bool work_fail(const struct work *work, const char *cause);
// The same for a tensor that an option such as --axis does not fit. Since thousands may fail alike,
// it names only an operand's first, and work_sum_up_misfits tells how many more there were.
bool work_fail_misfit(struct work *work, const char *cause);
void work_sum_up_misfits(struct work *work, const char *operand);
