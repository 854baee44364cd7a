// Requests on their way to the daemon and back.
//
// Replies are read only inside calls, and handling one never sends: so nothing here is re-entered.
// Functions that return false leave the cause in the client's error.
#pragma once

#include "client/lib/client.h"
#include "proto/axfold.pb-c.h"

// What is to be done when the reply comes. All zeros is nothing.
struct completion {
    // Takes a successful reply, and returns false if it is not what was asked for. It is skipped
    // once the request or its target has been released.
    bool (*apply)(const struct completion *completion, const Axfold__Reply *reply,
                  struct error *error);
    void *target;
    size_t target_size;
    axf_request **link; // where the target keeps this request while it is pending

    // The request holds a reference to each of these until it ends.
    struct buffer *created; // takes the reply's handle, whatever has been released
    struct buffer *staged_input;
    struct buffer *staged_output;
};

// Gives the message an id and sends it, with `descriptor` unless that is -1. Then it waits for the
// outcome, or, given `request`, hands the request over.
bool request_submit(axf_client *client, Axfold__Request *message, int descriptor,
                    const struct completion *completion, axf_request **request);
// The same, for a message whose outcome nobody wants.
bool request_post(axf_client *client, Axfold__Request *message);
// For a target that goes before its request has ended.
void request_drop_target(axf_request *request);

// Handles one reply, waiting for it until the client's deadline.
bool connection_receive(axf_client *client);
// Closes the socket, and fails every pending request with `cause`.
void connection_end(axf_client *client, const struct error *cause);
