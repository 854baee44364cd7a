// Running states, which also carry a reduction of more data than can be staged at once. Functions
// that return NULL or false leave the cause in the client's error.
#pragma once

#include "client/lib/result.h"

// Returns a buffer that holds the state's handle. `device` may be NULL.
struct buffer *state_open(const struct reduction *reduction, const char *device,
                          axf_request **request);
// Sends the whole tensor as pieces of the present call, and sets its extent if that is unknown.
bool state_feed_whole(struct buffer *state, axf_tensor *whole);
bool state_finish(axf_result **result, struct buffer *state, const struct reduction *reduction,
                  axf_tensor *const *outputs, axf_request **request);
