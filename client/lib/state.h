// Running states, which also carry a reduction of more data than can be staged at once. Functions
// that return NULL or false leave the cause in the client's error.
#pragma once

#include "client/lib/result.h"

struct axf_state {
    struct buffer *buffer;
    struct spec spec;
    int64_t row_count;              // up to the end of the furthest batch
    bool used;                      // something has been added or merged
    char device[DEVICE_NAME_BYTES]; // as it was named; empty if it follows its batches
};

// Returns a buffer that holds the state's handle. `device` may be NULL.
struct buffer *state_open(axf_client *client, const struct spec *spec, const char *device,
                          axf_request **request);
bool state_finish(axf_result **result, struct buffer *state, const struct spec *spec,
                  axf_tensor *const *outputs, axf_request **request);

axf_state *state_create(axf_client *client, const struct spec *spec, const char *device,
                        axf_request **request);
// The caller must hold a reference to the client.
void state_free(axf_state *state);
// NULL for a NULL state.
axf_client *state_client(const axf_state *state);
// Waits until the state has a handle, and refuses one that is spoilt.
bool state_await(const axf_state *state);
// Moves the state to where it can read these tensors, of which some may be NULL; or refuses them.
bool state_follow(axf_state *state, axf_tensor *const *tensors, size_t count);
static inline bool state_is_on_own_gpu(const axf_state *state)
{
    return state->buffer->is_embedded && state->buffer->gpu.ordinal >= 0;
}

// Whether it has one axis, which is reduced, and so takes elements in any shape.
bool state_is_flat(const axf_state *state);
// Checks that `rows` rows from `origin` lie within the whole. `subject` is as in "the batch".
bool state_check_rows(const axf_state *state, int64_t origin, int64_t rows, const char *subject);
// Whether a state can serve, and would not dwarf its input. States have no limit of their own.
bool state_is_worthwhile(const struct spec *spec);
// Checks that the daemon has named the state's fields, without which its words cannot be saved.
bool state_check_fields(const axf_state *state);
// Ends a call that has sent rows up to `end`, or has failed to.
axf_status state_call_end(axf_state *state, bool submitted, int64_t end);
