// Sends a batch to a running state: as one request if the daemon can read all of it, and otherwise
// a piece at a time. Functions that return false leave the cause in the client's error.
#pragma once

#include "client/lib/inputs.h"

struct feed {
    struct buffer *state;
    const int64_t *origin;
    bool flat;           // as AXF_BATCH_FLAT
    bool more;           // as AXF_BATCH_MORE
    bool finish_follows; // so that even the last piece is not the call's last request
};

// The private input whose layout decides the cuts: the one that spans the most. ROLE_INPUT if none
// is private.
enum role feed_lead(const struct inputs *inputs);
// It sets the extents that were unknown.
bool feed_send(const struct feed *feed, struct inputs *inputs, axf_request **request);
